"""The base class of the simulated and the real arm's executor nodes."""

import gc
import threading
import time
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, override

import numpy as np
from rclpy.callback_groups import ReentrantCallbackGroup
from std_srvs.srv import Trigger

from cvae_dmp_planner.action import ExecuteTrajectory, MoveGripper, MoveToJoints
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import (
    BackendLostError,
    DisabledError,
    InternalError,
    InvalidTrajectoryError,
    PlannerError,
)
from cvae_dmp_planner.execution.executor import OBJECT_PERIOD, Executor
from cvae_dmp_planner.execution.loop_process import LoopProxy
from cvae_dmp_planner.execution.servo_arbiter import ReceiverClock
from cvae_dmp_planner.execution.snapshot import ExecutorState, Snapshot
from cvae_dmp_planner.msg import ServoCommand
from cvae_dmp_planner.nodes.configured_node import ConfiguredNode, fill_response
from cvae_dmp_planner.nodes.conversions.geometry import read_boxes, read_contact, read_payload, read_vector
from cvae_dmp_planner.nodes.conversions.trajectory_messages import read_gripper_trajectory, read_trajectory
from cvae_dmp_planner.nodes.executor.action_adapter import ActionAdapter
from cvae_dmp_planner.nodes.executor.action_servers import ActionServers
from cvae_dmp_planner.nodes.executor.command_thread import CommandThread
from cvae_dmp_planner.nodes.executor.namespace_lock import NamespaceLock
from cvae_dmp_planner.nodes.executor.plan_intents import PlanIntents
from cvae_dmp_planner.nodes.executor.state_publisher import StatePublisher
from cvae_dmp_planner.nodes.object_tracker import ObjectTracker
from cvae_dmp_planner.nodes.qos import DORMANT_PERIOD, LATEST_QOS
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.robot.robot_loader import build_robot
from cvae_dmp_planner.robot.trajectory import JointTrajectory
from cvae_dmp_planner.settings import ExecutorSettings
from cvae_dmp_planner.srv import SetObstacles

MAX_STATE_RATE = 125.0  # Hz
FINAL_DISCOVERY_TIME = 0.05  # s to receive what discovery found while the loop started
MAX_CLOCK_SKEW = 0.5  # s by which a sender's clock may be ahead
MAX_STAMP_AGE = 5.0  # s
COLLECTION_PERIOD = 30.0  # s between full garbage collections
RESULT_DELIVERY_TIME = 0.2  # s for which the node keeps running after its last goal has ended


