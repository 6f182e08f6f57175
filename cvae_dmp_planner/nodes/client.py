"""A small blocking client for task-level code: plan, execute, and catch what went wrong."""

import posixpath
import threading
import time
import traceback
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String
from std_srvs.srv import Trigger

from cvae_dmp_planner.action import ExecuteTrajectory, MoveGripper, MoveToJoints
from cvae_dmp_planner.collision.scene import build_named_box
from cvae_dmp_planner.core.arrays import as_integer, as_number, as_vector
from cvae_dmp_planner.core.waypoint import Vector, Waypoint
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.learning.fine_tuning_options import FineTuning
from cvae_dmp_planner.nodes.client_execution import (
    CANCEL_TIMEOUT,
    ArmError,
    Execution,
    check_response,
    wait_for_response,
)
from cvae_dmp_planner.nodes.client_shutdown import register_client
from cvae_dmp_planner.nodes.conversions import geometry
from cvae_dmp_planner.nodes.conversions.client_messages import (
    WaypointLike,
    read_waypoint,
    write_fine_tuning,
    write_named_pose,
    write_object_pose,
    write_waypoint,
)
from cvae_dmp_planner.nodes.qos import HEARTBEAT_QOS, HEARTBEAT_TOPIC, LATCHED_QOS, LATEST_QOS, DeepQueueNode
from cvae_dmp_planner.robot.poses import quaternion_from_rpy
from cvae_dmp_planner.settings import format_unit_hint
from cvae_dmp_planner.settings.sections import MAX_ANGLE
from cvae_dmp_planner.srv import GenerateTrajectory, ListTasks, PlaceObject, PlanToPose, SetObstacles

__all__ = ["ArmClient", "ArmError", "Execution"]

ACTIONS = {
    "execute_trajectory": ExecuteTrajectory,
    "move_to_joints": MoveToJoints,
    "move_gripper": MoveGripper,
}
TRANSMISSION_TIME = 0.2  # s for which the node outlives a request that cannot be acknowledged


