"""The limits of the joints and of the tool speed, and the check of a trajectory against them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cvae_dmp_planner.core.arrays import Array, copy_read_only
from cvae_dmp_planner.errors import LimitError
from cvae_dmp_planner.robot.kinematics import Kinematics
from cvae_dmp_planner.robot.tool_speed import compute_peak_tool_speed
from cvae_dmp_planner.robot.trajectory import JointTrajectory

REST_SPEED = 0.005  # rad/s
REAL_TOOL_SPEED = 0.25  # m/s, the default limit on hardware
RETREAT_SPEED_FRACTION = 0.05  # of each speed limit, inside the collision margin
# Messages round times to nanoseconds, which must not push a trajectory at its limit over it.
ROUNDING_FACTOR = 1 + 1e-4
JOINT_LIMIT_FIELDS = ("min_positions", "max_positions", "max_velocities", "max_accelerations")


@dataclass(frozen=True, eq=False)
class Limits:
    """Arrays (joints,) in rad, rad/s and rad/s^2, and a speed in m/s for the tool of `kinematics`."""

    min_positions: Array
    max_positions: Array
    max_velocities: Array
    max_accelerations: Array
    max_tool_speed: float
    kinematics: Kinematics

    def __post_init__(self) -> None:
        for name in JOINT_LIMIT_FIELDS:
            object.__setattr__(self, name, copy_read_only(getattr(self, name)))

    def compute_tool_speed_ratios(self, positions: Array, velocities: Array) -> Array:
        """Return the tool speed (n,) as a fraction of its limit, for joint states (n, joints)."""
        if self.max_tool_speed == np.inf:
            return np.zeros(len(positions))
        speeds = np.linalg.norm(self.kinematics.compute_tool_velocities(positions, velocities), axis=1)
        return speeds / self.max_tool_speed

    def contains_positions(self, positions: Array) -> bool:
        """Return whether all `positions` (..., joints) are within the position limits."""
        return bool(((positions >= self.min_positions) & (positions <= self.max_positions)).all())

    def compute_time_scale(self, trajectory: JointTrajectory) -> float:
        """Return the factor on all times that brings the worst speed or acceleration exactly to its limit."""
        speed = (trajectory.extremes.speed / self.max_velocities).max()
        acceleration = (trajectory.extremes.acceleration / self.max_accelerations).max()
        tool_speed = _get_peak_tool_speed(self, trajectory)[0] / self.max_tool_speed
        return float(max(speed, np.sqrt(acceleration), tool_speed))

    def check_trajectory(self, trajectory: JointTrajectory) -> None:
        """Raise LimitError unless the trajectory ends at rest and keeps every limit, also between its points."""
        joint_names = self.kinematics.joint_names
        lowest, highest, speed, acceleration = trajectory.extremes
        for values, violations, limits, unit in (
            (lowest, lowest < self.min_positions, self.min_positions, "rad"),
            (highest, highest > self.max_positions, self.max_positions, "rad"),
            (speed, speed > ROUNDING_FACTOR * self.max_velocities, self.max_velocities, "rad/s"),
            (
                acceleration,
                acceleration > ROUNDING_FACTOR * self.max_accelerations,
                self.max_accelerations,
                "rad/s^2",
            ),
        ):
            if violations.any():
                segment, joint = np.unravel_index(
                    (np.abs(values - limits) * violations).argmax(), values.shape
                )
                raise LimitError(
                    f"{joint_names[joint]} reaches {values[segment, joint]:.4g} {unit} "
                    f"after {trajectory.times[segment]:.2f} s; its limit is {limits[joint]:.4g} {unit}"
                    + ("" if unit == "rad" else self._format_remedy(trajectory))
                )
        tool_speed, time = _get_peak_tool_speed(self, trajectory)
        if tool_speed > ROUNDING_FACTOR * self.max_tool_speed:
            raise LimitError(
                f"the tool reaches {tool_speed:.4g} m/s after {time:.2f} s; "
                f"max_tool_speed is {self.max_tool_speed:g} m/s{self._format_remedy(trajectory)}"
            )
        final_speeds = np.abs(trajectory.velocities[-1])
        if final_speeds.max() > REST_SPEED:
            raise LimitError(
                f"the trajectory must end at rest, but {joint_names[final_speeds.argmax()]} "
                f"ends at {final_speeds.max():.3g} rad/s"
            )

    def _format_remedy(self, trajectory: JointTrajectory) -> str:
        return f"; multiply all times by {np.ceil(self.compute_time_scale(trajectory) * 100) / 100:g}"

    def compute_retreat_time_scale(self, trajectory: JointTrajectory, end_time: float) -> float:
        """Return the factor on all times that brings the motion up to `end_time` in s to the retreat speed."""
        velocities = trajectory.sample_states(np.linspace(trajectory.times[0], end_time, 200)).velocities
        return float((np.abs(velocities) / self.max_velocities).max() / RETREAT_SPEED_FRACTION)

    def check_retreat(self, trajectory: JointTrajectory, end_time: float) -> None:
        """Raise LimitError unless the trajectory keeps the retreat speed up to `end_time` in s."""
        if (time_scale := self.compute_retreat_time_scale(trajectory, end_time)) > 1:
            raise LimitError(
                f"the arm is inside the collision margin until {end_time:.2f} s, where it may retreat at "
                f"{RETREAT_SPEED_FRACTION:.0%} of its speed limits, not {time_scale * RETREAT_SPEED_FRACTION:.0%}"
            )


@lru_cache(maxsize=1)  # a plan is time-scaled and then checked
def _get_peak_tool_speed(limits: Limits, trajectory: JointTrajectory) -> tuple[float, float]:
    if limits.max_tool_speed == np.inf:
        return 0.0, 0.0
    return compute_peak_tool_speed(limits.kinematics, trajectory)
