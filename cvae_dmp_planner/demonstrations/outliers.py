"""Finds the samples that no arm or hand could have produced, in time linear in their number.

An outlier must be both physically impossible and far from its neighbours' pattern, so the rules hold in any
unit, and keep fast motion and sharp corners.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import median_filter
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.core.arrays import Array

_WINDOW = 7  # steps on each side that give the typical step
_JUMP_FACTOR = 5.0  # times the typical step
_MAX_CONTINUATION = 0.3  # of a jump, in the step before or after it
_STALL_FACTOR = 2.5  # times the distance that typical steps cover during a stall
_MAX_PERIOD = 0.5  # s; sparser samples are waypoints, which may lie anywhere
_MAX_JUMPS_PER_EXCURSION = 20
_MAX_SMALL_EXCURSION = 0.5  # s; between jumps that are merely abrupt, more than that is motion
_MAX_END_FRACTION = 0.25  # of the samples, in an excursion that begins or ends the recording


@dataclass(frozen=True)
class JumpLimits:
    """In the unit of a channel. A jump exceeds `min_step` and `min_acceleration`.

    One above `max_step` and `max_speed` cannot be motion at all.
    """

    min_step: float
    min_acceleration: float
    max_step: float
    max_speed: float
    has_known_unit: bool


POSITION_LIMITS = JumpLimits(
    min_step=0.01, min_acceleration=10.0, max_step=0.1, max_speed=4.0, has_known_unit=False
)
ORIENTATION_LIMITS = JumpLimits(
    min_step=0.2, min_acceleration=50.0, max_step=1.0, max_speed=15.0, has_known_unit=True
)


def find_zero_rows(times: Array, values: Array) -> np.ndarray:
    """Return a mask (n,) of the all-zero rows of `values` (n, d) that the motion does not lead to or from."""
    is_zero = ~values.any(axis=1)
    if (
        values.shape[1] < 2
        or len(times) <= _WINDOW
        or not is_zero.any()
        or estimate_period(times) > _MAX_PERIOD
    ):
        return np.zeros(len(times), dtype=bool)
    rows = np.flatnonzero(~is_zero & _find_changed_rows(values))
    if not len(rows):
        return np.zeros(len(times), dtype=bool)
    steps = np.linalg.norm(np.diff(values[rows], axis=0), axis=1)
    typical_steps = (
        np.append(np.maximum(*_compute_typical_steps(steps)), np.median(steps[-_WINDOW:]))
        if len(steps)
        else 0.0
    )
    is_far = np.linalg.norm(values[rows], axis=1) > np.maximum(
        _JUMP_FACTOR * typical_steps, POSITION_LIMITS.min_step
    )
    following = np.searchsorted(rows, np.arange(len(times)))
    return is_zero & is_far[np.maximum(following - 1, 0)] & is_far[np.minimum(following, len(rows) - 1)]


def embed_orientations(quaternions: Array) -> Array:
    """Map quaternions (n, 4) of either sign to points (n, 9) whose distance is about the angle in rad."""
    return Rotation.from_quat(quaternions).as_matrix().reshape(-1, 9) / np.sqrt(2)


def find_excursions(times: Array, values: Array, limits: JumpLimits) -> tuple[np.ndarray, list[int]]:
    """Return a mask (n,) of the rows that jump away from the motion and back.

    The list has each row that follows an impossible jump without a return.
    """
    is_outlier = np.zeros(len(times), dtype=bool)
    if len(times) <= _WINDOW or (period := estimate_period(times)) > _MAX_PERIOD:
        return is_outlier, []
    if not limits.has_known_unit:  # A path that is larger than 1 may be in mm or in pixels.
        scale = max(1.0, float(np.ptp(np.percentile(values, [10, 90], axis=0), axis=0).max()))
        limits = replace(
            limits,
            min_step=scale * limits.min_step,
            max_step=scale * limits.max_step,
            max_speed=scale * limits.max_speed,
        )
    rows, is_impossible = _find_jumps(times, values, period, limits)
    if not len(rows):
        return is_outlier, []
    # From the longest segment outward, since either end of the recording may be an excursion.
    count, split = len(times), int(np.diff(np.r_[0, rows, len(times)]).argmax())
    max_lengths = np.where(is_impossible, count, _MAX_SMALL_EXCURSION / period)
    unmatched = set(_mark_excursions(values, rows[split:], max_lengths[split:], is_outlier))
    unmatched |= {
        count - row
        for row in _mark_excursions(
            values[::-1], count - rows[:split][::-1], max_lengths[:split][::-1], is_outlier[::-1]
        )
    }
    persistent = [int(row) for row in rows[is_impossible] if row in unmatched]
    if persistent and persistent[0] <= _MAX_END_FRACTION * count:
        is_outlier[: persistent.pop(0)] = True
    if persistent and count - persistent[-1] <= _MAX_END_FRACTION * count:
        is_outlier[persistent.pop() :] = True
    # A smaller jump may be a late reading, but a single sample at an end has nothing to confirm it.
    is_outlier[0] |= 1 in unmatched
    is_outlier[-1] |= count - 1 in unmatched
    return is_outlier, persistent


def estimate_period(times: Array) -> float:
    """Return the typical interval of `times` (n,), even if they repeat or come in bursts."""
    span = min(_WINDOW, len(times) - 1)
    mean_period = float(np.ptp(times)) / max(len(times) - 1, 1)
    return (float(np.median(times[span:] - times[:-span])) / span if span else 0.0) or mean_period or 1.0


def _find_changed_rows(values: Array) -> np.ndarray:
    return np.r_[True, np.diff(values, axis=0).any(axis=1)]


def _compute_typical_steps(steps: Array) -> tuple[Array, Array]:
    """Return the medians of the steps before each of `steps` (n,), and of those after it."""
    half = _WINDOW // 2
    medians = median_filter(np.pad(steps, _WINDOW, "reflect"), _WINDOW)
    return medians[half : half + len(steps)], medians[_WINDOW + half + 1 :][: len(steps)]


def _find_jumps(
    times: Array, values: Array, period: float, limits: JumpLimits
) -> tuple[np.ndarray, np.ndarray]:
    """Return the row after each jump, and whether that jump is impossible."""
    # Without repeats, a slow sensor that is logged at a high rate has ordinary steps.
    distinct_rows = np.flatnonzero(_find_changed_rows(values))
    rows, held_counts = distinct_rows[1:], np.diff(distinct_rows)
    if not len(rows):
        return rows, rows.astype(bool)
    intervals = np.maximum(times[rows] - times[rows - 1], period)
    vectors = values[rows] - values[rows - 1]
    distances = np.linalg.norm(vectors, axis=1)
    vectors *= (period / intervals)[:, None]
    steps = distances * period / intervals
    before, after = _compute_typical_steps(steps)
    if len(rows) <= _WINDOW:  # The channel is constant but for these steps, so none of them is typical.
        before = after = np.zeros(len(rows))
    # However fast, real motion has a neighbouring step that goes the same way.
    products = np.einsum("ni,ni->n", vectors[1:], vectors[:-1])
    is_abrupt = np.maximum(np.r_[0.0, products], np.r_[products, 0.0]) < _MAX_CONTINUATION * steps**2
    is_too_fast = (distances > limits.max_step) & (distances > limits.max_speed * intervals)
    is_atypical = steps > _JUMP_FACTOR * np.minimum(before, after)
    is_catching_up = (held_counts > 1) & (steps < _STALL_FACTOR * np.minimum(before, after) * held_counts)
    is_jump = (
        is_abrupt
        & is_atypical
        & ~is_catching_up
        & (distances > limits.min_step)
        & (distances > limits.min_acceleration * intervals**2)
    )
    if (
        limits.has_known_unit and len(times) > 2 * _WINDOW
    ):  # Then even flips that are frequent enough to be typical stand out.
        is_jump |= is_too_fast & (distances > 1.5 * limits.max_step)
    return rows[is_jump], is_too_fast[is_jump]


def _mark_excursions(
    values: Array, jump_rows: np.ndarray, max_lengths: Array, is_outlier: np.ndarray
) -> list[int]:
    """Set `is_outlier` between each jump and its return within `max_lengths` rows. Return the other jumps."""
    unmatched, index = [], 0
    while index < len(jump_rows):
        row, later_rows = jump_rows[index], jump_rows[index + 1 : index + 1 + _MAX_JUMPS_PER_EXCURSION]
        departure, returns = values[row] - values[row - 1], values[later_rows] - values[later_rows - 1]
        tolerances = 0.5 * np.minimum(np.linalg.norm(departure), np.linalg.norm(returns, axis=1))
        errors = np.minimum(
            np.linalg.norm(values[later_rows] - values[row - 1], axis=1),
            np.linalg.norm(departure + returns, axis=1),
        )
        if len(matches := np.flatnonzero((errors < tolerances) & (later_rows - row <= max_lengths[index]))):
            is_outlier[row : later_rows[matches[0]]] = True
            index += int(matches[0]) + 1
        else:
            unmatched.append(int(row))
        index += 1
    return unmatched
