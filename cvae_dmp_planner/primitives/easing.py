"""Make a recording that was cut mid-motion start and end at rest, by changing its timing, not its path."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.primitives.spline_fitting import subdivide_spans

_LAG_DECAY_RAMPS = 8  # the lag decays over this many ramp lengths
_MAX_MEAN_LAG = 0.08  # of the maximum lag
_MIN_RAMP, _MAX_RAMP, _MAX_LENGTHENED_RAMP = 3e-4, 0.04, 0.06
_STEP_PHASES = np.linspace(0.0, 1.0, 200)


@dataclass(frozen=True)
class Easing:
    """The phase lengths of the ramps from and to rest. Zero where the recording needs none."""

    start_ramp: float
    end_ramp: float

    def __call__(self, phases: Array) -> Array:
        """Map the motion's `phases` (n,) to those of the recording."""
        return phases - _compute_lag(phases, self.start_ramp) + _compute_lag(1 - phases, self.end_ramp)

    def get_breakpoints(self) -> Array:
        """Return the phases at which a spline needs knots to follow the ramps."""
        grading = np.array([0.5, 1, 2, 4])
        breakpoints = np.r_[self.start_ramp * grading, 1 - self.end_ramp * grading]
        return breakpoints[(breakpoints > 0) & (breakpoints < 1)]


def compute_easing(phases: Array, channels: list[tuple[BSpline, float]], max_end_step: float) -> Easing:
    """Compute one easing for all `channels`, each a spline and its maximum deviation at `phases` (n,).

    A ramp's acceleration stays within the recording's peak, unless the deviation would then be exceeded. In any
    case it is long enough to keep `measure_end_steps` within `max_end_step`.
    """
    phases = phases[:: max(1, len(phases) // 2000)]

    def exceeds_max_lag(easing: Easing) -> bool:
        eased = easing(phases)
        lags = [np.linalg.norm(spline(eased) - spline(phases), axis=1) / limit for spline, limit in channels]
        return any(lag.max() > 1 or lag.mean() > _MAX_MEAN_LAG for lag in lags)

    start_ramp, end_ramp = (
        max(_compute_ramp_length(spline, max_lag, end) for spline, max_lag in channels) for end in (0, 1)
    )
    while start_ramp > _MIN_RAMP and exceeds_max_lag(Easing(start_ramp, 0.0)):
        start_ramp *= 0.9
    while end_ramp > _MIN_RAMP and exceeds_max_lag(Easing(0.0, end_ramp)):
        end_ramp *= 0.9
    return _lengthen_ramps(np.array([start_ramp, end_ramp]), channels, max_end_step)


def measure_end_steps(evaluate: Callable[[Array], Array], max_lag: float) -> Array:
    """Return the first and the last step (2,) of 200 samples of a channel, as fractions of the largest step."""
    steps = np.linalg.norm(np.diff(evaluate(_STEP_PHASES), axis=0), axis=1)
    return steps[[0, -1]] / max(steps.max(), max_lag / 4)  # The floor exempts a channel of noise only.


def _lengthen_ramps(ramps: Array, channels: list[tuple[BSpline, float]], max_end_step: float) -> Easing:
    def measure_channel(spline: BSpline, max_lag: float) -> Array:
        return measure_end_steps(lambda phases: spline(Easing(*ramps.tolist())(phases)), max_lag)

    while True:
        end_steps = np.max([measure_channel(*channel) for channel in channels], axis=0)
        if not (is_abrupt := (end_steps > max_end_step) & (ramps < _MAX_LENGTHENED_RAMP)).any():
            return Easing(*ramps.tolist())
        ramps[is_abrupt] = np.maximum(1.05 * ramps[is_abrupt], _STEP_PHASES[1] / 2)


def _compute_ramp_length(spline: BSpline, max_lag: float, end: int) -> float:
    speed = float(np.linalg.norm(spline(end, 1)))
    if speed < max_lag:
        return 0.0
    peak_acceleration = np.linalg.norm(spline(subdivide_spans(np.unique(spline.t), 4), 2), axis=1).max()
    return min(max(1.5 * speed / (peak_acceleration + 1e-12), _MIN_RAMP), _MAX_RAMP)


def _compute_lag(phases: Array, ramp: float) -> Array:
    if ramp == 0:
        return np.zeros_like(phases)
    x = np.minimum(phases / ramp, 1.0)
    return ramp * (x - x**3 + x**4 / 2) * (1 - evaluate_minimum_jerk(phases / (_LAG_DECAY_RAMPS * ramp)))
