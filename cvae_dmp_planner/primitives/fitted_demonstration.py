"""One demonstration as smooth curves on one phase, at rest at both ends."""

import numpy as np
from scipy.interpolate import BSpline

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.core.quaternions import normalize
from cvae_dmp_planner.primitives.curve import Curve, compute_extent, compute_progress
from cvae_dmp_planner.primitives.easing import Easing, compute_easing, measure_end_steps
from cvae_dmp_planner.primitives.gripper_profile import find_grasps, find_gripper_moves, fit_gripper
from cvae_dmp_planner.primitives.noise import estimate_noise
from cvae_dmp_planner.primitives.path import Path
from cvae_dmp_planner.primitives.spline_fitting import (
    build_initial_breakpoints,
    find_runs,
    find_stationary_intervals,
    fit_spline,
    is_in_intervals,
    subdivide_spans,
)
from cvae_dmp_planner.primitives.target import Target

# For positions, fractions of the path's size. For orientations, quaternion distances (half the angle in rad).
_POSITION_TOLERANCE, _POSITION_LAG = 5e-4, 6e-3
_ORIENTATION_TOLERANCE, _ORIENTATION_LAG = 1e-3, 1.5e-2
_END_WINDOW = 0.008  # of the duration
_MAX_END_STEP = 0.023  # of the largest step; new ends and averaging must leave it under 3%
_MAX_PAUSE_TRAVEL = 0.01  # of the path's size

type ObjectSpan = tuple[str, float, float]  # an object's name, and the begin and end phase of its segment


class FittedDemonstration:
    """The position, orientation and gripper curves of one demonstration.

    All intervals are (n, 2) begin and end phases. The position is constant in `stationary_intervals`, and the
    gripper reported contact in `contact_intervals`. Without contact data, those and `grasps` are None.
    `object_spans` is the user's correction of the object segments, if any.
    """

    def __init__(
        self,
        position: Curve,
        stationary_intervals: Array,
        orientation: Curve | None,
        gripper: Curve | None,
        contact_intervals: Array | None = None,
        object_spans: tuple[ObjectSpan, ...] | None = None,
    ) -> None:
        self.object_spans = object_spans
        self.path = Path(position)
        self.stationary_intervals = stationary_intervals
        self.orientation = orientation
        self.gripper = gripper
        self.gripper_moves = np.empty((0, 2)) if gripper is None else find_gripper_moves(gripper)
        self.contact_intervals = contact_intervals
        self.grasps = (
            None
            if gripper is None or contact_intervals is None
            else find_grasps(gripper, self.gripper_moves, contact_intervals)
        )
        self.pauses = self._find_gripper_pauses()
        self.start, self.goal = self.build_end_targets()

    def _find_gripper_pauses(self) -> Array:
        """Find where the gripper moves while the tool is nearly stationary. Via-points must not move it there."""
        phases = np.linspace(0.0, 1.0, 1001)
        is_paused = np.zeros(len(phases) - 1, dtype=bool)
        midpoints = (phases[:-1] + phases[1:]) / 2
        for begin, end in self.gripper_moves:
            overlapping = self.stationary_intervals[
                (self.stationary_intervals[:, 0] < end) & (self.stationary_intervals[:, 1] > begin)
            ]
            is_paused |= is_in_intervals(midpoints, overlapping)
            if (
                compute_extent(self.path.curve.evaluate(np.linspace(begin, end)))
                < _MAX_PAUSE_TRAVEL * self.path.size
            ):
                is_paused |= (midpoints > begin) & (midpoints < end)
        return phases[find_runs(is_paused)]

    def build_end_targets(self) -> tuple[Target, Target]:
        """Return the start and the goal of the curves."""
        start, goal = (
            Target(
                self.path.curve.controls[index],
                None if self.orientation is None else normalize(self.orientation.controls[index]),
                None if self.gripper is None else float(self.gripper.controls[index]),
                phase=float(-index),
            )
            for index in (0, -1)
        )
        return start, goal


