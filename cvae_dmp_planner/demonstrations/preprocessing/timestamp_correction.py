"""Corrects the timing of samples that are late, repeated or out of order."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import resample_linear
from cvae_dmp_planner.primitives.curve import compute_extent, compute_progress
from cvae_dmp_planner.primitives.spline_fitting import (
    build_initial_breakpoints,
    find_stationary_intervals,
    fit_spline,
)

_FILTER_SIGMA = 0.03  # s
# Timestamps jitter if this fraction of the moving steps deviates this much from the local mean step.
_MIN_IRREGULAR_FRACTION, _MAX_STEP_DEVIATION = 0.1, 0.3
_MIN_ALIGNMENT = 0.95  # the cosine between successive steps
_TOLERANCE = 2e-4  # of the path's size
_LAG_WINDOW = 0.3  # s over which the largest lag counts as the uncertainty


def correct_timing_jitter(times: Array, points: Array) -> Array:
    """Estimate the true `points` (n, channels) at `times` (n,) in s. The ends are unchanged.

    Without timing jitter the result is `points` itself. Otherwise it samples a spline with as few knots as
    the lags allow, since a Gaussian filter would leave ripples that look like motion.
    """
    if not _has_timing_jitter(times, np.diff(points, axis=0)):
        return points
    phases, tolerance = times / times[-1], _TOLERANCE * compute_extent(points)
    lags = np.linalg.norm(points - _apply_gaussian_filter(times, points), axis=1)
    uncertainty = maximum_filter1d(lags, round(_LAG_WINDOW * len(times) / times[-1]))
    stationary_intervals = find_stationary_intervals(phases, points, tolerance)
    # A short stationary interval within the motion is only a stale reading.
    stationary_intervals = stationary_intervals[
        (np.diff(stationary_intervals)[:, 0] * times[-1] > _LAG_WINDOW)
        | (stationary_intervals[:, 0] == 0)
        | (stationary_intervals[:, 1] == 1)
    ]
    spline = fit_spline(
        phases,
        points,
        build_initial_breakpoints(stationary_intervals),
        stationary_intervals,
        tolerance,
        uncertainty,
        (False, False),
    )
    corrected = spline(phases)
    fractions = compute_progress(corrected)[:, None]
    corrected += (1 - fractions) * (points[0] - corrected[0]) + fractions * (points[-1] - corrected[-1])
    corrected[[0, -1]] = points[[0, -1]]
    return corrected


def _has_timing_jitter(times: Array, steps: Array) -> bool:
    lengths = np.linalg.norm(steps, axis=1)
    mean_lengths = np.diff(_apply_gaussian_filter(times, np.r_[0.0, np.cumsum(lengths)][:, None])[:, 0])
    speeds = mean_lengths / np.diff(times)
    is_moving = speeds > 0.2 * speeds.max()
    is_irregular = np.abs(lengths - mean_lengths) > _MAX_STEP_DEVIATION * mean_lengths
    # Noise across the path is also irregular, but it changes the direction of the steps.
    directions = (steps / np.maximum(lengths, 1e-300)[:, None])[is_moving & (lengths > 0.2 * mean_lengths)]
    if len(directions) < 2 or is_irregular[is_moving].mean() < _MIN_IRREGULAR_FRACTION:
        return False
    return bool(np.median(np.abs(np.einsum("ni,ni->n", directions[1:], directions[:-1]))) >= _MIN_ALIGNMENT)


def _apply_gaussian_filter(times: Array, values: Array) -> Array:
    grid = np.linspace(0.0, times[-1], 2 * len(times))
    sigma = _FILTER_SIGMA / grid[1]
    radius = round(3 * sigma)

    padded = np.pad(
        resample_linear(grid, times, values), ((radius, radius), (0, 0)), "reflect", reflect_type="odd"
    )
    return resample_linear(
        times, grid, gaussian_filter1d(padded, sigma, axis=0, radius=radius)[radius:-radius]
    )
