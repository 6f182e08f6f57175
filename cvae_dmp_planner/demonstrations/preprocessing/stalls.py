"""Repairs the stalls of a driver or logger, which would otherwise be learned as a stop and a leap.

A pause that the tool enters and leaves gradually is part of the task, and is unchanged.
"""

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.quaternions import normalize
from cvae_dmp_planner.demonstrations.demonstration import MAX_SAMPLES, Demonstration
from cvae_dmp_planner.demonstrations.outliers import estimate_period
from cvae_dmp_planner.primitives.curve import compute_extent

_MIN_STALL, _MAX_STALL, _MIN_GAP = 0.04, 1.05, 0.1  # s
_MAX_PADDING = 100  # samples per gap
_MIN_QUINTIC_SAMPLES = 6
_MAX_FREEZE = 0.6  # s; a longer run of equal readings without a leap is a pause, however abrupt
_CATCH_UP_FACTOR = 1.3  # times the following step
_MIN_LEAP = 1e-3  # of the path's size, or a quaternion distance
_MIN_ALIGNMENT = 0.7  # the cosine between the velocities around a stall
_MAX_SPEED_RATIO = 2.0
_VELOCITY_WINDOW = 0.04  # s


def repair_stalls(recording: Demonstration) -> Demonstration:
    """Repair a cleaned recording with measured times. Without stalls, the result is `recording` itself."""
    times, positions, orientations = recording.times, recording.positions, recording.orientations
    assert times is not None
    if (period := estimate_period(times)) > 2 * _MIN_STALL:
        return recording
    size = max(compute_extent(positions), 1e-9)
    poses = positions / size if orientations is None else np.c_[positions / size, orientations]
    times, rows = _remove_clock_stalls(_spread_bursts(times, poses, period), poses, recording.gripper, period)
    times, rows, gap_ends = _pad_gaps(times, rows, period)
    positions = _fill_stale_readings(times, positions[rows], gap_ends, _MIN_LEAP * size)
    if orientations is not None:
        orientations = _fill_stale_readings(times, orientations[rows], gap_ends, _MIN_LEAP)
    channels = [
        (times, recording.times),
        (positions, recording.positions),
        (orientations, recording.orientations),
    ]
    if all(new is None or old is None or np.array_equal(new, old) for new, old in channels):
        return recording
    gripper, holding = (
        None if channel is None else channel[rows] for channel in (recording.gripper, recording.holding)
    )
    orientations = None if orientations is None else normalize(orientations)
    return Demonstration(positions, times, orientations, gripper, recording.objects, holding)


def _pad_gaps(times: Array, rows: np.ndarray, period: float) -> tuple[Array, np.ndarray, np.ndarray]:
    """Repeat the row before each gap, which the fit would bridge with a straight line and two corners.

    Return the new times, their source rows, and the indices of the samples that end a gap.
    """
    intervals = np.diff(times)
    is_gap = (intervals >= max(_MIN_GAP, 3 * period)) & (intervals <= _MAX_STALL)
    counts = np.where(is_gap, np.minimum(intervals / period, _MAX_PADDING).astype(int), 1)
    if not is_gap.any() or counts.sum() >= MAX_SAMPLES:
        return times, rows, np.empty(0, dtype=int)
    indices = np.r_[0, np.cumsum(counts)]
    return (
        np.interp(np.arange(indices[-1] + 1), indices, times),
        np.repeat(rows, np.r_[counts, 1]),
        indices[1:][is_gap],
    )


def _spread_bursts(times: Array, values: Array, period: float) -> Array:
    """Queued samples that were stamped on arrival follow a gap in a burst. Spread them over that gap."""
    intervals, result = np.diff(times), times
    regular_rows = np.append(np.flatnonzero(intervals > 0.5 * period), len(intervals))
    for row in np.flatnonzero(intervals >= max(_MIN_STALL, 2.5 * period)):
        last = regular_rows[np.searchsorted(regular_rows, row, "right")]
        if last < row + 2:
            continue
        # A queue that overflowed has lost some samples, so the distance tells the time better than the count.
        steps = np.linalg.norm(np.diff(values[row : last + 1], axis=0), axis=1)
        weights = np.ones(len(steps))
        if (times[last] - times[row]) / period > len(steps) + 1.5:
            weights[steps.argmax()] += (times[last] - times[row]) / period - len(steps)
        result = times.copy() if result is times else result
        result[row + 1 : last] = (
            times[row] + (times[last] - times[row]) * np.cumsum(weights)[:-1] / weights.sum()
        )
    return result


def _list_distinct_rows(values: Array) -> np.ndarray:
    return np.flatnonzero(np.r_[True, np.diff(values, axis=0).any(axis=1)])


