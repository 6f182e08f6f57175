"""Estimates a recording's noise. Sixth differences cancel smooth motion and leave the noise."""

import numpy as np
from scipy.ndimage import median_filter

from cvae_dmp_planner.core.arrays import Array

_STENCIL_SIZE = 7
_MIN_SAMPLES = 30
_MAX_WINDOWS = 2000
# Quantiles of the absolute value of a standard normal variable.
_MEDIAN, _LOWER_QUINTILE = 0.6745, 0.2533


def estimate_noise(phases: Array, values: Array, tolerance: float) -> Array:
    """Return the RMS noise (n,) of `values` (n, channels) at `phases` (n,), in the unit of `tolerance`."""
    if len(phases) < _MIN_SAMPLES:
        return np.zeros(len(phases))
    noise = np.zeros(len(phases))
    for stride in {1, max(1, len(phases) // 400)}:
        # Timestamp jitter and repeated readings make noise grow with speed, so it is estimated locally. The
        # median ignores corners.
        centers, residuals = _compute_residuals(phases, values, stride)
        window = max(31, len(centers) // 15)
        # SciPy filters 1-D arrays several times faster.
        medians = [median_filter(column, window, mode="mirror") for column in residuals.T]
        local = np.linalg.norm(medians, axis=0) / _MEDIAN
        overall = np.linalg.norm(np.median(residuals, axis=0)) / _MEDIAN
        noise = np.maximum(noise, np.interp(phases, centers, np.maximum(local, overall)))
    # Noise that a sensor has filtered appears only at wide strides, as motion does. So only its persistent
    # part counts, up to a multiple of the tolerance.
    _, residuals = _compute_residuals(phases, values, max(1, len(phases) // 80))
    filtered = np.linalg.norm(np.quantile(residuals, 0.2, axis=0)) / _LOWER_QUINTILE
    max_floor = 3 * tolerance
    floor = min(filtered, max_floor) if filtered > tolerance / 2 else 0.0
    # With few samples, corners look like noise too.
    return np.clip(noise, floor, max_floor * max(1.0, len(phases) / 60) ** 2)


def _compute_residuals(phases: Array, values: Array, stride: int) -> tuple[Array, Array]:
    """Return phases and the absolute divided differences there, scaled to preserve the level of white noise."""
    start_indices = np.arange(len(phases) - (_STENCIL_SIZE - 1) * stride)
    if len(start_indices) > _MAX_WINDOWS:
        # Evenly spaced windows could alias a periodic fault.
        start_indices = np.sort(np.random.default_rng(0).choice(start_indices, _MAX_WINDOWS, replace=False))
    rows = start_indices[:, None] + stride * np.arange(_STENCIL_SIZE)
    stamps = phases[rows]
    gaps = (stamps[:, :, None] - stamps[:, None, :]) / np.ptp(stamps, axis=1)[:, None, None]
    weights = 1 / np.prod(gaps + np.eye(_STENCIL_SIZE), axis=2)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    return stamps[:, _STENCIL_SIZE // 2], np.abs(np.einsum("nk,nkd->nd", weights, values[rows]))
