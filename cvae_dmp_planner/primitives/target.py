"""A validated waypoint."""

from dataclasses import dataclass

from cvae_dmp_planner.core.arrays import Array


@dataclass(slots=True)
class Target:
    """A waypoint as arrays. `rates` (2, dimensions) and `angular_rates` (2, 3) are None at rest.

    Both stack a velocity on an acceleration, in m, rad and s.
    """

    position: Array
    orientation: Array | None = None
    gripper: float | None = None
    phase: float | None = None
    rates: Array | None = None
    angular_rates: Array | None = None
