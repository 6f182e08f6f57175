"""Quaternion arithmetic on xyzw arrays with any leading axes.

SciPy's `Rotation` normalizes, so it cannot multiply the derivatives of quaternions.
"""

import numpy as np

from cvae_dmp_planner.core.arrays import Array

IDENTITY = np.array([0.0, 0.0, 0.0, 1.0])

_CONJUGATE = np.array([-1.0, -1.0, -1.0, 1.0])
# Component c of a * b is the sum over j of sign[c, j] * a[index[c, j]] * b[j].
_INDEX = np.array([[3, 2, 1, 0], [2, 3, 0, 1], [1, 0, 3, 2], [0, 1, 2, 3]])
_SIGN = np.array([[1, -1, 1, 1], [1, 1, -1, 1], [-1, 1, 1, 1], [-1, -1, -1, 1]])
_PRODUCT = np.einsum("cji,cj->ijc", np.eye(4)[_INDEX], _SIGN).reshape(16, 4)
_LEFT, _RIGHT = np.repeat(np.eye(4), 4, axis=1), np.tile(np.eye(4), 4)


def multiply(left: Array, right: Array) -> Array:
    """Return the Hamilton product `left * right` of (..., 4) quaternions, with broadcasting."""
    return ((left @ _LEFT) * (right @ _RIGHT)) @ _PRODUCT


def conjugate(quaternions: Array) -> Array:
    """Return the conjugates of (..., 4) quaternions, which are the inverses of unit ones."""
    return quaternions * _CONJUGATE


def normalize(quaternions: Array) -> Array:
    """Scale (..., 4) quaternions to unit length."""
    return quaternions / np.sqrt(np.einsum("...i,...i", quaternions, quaternions))[..., None]


def make_continuous(quaternions: Array) -> Array:
    """Copy (n, 4) quaternions, giving each the sign that is nearer to its predecessor."""
    flips = np.einsum("ni,ni->n", quaternions[1:], quaternions[:-1]) < 0
    continuous = quaternions.copy()
    continuous[1:] *= np.cumprod(1.0 - 2.0 * flips)[:, None]
    return continuous
