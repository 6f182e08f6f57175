"""What defines a scenario: its objects, its demonstration, its random layouts and its success."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.robot.poses import pose_from_rpy

type Size = tuple[float, float, float]

# Bystanders in every scenario: the simulator's own can, and a bottle that is easily knocked over.
NEIGHBOURS: dict[str, tuple[Size, float]] = {
    "can": ((0.0966, 0.0526, 0.0785), 0.37),
    "flask": ((0.06, 0.06, 0.2), 0.2),
}


@dataclass(frozen=True)
class Layout:
    """One trial. Poses are (4, 4) in base_link.

    The task runs once for each of `requests`, the `objects` of a request. Afterwards each object must be at its
    pose in `targets`, or else still at the one in `poses`. The tool must have passed `work_poses` (n, 4, 4).
    """

    poses: dict[str, Array]
    requests: list[dict[str, Waypoint | str]]
    contacts: list[tuple[str, str]]
    targets: dict[str, Array] = field(default_factory=dict)
    work_poses: Array | None = None
    obstacles: dict[str, Box] = field(default_factory=dict)


@dataclass(frozen=True)
class Scenario:
    """`objects` gives each one's size in m and mass in kg, where 0 fixes it in place."""

    objects: Mapping[str, tuple[Size, float]]
    demonstration: Demonstration
    sample_layout: Callable[[np.random.Generator], Layout]


class Table:
    """Draws poses on the table that keep a circle around each one free."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._circles: list[tuple[Array, float]] = []

    def sample_pose(
        self,
        height: float,
        clearance: float,
        radii: tuple[float, float] = (0.45, 0.9),
        max_bearing: float = 1.7,
        max_yaw: float = np.pi,
    ) -> Array:
        """Return an upright pose within `radii` in m of the base, whose yaw in rad is relative to its bearing."""
        while True:
            radius, bearing = self._rng.uniform(*radii), self._rng.uniform(-max_bearing, max_bearing)
            centre = radius * np.array([np.cos(bearing), np.sin(bearing)])
            if all(np.linalg.norm(centre - other) > clearance + size for other, size in self._circles):
                self._circles.append((centre, clearance))
                return pose_from_rpy(
                    [*centre, height], [0, 0, bearing + self._rng.uniform(-max_yaw, max_yaw)]
                )

    def reserve_circle(self, pose: Array, offset: float, clearance: float) -> None:
        """Keep free the circle at `offset` m along the x axis of `pose`, where a horizontal tool needs room."""
        self._circles.append((pose[:2, 3] + offset * pose[:2, 0], clearance))

    def sample_neighbours(self) -> dict[str, Array]:
        """Return poses for NEIGHBOURS."""
        return {
            name: self.sample_pose(size[2] / 2, 0.07, (0.4, 1.0)) for name, (size, _) in NEIGHBOURS.items()
        }
