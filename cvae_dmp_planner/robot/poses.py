"""Poses as 4x4 homogeneous matrices, single or stacked along leading axes. Quaternions are xyzw."""

import math
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.core.arrays import Array

UNIT_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


def pose_matrix(position: ArrayLike, quaternion: ArrayLike = (0.0, 0.0, 0.0, 1.0)) -> Array:
    """Return poses (..., 4, 4) for positions (..., 3) in m and quaternions (..., 4)."""
    position = np.asarray(position, dtype=float)
    pose = np.zeros((*position.shape[:-1], 4, 4))
    pose[..., :3, :3] = Rotation.from_quat(np.array(quaternion, dtype=float)).as_matrix()
    pose[..., :3, 3] = position
    pose[..., 3, 3] = 1.0
    return pose


def quaternion_from_rpy(rpy: ArrayLike) -> Array:
    """Return quaternions (..., 4) for roll, pitch and yaw (..., 3) in rad about static axes."""
    return Rotation.from_euler("xyz", rpy).as_quat()


def pose_from_rpy(position: ArrayLike, rpy: ArrayLike) -> Array:
    """Return poses (..., 4, 4) for positions (..., 3) in m and roll, pitch and yaw (..., 3) in rad."""
    return pose_matrix(position, quaternion_from_rpy(rpy))


def quaternion_of(pose: Array) -> Array:
    """Return the quaternions (..., 4) of poses (..., 4, 4)."""
    if pose.ndim > 2:
        return Rotation.from_matrix(np.array(pose[..., :3, :3])).as_quat()
    # For one pose, SciPy's validation takes 20 times as long. Each row is the quaternion times 4 of a component.
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = pose[:3, :3].tolist()
    rows = (
        (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    )
    row = rows[max(range(4), key=lambda index: rows[index][index])]
    return np.array(row) / math.hypot(*row)


def invert_pose(pose: Array) -> Array:
    """Return the inverse of rigid transforms (..., 4, 4)."""
    inverse = np.zeros_like(pose)
    inverse[..., :3, :3] = pose[..., :3, :3].swapaxes(-1, -2)
    inverse[..., :3, 3] = -np.einsum("...ji,...j->...i", pose[..., :3, :3], pose[..., :3, 3])
    inverse[..., 3, 3] = 1.0
    return inverse


def transform_points(pose: Array, points: Array) -> Array:
    """Apply one pose (4, 4) to points (..., 3)."""
    return points @ pose[:3, :3].T + pose[:3, 3]


def compute_rotation_angle(first: Array, second: Array) -> Array:
    """Return the angles (...) in rad between the orientations of poses (..., 4, 4)."""
    chord = np.sqrt(np.square(first[..., :3, :3] - second[..., :3, :3]).sum(axis=(-2, -1)) / 8)
    return 2 * np.arcsin(np.minimum(chord, 1.0))


def compute_box_corners(size: ArrayLike, centre: ArrayLike = (0.0, 0.0, 0.0)) -> Array:
    """Return the corners (8, 3) of an axis-aligned box with full edge lengths `size` (3,)."""
    return UNIT_CORNERS * np.asarray(size) + np.asarray(centre)
