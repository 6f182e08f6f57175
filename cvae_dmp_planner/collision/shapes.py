"""Immutable shapes for obstacles, objects and payloads."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cvae_dmp_planner.core.arrays import Array, as_quaternion, as_vector, copy_read_only, format_vector
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.robot.poses import compute_box_corners, pose_matrix, quaternion_of, transform_points
from cvae_dmp_planner.settings import format_unit_hint
from cvae_dmp_planner.settings.sections import MAX_DISTANCE, MAX_SIZE


@dataclass(frozen=True, eq=False, init=False)
class Box:
    """A box with full edge lengths `size` (3,) and centre `position` (3,) in m, and an xyzw `orientation`."""

    size: Array
    position: Array
    orientation: Array

    def __init__(
        self,
        size: ArrayLike,
        position: ArrayLike = (0.0, 0.0, 0.0),
        orientation: ArrayLike = (0.0, 0.0, 0.0, 1.0),
    ) -> None:
        object.__setattr__(self, "size", copy_read_only(as_vector(size, 3, "box size")))
        object.__setattr__(self, "position", copy_read_only(as_vector(position, 3, "box position")))
        object.__setattr__(self, "orientation", copy_read_only(as_quaternion(orientation, "box orientation")))
        if not (self.size.min() > 0 and self.size.max() <= MAX_SIZE):
            raise InvalidRequestError(
                f"box size is {format_vector(self.size)}; edges must be above 0 and at most {MAX_SIZE:g} m"
                + (format_unit_hint("m") if self.size.max() > MAX_SIZE else "")
            )
        if np.abs(self.position).max() > MAX_DISTANCE:
            raise InvalidRequestError(
                f"box position is {format_vector(self.position)}, not within {MAX_DISTANCE:g} m of the robot"
                + format_unit_hint("m")
            )

    @classmethod
    def from_pose(cls, size: ArrayLike, pose: Array) -> Self:
        """Return the box whose centre has the `pose` (4, 4)."""
        return cls(size, pose[:3, 3], quaternion_of(pose))

    @cached_property
    def pose(self) -> Array:
        """The pose (4, 4) of the centre."""
        return copy_read_only(pose_matrix(self.position, self.orientation))

    @cached_property
    def corners(self) -> Array:
        """(8, 3), in m."""
        return copy_read_only(transform_points(self.pose, compute_box_corners(self.size)))

    @cached_property
    def bounds(self) -> Array:
        """The minimum and maximum corner (2, 3) of the axis-aligned bounding box, in m."""
        corners = self.corners
        return copy_read_only([corners.min(axis=0), corners.max(axis=0)])

    def compute_distances(self, points: Array) -> Array:
        """Return the distances (...) in m of `points` (..., 3) from the box; 0 inside it."""
        local = (points - self.position) @ self.pose[:3, :3]
        return np.linalg.norm(np.maximum(np.abs(local) - self.size / 2, 0.0), axis=-1)

    def compute_width(self, direction: Array) -> float:
        """Return the extent in m along the unit vector `direction` (3,)."""
        return float(np.abs(direction @ self.pose[:3, :3]) @ self.size)

    def compute_height_above(self, point: Array) -> float:
        """Return the length in m of the downward ray from `point` (3,) to the box, or infinity if it misses."""
        origin, direction = (point - self.position) @ self.pose[:3, :3], -self.pose[2, :3]
        crossings = (np.outer([-0.5, 0.5], self.size) - origin) / np.where(direction == 0, 1e-12, direction)
        entry, leave = max(crossings.min(axis=0).max(), 0.0), crossings.max(axis=0).min()
        return float(entry) if entry <= leave else np.inf
