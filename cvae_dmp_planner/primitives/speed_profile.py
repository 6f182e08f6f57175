"""The timing that runs a path at a constant speed, except at its ends, its pauses and its sharp corners."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import convolve1d

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import resample_linear
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.primitives.spline_fitting import find_runs

# A ramp takes this time in s, or less if it would cover more than this fraction of the path.
_RAMP_TIME, _MAX_RAMP_FRACTION = 0.25, 0.05
_FILTER_FRACTION, _FILTER_STEPS, _OVERSAMPLING = 0.4, 8, 4  # the filter lasts this fraction of a ramp
_MAX_STEP_COUNT, _MAX_CELL_COUNT = 20_000, 200_000
_SHARP_RADIUS = 0.008  # m
# The tool turns in place if it travels less than this many m per rad.
_TURN_RADIUS = 0.02
_ROTATION_RADIUS = 0.1  # m; a ramp's angular acceleration is at most its acceleration over this
# In a pause, the mean speed over this time in s is below this speed in m/s, and this fraction of the typical speed.
_PAUSE_TIME, _PAUSE_SPEED, _PAUSE_FRACTION = 0.2, 0.0015, 0.03
_CREEP_FRACTION = 0.02  # of the speed: the virtual travel that gives a pause a length
_MAX_GRIPPER_TRAVEL = 0.01  # m; the tool waits for a gripper move during which it moved less


@dataclass(frozen=True, eq=False)
class SpeedProfile:
    """At the uniform `times` (n,) in s, the tool is where it was at `source_times`, and may be `is_cruising`."""

    times: Array
    source_times: Array
    is_cruising: np.ndarray


@dataclass(frozen=True, eq=False)
class TimedPath:
    """Dense samples: `times` (n,) in s, `positions` (n, dimensions) in m, xyzw `orientations`, and `openings`.

    The path keeps its pace up to the time `slow_until`.
    """

    times: Array
    positions: Array
    orientations: Array | None
    openings: Array | None
    slow_until: float = 0.0


def compute_speed_profile(path: TimedPath, speed: float, ramp_factor: float = 1.0) -> SpeedProfile:
    """Return the profile of `path` at `speed` in m/s. `ramp_factor` lengthens the ramps.

    Pauses and turns in place keep their pace. They get a virtual length, so one pass over the distance times all.
    """
    durations, lengths = np.diff(path.times), np.linalg.norm(np.diff(path.positions, axis=0), axis=1)
    if lengths.sum() < 1e-6:
        raise InvalidRequestError("tool_speed needs a path, but the tool does not change its position")
    ramp_time = ramp_factor * min(_RAMP_TIME, 2 * _MAX_RAMP_FRACTION * lengths.sum() / speed)
    acceleration = speed / ramp_time
    angles = np.zeros(len(lengths))
    if path.orientations is not None:
        angles = 2 * np.linalg.norm(np.diff(path.orientations, axis=0), axis=1)
    keeps_pace = _find_pauses(path, lengths) | (_TURN_RADIUS * angles > lengths)
    virtual = np.maximum(_TURN_RADIUS * angles, _CREEP_FRACTION * speed * durations)
    extended = np.where(keeps_pace, np.maximum(lengths, virtual), lengths)
    traveled = np.r_[0.0, np.cumsum(extended)]
    filter_time = _FILTER_FRACTION * ramp_time
    cell_count = int(np.clip(80 * traveled[-1] / (speed * filter_time), 1000, _MAX_CELL_COUNT))
    grid, cell_length = np.linspace(0.0, traveled[-1], cell_count + 1, retstep=True)
    rows = np.searchsorted(traveled[1:-1], grid)
    limits = np.where(keeps_pace, np.minimum(extended / durations, speed), speed)[rows]
    radii = _compute_radii(CubicSpline(path.times, path.positions)(np.interp(grid, traveled, path.times)))
    is_corner = (radii < _SHARP_RADIUS) & ~keeps_pace[rows]
    limits[is_corner] = np.minimum(np.sqrt(acceleration * radii[is_corner]), speed)
    limits[[0, -1]] = 0.0
    shares = extended / np.maximum(extended, _ROTATION_RADIUS * angles + 1e-300)
    speeds = _limit_acceleration(
        limits, 2 * acceleration * cell_length * np.where(extended > 0, shares, 1.0)[rows]
    )
    cell_times = 2 * cell_length / (speeds[1:] + speeds[:-1] + 1e-6 * speed)
    # The filter would carry speed through a sharp corner, unless the tool dwells there.
    for first, end in find_runs(speeds < _FILTER_FRACTION * speed):
        if is_corner[index := first + int(speeds[first:end].argmin())] and 0 < index < cell_count:
            cell_times[index - 1 : index + 1] += (
                filter_time / 2 * (1 - speeds[index] / (_FILTER_FRACTION * speed))
            )
    times, distances = _filter_distances(np.r_[0.0, np.cumsum(cell_times)], grid, filter_time)
    source_times = np.interp(distances, traveled, path.times)
    source_times[[0, -1]] = path.times[[0, -1]]
    is_cruising = np.gradient(distances, times) > 0.999 * speed
    return SpeedProfile(
        times, source_times, is_cruising & ~keeps_pace[np.searchsorted(traveled[1:-1], distances)]
    )


def _find_pauses(path: TimedPath, lengths: Array) -> np.ndarray:
    """Return whether each interval between samples is part of a pause."""
    times, positions = path.times, path.positions
    midpoints, typical_speed = (
        (times[1:] + times[:-1]) / 2,
        lengths @ (lengths / np.diff(times)) / lengths.sum(),
    )
    before, after = (
        resample_linear(midpoints + sign * _PAUSE_TIME / 2, times, positions) for sign in (-1, 1)
    )
    middle = (positions[1:] + positions[:-1]) / 2
    travel = np.linalg.norm(after - middle, axis=1) + np.linalg.norm(middle - before, axis=1)
    is_paused = travel < _PAUSE_TIME * min(_PAUSE_SPEED, _PAUSE_FRACTION * typical_speed)
    if path.openings is not None:
        for first, last in find_runs(np.abs(np.diff(path.openings)) > 0.01 * np.diff(times)):
            is_move = abs(path.openings[last] - path.openings[first]) > 0.05
            is_paused[first:last] |= is_move and lengths[first:last].sum() < _MAX_GRIPPER_TRAVEL
    return is_paused | (midpoints < path.slow_until)


def _compute_radii(points: Array) -> Array:
    """Return the radius of curvature (n,) at `points` (n, dimensions), infinite at the ends."""
    chords = np.diff(points, axis=0)
    lengths = np.linalg.norm(chords, axis=1) + 1e-300
    turns = np.linalg.norm(np.diff(chords / lengths[:, None], axis=0), axis=1)
    return np.r_[np.inf, np.maximum(lengths[1:], lengths[:-1]) / (turns + 1e-12), np.inf]


def _limit_acceleration(limits: Array, max_changes: Array) -> Array:
    """Return the highest speeds within `limits` (n,) whose squares change by at most `max_changes` per sample."""
    total = np.cumsum(max_changes)
    squares = np.minimum.accumulate(limits**2 - total) + total
    squares = np.minimum.accumulate((squares + total)[::-1])[::-1] - total
    return np.sqrt(squares.clip(0.0))


def _filter_distances(times: Array, distances: Array, filter_time: float) -> tuple[Array, Array]:
    """Return uniform times and the distances at them, filtered so that the acceleration is continuous."""
    step = max(filter_time / _FILTER_STEPS, times[-1] / _MAX_STEP_COUNT)
    margin, width = _FILTER_STEPS * step / 2, _FILTER_STEPS * _OVERSAMPLING
    count = int(np.ceil((times[-1] + 2 * margin) / step))
    fine_times = np.arange(count * _OVERSAMPLING + 1) * (step / _OVERSAMPLING)
    window = np.hanning(width + 1)
    filtered = convolve1d(
        np.interp(fine_times - margin, times, distances), window / window.sum(), mode="nearest"
    )
    return fine_times[::_OVERSAMPLING], filtered[::_OVERSAMPLING]
