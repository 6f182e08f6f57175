"""The controller's status fields, the errors that they map to, and the diagnostics."""

from dataclasses import dataclass
from enum import IntEnum, IntFlag

from cvae_dmp_planner.errors import EmergencyStopError, NotReadyError, PlannerError, ProtectiveStopError

RUNNING = 7  # the robot mode with power on and the brakes released
ROBOT_MODES = {2: "booting", 3: "powered off", 4: "powering on", 5: "braked", 6: "in backdrive"}


class ProgramState(IntEnum):
    """The RTDE field runtime_state."""

    STOPPING, STOPPED, PLAYING, PAUSING, PAUSED, RESUMING, RETRACTING = range(7)


class SafetyStatus(IntFlag):
    """The RTDE field safety_status_bits."""

    NORMAL = 1 << 0
    REDUCED = 1 << 1
    PROTECTIVE_STOP = 1 << 2
    RECOVERY = 1 << 3
    SAFEGUARD_STOP = 1 << 4
    EMERGENCY_STOP = 0b111 << 5
    VIOLATION = 0b11 << 8
    ANY_STOP = 1 << 10


SAFETY_FAULTS = (
    (SafetyStatus.EMERGENCY_STOP, EmergencyStopError, "emergency stop: release it, then power the arm on"),
    (
        SafetyStatus.PROTECTIVE_STOP,
        ProtectiveStopError,
        "protective stop: find its cause, then unlock it on the pendant; C207A0 there means that our packets "
        "were later than link_timeout",
    ),
    (SafetyStatus.SAFEGUARD_STOP, ProtectiveStopError, "safeguard stop: clear the guarded area"),
    (SafetyStatus.RECOVERY, NotReadyError, "recovery mode: guide the arm back within its safety limits"),
    (
        SafetyStatus.VIOLATION,
        NotReadyError,
        "safety violation or fault: read the pendant's log, then restart",
    ),
    (SafetyStatus.ANY_STOP, ProtectiveStopError, "the safety system has stopped the arm: see the pendant"),
)


def get_safety_fault(safety_bits: int, robot_mode: int) -> PlannerError | None:
    """Return the error that prevents motion, with its remedy, or None."""
    for bits, error_type, message in SAFETY_FAULTS:
        if safety_bits & bits.value:
            return error_type(message)
    if robot_mode != RUNNING:
        mode = ROBOT_MODES.get(robot_mode, f"in robot mode {robot_mode}")
        return NotReadyError(f"the arm is {mode}: power it on and release its brakes on the pendant")
    return None


@dataclass(frozen=True)
class UrDiagnostics:
    """Health of the arm. `model_error` is in m, times are in s, and the temperature is in degrees Celsius."""

    controller_version: str
    period: float
    program_state: ProgramState
    is_reduced_mode: bool
    model_error: float
    max_joint_temperature: float
    period_count: int
    irregular_period_count: int
    max_period: float
    has_gripper: bool
    gripper_error: str | None
    has_realtime_priority: bool
