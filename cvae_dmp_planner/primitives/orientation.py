"""Adapts a demonstrated rotation to new orientations.

The result is offset(phase) * demonstrated(phase), normalized. Only the offset follows the shortest arc, so a
demonstrated rotation of any angle is preserved.
"""

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.quaternions import conjugate, make_continuous, multiply, normalize
from cvae_dmp_planner.primitives.curve import Curve
from cvae_dmp_planner.primitives.offsets import compute_settling_offset


def compute_end_rotations(curve: Curve, start: Array, goal: Array) -> Array:
    """Return the quaternions (2, 4) that rotate the ends of `curve` to `start` and `goal`."""
    offsets = multiply(np.array([start, goal]), conjugate(curve.controls[[0, -1]]))
    return make_continuous(normalize(offsets))


def compute_settling_rotation(
    angular_rates: Array, first_offset: Array, duration: float, phases: Array
) -> Array:
    """Return the offset derivatives (3, len(phases), 4) for a rotating start: q' = (omega / 2) q.

    `angular_rates` (2, 3) is in rad/s and rad/s^2, and `duration` in s.
    """
    rates = multiply(np.c_[angular_rates / 2, np.zeros(2)], first_offset)
    return compute_settling_offset(rates, duration, phases)


def apply_rotation_offset(curve: Curve, offset: Array) -> tuple[Array, Array, Array]:
    """Return orientations (n, 4), and angular velocities and accelerations (n, 3) by phase.

    `offset` holds derivatives (3, n, 4). For a quaternion p of any length, omega = 2 vec(p' p*) / |p|^2.
    """
    demonstrated = curve.sample_derivatives(offset.shape[1])
    terms = multiply(offset[[0, 1, 0, 2, 1, 0]], demonstrated[[0, 0, 1, 0, 1, 2]])
    product = terms[0]
    derivatives = np.array([terms[1] + terms[2], terms[3] + 2 * terms[4] + terms[5]])
    squared_norms = np.einsum("ni,ni->n", product, product)[:, None]
    first, second = multiply(derivatives, conjugate(product) * (2 / squared_norms))
    velocities = first[:, :3]
    return product / np.sqrt(squared_norms), velocities, second[:, :3] - velocities * first[:, 3:]
