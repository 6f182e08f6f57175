"""Streams the control loop's targets to a UR controller with servoJ."""

import math
import time
from typing import override

import numpy as np

from cvae_dmp_planner.backends.robotiq import RobotiqDriver
from cvae_dmp_planner.backends.ur_rtde.connection import UrConnection
from cvae_dmp_planner.backends.ur_rtde.status import ProgramState, SafetyStatus, UrDiagnostics
from cvae_dmp_planner.backends.ur_rtde.ur_settings import UrSettings
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import GripperError, LimitError, NotReadyError, PlannerError
from cvae_dmp_planner.execution.backend import Backend, Measurement
from cvae_dmp_planner.robot.model import Robot

RESPONSE_DELAY = 0.07  # s by which the measured arm may trail a target, with servoJ's lookahead compensated
SCALING_RAMP = 2.0  # per second, at which the speed scaling recovers after a pause
MAX_FIRST_STEP = 0.001  # rad from the arm to a stream's first target
STEP_TOLERANCE_FACTOR = 1.01
PERIOD_TOLERANCE = 0.1


class UrBackend(Backend):
    """ur_rtde returns True after a disconnect, so link health is derived from the RTDE timestamp."""

    starts_enabled = False

    def __init__(self, robot: Robot, settings: UrSettings) -> None:
        self._settings = settings
        self.connection = connection = UrConnection(settings, robot.kinematics)
        self.period = connection.period
        self._max_step = STEP_TOLERANCE_FACTOR * robot.limits.max_velocities * self.period
        self._streaming = self._servoing = self._stop_pending = self._halted = False
        self._fault: PlannerError | None = None
        self._target, self._expected_lag = np.zeros(robot.joint_count), np.zeros(robot.joint_count)
        self._controller_time, self._stale_ticks, self._scaling = connection.state.getTimestamp(), 0, 1.0
        self._state_time = time.monotonic()
        self._send_time = self._max_period = 0.0
        self._period_count = self._irregular_period_count = 0
        try:
            self.gripper = (
                None
                if settings.no_gripper
                else RobotiqDriver(
                    settings.robot_ip, settings.gripper_port, settings.gripper_speed, settings.gripper_force
                )
            )
            connection.enable_watchdog()
        except PlannerError:
            connection.stop_program()
            raise

    @override
    def read_state(self) -> Measurement:
        state, gripper = self.connection.state, self.gripper
        if elapsed := self._read_elapsed_time():
            self._state_time = time.monotonic()
        program_state = self.connection.program_state
        fault = self.connection.get_safety_fault() or self._poll_gripper()
        if not fault and program_state <= ProgramState.STOPPED and not self._halted:
            fault = NotReadyError(
                "the control program was stopped: from the pendant, or by the controller's watchdog "
                f"because our packets were over {self._settings.link_timeout:g} s late"
            )
        is_running = program_state in (ProgramState.PLAYING, ProgramState.PAUSING) and not self._stop_pending
        scaling = min(state.getSpeedScaling() * state.getTargetSpeedFraction(), 1.0) if is_running else 0.0
        self._scaling = min(scaling, self._scaling + SCALING_RAMP * self.period)
        # The arm responds like a first-order lag, which does not decay while the program is paused.
        self._expected_lag = self._expected_lag * math.exp(-elapsed * self._scaling / RESPONSE_DELAY)
        return Measurement(
            positions=np.array(state.getActualQ()),
            velocities=np.array(state.getActualQd()),
            opening=gripper.opening if gripper else 1.0,
            opening_speed=gripper.opening_speed if gripper else 0.0,
            fingers_moving=bool(gripper and gripper.is_moving),
            holding=bool(gripper and gripper.holding),
            speed_scaling=self._scaling,
            fault=fault or (None if self._halted else self._fault),
            expected_lag=self._expected_lag,
            timestamp=self._state_time,
        )

    @override
    def send_command(self, positions: Array, velocities: Array, opening: float, dt: float) -> None:
        if self._halted:
            return
        self._require_link()  # ur_rtde reconnects by itself, and the new connection must not be used
        if self._stop_pending and self.connection.program_state == ProgramState.PLAYING:
            if self.connection.stop_servo():
                self._stop_pending = self._servoing = False
            else:
                self._handle_refusal("servoStop")
        try:
            if self._streaming and not self._stop_pending:
                self._send_servo_target(positions)
            else:
                self.connection.control.kickWatchdog()
        except RuntimeError as error:
            raise self.connection.build_link_error(error) from None
        if self._streaming and self.gripper:
            self.gripper.set_opening(opening)

    @override
    def set_streaming(self, streaming: bool) -> None:
        # Until servoStop the robot keeps servoing to its last target. A paused program receives it later.
        self._stop_pending |= self._servoing and not streaming
        self._streaming = streaming

    def request_command(self, command: str) -> bool:
        """Return whether the controller executed `command`. An unexplained refusal becomes a fault."""
        if self.connection.call_command(command):
            return True
        self._handle_refusal(command)
        return False

    @override
    def halt(self) -> None:
        self._halted = True
        self.connection.stop_program(self._servoing, self._is_state_stale)

    @override
    def stop_gripper(self) -> None:
        if self.gripper and not self.gripper.is_activating:
            self.gripper.set_opening(self.gripper.opening)

    @override
    def activate_gripper(self) -> None:
        if self.gripper:
            self.gripper.activate()

    @override
    def close(self) -> None:
        self.halt()

    def get_diagnostics(self, has_realtime_priority: bool) -> UrDiagnostics:
        """Return the health of the controller, the stream and the gripper."""
        connection, state = self.connection, self.connection.state
        return UrDiagnostics(
            controller_version=connection.version,
            period=self.period,
            program_state=ProgramState(connection.program_state),
            is_reduced_mode=bool(state.getSafetyStatusBits() & SafetyStatus.REDUCED),
            model_error=connection.model_error,
            max_joint_temperature=max(state.getJointTemperatures()),
            period_count=self._period_count,
            irregular_period_count=self._irregular_period_count,
            max_period=self._max_period,
            has_gripper=self.gripper is not None,
            gripper_error=self.gripper.error_message if self.gripper else None,
            has_realtime_priority=has_realtime_priority,
        )

    def _send_servo_target(self, positions: Array) -> None:
        previous = self._target if self._servoing else np.array(self.connection.state.getActualQ())
        step = np.abs(positions - previous)
        # servoJ checks nothing, not even for NaN.
        if not (step <= (self._max_step if self._servoing else MAX_FIRST_STEP)).all():
            self._fault = LimitError(f"a step of {step.max():.3g} rad between two targets was not sent")
            return
        settings = self._settings
        # servoJ follows its target with a lag of lookahead_time, which would cut corners. The lead inverts that lag.
        lead = (
            (positions - previous) / math.expm1(self.period / settings.servo_lookahead)
            if self._servoing
            else 0.0
        )
        if not self.connection.control.servoJ(
            (positions + lead).tolist(), 0.0, 0.0, self.period, settings.servo_lookahead, settings.servo_gain
        ):
            self._handle_refusal("servoJ")
        now = time.monotonic()
        if self._servoing:
            self._period_count += 1
            self._irregular_period_count += abs((now - self._send_time) / self.period - 1) > PERIOD_TOLERANCE
            self._max_period = max(self._max_period, now - self._send_time)
        self._servoing, self._target, self._send_time = True, positions, now
        self._expected_lag = self._expected_lag + step

    def _handle_refusal(self, command: str) -> None:
        time.sleep(2 * self.period)  # the reason reaches the other connection a little later
        if self.connection.program_state == ProgramState.PLAYING:
            self._fault = NotReadyError(f"the controller refused {command}: read the pendant's log")

    def _require_link(self) -> None:
        if not (self.connection.state.isConnected() and self.connection.control.isConnected()):
            raise self.connection.build_link_error("the connection was closed")

    @property
    def _is_state_stale(self) -> bool:
        return self._stale_ticks * self.period > self._settings.link_timeout

    def _read_elapsed_time(self) -> float:
        """Return the controller's time in s since the last call."""
        connection = self.connection
        self._require_link()
        previous, self._controller_time = self._controller_time, connection.state.getTimestamp()
        # Ticks are counted, so that a stall of this machine does not count as a link timeout.
        self._stale_ticks = 0 if self._controller_time > previous else self._stale_ticks + 1
        if self._is_state_stale:
            raise connection.build_link_error(f"no new state for {self._settings.link_timeout:g} s")
        return float(max(self._controller_time - previous, 0.0))

    def _poll_gripper(self) -> GripperError | None:
        try:
            if self.gripper:
                self.gripper.poll()
        except GripperError as error:
            return error
        return None
