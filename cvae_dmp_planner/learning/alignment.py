"""Aligns demonstrations in time, by dynamic time warping over their distance traveled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import resample_linear
from cvae_dmp_planner.core.motion import Motion
from cvae_dmp_planner.primitives.curve import compute_extent, get_uniform_phases

SAMPLE_COUNT = 1001
# The lengths of a quaternion's unit, the gripper's stroke and the whole duration, as fractions of the path's size.
_ROTATION_LENGTH, _GRIPPER_LENGTH, _DURATION_LENGTH = 0.2, 0.3, 0.02
_ROWS_PER_SIZE, _ROW_COUNT_RANGE = 30, (80, 600)
# One row of the reference advances the other motion by 1 to _MAX_STEP columns; _COLUMNS_PER_ROW is the same pace.
_COLUMNS_PER_ROW, _MAX_STEP = 4, 12
_POSITION_WEIGHT, _GRIPPER_WEIGHT, _PACE_WEIGHT = 10.0, 4.0, 0.3
_MIN_RANGE = 0.01  # of the path's size
_WARP_SMOOTHING = 2.0  # rows


@dataclass(frozen=True, eq=False)
class _Track:
    """The `channels` (SAMPLE_COUNT, k) of a motion, in units of the path's size."""

    channels: Array
    weights: Array

    @cached_property
    def traveled(self) -> Array:
        lengths = np.linalg.norm(np.diff(self.channels, axis=0), axis=1) + _DURATION_LENGTH / SAMPLE_COUNT
        return np.r_[0.0, np.cumsum(lengths)]

    def sample_features(self, count: int, stride: int) -> Array:
        """Return the values and directions (count, 2 k) at uniform distances. A direction spans `stride` samples."""
        values = resample_linear(np.linspace(0.0, self.traveled[-1], count), self.traveled, self.channels)
        padded = np.pad(values, ((stride, stride), (0, 0)), mode="reflect", reflect_type="odd")
        step = 2 * stride * self.traveled[-1] / (count - 1)
        return np.c_[values * self.weights, (padded[2 * stride :] - padded[: -2 * stride]) / step]


def align_motions(reference: Motion, motions: list[Motion]) -> Array:
    """Return the phases (motions, SAMPLE_COUNT) of each motion that match the reference's uniform phases.

    All have SAMPLE_COUNT steps.
    """
    size = max(compute_extent(reference.positions), 1e-3)
    track, *others = (_build_track(motion, reference, size) for motion in (reference, *motions))
    row_count = int(np.clip(_ROWS_PER_SIZE * track.traveled[-1], *_ROW_COUNT_RANGE))
    column_count = _COLUMNS_PER_ROW * (row_count - 1) + 1
    columns = np.array([other.sample_features(column_count, _COLUMNS_PER_ROW) for other in others])
    rows = np.linspace(0.0, 1.0, row_count)
    deviations = _find_warps(track.sample_features(row_count, 1), columns) / (column_count - 1) - rows
    warps = resample_linear(
        track.traveled / track.traveled[-1], rows, rows[:, None] + smooth_rows(deviations.T, _WARP_SMOOTHING)
    )
    phases = get_uniform_phases(SAMPLE_COUNT)
    return np.array(
        [
            np.interp(warp * other.traveled[-1], other.traveled, phases)
            for warp, other in zip(warps.T, others, strict=True)
        ]
    )


def smooth_rows(values: Array, sigma: float) -> Array:
    """Smooth `values` (n, channels) by a Gaussian of `sigma` rows. The first and the last row keep their values."""
    width = int(4 * sigma) + 1
    padded = np.pad(values, ((width, width), (0, 0)), mode="reflect", reflect_type="odd")
    return gaussian_filter1d(padded, sigma, axis=0)[width:-width]


def _build_track(motion: Motion, reference: Motion, size: float) -> _Track:
    # With equal ranges on each axis, every point of a low arc meets the same point of a high one.
    ranges = [
        np.ptp(positions, axis=0) + _MIN_RANGE * size for positions in (reference.positions, motion.positions)
    ]
    origin = reference.positions[0]
    channels = [(motion.positions - origin) * ranges[0] / ranges[1] / size]
    weights = [np.sqrt(_POSITION_WEIGHT)] * motion.positions.shape[1]
    if motion.orientations is not None and reference.orientations is not None:
        sign = np.copysign(1.0, motion.orientations[0] @ reference.orientations[0])
        channels.append(sign * _ROTATION_LENGTH * motion.orientations)
        weights += [np.sqrt(_POSITION_WEIGHT)] * 4
    if motion.gripper is not None:
        # Only when the gripper moves matters here, not how far.
        opening = (motion.gripper - motion.gripper.min()) / max(np.ptp(motion.gripper), 0.2)
        channels.append(_GRIPPER_LENGTH * opening[:, None])
        weights.append(np.sqrt(_GRIPPER_WEIGHT) / _GRIPPER_LENGTH)
    return _Track(np.hstack(channels), np.array(weights))


def _find_warps(rows: Array, columns: Array) -> Array:
    """Return the column (motions, rows) of each of `rows` (rows, k) in `columns` (motions, columns, k)."""
    motion_count, column_count, _ = columns.shape
    steps = np.arange(_MAX_STEP, 0, -1)
    step_costs = _PACE_WEIGHT * np.log(steps / _COLUMNS_PER_ROW) ** 2
    squares = np.einsum("mck,mck->mc", columns, columns)
    totals = np.full((motion_count, _MAX_STEP + column_count), np.inf)
    totals[:, _MAX_STEP] = 0.0
    windows, choices = sliding_window_view(totals[:, :-1], _MAX_STEP, axis=1), []
    for row in rows[1:]:
        candidates = windows + step_costs
        choice = candidates.argmin(axis=2)
        best = np.take_along_axis(candidates, choice[..., None], axis=2)[..., 0]
        totals[:, _MAX_STEP:] = best + squares - 2 * columns @ row
        choices.append(choice.astype(np.int8))
    matches = [np.full(motion_count, column_count - 1)]
    for choice in reversed(choices):
        matches.append(matches[-1] - steps[choice[np.arange(motion_count), matches[-1]]])
    return np.array(matches[::-1], dtype=float).T
