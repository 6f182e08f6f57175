"""The planner node's services that change its tasks. Planning continues with the old model meanwhile."""

from collections.abc import Callable
from concurrent import futures
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.task import Future
from std_msgs.msg import String
from std_srvs.srv import Trigger

from cvae_dmp_planner.demonstrations.read_options import ReadOptions
from cvae_dmp_planner.nodes.configured_node import ConfiguredNode, fill_response
from cvae_dmp_planner.nodes.qos import LATCHED_QOS
from cvae_dmp_planner.skills.bundled_skills import load_planner
from cvae_dmp_planner.skills.planner import Planner
from cvae_dmp_planner.srv import ForgetTask, LearnTask, RenameTask
from cvae_dmp_planner.teaching import task_store
from cvae_dmp_planner.teaching.background_training import BackgroundUpdates, Update
from cvae_dmp_planner.teaching.model_storage import load_current, recover_change
from cvae_dmp_planner.teaching.recording_store import DATA_DIRECTORY_TOPIC, RecordingStore
from cvae_dmp_planner.teaching.teaching_settings import LearningSettings

POLL_PERIOD = 0.02  # s
TEXT_OPTIONS = ("pose_topic", "tool_frame", "base_frame", "gripper_topic", "gripper_joint", "columns")


class LearningServices:
    """Saves each update to the parameter `model`, or else to the data directory."""

    def __init__(self, node: ConfiguredNode) -> None:
        settings, model = node.settings.get_section(LearningSettings), node.settings.planner.model
        self._node, self._recordings = node, RecordingStore(settings.directory)
        self._model = settings.get_model_path(model)
        self._may_create_model = settings.create_model or not model
        self._background = BackgroundUpdates(self._model)
        self._pending: list[tuple[futures.Future[Any], Future]] = []
        self._poll_timer = node.create_timer(
            POLL_PERIOD, self._resume_finished, clock=Clock(clock_type=ClockType.STEADY_TIME), autostart=False
        )
        node.create_publisher(String, DATA_DIRECTORY_TOPIC, LATCHED_QOS).publish(
            String(data=self._recordings.address)
        )

    def load_planner(self) -> Planner:
        """Load the taught model, or the bundled tasks if it may be created and does not exist yet."""
        log = self._node.get_logger().info
        recover_change(self._model)
        if self._may_create_model and not self._model.exists():
            return load_planner("", log)
        log(f"loading {self._model}")
        if not self._model.exists():
            return load_planner(str(self._model))  # raises the error that names it
        planner, damage = load_current(self._model)
        if damage:
            self._node.get_logger().error(damage)
        return planner

    def start_services(self, set_planner: Callable[[Planner], None]) -> None:
        """Create the services. `set_planner` receives each updated planner."""
        services: list[tuple[Any, str, Callable[[Any], Update]]] = [
            (LearnTask, "learn_task", self._build_learning_update),
            (
                ForgetTask,
                "forget_task",
                lambda request: partial(task_store.forget_task, task=request.task_id),
            ),
            (
                RenameTask,
                "rename_task",
                lambda request: partial(
                    task_store.rename_task,
                    recordings=self._recordings,
                    task=request.task_id,
                    new_name=request.new_task_id,
                ),
            ),
            (
                Trigger,
                "undo_learning",
                lambda _: partial(task_store.undo_change, recordings=self._recordings),
            ),
        ]
        self._node.create_subscription(String, "recording", self._handle_recording, LATCHED_QOS)
        # In a group of their own, the waiting callbacks block neither planning nor each other.
        group = ReentrantCallbackGroup()
        for service_type, name, build_update in services:
            respond = partial(self._respond, set_planner, build_update)
            self._node.create_service(service_type, name, respond, callback_group=group)

    def close(self) -> None:
        """Stop the background updates."""
        self._background.close()

    def _handle_recording(self, path: Any) -> None:
        if path.data:
            self._background.warm_up()

    def _build_learning_update(self, request: Any) -> Update:
        paths = [Path(path).expanduser().absolute() for path in request.recordings]
        options = ReadOptions(
            **{name: getattr(request, name) for name in TEXT_OPTIONS},
            gripper_range=tuple(request.gripper_range) or None,
            robot=self._node.settings.robot,
            ignored_objects=tuple(request.ignored_objects),
        )
        self._node.get_logger().info(f"learning from {', '.join(map(str, paths)) or 'the newest recording'}")
        choices = {"task": request.task_id, "replace": request.replace, "options": options}
        if paths:
            return partial(task_store.learn_recordings, recordings=paths, **choices)
        return partial(task_store.learn_newest, recordings=self._recordings, **choices)

    async def _respond(
        self,
        set_planner: Callable[[Planner], None],
        build_update: Callable[[Any], Update],
        request: Any,
        response: Any,
    ) -> Any:
        node, done = self._node, Future(executor=self._node.executor)

        def adopt_result(job: Any) -> None:
            response.message, planner = job.result()
            set_planner(planner)
            if hasattr(response, "task_ids"):
                response.task_ids = planner.tasks
            node.get_logger().info(f"{response.message}; saved {self._model}")

        error = node.call_safely(
            lambda: self._pending.append((self._background.submit(build_update(request)), done))
        )
        if error is None:
            self._poll_timer.reset()
            error = node.call_safely(partial(adopt_result, await done))
        if error:
            node.get_logger().warning(f"the tasks are unchanged: {error}")
        return fill_response(response, error)

    def _resume_finished(self) -> None:
        """Resume one callback per period, so that models are adopted in the order of their updates."""
        if not self._pending:
            self._poll_timer.cancel()
        elif self._pending[0][0].done():
            job, done = self._pending.pop(0)
            done.set_result(job)
