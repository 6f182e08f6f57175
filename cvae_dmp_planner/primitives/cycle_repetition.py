"""Changes the number of cycles of a periodic demonstration.

Demonstrated cycles are repeated or left out, and cross-faded at the joins, so the acceleration stays continuous.
The demonstrated drift is spread over the new number, so the motion covers the same area.
"""

from copy import copy

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.primitives.curve import (
    DEGREE,
    Curve,
    build_clamped_knots,
    compute_extent,
    get_uniform_phases,
    interpolate_curve,
    subdivide_knots,
)
from cvae_dmp_planner.primitives.cycle_detection import PeriodicPart
from cvae_dmp_planner.primitives.fitted_demonstration import FittedDemonstration
from cvae_dmp_planner.primitives.path import Path
from cvae_dmp_planner.primitives.phase_map import PhaseMap

_MIN_DRIFT = 0.2  # in total, of the extent of the periodic part
_FADE_FRACTION = 0.25  # of the shortest period, on each side of a join


class CycleRepetition:
    """The motion with `cycle_count` cycles in `part`. It lasts `duration_ratio` times as long.

    It consists of pieces: up to the first cut, whole cycles between cuts, and from the last cut. Its times are in
    units of the demonstrated duration.
    """

    def __init__(self, part: PeriodicPart, cycle_count: int) -> None:
        self._part, self._count, cuts = part, cycle_count, part.cuts
        sources = ((np.arange(cycle_count - 1) + 0.5) * (len(cuts) - 1) / max(cycle_count - 1, 1)).astype(int)
        # The index of each piece's demonstrated cycle; the first and the last piece are half of one.
        self._sources = np.r_[-1, sources, len(cuts) - 1]
        self._source_edges = np.r_[0.0, cuts, 1.0][self._sources[:, None] + [1, 2]]
        self._edges = np.r_[0.0, np.cumsum(np.diff(self._source_edges))]
        self._fade = min(_FADE_FRACTION * np.diff(cuts).min(), cuts[0] / 2, (1 - cuts[-1]) / 2)
        self.duration_ratio = float(self._edges[-1])
        coordinates = part.compute_cycle_coordinates()
        smoothed = gaussian_filter1d(
            coordinates, max(0.3 * self._fade * len(coordinates), 1.0), mode="nearest"
        )
        smoothed = np.interp(smoothed, smoothed[[0, -1]], [0, len(cuts)])
        self._count_cycles = CubicSpline(get_uniform_phases(len(smoothed)), smoothed)
        new_times = np.array([0.0, part.begin, part.end + self.duration_ratio - 1, self.duration_ratio])
        self.phase_map = PhaseMap(np.array([0.0, part.begin, part.end, 1.0]), new_times / self.duration_ratio)

    def repeat_fit(self, fitted: FittedDemonstration) -> FittedDemonstration:
        """Return `fitted` with the new number of cycles."""
        repeated, part, phase_map, clock = copy(fitted), self._part, self.phase_map, fitted.path.compute_clock
        repeated.path = Path(
            self._repeat_curve(fitted.path.curve),
            lambda phases: clock(np.interp(phases, phase_map.new, phase_map.old)),
        )
        repeated.orientation = fitted.orientation and self._repeat_curve(fitted.orientation)
        repeated.gripper = fitted.gripper and Curve(
            phase_map.map_phases(fitted.gripper.knots), fitted.gripper.controls
        )
        stationary = fitted.stationary_intervals
        is_outside = (stationary[:, 1] <= part.begin) | (stationary[:, 0] >= part.end)
        repeated.stationary_intervals = phase_map.map_phases(stationary[is_outside])
        repeated.gripper_moves, repeated.pauses = map(
            phase_map.map_phases, (fitted.gripper_moves, fitted.pauses)
        )
        repeated.grasps = fitted.grasps and phase_map.map_grasps(fitted.grasps)
        repeated.contact_intervals = repeated.object_spans = (
            None  # They only serve the detection of segments.
        )
        return repeated

    def _repeat_curve(self, curve: Curve) -> Curve:
        drift, source_knots = (
            self._estimate_drift(curve),
            subdivide_knots(curve.knots)[DEGREE + 1 : -DEGREE - 1],
        )
        knots = [np.zeros(1)]
        for time, (begin, end) in zip(self._edges[:-1], self._source_edges, strict=True):
            knots.append(source_knots[(source_knots > begin) & (source_knots < end)] - begin + time)
        knots += [join + self._fade * np.linspace(-0.9, 0.9, 4) for join in self._edges[1:-1]]
        breakpoints = np.append(np.sort(np.concatenate(knots)) / self.duration_ratio, 1.0)

        def evaluate_pieces(phases: Array) -> Array:
            times, values = phases * self.duration_ratio, np.zeros((len(phases), len(drift)))
            joins = np.r_[-np.inf, self._edges[1:-1], np.inf]
            for index in range(len(self._sources)):
                rows = slice(
                    *np.searchsorted(times, joins[index : index + 2] + self._fade * np.array([-1, 1]))
                )
                fades = evaluate_minimum_jerk(
                    (times[rows, None] - joins[index : index + 2]) / (2 * self._fade) + 0.5
                )
                values[rows] += (fades[:, :1] - fades[:, 1:]) * self._evaluate_piece(
                    curve, drift, index, times[rows]
                )
            return values

        return interpolate_curve(build_clamped_knots(breakpoints), evaluate_pieces, curve)

    def _evaluate_piece(self, curve: Curve, drift: Array, index: int, times: Array) -> Array:
        """Return the piece `index` at `times`, shifted from its demonstrated share of the drift to its new one."""
        phases = times - self._edges[index] + self._source_edges[index, 0]
        completed = self._count_cycles(phases)
        new_completed = completed + index - 1 - self._sources[index]
        shifts = new_completed * self._part.cycle_count / self._count - completed
        return curve.evaluate(phases) + shifts[:, None] * drift

    def _estimate_drift(self, curve: Curve) -> Array:
        """Return the displacement per cycle: that of the cuts, as far as the cycles' centers confirm it.

        The cuts lie on the worked surface, but a change of amplitude moves them too.
        """
        indices, coordinates = np.arange(self._part.cycle_count), self._part.compute_cycle_coordinates()
        samples = indices[:, None] + (np.arange(32) + 0.5) / 32
        points = curve.evaluate(np.interp(samples, coordinates, get_uniform_phases(len(coordinates))))
        drift, confirmed = (
            np.polyfit(indices, rows, 1)[0] for rows in (curve.evaluate(self._part.cuts), points.mean(axis=1))
        )
        drift *= np.clip(confirmed @ drift / (drift @ drift + 1e-300), 0.0, 1.0)
        # A small drift is irregularity, which a shift would carry beyond the demonstrated area.
        return drift * (
            np.linalg.norm(drift) * len(indices) > _MIN_DRIFT * compute_extent(points.reshape(-1, len(drift)))
        )