class ArmClient:
    """It spins a node of its own, so it may be used from a script or from another node's callback.

    `timeout` is the longest wait in seconds for a node to appear or to answer. Closing the client,
    Ctrl-C, SIGTERM and the end of the program each cancel its running goals.
    """

    def __init__(self, namespace: str = "", timeout: float = 60.0) -> None:
        self._timeout, self._context = timeout, rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = DeepQueueNode(
            "arm_client", namespace=namespace, context=self._context, start_parameter_services=False
        )
        # DDS can lose the first response to a client that discovery has only just matched.
        self._clients: dict[str, Any] = {
            name: ActionClient(self.node, kind, name) for name, kind in ACTIONS.items()
        }
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._heartbeat_publishers: dict[str, Any] = {}
        self._get_heartbeat_publisher("")  # so that discovery has matched it before the first goal
        self._executions: list[Execution] = []
        self._cancel_events: deque[threading.Event] = deque()
        self._lock, self._cancel_count, self._is_open = threading.Lock(), 0, True
        self._spin_thread = threading.Thread(target=self._spin, daemon=True)
        self._spin_thread.start()
        register_client(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancel the goals that are still running, wait until the arm has braked, and destroy the node."""
        if not self._is_open:
            return
        self.request_cancel()
        deadline = time.monotonic() + CANCEL_TIMEOUT
        while any(execution.running for execution in self._executions) and time.monotonic() < deadline:
            time.sleep(0.005)
        self._is_open = False
        self._executor.wake()
        self._spin_thread.join()
        for client in self._clients.values():
            if isinstance(client, ActionClient):
                client.destroy()
        self.node.destroy_node()
        self._context.try_shutdown()

    @property
    def ready(self) -> bool:
        """Whether both the planner and the executor have been found."""
        services = ((GenerateTrajectory, "generate_trajectory"), (Trigger, "enable"))
        return all(self._get_service_client(*service).service_is_ready() for service in services)

    @property
    def tasks(self) -> list[str]:
        """The names of the planner's tasks."""
        return list(self.call(ListTasks, "list_tasks", ListTasks.Request()).task_ids)

    def run(self, task: str, **request: Any) -> Any:
        """Plan as `plan` does, execute, and return the action's result."""
        cancel_count = self._cancel_count
        plan = self.plan(task, **request)
        self._require_no_cancel_since(cancel_count)
        return self.execute(plan)

    def plan(
        self,
        task: str,
        *,
        start: WaypointLike | None = None,
        goal: WaypointLike | None = None,
        via_points: Iterable[WaypointLike] = (),
        objects: Mapping[str, WaypointLike | str] | None = None,
        frame_id: str = "",
        duration: float = 0.0,
        seed: int | None = None,
        retarget: bool = False,
        steps: int = 0,
        fine_tuning: FineTuning | None = None,
        allow_drop: bool = False,
        cycles: int | None = None,
        tool_speed: float | None = None,
    ) -> Any:
        """Plan `task` without moving, and return the response of generate_trajectory.

        Positions are in m in `frame_id`, by default base_link. `duration` is in s; 0 keeps the demonstrated one.
        A value of `objects` may be the name of a known object. The response's `notes` say what was assumed or changed.
        `cycles` repeats a periodic task, and `tool_speed` in m/s replaces the demonstrated pace.
        """
        request = GenerateTrajectory.Request(
            task_id=task,
            frame_id=frame_id,
            start=[] if start is None else [write_waypoint(start, "start")],
            goal=[] if goal is None else [write_waypoint(goal, "goal")],
            via_points=[write_waypoint(via, f"via-point {n}") for n, via in enumerate(via_points, start=1)],
            objects=[write_named_pose(place, name) for name, place in (objects or {}).items()],
            duration=float(duration),
            seed=[] if seed is None else [int(seed)],
            retarget=retarget,
            steps=steps,
            fine_tuning=[] if fine_tuning is None else [write_fine_tuning(fine_tuning)],
            allow_drop=allow_drop,
            cycles=0 if cycles is None else as_integer(cycles, 0, 2**32 - 1, "cycles"),
            tool_speed=0.0 if tool_speed is None else as_number(tool_speed, 0, np.inf, "tool_speed"),
        )
        return check_response(self.call(GenerateTrajectory, "generate_trajectory", request))

    def execute(self, plan: Any, replace: bool = False) -> Any:
        """Run `plan` to its end, and return the result of execute_trajectory. Ctrl-C cancels it."""
        return self.send(plan, replace).wait()

    def send(self, plan: Any, replace: bool = False) -> Execution:
        """Start a plan without waiting for its end. With `replace`, it is spliced into the running one."""
        goal = ExecuteTrajectory.Goal(
            trajectory=plan.trajectory,
            gripper_trajectory=plan.gripper_trajectory,
            payloads=plan.payloads,
            contacts=plan.contacts,
            replace=replace,
        )
        return self.send_goal(ExecuteTrajectory, "execute_trajectory", goal)

    def move_to_joints(self, positions: Iterable[float] = ()) -> Any:
        """Move along a line in joint space to `positions` in rad, by default to home."""
        return self.send_goal(
            MoveToJoints, "move_to_joints", MoveToJoints.Goal(positions=list(map(float, positions)))
        ).wait()

    def move_to_pose(self, waypoint: WaypointLike, frame_id: str = "") -> Any:
        """Move the fingertips to `waypoint` around obstacles and objects. An omitted orientation is kept."""
        cancel_count = self._cancel_count
        request = PlanToPose.Request(frame_id=frame_id, goal=write_waypoint(waypoint, "goal"))
        plan = check_response(self.call(PlanToPose, "plan_to_pose", request))
        self._require_no_cancel_since(cancel_count)
        return self.execute(plan)

    def move_gripper(self, opening: float) -> Any:
        """Move the gripper to `opening`, from 0 (closed) to 1 (open). The result's `holding` reports a grasp."""
        return self.send_goal(MoveGripper, "move_gripper", MoveGripper.Goal(opening=float(opening))).wait()

    def trigger(self, service: str) -> None:
        """Call enable, disable, reset_fault, activate_gripper or reset_scene."""
        check_response(self.call(Trigger, service, Trigger.Request()))

    def add_obstacle(self, name: str, position: Vector, size: Vector, rpy: Vector = (0, 0, 0)) -> None:
        """Add or replace a box with its centre at `position` and full edge lengths `size` in m; `rpy` is in rad."""
        if np.abs(angles := as_vector(rpy, 3, "rpy")).max() > MAX_ANGLE:
            raise InvalidRequestError(f"rpy of {name!r} is {angles.tolist()}{format_unit_hint('rad')}")
        box = build_named_box(name, size, position, quaternion_from_rpy(angles))
        check_response(
            self.call(
                SetObstacles, "set_obstacles", SetObstacles.Request(add=[geometry.write_box(name, box)])
            )
        )

    def remove_obstacle(self, name: str) -> None:
        """Remove the obstacle `name`."""
        check_response(self.call(SetObstacles, "set_obstacles", SetObstacles.Request(remove=[name])))

    def place_object(self, name: str, place: WaypointLike) -> None:
        """Teleport a simulated object to a position in m or a `Waypoint`, in base_link."""
        check_response(
            self.call(
                PlaceObject,
                "place_object",
                PlaceObject.Request(name=name, pose=write_object_pose(place, name)),
            )
        )

    def object_pose(self, name: str) -> Waypoint:
        """Return the next pose on objects/NAME."""
        return read_waypoint(self.wait_for_message(PoseStamped, f"objects/{name}").pose)

    def marked_pose(self, name: str) -> Waypoint:
        """Return the pose of the object that was marked as `name` during teaching."""
        return read_waypoint(self.wait_for_message(PoseStamped, f"marks/{name}", LATCHED_QOS).pose)

    def tool_pose(self) -> Waypoint:
        """Return the measured pose of the fingertip point in base_link."""
        return read_waypoint(self.wait_for_message(PoseStamped, "tool_pose").pose)

    def wait_for_message(self, kind: Any, topic: str, qos: Any = LATEST_QOS) -> Any:
        """Return the next message of the type `kind` on `topic`."""
        messages: list[Any] = []
        subscription = self.node.create_subscription(kind, topic, messages.append, qos)
        try:
            self._wait_until(lambda: bool(messages), f"a message on {subscription.topic_name}")
        finally:
            # Only the spinning thread may destroy what it waits on.
            self._executor.create_task(self.node.destroy_subscription, subscription)
        return messages[-1]

    def call(self, kind: Any, service: str, request: Any) -> Any:
        """Call any service of the type `kind`, and return its response whether or not it reports success."""
        client = self._get_service_client(kind, service)
        self._wait_until(client.service_is_ready, f"the service {service}")
        return wait_for_response(client.call_async(request), client.service_is_ready, service, self._timeout)

    def send_goal(
        self, kind: Any, action: str, goal: Any, on_feedback: Callable[[Any], None] | None = None
    ) -> Execution:
        """Send a goal to any action of the type `kind`, and return once it is running or has ended."""
        cancel_count = self._cancel_count
        if action not in self._clients:
            self._clients[action] = ActionClient(self.node, kind, action)
            self._executor.wake()
        client = self._clients[action]
        self._wait_until(client.server_is_ready, f"the action {action}")
        started = threading.Event()

        def handle_feedback(message: Any) -> None:
            started.set()
            if on_feedback:
                on_feedback(message.feedback)

        # The executor starts such a goal only after its heartbeat, so one that is given up on here never runs.
        heartbeat = String(data=uuid.uuid4().hex) if _needs_heartbeat(goal) else None
        if heartbeat:
            publisher, goal = self._get_heartbeat_publisher(action), copy(goal)
            goal.heartbeat_id = heartbeat.data
        self._require_no_cancel_since(cancel_count)
        future = client.send_goal_async(goal, handle_feedback)
        try:
            handle = wait_for_response(future, client.server_is_ready, action, self._timeout)
        except BaseException:
            future.add_done_callback(
                lambda done: done.result().accepted and done.result().cancel_goal_async()
            )
            raise
        execution = Execution(handle, partial(self._is_server_available, client))
        with self._lock:
            self._executions = [*(other for other in self._executions if other.running), execution]
        # A goal is accepted before it is checked. The caller's next command must find it running or ended.
        try:
            while execution.running and not started.is_set() and cancel_count == self._cancel_count:
                if heartbeat:
                    publisher.publish(heartbeat)
                started.wait(0.005)
        finally:
            if handle.accepted and (not started.is_set() or cancel_count != self._cancel_count):
                execution.cancel_async()
        return execution

    def request_cancel(self) -> threading.Event:
        """Cancel all of this client's goals without waiting. The event is set once the servers have responded."""
        self._cancel_count += 1
        self._cancel_events.append(event := threading.Event())
        if self._is_open:
            self._executor.wake()
        else:
            event.set()
        return event

    def _get_heartbeat_publisher(self, action: str) -> Any:
        topic = posixpath.join(posixpath.dirname(action), HEARTBEAT_TOPIC)
        if topic not in self._heartbeat_publishers:
            self._heartbeat_publishers[topic] = self.node.create_publisher(String, topic, HEARTBEAT_QOS)
        return self._heartbeat_publishers[topic]

    def _get_service_client(self, kind: Any, name: str) -> Any:
        if name not in self._clients:
            self._clients[name] = self.node.create_client(kind, name)
        return self._clients[name]

    def _wait_until(self, is_ready: Callable[[], bool], description: str) -> None:
        deadline = time.monotonic() + self._timeout
        while not is_ready():
            if time.monotonic() > deadline:
                raise ArmError(
                    "NO_NODE", f"waited {self._timeout:g} s for {description} in {self.node.get_namespace()}"
                )
            time.sleep(0.005)

    def _require_no_cancel_since(self, cancel_count: int) -> None:
        if cancel_count != self._cancel_count:
            raise ArmError("CANCELED", "the goal was canceled before it was sent")

    def _spin(self) -> None:
        pending: dict[threading.Event, list[Any]] = {}
        while self._is_open and self._context.ok():
            try:
                self._executor.spin_once(timeout_sec=0.1)
            except Exception:  # Only this thread sends cancel requests, so a user's callback must not end it.
                if self._context.ok():
                    traceback.print_exc()
            while self._cancel_events:
                pending[self._cancel_events.popleft()] = self._cancel_unfinished()
            for event, futures in tuple(pending.items()):
                if all(future.done() for future in futures):
                    del pending[event]
                    event.set()
        # rclpy's signal handler shuts down every context. A request can still be sent, but no response received.
        if not self._context.ok() and self._cancel_unfinished():
            time.sleep(TRANSMISSION_TIME)

    def _cancel_unfinished(self) -> list[Any]:
        return [execution.cancel_async() for execution in self._executions if not execution.has_result]

    def _is_server_available(self, client: Any) -> bool:
        with suppress(RuntimeError):  # raised once the context is shut down
            return bool(client.server_is_ready())
        return False


def _needs_heartbeat(goal: Any) -> bool:
    """A splice that starts in motion matches the arm only briefly: it cannot run late, and must not be delayed."""
    points = goal.trajectory.points if getattr(goal, "replace", False) else []
    return getattr(goal, "heartbeat_id", None) == "" and not (points and any(points[0].velocities))
