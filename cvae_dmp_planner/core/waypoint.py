"""A state that a motion starts from, passes or ends in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvae_dmp_planner.core.arrays import Array

type Vector = Sequence[float] | Array


@dataclass(frozen=True, eq=False)
class Waypoint:
    """A tool state in m, rad and s. Omitted fields take their demonstrated values.

    `orientation` is an xyzw quaternion of either sign, and `gripper` runs from 0 (closed) to 1 (open).
    `phase` is for via-points: the fraction of the duration at which to pass, strictly between 0 and 1.
    The last four are for a start that is already moving; the angular ones are in the base frame.

    Values are validated where they are used, so that an error can name the waypoint.
    """

    position: Vector
    orientation: Vector | None = None
    gripper: float | None = None
    phase: float | None = None
    velocity: Vector | None = None
    acceleration: Vector | None = None
    angular_velocity: Vector | None = None
    angular_acceleration: Vector | None = None


def is_moving(waypoint: Waypoint | Vector | None) -> bool:
    """Return whether `waypoint` has a velocity or an acceleration that is not zero."""
    if not isinstance(waypoint, Waypoint):
        return False
    rates = (
        waypoint.velocity,
        waypoint.acceleration,
        waypoint.angular_velocity,
        waypoint.angular_acceleration,
    )
    return any(rate is not None and np.any(rate) for rate in rates)