def _fill_stale_readings(times: Array, values: Array, gap_ends: np.ndarray, min_leap: float) -> Array:
    """Replace the repeats of a reading that end in a leap, or at one of `gap_ends`, by a smooth curve."""
    rows = _list_distinct_rows(values)
    steps = np.r_[np.linalg.norm(np.diff(values, axis=0), axis=1), 0.0]
    firsts, ends = rows[:-1], rows[1:]
    durations, leaps = times[ends] - times[firsts], steps[ends - 1]
    is_leap = (durations >= _MIN_STALL) & (leaps > np.maximum(min_leap, _CATCH_UP_FACTOR * steps[ends]))
    result, fresh_times = values.copy(), times[rows]
    for index in np.flatnonzero((ends - firsts > 1) & (is_leap | np.isin(ends, gap_ends))):
        first, end = firsts[index], ends[index]
        if index and durations[index] <= _MAX_STALL:
            # The neighbours within half the stall's duration average out noise.
            margin = durations[index] / 2
            begin, stop = np.searchsorted(fresh_times, [times[first] - margin, times[end] + margin])
            neighbours = rows[min(begin, index - 1) : max(stop, index + 3)]
            result[first + 1 : end] = _bridge_stall(times, values, first, end, neighbours)
        elif steps[end]:
            # The stall hid the start of a motion, whose distance grows as the cube of time.
            speed = steps[end] / (times[end + 1] - times[end])
            duration = min(3 * leaps[index] / speed, durations[index], _MAX_STALL)
            phases = np.maximum(1 + (times[first:end] - times[end]) / duration, 0.0)
            result[first:end] += np.outer(phases**3, values[end] - values[first])
    return result


def _bridge_stall(times: Array, values: Array, first: int, end: int, neighbours: np.ndarray) -> Array:
    """Return the rows between `first` and `end` from a polynomial through the fresh rows `neighbours`."""
    duration = times[end] - times[first]
    # A reading from before a pause says nothing about the motion during the stall.
    neighbours = neighbours[np.abs(times[neighbours] - times[first] - duration / 2) <= 3 * duration]
    known_phases, phases = (
        (times[rows] - times[first]) / duration for rows in (neighbours, slice(first, end + 1))
    )
    # A quintic also matches the accelerations, but needs enough readings on both sides not to follow noise.
    side_count = min(np.count_nonzero(neighbours <= first), np.count_nonzero(neighbours >= end))
    term_count = 6 if side_count >= _MIN_QUINTIC_SAMPLES else min(len(neighbours), 4)
    coefficients = np.linalg.lstsq(np.vander(known_phases, term_count), values[neighbours], rcond=None)[0]
    curve = np.vander(phases, term_count) @ coefficients
    curve += np.outer(1 - phases, values[first] - curve[0]) + np.outer(phases, values[end] - curve[-1])
    return curve[1:-1]


def _remove_clock_stalls(
    times: Array, values: Array, gripper: Array | None, period: float
) -> tuple[Array, np.ndarray]:
    """Remove the time in which only the clock ran: the tool stops at full speed, and resumes at the same velocity.

    Return the new times, and the rows that they belong to.
    """
    rows = _list_distinct_rows(values)
    count, durations = max(2, round(_VELOCITY_WINDOW / period)), np.diff(times[rows])
    max_durations = np.where(np.diff(rows) > 1, _MAX_FREEZE, 2 * _MAX_STALL)
    delays, is_kept = np.zeros(len(times)), np.ones(len(times), dtype=bool)
    for index in np.flatnonzero((durations >= max(_MIN_STALL, 2.5 * period)) & (durations <= max_durations)):
        if not count <= index < len(rows) - count - 1:
            continue
        earlier, first, end, later = rows[[index - count, index, index + 1, index + 1 + count]]
        before, after = (
            (values[b] - values[a]) / (times[b] - times[a]) for a, b in ((earlier, first), (end, later))
        )
        speeds, step = np.linalg.norm([before, after], axis=1), np.linalg.norm(values[end] - values[first])
        last_step = np.linalg.norm(values[first] - values[first - 1])
        if (
            speeds.min() * durations[index] > _MIN_LEAP
            and speeds.max() < _MAX_SPEED_RATIO * speeds.min()
            and before @ after > _MIN_ALIGNMENT * speeds.prod()
            and min(step, last_step) > 0.6 * speeds.min() * period
            and step < 0.5 * speeds.min() * durations[index]
            and (gripper is None or np.ptp(gripper[first : end + 1]) < 0.05)
        ):
            delays[end], is_kept[first + 1 : end] = durations[index] - step / speeds.mean(), False
    return (times - np.cumsum(delays))[is_kept] if delays.any() else times, np.flatnonzero(is_kept)
