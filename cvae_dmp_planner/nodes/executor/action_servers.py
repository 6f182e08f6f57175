"""Serves the executor's actions, of which one goal runs at a time."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from action_msgs.srv import CancelGoal
from rclpy.action import ActionServer, CancelResponse
from rclpy.task import Future
from std_msgs.msg import String

from cvae_dmp_planner.errors import CanceledError, InvalidRequestError, PlannerError
from cvae_dmp_planner.execution.executor import Executor
from cvae_dmp_planner.execution.snapshot import Snapshot
from cvae_dmp_planner.nodes.configured_node import ConfiguredNode
from cvae_dmp_planner.nodes.conversions.trajectory_messages import release_points
from cvae_dmp_planner.nodes.executor.action_adapter import ActionAdapter
from cvae_dmp_planner.nodes.executor.command_thread import CommandThread
from cvae_dmp_planner.nodes.executor.goal_gate import GoalGate
from cvae_dmp_planner.nodes.qos import HEARTBEAT_QOS, HEARTBEAT_TOPIC

FEEDBACK_PERIOD = 0.05  # s on the trajectory's clock
RESULT_TIMEOUT = 60  # s for which a result can be fetched
FIRST_HEARTBEAT_TIMEOUT = 5.0  # s
MAX_CANCEL_UPDATES = 20  # for which a result waits for the action server to process the cancel request


@dataclass(eq=False)
class Goal:
    """An accepted goal. `command_id` identifies its move in the control loop."""

    action: ActionAdapter
    handle: Any
    command_id: str
    result: Future
    accept_time: float = field(default_factory=time.monotonic)
    duration: float = 0.0
    feedback_clock: float = -float("inf")
    cancel_updates: int = 0

    @property
    def heartbeat_id(self) -> str:
        """The text that must arrive on the heartbeat topic before the goal starts, if any."""
        return getattr(self.handle.request, "heartbeat_id", "")

    @property
    def is_hold_to_run(self) -> bool:
        """Whether the heartbeat must continue throughout the motion."""
        return getattr(self.handle.request, "hold_to_run", False)


class ActionServers:
    """Every goal is accepted, because a rejection cannot carry its cause. A refused one is aborted at once.

    Goals are received, checked and finished in the command thread. Cancel requests and heartbeats reach the
    control loop from the main thread, so that they never wait for another goal.
    """

    def __init__(
        self, node: ConfiguredNode, arm: Executor, thread: CommandThread, on_goal: Callable[[], None]
    ) -> None:
        self._node, self._arm, self._thread = node, arm, thread
        self._on_goal = on_goal
        self.gate = GoalGate(node, thread, self._refuse_waiting_goals)
        self._servers: list[ActionServer] = []
        self._unfinished: dict[bytes, Goal] = {}
        self._waiting: list[Goal] = []  # for their first heartbeat
        self._active: Goal | None = None
        self._snapshot, self._is_update_queued = arm.loop.get_snapshot(), False
        node.create_subscription(String, HEARTBEAT_TOPIC, self._handle_heartbeat, HEARTBEAT_QOS)

    @property
    def has_goals(self) -> bool:
        """Whether any goal has no result yet."""
        return bool(self._unfinished)

    def add_action(self, name: str, action: ActionAdapter) -> None:
        """Serve `action` under `name`."""
        server = ActionServer(
            self._node,
            action.action_type,
            name,
            self._wait_for_result,
            callback_group=self._thread.callback_group,
            handle_accepted_callback=partial(self._accept_goal, name, action),
            cancel_callback=self._handle_cancel,
            result_timeout=RESULT_TIMEOUT,
        )
        self._servers.append(server)
        # An action server reads a cancel request only after it has deserialized a pending goal. This second
        # reader of the cancel service brakes meanwhile, and leaves the response to the action server.
        listener = self._node.create_service(
            CancelGoal, f"{name}/_action/cancel_goal", partial(self._brake_for_cancel, name)
        )
        listener.send_response = lambda *_: None

    def set_snapshot(self, snapshot: Snapshot) -> None:
        """Pass a published snapshot to the command thread, which sends feedback or the result."""
        self._snapshot = snapshot
        if self._unfinished and not self._is_update_queued:
            self._is_update_queued = True
            self._thread.submit(self._update_goals)

    def abort_goals(self, error: PlannerError) -> None:
        """End all goals with `error`, because the control loop is gone."""

        def abort_all() -> None:
            for goal in tuple(self._unfinished.values()):
                if not goal.result.done():
                    self._finish_goal(goal, error)

        self._thread.submit(abort_all)

    def destroy(self) -> None:
        """Destroy the action servers."""
        for server in self._servers:
            server.destroy()

    async def _wait_for_result(self, handle: Any) -> Any:
        key = bytes(handle.goal_id.uuid)
        result = await self._unfinished[key].result
        del self._unfinished[key]
        return result

    def _handle_heartbeat(self, message: Any) -> None:
        self.gate.record_heartbeat(message.data)
        if (goal := self._active) and goal.is_hold_to_run and goal.heartbeat_id == message.data:
            self._node.call_safely(lambda: self._arm.loop.feed_heartbeat(goal.command_id))
        if self._waiting:
            self._thread.submit(self._start_waiting_goals)

    def _brake_for_cancel(self, name: str, request: Any, response: Any) -> Any:
        goal_id, stamp = request.goal_info.goal_id.uuid, request.goal_info.stamp
        # A zero ID or a stamp cancels all of the action's goals.
        if goal_id.any() and not (stamp.sec or stamp.nanosec):
            self._stop_command(f"{name}/{bytes(goal_id).hex()}")
        else:
            for goal in tuple(self._unfinished.values()):
                if goal.command_id.startswith(f"{name}/"):
                    self._stop_command(goal.command_id)
        return response

    def _handle_cancel(self, handle: Any) -> CancelResponse:
        if goal := self._unfinished.get(bytes(handle.goal_id.uuid)):
            self._stop_command(goal.command_id)
        return CancelResponse.ACCEPT

    def _stop_command(self, command_id: str) -> None:
        self.gate.record_cancel(command_id)
        self._node.call_safely(lambda: self._arm.loop.cancel_move(command_id))

    def _accept_goal(self, name: str, action: ActionAdapter, handle: Any) -> None:
        key = bytes(handle.goal_id.uuid)
        self._unfinished[key] = goal = Goal(
            action, handle, f"{name}/{key.hex()}", self._thread.create_future()
        )
        self._on_goal()
        handle.execute()
        self._waiting.append(goal)
        self._start_waiting_goals()

    def _start_waiting_goals(self) -> None:
        for goal in tuple(self._waiting):
            if error := self._node.call_safely(partial(self._start_if_confirmed, goal)):
                self._finish_goal(goal, error)

    def _start_if_confirmed(self, goal: Goal) -> None:
        self.gate.check_goal(goal.command_id, goal.accept_time, bool(goal.heartbeat_id))
        if goal.is_hold_to_run and not goal.heartbeat_id:
            raise InvalidRequestError("hold_to_run needs a heartbeat_id")
        max_age = (
            self._node.settings.executor.heartbeat_timeout if goal.is_hold_to_run else FIRST_HEARTBEAT_TIMEOUT
        )
        if goal.heartbeat_id and self.gate.get_heartbeat_age(goal.heartbeat_id) > max_age:
            if time.monotonic() - goal.accept_time > FIRST_HEARTBEAT_TIMEOUT:
                raise CanceledError(
                    f"the goal's heartbeat_id did not arrive within {FIRST_HEARTBEAT_TIMEOUT:g} s"
                )
            return
        request = goal.handle.request
        if not (replace := getattr(request, "replace", False)):
            self._arm.loop.require_idle()  # before the costly conversion and checks
        move = self._arm.check_move(goal.action.build_move(request))
        self.gate.check_goal(goal.command_id, goal.accept_time, bool(goal.heartbeat_id))
        if goal.is_hold_to_run and self.gate.get_heartbeat_age(goal.heartbeat_id) > max_age:
            raise CanceledError("the heartbeat stopped before the goal began")
        self._arm.start_move(move, replace, goal.command_id, goal.is_hold_to_run)
        previous, self._active, goal.duration = self._active, goal, move.duration
        self._waiting.remove(goal)
        if previous:
            self._finish_goal(previous, self._arm.loop.get_snapshot().previous_outcome)
        _release_request(request)

    def _refuse_waiting_goals(self, error: PlannerError) -> None:
        for goal in tuple(self._waiting):
            self._finish_goal(goal, error)

    def _update_goals(self) -> None:
        self._is_update_queued = False
        self._start_waiting_goals()
        goal, snapshot = self._active, self._snapshot
        # A snapshot of another command predates this goal, unless the control process has ended.
        if goal is None or (snapshot.command_id != goal.command_id and snapshot.connected):
            return
        if snapshot.is_executing:
            if snapshot.clock >= goal.feedback_clock + FEEDBACK_PERIOD:
                goal.feedback_clock = snapshot.clock
                goal.handle.publish_feedback(goal.action.build_feedback(snapshot, goal.duration))
            return
        goal.cancel_updates += 1
        awaits_cancel = isinstance(snapshot.outcome, CanceledError) and not goal.handle.is_cancel_requested
        if not awaits_cancel or goal.cancel_updates > MAX_CANCEL_UPDATES:
            self._finish_goal(goal, snapshot.outcome)

    def _finish_goal(self, goal: Goal, error: PlannerError | None) -> None:
        if goal is self._active:
            self._active = None
        if goal in self._waiting:
            self._waiting.remove(goal)
        if error is None:
            goal.handle.succeed()
        elif goal.handle.is_cancel_requested and isinstance(error, CanceledError):
            goal.handle.canceled()
        else:
            self._node.get_logger().warning(f"{error.code}: {error}")
            goal.handle.abort()
        self._thread.resolve_future(goal.result, goal.action.build_result(error, self._snapshot))
        _release_request(goal.handle.request)


def _release_request(request: Any) -> None:
    for name in ("trajectory", "gripper_trajectory"):
        if hasattr(request, name):
            release_points(getattr(request, name))
