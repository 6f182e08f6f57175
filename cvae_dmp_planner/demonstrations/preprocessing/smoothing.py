"""Removes tremor and timing jitter from a recording. A recording with neither is unchanged."""

import numpy as np
from scipy.fft import dst, idst
from scipy.ndimage import uniform_filter1d

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import resample_linear
from cvae_dmp_planner.core.quaternions import normalize
from cvae_dmp_planner.demonstrations.demonstration import MAX_SAMPLES, Demonstration
from cvae_dmp_planner.demonstrations.preprocessing.timestamp_correction import correct_timing_jitter
from cvae_dmp_planner.primitives.curve import compute_extent
from cvae_dmp_planner.primitives.fitted_demonstration import fit_channels

_CUTOFF = 3.5  # Hz: deliberate motion is below, hand tremor above
_MIN_CYCLES, _MIN_SAMPLES_PER_CYCLE = 6, 6
# Fractions of the path's size, or quaternion distances. Less is harmless, and more is motion, such as wiping.
_MIN_JITTER, _MAX_JITTER = 2e-4, 0.02
# Jitter is persistent, unlike corners: its lower quantile reaches this fraction of its typical amplitude.
_MIN_PERSISTENCE = 0.5
# Between adjacent samples. White noise is left to the spline fit, which removes more of it.
_MIN_CORRELATION = 0.3
_MAX_CORRECTION = 4.0  # times the typical jitter, so that corners are preserved
_ACCELERATION_SAMPLES = 5000


def smooth_demonstration(recording: Demonstration) -> Demonstration:
    """Smooth a cleaned recording with measured times. Its ends and its gripper are unchanged."""
    times, positions, orientations = recording.times, recording.positions, recording.orientations
    assert times is not None
    if times[-1] * _CUTOFF < _MIN_CYCLES or len(times) < _MIN_SAMPLES_PER_CYCLE * _CUTOFF * times[-1]:
        return recording
    positions = _select_smoothest(times, positions, compute_extent(positions))
    if (
        orientations is not None
        and (filtered := _select_smoothest(times, orientations, 1.0)) is not orientations
    ):
        orientations = normalize(filtered)
    return Demonstration(
        positions, times, orientations, recording.gripper, recording.objects, recording.holding
    )


def _select_smoothest(times: Array, values: Array, size: float) -> Array:
    """Return the raw or filtered values whose fit has the lowest peak acceleration.

    The fit ignores raw noise, but may follow the residue that a filter leaves.
    """

    def compute_peak_acceleration(candidate: Array) -> float:
        curve = fit_channels(times / times[-1], candidate, None, None).path.curve
        return float(np.linalg.norm(curve.sample_derivatives(_ACCELERATION_SAMPLES)[2], axis=1).max())

    retimed = correct_timing_jitter(times, values) if compute_extent(values) > _MIN_JITTER * size else values
    candidates = {
        id(candidate): candidate for candidate in (_remove_tremor(times, retimed, size), retimed, values)
    }
    return min(candidates.values(), key=compute_peak_acceleration) if len(candidates) > 1 else values


def _remove_tremor(times: Array, values: Array, size: float) -> Array:
    grid = np.linspace(0.0, times[-1], min(2 * len(times), MAX_SAMPLES))
    filtered = resample_linear(times, grid, _apply_low_pass(resample_linear(grid, times, values), grid[1]))
    jitter = values - filtered
    amplitudes = np.linalg.norm(jitter, axis=1)
    window = round(len(times) / (times[-1] * _CUTOFF))
    low_amplitude, typical_amplitude = np.sqrt(
        np.maximum(np.quantile(uniform_filter1d(amplitudes**2, window), [0.15, 0.6]), 0.0)
    )
    if (
        not _MIN_JITTER * size < typical_amplitude < _MAX_JITTER * size
        or low_amplitude < _MIN_PERSISTENCE * typical_amplitude
    ):
        return values
    if np.vdot(jitter[1:], jitter[:-1]) < _MIN_CORRELATION * np.vdot(jitter, jitter):
        return values
    return values - jitter / np.maximum(1.0, amplitudes / (_MAX_CORRECTION * typical_amplitude))[:, None]


def _apply_low_pass(values: Array, step: float) -> Array:
    """Apply a zero-phase Butterworth response. The sine series preserves both end values."""
    line = np.linspace(values[0], values[-1], len(values))
    frequencies = np.arange(1, len(values) - 1) / (2 * step * (len(values) - 1))
    gains = 1 / (1 + (frequencies / _CUTOFF) ** 10)
    line[1:-1] += idst(gains[:, None] * dst((values - line)[1:-1], type=1, axis=0), type=1, axis=0)
    return line
