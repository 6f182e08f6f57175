"""Speed, acceleration, workspace and hand-distance limits, applied to the policy's output."""

import math

import numpy as np

from cvae_dmp_planner.core.arrays import Array, format_vector
from cvae_dmp_planner.errors import ConfigurationError
from cvae_dmp_planner.handover.handover_settings import HandoverSettings

REACTION_TIME = 0.08  # s allowed for a command to move the arm, and for that to be measured
# Of the acceleration limit. In a corner of the workspace three axes brake at once.
DECELERATION_FRACTION = 0.5
MAX_DECELERATION = 0.5  # m/s^2 assumed of the arm, even if handover_max_acceleration is higher


class Guard:
    """Limits the tool velocity so that it can stop inside the workspace and short of the hand."""

    def __init__(self, settings: HandoverSettings) -> None:
        self._workspace_min, self._workspace_max = (
            settings.handover_workspace_min,
            settings.handover_workspace_max,
        )
        if not np.less(self._workspace_min, self._workspace_max).all():
            raise ConfigurationError(
                f"handover_workspace_min {format_vector(self._workspace_min)} must be below "
                f"handover_workspace_max {format_vector(self._workspace_max)}"
            )
        self._max_speed, self._max_acceleration = (
            settings.handover_max_speed,
            settings.handover_max_acceleration,
        )
        self._min_distance = settings.handover_min_distance
        self._deceleration = min(DECELERATION_FRACTION * self._max_acceleration, MAX_DECELERATION)

    def format_workspace(self) -> str:
        """Return the workspace bounds as text for an error message."""
        return f"the workspace, {format_vector(self._workspace_min)} to {format_vector(self._workspace_max)}"

    def contains(self, position: Array, margin: float = 0.0) -> bool:
        """Return whether `position` (3,) is in the workspace enlarged by `margin`, both in m."""
        return bool(
            (position + margin >= self._workspace_min).all()
            and (position - margin <= self._workspace_max).all()
        )

    def limit_velocity(
        self, position: Array, velocity: Array, acceleration: Array, to_hand: Array, dt: float
    ) -> Array:
        """Integrate `acceleration` (3,) over `dt` s within all limits, and return the velocity (3,) in m/s.

        `to_hand` (3,) is the vector in m from the nearest point of the tool to the hand.
        """
        target = velocity + dt * clip_norm(acceleration, self._max_acceleration)
        distance = math.hypot(*to_hand.tolist())
        direction, max_approach_speed = (
            to_hand / max(distance, 1e-9),
            self._compute_max_approach_speed(distance - self._min_distance),
        )
        target = target - max(float(target @ direction) - max_approach_speed, 0.0) * direction
        axes = zip(target.tolist(), position.tolist(), self._workspace_min, self._workspace_max, strict=True)
        target = np.array(
            [
                min(speed, self._compute_max_approach_speed(high - coordinate))
                if speed > 0
                else max(speed, -self._compute_max_approach_speed(coordinate - low))
                for speed, coordinate, low, high in axes
            ]
        )
        # Clipping an axis may redirect the velocity towards the hand. Scaling it down satisfies both limits.
        if (approach_speed := target @ direction) > max_approach_speed + 1e-12:
            target *= max_approach_speed / approach_speed
        return self._limit_acceleration(velocity, clip_norm(target, self._max_speed), dt)

    def brake(self, velocity: Array, dt: float) -> Array:
        """Return `velocity` (3,) in m/s after `dt` s of maximum deceleration."""
        return self._limit_acceleration(velocity, np.zeros(3), dt)

    def _limit_acceleration(self, velocity: Array, target: Array, dt: float) -> Array:
        return velocity + clip_norm(target - velocity, self._max_acceleration * dt)

    def _compute_max_approach_speed(self, clearance: float) -> float:
        """Solve v t + v^2 / 2b = `clearance` for v, with reaction time t and deceleration b."""
        reaction_speed = self._deceleration * REACTION_TIME
        return math.sqrt(reaction_speed**2 + 2 * self._deceleration * max(clearance, 0.0)) - reaction_speed


def clip_norm(vector: Array, limit: float) -> Array:
    """Return `vector` (n,), scaled down if its norm exceeds `limit`."""
    length = math.hypot(*vector.tolist())
    return vector * (limit / length) if length > limit else vector
