"""The emulated arm, and the part of ur_rtde's control program that we use."""

import math
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.backends.ur_rtde.status import RUNNING, ProgramState, SafetyStatus
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.frames import CONTROLLER_BASE_POSE
from cvae_dmp_planner.robot.kinematics import Kinematics
from cvae_dmp_planner.robot.poses import invert_pose, pose_matrix

COMMANDS = {
    11: "servoJ",
    16: "servoStop",
    17: "setPayload",
    18: "teachMode",
    19: "endTeachMode",
    35: "setWatchdog",
    44: "getForwardKinematics",
    255: "stopScript",
}
READY, DONE = 1, 2  # what the program answers in its first register
MAX_SPEEDS = np.radians([120, 120, 180, 180, 180, 180])
LOG_LENGTH = 200_000


@dataclass
class EmulatedRobot:
    """Any field may be changed while it runs; that is how faults are injected."""

    kinematics: Kinematics
    positions: Array
    version: tuple[int, int] = (3, 15)
    servo_stop_time: float = 0.02  # s for which servoStop blocks the program
    safety: int = SafetyStatus.NORMAL
    mode: int = RUNNING
    program: int = ProgramState.STOPPED
    slider: float = 1.0
    remote: bool = True
    starts_programs: bool = True
    enforces_watchdog: bool = True
    blocked: bool = False  # something holds the arm
    guided_velocities: tuple[float, ...] = (0.0,) * 6  # rad/s at which a person guides it in freedrive
    payload: tuple[float, ...] = ()
    freedrive: bool = False
    log: deque[tuple[float, float, str, Any]] = field(default_factory=lambda: deque(maxlen=LOG_LENGTH))

    def __post_init__(self) -> None:
        self.period = 1 / (125 if self.version < (5, 0) else 500)
        self.time, self.velocities = 0.0, np.zeros(6)
        self._command, self._inputs, self._write_time = 0, [0.0] * 12, 0.0
        self._status_register, self._outputs = 0, [0.0] * 6
        self._runs_our_program, self._watchdog = False, math.inf
        self._target: Array | None = None

    def log_event(self, event: str, detail: Any = None, wall_time: float | None = None) -> None:
        """Log the time of day, the controller's time, the event and its detail."""
        self.log.append((wall_time or time.time(), self.time, event, detail))

    def write_inputs(self, command: int, inputs: list[float], arrival_time: float) -> None:
        """Set the input registers from a packet that arrived at `arrival_time` in s since the epoch."""
        self._command, self._inputs[: len(inputs)], self._write_time = command, inputs, self.time
        if command:
            self.log_event(COMMANDS.get(command, "unknown"), inputs[:6], arrival_time)

    def start_program(self) -> None:
        """Start ur_rtde's control program, if the controller's state allows it."""
        if self.starts_programs and self.remote and not self._is_halted:
            self.stop_program("script")
            self.program, self._runs_our_program, self._status_register = ProgramState.PLAYING, True, READY

    def stop_program(self, cause: str) -> None:
        """Stop the program, and log `cause`."""
        self.log_event(cause)
        self._clear_program()

    def _clear_program(self) -> None:
        self.program, self._watchdog, self._target = ProgramState.STOPPED, math.inf, None
        self._runs_our_program = self.freedrive = False

    def tick(self) -> None:
        """Advance by one period."""
        self.time += self.period
        self.velocities = np.zeros(6)
        if self.program == ProgramState.STOPPED:
            self._clear_program()
        if not self._runs_our_program or self.program != ProgramState.PLAYING or self._is_halted:
            return
        if self.enforces_watchdog and self.time - self._write_time > self._watchdog:
            self.stop_program("watchdog")
            self.safety = SafetyStatus.PROTECTIVE_STOP  # C207A0, "Fieldbus input disconnected"
            return
        self._run_command()
        if self.freedrive:
            self.velocities = np.array(self.guided_velocities)
        elif self._target is not None and not self.blocked:
            step = (self._target - self.positions) * -math.expm1(-self.period / self._lookahead)
            self.velocities = np.clip(step / self.period, -MAX_SPEEDS, MAX_SPEEDS)
        self.positions = self.positions + self.velocities * self.period

    def get_outputs(self) -> dict[str, Any]:
        """Return RTDE's output fields. Omitted ones read zero."""
        return {
            "timestamp": self.time,
            "actual_q": self.positions,
            "actual_qd": self.velocities,
            "actual_TCP_pose": self._compute_tcp_pose(self.positions, [0.0] * 6),
            "joint_temperatures": [30.0] * 6,
            "speed_scaling": float(self.program == ProgramState.PLAYING),
            "target_speed_fraction": self.slider,
            "runtime_state": self.program,
            "robot_mode": self.mode,
            "safety_status_bits": self.safety,
            "output_int_register_0": self._status_register,
            **{f"output_double_register_{n}": value for n, value in enumerate(self._outputs)},
        }

    @property
    def _is_halted(self) -> bool:
        return self.mode != RUNNING or self.safety not in (SafetyStatus.NORMAL, SafetyStatus.REDUCED)

    def _run_command(self) -> None:
        name, inputs = COMMANDS.get(self._command), self._inputs
        if name == "servoJ":
            self._target, self._lookahead = np.array(inputs[:6]), inputs[9]
        if name == "servoJ" or not self._command:
            self._status_register = READY
        elif name == "servoStop" and self.time - self._write_time < self.servo_stop_time:
            self._target = None
        elif self._status_register == READY:
            self._status_register = DONE
            match name:
                case "servoStop":
                    self._target = None
                case "setPayload":
                    self.payload = tuple(inputs[:4])
                case "teachMode" | "endTeachMode":
                    self.freedrive = name == "teachMode"
                case "setWatchdog":
                    self._watchdog = 1 / inputs[0]
                case "getForwardKinematics":
                    self._outputs = self._compute_tcp_pose(np.array(inputs[:6]), inputs[6:])
                case "stopScript":
                    self.stop_program("ended")

    def _compute_tcp_pose(self, joints: Array, tcp_offset: list[float]) -> list[float]:
        flange = self.kinematics.compute_tool_pose(joints) @ invert_pose(self.kinematics.flange_to_tool)
        pose = (
            CONTROLLER_BASE_POSE
            @ flange
            @ pose_matrix(tcp_offset[:3], Rotation.from_rotvec(tcp_offset[3:]).as_quat())
        )
        return [*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_rotvec()]
