"""Closed-form smooth offsets that move a motion through via-points, or match a moving start."""

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import QUINTIC_HERMITE_MATRIX

_MAX_SETTLING_TIME = 1.0  # s

# Coefficients of x^5 ... x^0 on 0..1, from the values, the slopes and the curvatures at its two ends.
_HERMITE = QUINTIC_HERMITE_MATRIX[::-1, [0, 3, 1, 4, 2, 5]].copy()
_DERIVATIVE = np.diag(np.arange(5.0, 0.0, -1.0), -1)
_DERIVATIVES = np.stack([np.linalg.matrix_power(_DERIVATIVE, order) for order in range(3)]) @ _HERMITE
_ORDERS = np.arange(3.0).reshape(3, 1, 1, 1)


def interpolate_offsets(anchors: Array, offsets: Array, phases: Array) -> Array:
    """Return the derivatives (3, len(phases), channels) of a C2 curve through `offsets` (anchors, channels).

    `phases` increase. The curve is at rest at both ends, and each piece is a minimum-jerk quintic. Where the
    secants on both sides of an anchor agree in sign, the slope is their harmonic mean. Otherwise it is zero,
    with the curvature of the flatter side. Both rules keep every piece between its two offsets on every axis.
    """
    widths = (anchors[1:] - anchors[:-1])[:, None]
    secants = (offsets[1:] - offsets[:-1]) / widths
    before, after = secants[:-1], secants[1:]
    products = np.maximum(before * after, 0.0)
    slopes = 2 * products / np.where(products > 0, before + after, 1.0)
    max_curvatures = 5 * secants / widths
    lower, upper = np.minimum(max_curvatures[1:], 0.0), np.maximum(max_curvatures[1:], 0.0)
    curvatures = np.maximum(-max_curvatures[:-1], lower)
    curvatures = np.minimum(curvatures, upper)
    conditions = np.zeros((6, *secants.shape))
    conditions[0], conditions[1] = offsets[:-1], offsets[1:]
    conditions[2, 1:] = conditions[3, :-1] = slopes
    conditions[4, 1:] = conditions[5, :-1] = curvatures
    conditions[2:] *= widths
    conditions[4:] *= widths
    return _sample_quintics(anchors, widths, conditions, phases)


def compute_settling_offset(rates: Array, duration: float, phases: Array) -> Array:
    """Return the derivatives (3, len(phases), channels) of an offset that starts at zero and decays to zero.

    `rates` (2, channels) is its initial velocity and acceleration per second. `duration` is in s.
    """
    settling_time = min(_MAX_SETTLING_TIME, duration / 2)
    anchors = np.array([0.0, settling_time / duration, 1.0])
    conditions = np.zeros((6, 2, rates.shape[1]))
    conditions[2, 0], conditions[4, 0] = rates[0] * settling_time, rates[1] * settling_time**2
    increasing, inverse = np.unique(phases, return_inverse=True)
    return _sample_quintics(anchors, np.diff(anchors)[:, None], conditions, increasing)[:, inverse]


def _sample_quintics(anchors: Array, widths: Array, conditions: Array, phases: Array) -> Array:
    """Return the derivatives (3, len(phases), channels) at increasing `phases`."""
    _, piece_count, channel_count = conditions.shape
    coefficients = (_DERIVATIVES @ conditions.reshape(6, -1)).reshape(3, 6, piece_count, channel_count)
    coefficients /= widths**_ORDERS
    pieces = anchors[1:-1].searchsorted(phases, "right")
    powers = np.empty((6, len(phases)))
    powers[5] = 1.0
    powers[4] = (phases - anchors[pieces]) / widths[pieces, 0]
    for row in (3, 2, 1, 0):
        np.multiply(powers[row + 1], powers[4], out=powers[row])
    derivatives, begin = np.empty((3, len(phases), channel_count)), 0
    for piece, end in enumerate([*phases.searchsorted(anchors[1:-1]).tolist(), len(phases)]):
        np.matmul(powers.T[begin:end], coefficients[:, :, piece], out=derivatives[:, begin:end])
        begin = end
    return derivatives