def fit_channels(
    phases: Array,
    positions: Array,
    orientations: Array | None,
    gripper: Array | None,
    holding: Array | None = None,
) -> FittedDemonstration:
    """Fit smooth curves to samples at `phases` (n,), which increase strictly from 0 to 1.

    `positions` is (n, dimensions) in m, `orientations` (n, 4) xyzw without sign flips, `gripper` (n,) from 0
    to 1, and `holding` (n,) 0 or 1.
    """
    size = max(compute_extent(positions), 1e-6)
    channels = [_Channel(phases, positions, _POSITION_TOLERANCE * size, _POSITION_LAG * size)]
    if orientations is not None:
        channels.append(_Channel(phases, orientations, _ORIENTATION_TOLERANCE, _ORIENTATION_LAG))
    splines = [(channel.spline, channel.max_lag) for channel in channels]
    # The second fit does not follow a ramp exactly, so the ramp is lengthened until the fit meets the limit.
    for fraction in (0.9, 0.7, 0.5):
        easing = compute_easing(phases, splines, fraction * _MAX_END_STEP)
        position, stationary_intervals = channels[0].fit_at_rest(easing)
        if measure_end_steps(position.evaluate, channels[0].max_lag).max() < _MAX_END_STEP:
            break
    return FittedDemonstration(
        position,
        stationary_intervals,
        None if orientations is None else channels[1].fit_at_rest(easing)[0],
        None if gripper is None else fit_gripper(_invert_easing(easing, phases), gripper),
        None if holding is None else _invert_easing(easing, np.append(phases, 1.0)[find_runs(holding > 0)]),
    )


class _Channel:
    """Position or orientation: denoised by a first fit, then brought to rest by a second."""

    def __init__(self, phases: Array, values: Array, tolerance: float, max_lag: float) -> None:
        self.values, self.tolerance, self.max_lag = values, tolerance, max_lag
        self.stationary_intervals = find_stationary_intervals(phases, values, tolerance)
        self.noise = estimate_noise(phases, values, tolerance)
        # An end that was recorded at rest must be fitted at rest, or the fit's ripple would appear as speed.
        first, last = (max(2, int(np.sum(distances < _END_WINDOW))) for distances in (phases, 1 - phases))
        at_rest_ends = compute_extent(values[:first]) < tolerance, compute_extent(values[-last:]) < tolerance
        breakpoints = build_initial_breakpoints(self.stationary_intervals)
        self.spline = fit_spline(
            phases, values, breakpoints, self.stationary_intervals, tolerance, self.noise, at_rest_ends
        )

    def fit_at_rest(self, easing: Easing) -> tuple[Curve, Array]:
        """Return the curve retimed by `easing`, and its stationary intervals (k, 2)."""
        stationary_intervals = _invert_easing(easing, self.stationary_intervals)
        breakpoints = _invert_easing(easing, np.unique(self.spline.t))
        for ramp_phase in easing.get_breakpoints():
            is_near_knot = np.abs(breakpoints - ramp_phase).min() < 0.2 * min(ramp_phase, 1 - ramp_phase)
            if not is_near_knot and not np.any(
                (stationary_intervals[:, 0] < ramp_phase) & (ramp_phase < stationary_intervals[:, 1])
            ):
                breakpoints = np.sort(np.r_[breakpoints, ramp_phase])
        phases = subdivide_spans(breakpoints, 16)
        tolerance = self.tolerance / 2 + float(np.median(self.noise)) / 2
        spline = fit_spline(phases, self.spline(easing(phases)), breakpoints, stationary_intervals, tolerance)
        return Curve(spline.t, self._restore_end_values(spline)), stationary_intervals

    def _restore_end_values(self, spline: BSpline) -> Array:
        """Return controls that start and end on the recorded samples, with monotonic axes kept monotonic."""
        controls, (first, last) = spline.c, self.values[[0, -1]]
        traveled = compute_progress(controls)[:, None]
        controls = (
            controls
            + (first - controls[0]) * (1 - evaluate_minimum_jerk(8 * traveled))
            + (last - controls[-1]) * evaluate_minimum_jerk(8 * traveled - 7)
        )
        controls[:3], controls[-3:] = first, last
        phases = subdivide_spans(np.unique(spline.t), 4)
        for axis, direction in enumerate(np.where(last >= first, 1.0, -1.0)):
            if np.all(direction * np.diff(self.values[:, axis]) >= 0):
                increasing = direction * controls[:, axis]
                monotonic = direction * np.minimum(np.maximum.accumulate(increasing), increasing[-1])
                change = BSpline(spline.t, monotonic - controls[:, axis], spline.k)(phases)
                if np.abs(change).max() < self.tolerance:
                    controls[:, axis] = monotonic
        return controls


def _invert_easing(easing: Easing, phases: Array) -> Array:
    """Map the recording's `phases` to those of the motion."""
    grid = np.linspace(0.0, 1.0, 20_001)
    return np.interp(phases, easing(grid), grid)
