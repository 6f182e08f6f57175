"""Timed poses, as the readers of tables and bags hold them before they become a `Demonstration`."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import resample_linear
from cvae_dmp_planner.core.quaternions import make_continuous, normalize
from cvae_dmp_planner.robot.poses import pose_matrix, quaternion_of


@dataclass(frozen=True)
class Track:
    """`times` (n,) in s, `positions` (n, dimensions) in m, and xyzw `orientations` (n, 4) if there are any."""

    times: Array
    positions: Array
    orientations: Array | None

    def select_rows(self, rows: np.ndarray) -> Self:
        """Return the samples at the indices or the mask `rows`."""
        orientations = None if self.orientations is None else self.orientations[rows]
        return type(self)(self.times[rows], self.positions[rows], orientations)

    def interpolate(self, times: Array) -> Self:
        """Return the samples at `times` (n,) in s. They are constant outside the track."""
        orientations = self.orientations
        if orientations is not None:
            orientations = normalize(
                resample_linear(times, self.times, make_continuous(normalize(orientations)))
            )
        return type(self)(times, resample_linear(times, self.times, self.positions), orientations)

    def build_poses(self) -> Array:
        """Return the poses (n, 4, 4) of a 3-D track."""
        if self.orientations is None:
            return pose_matrix(self.positions)
        return pose_matrix(self.positions, self.orientations)

    def change_frame(self, frame_poses: Array) -> Self:
        """Express the track in the parent of its frame, whose poses are (4, 4) or (n, 4, 4)."""
        rotation, orientations = Rotation.from_matrix(frame_poses[..., :3, :3]), self.orientations
        if orientations is not None:
            orientations = (rotation * Rotation.from_quat(orientations)).as_quat()
        return type(self)(self.times, rotation.apply(self.positions) + frame_poses[..., :3, 3], orientations)

    def attach_offset(self, offset: Array) -> Self:
        """Return the track of the frame with the pose `offset` (4, 4) in the tracked one."""
        poses = self.build_poses() @ offset
        return type(self)(self.times, poses[:, :3, 3], quaternion_of(poses))
