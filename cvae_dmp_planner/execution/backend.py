"""The `Backend` protocol: what the control loop needs from a robot, simulated or real."""

import time
from dataclasses import dataclass, field
from typing import Protocol

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import PlannerError


@dataclass(frozen=True)
class Measurement:
    """Joint `positions` and `velocities` (joints,) in rad and rad/s, and the gripper's state in strokes.

    `expected_lag` is the tracking error in rad that the backend's own delay explains. `timestamp` is of
    `time.monotonic`, which all processes of a machine share.
    """

    positions: Array
    velocities: Array
    opening: float
    opening_speed: float
    fingers_moving: bool
    holding: bool
    speed_scaling: float = 1.0
    fault: PlannerError | None = None
    expected_lag: Array | float = 0.0
    timestamp: float = field(default_factory=time.monotonic)


class Backend(Protocol):
    """The hardware interface. The control loop calls it from one thread, once per period."""

    starts_enabled: bool

    def read_state(self) -> Measurement:
        """Return the latest state without blocking."""

    def send_command(self, positions: Array, velocities: Array, opening: float, dt: float) -> None:
        """Bring the arm to `positions` (joints,) in rad within `dt` s, and the gripper towards `opening`."""

    def set_streaming(self, streaming: bool) -> None:
        """Set whether the following commands belong to a motion, or only hold the arm."""

    def halt(self) -> None:
        """Stop immediately, because a fault was latched."""

    def stop_gripper(self) -> None:
        """Stop the fingers where they are. It is needed only if `send_command` ignores the opening when idle."""

    def activate_gripper(self) -> None:
        """Start the gripper's activation, if it needs one."""

    def close(self) -> None:
        """Stop the arm and release the connection."""
