"""Finds the repeated part of a demonstration, such as wiping, stirring or sawing."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import resample_linear
from cvae_dmp_planner.core.quaternions import normalize
from cvae_dmp_planner.primitives.curve import compute_extent, get_uniform_phases
from cvae_dmp_planner.primitives.fitted_demonstration import FittedDemonstration
from cvae_dmp_planner.primitives.peaks import find_peaks
from cvae_dmp_planner.primitives.spline_fitting import find_runs

_SAMPLE_COUNT, _CYCLE_SAMPLE_COUNT = 2001, 49
_QUATERNION_LENGTH = 0.1  # m, so that a twist forth and back is periodic too
_PROMINENCES = (0.25, 0.07, 0.015)  # of the motion's size; a smaller oscillation is tremor
_MIN_SHARE = 0.15  # of the path's length
# Fractions of a cycle's extent: its RMS and its largest difference from the next cycle, and its drift.
_MAX_RMS_DIFFERENCE, _MAX_DIFFERENCE, _MAX_DRIFT = 0.16, 0.25, 0.6
_MAX_SINGLE_DRIFT = 0.35  # of a run with one whole cycle between its markers
_MAX_LENGTH_RATIO = 1.5
_COUNT_BIAS = 0.15  # cycles by which the tolerance extends a match


@dataclass(frozen=True, eq=False)
class PeriodicPart:
    """Cycles from the phase `begin` to `end`. `cuts` (cycles,) holds the phase of the middle of each.

    `traveled` is the distance along the whole motion at uniform phases.
    """

    begin: float
    end: float
    cuts: Array
    traveled: Array

    @property
    def cycle_count(self) -> int:
        """The number of cycles, at least 2."""
        return len(self.cuts)

    def compute_cycle_coordinates(self) -> Array:
        """Return the cycles completed at the phases of `traveled`, in proportion to the distance."""
        phases = get_uniform_phases(len(self.traveled))
        distances = np.interp(np.r_[self.begin, self.cuts, self.end], phases, self.traveled)
        return np.interp(
            self.traveled, distances, np.r_[0, np.arange(self.cycle_count) + 0.5, self.cycle_count]
        )


def find_periodic_part(fitted: FittedDemonstration) -> PeriodicPart | None:
    """Return the longest run of similar cycles in which the gripper does not move, or None.

    The maxima along a principal axis delimit the cycles, which are compared at equal arc length. So their
    periods may differ, and they may drift, as across a table.
    """
    phases = get_uniform_phases(_SAMPLE_COUNT)
    points = fitted.path.curve.evaluate(phases)
    if fitted.orientation:
        points = np.c_[points, _QUATERNION_LENGTH * normalize(fitted.orientation.evaluate(phases))]
    steps, size = np.diff(points, axis=0), compute_extent(points)
    traveled = np.r_[0.0, np.cumsum(np.linalg.norm(steps, axis=1) + 1e-15)]
    if traveled[-1] < 1.5 * size or size < 1e-6:
        return None
    axes = np.linalg.eigh(steps.T @ steps)[1].T[::-1][:3]
    marker_sets = dict.fromkeys(
        tuple(
            index
            for index in find_peaks(sign * points @ axis, prominence * size)
            if 0 < index < _SAMPLE_COUNT - 1
        )
        for prominence, axis, sign in product(_PROMINENCES, axes, (1, -1))
    )
    moves, candidates = fitted.gripper_moves, []
    for markers in marker_sets:
        for distances in _find_cycle_runs(points, traveled, traveled[list(markers)]):
            begin, *cuts, end = np.interp(distances, traveled, phases).tolist()
            has_gripper_move = np.any((moves[:, 0] < cuts[-1]) & (moves[:, 1] > cuts[0]))
            if (length := distances[-1] - distances[0]) > _MIN_SHARE * traveled[-1] and not has_gripper_move:
                begin = max([begin, *moves[moves[:, 1] <= cuts[0], 1].tolist()])
                end = min([end, *moves[moves[:, 0] >= cuts[-1], 0].tolist()])
                candidates.append((length, PeriodicPart(begin, end, np.array(cuts), traveled)))
    if not candidates:
        return None
    # Several cycles together also repeat, over about the same length.
    max_length = max(length for length, _ in candidates)
    return max(
        (part for length, part in candidates if length > 0.75 * max_length), key=lambda part: part.cycle_count
    )


def _find_cycle_runs(points: Array, traveled: Array, markers: Array) -> Iterator[Array]:
    """Yield the distances traveled at the begin, the cuts and the end of each run of two or more cycles."""
    if len(markers) < 2:
        return
    fractions = np.linspace(0.0, 1.0, _CYCLE_SAMPLE_COUNT)
    cycles = np.array(
        [resample_linear(a + fractions * (b - a), traveled, points) for a, b in pairwise(markers)]
    )
    drifts, lengths = cycles[:, -1] - cycles[:, 0], np.diff(markers)
    extents = np.linalg.norm(np.ptp(cycles - fractions[:, None] * drifts[:, None], axis=1), axis=1)
    is_closed = np.linalg.norm(drifts, axis=1) < _MAX_DRIFT * extents
    differences = np.sqrt(np.var(np.diff(cycles, axis=0), axis=1).sum(axis=1))
    is_similar = (differences < _MAX_RMS_DIFFERENCE * extents[1:]) & is_closed[1:] & is_closed[:-1]
    is_similar &= np.abs(np.diff(np.log(lengths))) < np.log(_MAX_LENGTH_RATIO)
    runs = find_runs(is_similar).tolist() or [(index, index) for index in np.flatnonzero(is_closed)]
    for first, last in runs:
        if first == last and np.linalg.norm(drifts[first]) > _MAX_SINGLE_DRIFT * extents[first]:
            continue  # Any zigzag would do.
        # The markers lie anywhere in a cycle, so the run continues for part of one on both sides.
        before, after = (
            _measure_overlap(
                points, traveled, marker, sign * lengths[index], cycles[index, ::sign], extents[index]
            )
            for marker, index, sign in ((markers[first], first, -1), (markers[last + 1], last, 1))
        )
        total = before + last - first + 1 + after
        if (count := round(total - _COUNT_BIAS)) >= 2:
            cuts = total / 2 - before + np.arange(count) - (count - 1) / 2
            edges = np.r_[
                markers[first] - lengths[first], markers[first : last + 2], markers[last + 1] + lengths[last]
            ]
            yield np.interp(
                np.r_[max(cuts[0] - 0.5, -before), cuts, min(cuts[-1] + 0.5, total - before)],
                np.arange(len(edges)) - 1,
                edges,
            )


def _measure_overlap(
    points: Array, traveled: Array, marker: float, length: float, cycle: Array, extent: float
) -> float:
    """Return the fraction of `cycle` (samples, k) that the path repeats from `marker`, over the signed `length`."""
    distances = marker + length * np.linspace(0.0, 1.0, len(cycle))
    errors = resample_linear(distances, traveled, points) - (cycle + cycle[-1] - cycle[0])
    is_different = np.linalg.norm(errors, axis=1) > _MAX_DIFFERENCE * extent
    is_different |= (distances < 0) | (distances > traveled[-1])
    return (int(np.append(is_different, True).argmax()) - 1) / (len(cycle) - 1)
