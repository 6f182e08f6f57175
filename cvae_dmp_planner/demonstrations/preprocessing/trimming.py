"""Trims the idle time at both ends of a recording. Pauses within it are kept: the task may need them."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.core.quaternions import normalize
from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.primitives.curve import compute_extent

_POSITION_THRESHOLD = 1e-3  # of the path's size
_ORIENTATION_THRESHOLD = 1e-3  # a quaternion distance, which is half the angle in rad
_MIN_JITTER_SAMPLES = 8  # samples
_GRIPPER_THRESHOLD = 0.02
# In s. A shorter idle time is part of the motion. The gripper gets time before and after it moves.
_MIN_IDLE_TIME, _MARGIN, _GRIPPER_LEAD, _GRIPPER_STROKE_TIME = 0.4, 0.1, 0.3, 1.0
_MIN_UNTIMED_IDLE = 0.25  # of the samples, at both ends together
_MAX_ONSET = 0.12  # of the time in motion


def find_active_rows(recording: Demonstration, has_times: bool) -> tuple[int, int]:
    """Return the first and last row to keep of a cleaned recording. `has_times` is false for assumed times."""
    times, gripper = recording.times, recording.gripper
    assert times is not None
    size = compute_extent(recording.positions)
    channels = [(recording.positions, max(_POSITION_THRESHOLD * size, 1e-9))]
    if recording.orientations is not None:
        channels.append((recording.orientations, _ORIENTATION_THRESHOLD))
    spans = [span for values, threshold in channels if (span := _find_active_span(times, values, threshold))]
    if gripper is not None and np.ptp(gripper) > 2 * _GRIPPER_THRESHOLD:
        first = int(np.flatnonzero(np.abs(gripper - gripper[0]) > _GRIPPER_THRESHOLD)[0])
        last = int(np.flatnonzero(np.abs(gripper - gripper[-1]) > _GRIPPER_THRESHOLD)[-1])
        spans.append((times[first - 1] - _GRIPPER_LEAD, times[last + 1] + _GRIPPER_STROKE_TIME))
    if recording.holding is not None and len(contact_rows := np.flatnonzero(np.diff(recording.holding) > 0)):
        # A slow gripper makes contact later than _GRIPPER_STROKE_TIME after its command.
        spans.append((times[contact_rows[0]], times[contact_rows[-1] + 1] + _GRIPPER_LEAD))
    if not spans or times[-1] < 3 * _MIN_IDLE_TIME:
        return 0, len(times) - 1
    begin, end = min(span[0] for span in spans), max(span[1] for span in spans)
    if not has_times and min(end, times[-1]) - max(begin, 0.0) > (1 - _MIN_UNTIMED_IDLE) * times[-1]:
        return 0, len(times) - 1
    first = int(np.searchsorted(times, begin, side="right")) - 1 if begin > _MIN_IDLE_TIME else 0
    last = int(np.searchsorted(times, end)) if times[-1] - end > _MIN_IDLE_TIME else len(times) - 1

    return first, last


def trim_demonstration(recording: Demonstration, first: int, last: int) -> Demonstration:
    """Return the rows `first` to `last`, inclusive, of a cleaned recording, with times from 0."""
    times, gripper = recording.times, recording.gripper
    assert times is not None
    if (first, last) == (0, len(times) - 1):
        return recording
    kept_rows = slice(first, last + 1)

    def trim_channel(values: Array) -> Array:
        """Blend each trimmed end into the median of its idle samples, so that noise does not appear as speed."""
        eased = values[kept_rows]
        for idle, edge in ((values[:first], first), (values[last + 1 :], last)):
            if len(idle):
                blend = 1 - evaluate_minimum_jerk(np.abs(times[kept_rows] - times[edge]) / _MARGIN - 0.5)
                eased = eased + blend[:, None] * (np.median(idle, axis=0) - eased)
        return eased

    return Demonstration(
        trim_channel(recording.positions),
        times[kept_rows] - times[first],
        None if recording.orientations is None else normalize(trim_channel(recording.orientations)),
        None if gripper is None else gripper[kept_rows],
        recording.objects,
        None if recording.holding is None else recording.holding[kept_rows],
    )


def _find_active_span(times: Array, values: Array, threshold: float) -> tuple[float, float] | None:
    """Return the times at which a channel leaves its first value and reaches its last, or None if constant."""
    onset = _find_onset(times, values, threshold)
    reversed_onset = _find_onset(times[-1] - times[::-1], values[::-1], threshold)
    if onset is None or reversed_onset is None:
        return None
    begin, end = sorted((onset[0], times[-1] - reversed_onset[0]))
    max_onset = _MAX_ONSET * (end - begin)
    return begin - min(onset[1], max_onset) - _MARGIN, end + min(reversed_onset[1], max_onset) + _MARGIN


def _find_onset(times: Array, values: Array, threshold: float) -> tuple[float, float] | None:
    """Return the last time at rest, and how much earlier a smooth start may have begun undetected."""
    count = int(np.searchsorted(times, _MIN_IDLE_TIME))
    initial_values, window = values[:count], max(1, count // 2)
    if count >= _MIN_JITTER_SAMPLES:
        powers = np.vander(times[:count], 3)
        jitter = np.linalg.norm(
            initial_values - powers @ np.linalg.lstsq(powers, initial_values, rcond=None)[0], axis=1
        )
        threshold = max(threshold, float(np.median(jitter)) * max(1.2, 5 / np.sqrt(window)))
    distances = np.linalg.norm(uniform_filter1d(values, window, axis=0) - initial_values.mean(axis=0), axis=1)
    if (max_distance := distances.max()) <= threshold:
        return None
    # A smooth start grows as the cube of time, so eight times the distance takes twice the time.
    detected_row = (distances > threshold).argmax()
    moving_row = (distances >= min(8 * threshold, max_distance)).argmax()
    return times[max(detected_row - 1, 0)], 1.2 * (times[moving_row] - times[detected_row])
