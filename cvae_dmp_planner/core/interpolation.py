"""Minimum-jerk polynomials and linear resampling."""

import numpy as np

from cvae_dmp_planner.core.arrays import Array

# From position, velocity and acceleration at both ends of a unit interval to a quintic's coefficients, x^0 first.
QUINTIC_HERMITE_MATRIX = np.array(
    [
        [1, 0, 0, 0, 0, 0],
        [0, 1, 0, 0, 0, 0],
        [0, 0, 0.5, 0, 0, 0],
        [-10, -6, -1.5, 10, -4, 0.5],
        [15, 8, 1.5, -15, 7, -1],
        [-6, -3, -0.5, 6, -3, 0.5],
    ]
)


def evaluate_minimum_jerk(x: Array) -> Array:
    """Evaluate the minimum-jerk step elementwise: 0 for x <= 0 and 1 for x >= 1."""
    x = np.clip(x, 0.0, 1.0)
    return x**3 * (10 + x * (6 * x - 15))


def resample_linear(new_times: Array, times: Array, values: Array) -> Array:
    """Interpolate `values` (n, d) at `times` (n,) linearly to (len(new_times), d), holding the end values."""
    return np.stack([np.interp(new_times, times, column) for column in values.T], axis=1)