class ExecutorNode[Loop: LoopProxy](ConfiguredNode):
    """Connects an `Executor` to its actions, services and topics. A subclass starts the control loop.

    The main thread publishes the state and handles whatever stops the arm; the `CommandThread` handles the rest.
    """

    def __init__(self, *section_types: type) -> None:
        super().__init__("executor", ExecutorSettings, *section_types)
        self._namespace_lock = NamespaceLock(self)
        self._robot = build_robot(self.settings.robot)
        self._loop = self._start_loop()
        self._cleanups.callback(self._loop.close)
        self._receiver_clock = ReceiverClock()
        self._arm = Executor(self._robot, self._loop, self._receiver_clock, self._measure_objects)
        self._intents = PlanIntents(self)
        ObjectTracker(
            self, partial(self._arm.objects.update_poses, is_measured=True), self._measure_objects().keys()
        )
        self._namespace_lock.check_for_conflict(FINAL_DISCOVERY_TIME)
        self._namespace_lock.publish_identity()
        self._state_publisher = StatePublisher(self, self._arm, self.is_simulated, self._tick_if_dormant)
        self._command_thread = CommandThread(self)
        goal_guard = self.create_guard_condition(self._tick_if_dormant)
        self._actions = ActionServers(self, self._arm, self._command_thread, goal_guard.trigger)
        self._cleanups.callback(self._actions.destroy)
        self._cleanups.callback(self._command_thread.stop)
        self._update_lock, self._disable_count = threading.Lock(), 0
        self._fatal_error: PlannerError | None = None
        self._last_goal_time, self._state = -np.inf, ExecutorState.DISABLED
        self._next_object_time = 0.0
        self._add_actions()
        self._add_services()
        self.create_subscription(ServoCommand, "servo_command", self._handle_servo_command, LATEST_QOS)
        self._tick_period, self._is_dormant = max(self._loop.get_period(), 1 / MAX_STATE_RATE), False
        self._tick_timer = self.create_timer(self._tick_period, self._tick)
        self.create_timer(COLLECTION_PERIOD, self._collect_garbage)
        # The first callback runs once the subclass is complete and the node belongs to an executor.
        self._startup_timer = self.create_timer(0.0, self._start_command_thread)

    @property
    def is_simulated(self) -> bool:
        """Whether commands move no physical arm."""
        return True

    @property
    @override
    def stopped(self) -> bool:
        is_finished = self.stop_requested and time.monotonic() > self._last_goal_time + RESULT_DELIVERY_TIME
        if is_finished and self._fatal_error:
            raise self._fatal_error
        return is_finished

    def _start_loop(self) -> Loop:
        raise NotImplementedError

    def _measure_objects(self) -> dict[str, Array]:
        return {}

    def _start_command_thread(self) -> None:
        self._startup_timer.cancel()
        self._command_thread.start()

    def _add_actions(self) -> None:
        arm, add_action = self._arm, self._actions.add_action
        add_action("execute_trajectory", ActionAdapter(ExecuteTrajectory, arm, self._build_trajectory_move))
        add_action("move_to_joints", ActionAdapter(MoveToJoints, arm, self._build_joint_move))
        add_action("move_gripper", ActionAdapter(MoveGripper, arm, self._build_gripper_move))
        if find_spec("control_msgs"):
            from cvae_dmp_planner.nodes.executor.follow_joint_trajectory import FollowJointTrajectoryAdapter

            add_action("follow_joint_trajectory", FollowJointTrajectoryAdapter(arm, self._build_adapted_move))

    def _add_services(self) -> None:
        self._add_async_command("enable", self._enable)
        self._add_command(Trigger, "disable", self._disable)
        self._add_async_command("reset_fault", self._reset_fault)
        self._add_command(
            SetObstacles, "set_obstacles", self._set_obstacles, self._command_thread.callback_group
        )
        self._add_gripper_activation()

    def _add_gripper_activation(self) -> None:
        self._add_command(Trigger, "activate_gripper", lambda _: self._loop.activate_gripper())

    def _add_command(
        self, service_type: Any, name: str, run_command: Callable[[Any], None], callback_group: Any = None
    ) -> None:
        def handle_request(request: Any, _: Any) -> None:
            run_command(request)
            self._publish_change()

        self.add_service(service_type, name, handle_request, callback_group)

    def _add_async_command(
        self, name: str, run_command: Callable[[], Awaitable[PlannerError | None]]
    ) -> None:
        async def respond(_: Any, response: Any) -> Any:
            error = await run_command()
            self._publish_change()
            return fill_response(response, error)

        # In the default group, the waiting call would block every other callback.
        self.create_service(Trigger, name, respond, callback_group=ReentrantCallbackGroup())

    async def _enable(self) -> PlannerError | None:
        disable_count = self._disable_count
        await self._actions.gate.wait_until_drained()
        if self._disable_count != disable_count:
            return DisabledError("disable was called after this request")
        return self.call_safely(self._loop.enable)

    def _disable(self, _: Any = None) -> None:
        self._disable_count += 1
        self._actions.gate.refuse_queued_goals(DisabledError("the arm was disabled; call enable"))
        self._loop.disable()

    async def _reset_fault(self) -> PlannerError | None:
        future = self._command_thread.create_future()

        def reset_in_command_thread() -> None:
            if self._loop.get_snapshot().fault:
                try:
                    self._arm.reset_fault()
                    self._state_publisher.update_scene()
                finally:
                    self._actions.gate.refuse_queued_goals(
                        DisabledError("the goal was sent before reset_fault ended")
                    )

        self._command_thread.submit(
            lambda: self._command_thread.resolve_future(future, self.call_safely(reset_in_command_thread))
        )
        error = await future
        await self._actions.gate.wait_until_drained()
        return error

    def _publish_change(self) -> None:
        """Publish before the response, so that a client that acts on it already sees the new state."""
        self._next_object_time = 0.0
        self._update_state()

    def _build_trajectory_move(self, goal: Any) -> Move:
        payloads = tuple(read_payload(payload) for payload in goal.payloads)
        trajectory, gripper = (
            self._read_trajectory(goal.trajectory),
            read_gripper_trajectory(goal.gripper_trajectory),
        )
        return self._intents.complete_move(
            Move(trajectory, gripper, payloads, tuple(map(read_contact, goal.contacts)))
        )

    def _build_adapted_move(self, goal: Any) -> Move:
        return self._arm.build_adapted_move(
            self._intents.complete_move(Move(self._read_trajectory(goal.trajectory)))
        )

    def _read_trajectory(self, message: Any) -> JointTrajectory:
        stamp = message.header.stamp.sec + message.header.stamp.nanosec / 1e9
        delay = stamp - self.get_clock().now().nanoseconds / 1e9 if stamp else 0.0
        if stamp < 0:
            raise InvalidTrajectoryError(f"the trajectory's stamp is negative ({stamp:g} s); leave it zero")
        if delay > MAX_CLOCK_SKEW:
            raise InvalidTrajectoryError(
                f"the trajectory's stamp asks for a start in {delay:.1f} s, but goals start at once; leave it zero"
            )
        if -delay > MAX_STAMP_AGE:
            raise InvalidTrajectoryError(
                f"the trajectory's stamp is {-delay:.1f} s in the past, over the limit of {MAX_STAMP_AGE:g} s; "
                "send it again with a zero stamp, or synchronize the clocks"
            )
        return read_trajectory(message, self._robot.joint_names)

    def _build_joint_move(self, goal: Any) -> Move:
        return self._arm.build_joint_move(np.array(goal.positions) if goal.positions else None)

    def _build_gripper_move(self, goal: Any) -> Move:
        return self._arm.build_gripper_move(goal.opening)

    def _handle_servo_command(self, command: Any) -> None:
        twist = np.append(read_vector(command.twist.linear), read_vector(command.twist.angular))
        opening = next(iter(command.gripper), None)
        if error := self.call_safely(lambda: self._arm.follow(twist, opening, command.source)):
            self.get_logger().warning(f"servo_command is ignored: {error}", throttle_duration_sec=2.0)
        self._tick_if_dormant()

    def _set_obstacles(self, request: Any) -> None:
        self._arm.update_obstacles(read_boxes(request.add), request.remove)
        self._state_publisher.update_scene()

    def _resolve_conflict(self, error: PlannerError, other_is_older: bool) -> None:
        if other_is_older:
            self._fatal_error, self.stop_requested = error, True
        elif not self.is_simulated:
            self.get_logger().error(f"the arm is disabled: {error}")
            self._disable()

    def _tick(self) -> None:
        self._receiver_clock.tick()
        self._actions.gate.tick()
        if self._command_thread.has_failed:
            self._fatal_error, self.stop_requested = InternalError("the command thread has ended"), True
        elif self._actions.has_goals:
            self._last_goal_time = time.monotonic()
        self._update_state()
        if self._is_dormant != (is_dormant := self._can_be_dormant()):
            self._is_dormant = is_dormant
            self._tick_timer.timer_period_ns = round(
                1e9 * (DORMANT_PERIOD if is_dormant else self._tick_period)
            )
            self._tick_timer.reset()

    def _tick_if_dormant(self) -> None:
        if self._is_dormant:
            self._tick()

    def _can_be_dormant(self) -> bool:
        """Return whether DORMANT_PERIOD suffices. It never does for a real arm, which can change state by itself."""
        return False

    def _collect_garbage(self) -> None:
        if not self._actions.has_goals and self._state is not ExecutorState.SERVOING:
            gc.collect()

    def _refresh_objects(self, snapshot: Snapshot) -> None:
        """A client plans as soon as a move has ended, so a change of state also updates the objects."""
        if snapshot.state is self._state and time.monotonic() < self._next_object_time:
            return
        self._next_object_time = time.monotonic() + OBJECT_PERIOD
        self._arm.update_objects(snapshot)
        if self._state_publisher.publish_objects() and snapshot.is_executing:
            self._command_thread.submit(lambda: self.call_safely(self._arm.recheck_objects))

    def _update_state(self) -> None:
        with self._update_lock:
            try:
                if conflict := self._namespace_lock.pop_conflict():
                    self._resolve_conflict(*conflict)
                if self.stop_requested:
                    self._loop.disable()
                snapshot = self._loop.get_snapshot()
                self._refresh_objects(snapshot)
            except BackendLostError as error:
                self._fatal_error, self.stop_requested = self._fatal_error or error, True
                self._actions.abort_goals(error)
            else:
                self._state = snapshot.state
                self._state_publisher.publish(snapshot)
                self._actions.set_snapshot(snapshot)
