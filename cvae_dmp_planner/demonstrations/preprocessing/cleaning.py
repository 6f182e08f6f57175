"""The preprocessing sequence, and the normalization of times and quaternions."""

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.quaternions import make_continuous, normalize
from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.demonstrations.preprocessing.smoothing import smooth_demonstration
from cvae_dmp_planner.demonstrations.preprocessing.stalls import repair_stalls
from cvae_dmp_planner.demonstrations.preprocessing.trimming import find_active_rows, trim_demonstration


def preprocess_demonstration(demonstration: Demonstration) -> Demonstration:
    """Clean `demonstration`, and trim its idle ends. With times, also repair its stalls and smooth it."""
    cleaned, has_times = clean_demonstration(demonstration), demonstration.times is not None
    cleaned = repair_stalls(cleaned) if has_times else cleaned
    trimmed = trim_demonstration(cleaned, *find_active_rows(cleaned, has_times))
    return smooth_demonstration(trimmed) if has_times else trimmed


def find_active_times(demonstration: Demonstration) -> tuple[float, float]:
    """Return the begin and end of what trimming keeps, in s from the first sample."""
    cleaned = clean_demonstration(demonstration)
    assert cleaned.times is not None
    first, last = find_active_rows(cleaned, demonstration.times is not None)
    return float(cleaned.times[first]), float(cleaned.times[last])


def clean_demonstration(demonstration: Demonstration) -> Demonstration:
    """Return a copy with times that increase strictly from 0, and unit quaternions without sign flips.

    Samples with one timestamp are merged if they are equal, and otherwise distributed up to the next
    timestamp.
    """
    times = demonstration.times
    if times is None:
        times = np.linspace(0.0, demonstration.duration, len(demonstration.positions))
    times = times - times[0]
    orientations, gripper = demonstration.orientations, demonstration.gripper
    if orientations is not None:
        orientations = make_continuous(normalize(orientations))
    channels = [
        channel for channel in (demonstration.positions, orientations, gripper) if channel is not None
    ]
    times, first_rows = _distribute_timestamps(times, np.column_stack(channels))
    counts = np.diff(first_rows, append=len(times))

    def merge_duplicates(channel: Array) -> Array:
        merged = (np.add.reduceat(channel, first_rows).T / counts).T
        merged[[0, -1]] = channel[[0, -1]]
        return merged

    if orientations is not None:
        orientations = normalize(merge_duplicates(orientations))
        orientations *= np.sign(orientations[0, np.abs(orientations[0]).argmax()])
    return Demonstration(
        merge_duplicates(demonstration.positions),
        times[first_rows],
        orientations,
        None if gripper is None else merge_duplicates(gripper),
        demonstration.objects,
        None if demonstration.holding is None else demonstration.holding[first_rows],
    )


def _distribute_timestamps(times: Array, rows: Array) -> tuple[Array, np.ndarray]:
    """Return times that separate the differing rows of each coarse timestamp, and the first row of each time."""
    first_rows = np.flatnonzero(np.diff(times, prepend=-np.inf) > 1e-9 * times[-1])
    counts = np.diff(first_rows, append=len(times))
    has_distinct_rows = (np.maximum.reduceat(rows, first_rows) - np.minimum.reduceat(rows, first_rows)).max(
        axis=1
    ) > 1e-12
    steps = np.diff(times[first_rows]) / counts[:-1]
    # No timestamp follows the last, so its rows get the median step.
    steps = np.append(steps, np.median(steps[counts[:-1] > 1] if (counts[:-1] > 1).any() else steps))
    group_indices = np.arange(len(times)) - np.repeat(first_rows, counts)
    kept_rows = np.flatnonzero((group_indices == 0) | np.repeat(has_distinct_rows, counts))
    return times + group_indices * np.repeat(steps * has_distinct_rows, counts), kept_rows
