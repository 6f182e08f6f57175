"""The executor's state machine: one source at a time commands the arm, and a fault latches until it is reset."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np

from cvae_dmp_planner.collision.payload import Payload, identify_payload
from cvae_dmp_planner.collision.scene import Scene
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import (
    BusyError,
    CanceledError,
    DisabledError,
    PlannerError,
    ReplacedError,
    TrackingError,
)
from cvae_dmp_planner.execution.backend import Backend
from cvae_dmp_planner.execution.playback import Playback
from cvae_dmp_planner.execution.servo import Servo
from cvae_dmp_planner.execution.snapshot import ExecutorState, Snapshot
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.planning.validator import MoveValidator
from cvae_dmp_planner.robot.trajectory import JointState
from cvae_dmp_planner.settings import ExecutorSettings

RELEASE_TRAVEL = 0.02  # of the stroke
SETTLING_TIMEOUT = 2.0  # s for the arm to reach its last point
GRIPPER_TIMEOUT = 6.0  # s for the fingers to stop; a 2F-85's slowest stroke takes 4.3


class ControlLoop:
    """Independent of ROS and of real time: call `tick` at the control rate, or as fast as a simulation runs."""

    def __init__(
        self,
        validator: MoveValidator,
        backend: Backend,
        settings: ExecutorSettings,
        get_time: Callable[[], float] = time.monotonic,
    ) -> None:
        self._robot, self._validator = validator.robot, validator
        self._backend, self._settings, self._get_time = backend, settings, get_time
        self._enabled = backend.starts_enabled
        self._fault: PlannerError | None = None
        self._playback: Playback | None = None
        self._servo: Servo | None = None
        self._clock, self._command_id, self._trajectory_id = 0.0, "", ""
        self._heartbeat_deadline = np.inf
        self._canceled_ids: deque[str] = deque(maxlen=100)
        self._outcome: PlannerError | None = None
        self._previous_outcome: PlannerError | None = None
        self._payloads: tuple[Payload, ...] = ()
        self._grasp_opening = 0.0
        self._measured = backend.read_state()
        self._target = JointState.at_rest(self._measured.positions)
        self._opening = self._measured.opening

    @property
    def is_busy(self) -> bool:
        """Whether a move or a servo stream commands the arm."""
        return self._playback is not None or self._servo is not None

    @property
    def is_at_rest(self) -> bool:
        """Whether a tick would change nothing, so that it may be postponed. Only a simulation can know that."""
        return False

    def get_period(self) -> float:
        """Return the control period in s."""
        return 1 / self._settings.control_rate

    def get_scene(self) -> Scene:
        """Return the scene that servo commands are checked against."""
        return self._validator.scene

    def tick(self, dt: float) -> None:
        """Advance the target by `dt` s, send it, and check the measured state."""
        self._advance_target(dt)
        self._send_target(dt)

    def get_snapshot(self) -> Snapshot:
        """Return the current state."""
        if self._playback:
            state, setpoint = ExecutorState.EXECUTING, self._playback.state
        elif self._servo:
            state, setpoint = ExecutorState.SERVOING, self._target
        elif self._enabled and not self._fault:
            state, setpoint = ExecutorState.IDLE, self._target
        else:
            # The arm may be moved externally meanwhile, and resumes from the measured position.
            state = ExecutorState.FAULT if self._fault else ExecutorState.DISABLED
            setpoint = JointState.at_rest(self._measured.positions)
        outcomes = (self._outcome, self._previous_outcome)
        return Snapshot(
            state,
            self._fault,
            self._measured,
            setpoint,
            self._opening,
            self._clock,
            *outcomes,
            self._payloads,
            self._command_id,
            self._trajectory_id,
        )

    def start_move(
        self, move: Move, replace: bool = False, command_id: str = "", hold_to_run: bool = False
    ) -> None:
        """Start a move that has passed `MoveValidator.check_move`. With `replace`, splice it into a running one.

        With `hold_to_run`, it brakes unless `feed_heartbeat` is called within every heartbeat_timeout.
        """
        self._require_enabled()
        if command_id in self._canceled_ids:
            raise CanceledError("the goal was canceled before it began")
        limits, tolerance = self._robot.limits, self._settings.start_tolerance
        if replace and self._playback and not self._playback.stop_cause:
            self._playback = Playback.from_splice(move, limits, self._playback, self._measured, tolerance)
            self._outcome = ReplacedError("a newer trajectory was spliced into this one")
        else:
            self.require_idle()
            self._playback = Playback.from_rest(
                move, limits, self._target, self._measured, self._opening, tolerance
            )
        self._clock, self._previous_outcome, self._outcome = self._playback.clock, self._outcome, None
        self._command_id, self._trajectory_id = command_id, move.trajectory.digest
        self._heartbeat_deadline = (
            self._get_time() + self._settings.heartbeat_timeout if hold_to_run else np.inf
        )

    def feed_heartbeat(self, command_id: str) -> None:
        """Extend the hold-to-run move `command_id` by heartbeat_timeout. One that is braking does not resume."""
        if command_id == self._command_id and self._heartbeat_deadline < np.inf:
            self._heartbeat_deadline = self._get_time() + self._settings.heartbeat_timeout

    def cancel_move(self, command_id: str) -> None:
        """Brake if the move `command_id` is running, and refuse it if it arrives later."""
        self._canceled_ids.append(command_id)
        if self._playback and command_id == self._command_id:
            self._playback.stop(CanceledError("the goal was canceled"))

    def set_twist(self, twist: Array, opening: float | None) -> None:
        """Start or continue a servo stream with `twist` (6,) in m/s and rad/s."""
        self._require_enabled()
        if self._servo is None:
            self.require_idle()
            self._servo = Servo(self._target.positions)
        self._servo.set_twist(twist, self._get_time())
        if opening is not None:
            self.set_opening(opening)

    def set_opening(self, opening: float) -> None:
        """Set the gripper's opening, from 0 to 1, during a servo stream."""
        self._require_enabled()
        self._opening = opening

    def stop(self, cause: PlannerError) -> None:
        """Brake along the path, and end the running move with `cause`."""
        if self._playback:
            self._playback.stop(cause)
        if self._servo:
            self._servo.stop()
        if not self._playback:
            self._stop_fingers()

    def enable(self) -> None:
        """Accept commands, starting from the measured position."""
        self._require_no_fault()
        if not self._enabled and not self.is_busy:
            self.resume_from_measured()
        self._enabled = True

    def disable(self) -> None:
        """Brake, and refuse commands until `enable`."""
        self._enabled = False
        self.stop(DisabledError("the arm was disabled"))

    def reset_fault(self) -> None:
        """Clear a latched fault, or raise DisabledError if the backend still reports one."""
        if self._fault:
            self.resume_from_measured()
            self._fault = self._measured.fault
            self._require_no_fault()

    def activate_gripper(self) -> None:
        """Start the gripper's activation."""
        self._require_enabled()
        self.require_idle()
        self._backend.activate_gripper()

    def close(self) -> None:
        """Close the backend."""
        self._backend.close()

    def update_obstacles(self, add: Mapping[str, Box], remove: Iterable[str]) -> None:
        """Apply `Scene.update_obstacles`. It delays the next tick, so a call should change few obstacles."""
        self._validator = replace(self._validator, scene=self.get_scene().update_obstacles(add, remove))

    def set_objects(self, objects: Mapping[str, Box], unsized: frozenset[str]) -> None:
        """Replace the objects, which a servo stream avoids with the links, and by which a grasp is identified."""
        self._validator = replace(
            self._validator, scene=self.get_scene().replace_objects(objects, unsized=unsized)
        )

    def resume_from_measured(self, include_gripper: bool = False) -> None:
        """Set the target to the measured state."""
        self._measured = self._backend.read_state()
        self._target = JointState.at_rest(self._measured.positions)
        if include_gripper:
            self._opening, self._payloads = self._measured.opening, ()

    def require_idle(self) -> None:
        """Raise BusyError if a source commands the arm."""
        if self._playback:
            raise BusyError("a trajectory is running; cancel it, or wait for it to end")
        if self._servo:
            raise BusyError("the arm is following servo_command")

    def _advance_target(self, dt: float) -> None:
        dt *= self._measured.speed_scaling
        if self._playback:
            if self._get_time() > self._heartbeat_deadline:
                timeout = self._settings.heartbeat_timeout
                self._playback.stop(CanceledError(f"no heartbeat within heartbeat_timeout={timeout:g} s"))
            self._target = self._playback.advance(dt, self._measured)
            self._opening, self._clock = self._playback.opening, self._playback.clock
        elif self._servo:
            self._target = self._servo.advance(dt, self._get_time(), self._validator, self._payloads)

    def _send_target(self, dt: float) -> None:
        positions, velocities, _ = self._target
        self._backend.set_streaming(self.is_busy)
        self._backend.send_command(positions, velocities * self._measured.speed_scaling, self._opening, dt)
        self._measured = self._backend.read_state()
        self._update_payloads()
        self._update_state()

    def _update_payloads(self) -> None:
        measured = self._measured
        if measured.holding:
            declared = self._playback.move.get_attached_payloads(self._clock) if self._playback else ()
            self._grasp_opening, self._payloads = measured.opening, declared or self._payloads
            if not self._payloads:
                tool_pose, stroke = (
                    self._robot.compute_tool_pose(measured.positions),
                    self._robot.gripper.stroke,
                )
                self._payloads = (identify_payload(tool_pose, measured.opening, stroke, self.get_scene()),)
        elif abs(measured.opening - self._grasp_opening) > RELEASE_TRAVEL:  # `holding` alone is intermittent
            self._payloads = ()

    def _require_enabled(self) -> None:
        self._require_no_fault()
        if not self._enabled:
            raise DisabledError("the arm is disabled; call enable")

    def _require_no_fault(self) -> None:
        if self._fault:
            raise build_latched_fault_error(self._fault)

    def _update_state(self) -> None:
        if self._fault:
            return
        playback, measured = self._playback, self._measured
        errors = np.abs(measured.positions - self._target.positions)
        error, joint = errors.max(), self._robot.joint_names[errors.argmax()]
        unexplained_error = (errors - measured.expected_lag).max()
        servo_timed_out = self._servo is not None and self._servo.has_timed_out(self._get_time())
        if measured.fault:
            self._latch_fault(measured.fault)
        elif (self._enabled or self.is_busy) and not unexplained_error <= self._settings.tracking_tolerance:
            self._latch_fault(TrackingError(f"{joint} lags its command by {error:.3g} rad"))
        elif servo_timed_out and not (self._target.is_moving and measured.speed_scaling):
            self._end_motion(None)
        elif playback and playback.stop_cause and not measured.speed_scaling:
            self._end_motion(
                playback.stop_cause
            )  # a paused arm is at rest, and must not brake when it resumes
        elif (
            playback and (playback.is_stopped or playback.is_at_end) and error > self._settings.goal_tolerance
        ):
            if playback.wait_time > SETTLING_TIMEOUT:
                self._latch_fault(TrackingError(f"{joint} stopped {error:.3g} rad short of its command"))
        elif playback and (playback.is_stopped or playback.is_done):
            self._end_motion(playback.stop_cause)
        elif playback and playback.wait_time > GRIPPER_TIMEOUT:
            self._latch_fault(TrackingError(f"the gripper did not stop within {GRIPPER_TIMEOUT:g} s"))

    def _latch_fault(self, fault: PlannerError) -> None:
        # The arm holds its measured position: converging to the command would leave the checked path.
        self._fault, self._target = fault, JointState.at_rest(self._measured.positions)
        self._end_motion(fault)
        self._backend.halt()

    def _end_motion(self, outcome: PlannerError | None) -> None:
        if self._playback:
            self._outcome = outcome
        if outcome:
            self._stop_fingers()
        self._playback = self._servo = None
        self._target = JointState.at_rest(self._target.positions)

    def _stop_fingers(self) -> None:
        """The gripper would finish its stroke by itself. A grasp keeps its command, and with it its force."""
        if self._measured.fingers_moving and not (self._measured.holding or self._payloads):
            self._opening = self._measured.opening
            self._backend.stop_gripper()


def build_latched_fault_error(fault: PlannerError) -> DisabledError:
    """Return the refusal of a command while `fault` is latched."""
    return DisabledError(f"a fault is latched ({fault}); call reset_fault")
