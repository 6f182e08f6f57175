"""Convex hulls, and where along a motion two of them come close.

PyBullet gives the plane that separates two hulls at one sample. A matrix product then shows for how many more
samples that plane still keeps them apart, so a whole motion usually takes one or two queries.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.robot.bullet_client import BulletClient, pybullet
from cvae_dmp_planner.robot.poses import quaternion_of

MAX_CACHED_SHAPES = 2000
LOOKAHEAD = 512  # samples tried against one plane
MAX_DISTANCE = 100.0  # m


class ConvexHull:
    """The convex hull of `vertices` (n, 3) in m, fixed in a frame of `Kinematics.compute_frames`."""

    def __init__(self, name: str, frame_index: int, vertices: Array) -> None:
        self.name, self.frame_index, self.vertices = name, frame_index, vertices
        self.key = vertices.tobytes()

    @cached_property
    def bounding_spheres(self) -> tuple[Array, float]:
        """The homogeneous centres (n, 4) and the radius in m of collinear spheres that cover the hull."""
        low, high = self.vertices.min(axis=0), self.vertices.max(axis=0)
        size, axis = high - low, int((high - low).argmax())
        count = int(np.clip(np.round(size[axis] / np.sort(size)[1]), 1, 8))
        centres = np.tile(np.append((low + high) / 2, 1.0), (count, 1))
        centres[:, axis] = low[axis] + (np.arange(count) + 0.5) * size[axis] / count
        offsets = self.vertices - (low + high) / 2
        if count > 1:
            offsets[:, axis] = size[axis] / (2 * count)
        return centres, float(np.linalg.norm(offsets, axis=1).max())


class NarrowPhase:
    """Distance queries on a PyBullet connection of its own."""

    def __init__(self) -> None:
        self._bullet = BulletClient()
        self._shapes: dict[bytes, int] = {}

    def find_close_poses(
        self, threshold: float, fixed: ConvexHull, moving: ConvexHull, poses: Array
    ) -> Iterator[tuple[int, float]]:
        """Yield (index, distance in m) for each of `poses` (n, 4, 4) that leaves less than `threshold` m.

        The poses are those of `moving` in the frame of `fixed`.
        """
        index = 0
        while index < len(poses):
            normal, distance = self._compute_separation(fixed, moving, poses[index])
            projections = normal @ poses[index : index + LOOKAHEAD, :3]
            distances = (
                (moving.vertices @ projections[:, :3].T).min(axis=0)
                + projections[:, 3]
                - (fixed.vertices @ normal).max()
            )
            # Both are lower bounds: PyBullet pads its hulls, and the plane may be slightly tilted.
            distances[0] = max(distances[0], distance)
            if distances[0] < threshold:
                yield index, float(distances[0])
                index += 1
            else:
                index += int(np.append(distances < threshold, True).argmax())

    def _compute_separation(self, fixed: ConvexHull, moving: ConvexHull, pose: Array) -> tuple[Array, float]:
        """Return the direction from `fixed` to `moving`, and their signed distance."""
        if len(self._shapes) > MAX_CACHED_SHAPES:  # PyBullet never frees a shape by itself
            self._bullet.resetSimulation()
            self._shapes.clear()
        points = self._bullet.getClosestPoints(
            -1,
            -1,
            MAX_DISTANCE,
            collisionShapeA=self._get_shape_id(moving),
            collisionShapeB=self._get_shape_id(fixed),
            collisionShapePositionA=pose[:3, 3].tolist(),
            collisionShapeOrientationA=quaternion_of(pose).tolist(),
        )
        if not points:  # its solver returns nothing for some deep penetrations
            return np.array([0.0, 0.0, 1.0]), -MAX_DISTANCE
        return np.array(points[0][7]), points[0][8]

    def _get_shape_id(self, hull: ConvexHull) -> int:
        if hull.key not in self._shapes:
            vertices = hull.vertices.tolist()
            self._shapes[hull.key] = self._bullet.createCollisionShape(pybullet.GEOM_MESH, vertices=vertices)
        return self._shapes[hull.key]
