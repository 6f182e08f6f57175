"""Quintic B-splines over the phase, and their samples."""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.interpolate import BSpline, make_interp_spline

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk

DEGREE = 5
MAX_CACHED_STEPS = 2048
MAX_REFINED_SPAN = 0.004


class Curve:
    """A spline that is at rest at both ends, because its first and last three controls are equal.

    `controls` is (n, channels) and `knots` (n + DEGREE + 1,). `evaluate(phases, order)` returns the
    derivative of that order, (samples, channels).
    """

    def __init__(self, knots: Array, controls: Array) -> None:
        self.knots, self.controls = knots, controls
        self.evaluate = BSpline(knots, controls, DEGREE)

    def sample_derivatives(self, steps: int) -> Array:
        """Return read-only derivatives (3, steps, channels) at uniform phases."""
        return (
            _sample_derivatives_cached(self, steps)
            if steps <= MAX_CACHED_STEPS
            else _sample_derivatives(self, steps)
        )


def _sample_derivatives(curve: Curve, steps: int) -> Array:
    derivatives = np.stack([curve.evaluate(get_uniform_phases(steps), order) for order in range(3)])
    derivatives[1:, [0, -1]] = 0.0  # They are zero but for rounding.
    derivatives.flags.writeable = False
    return derivatives


_sample_derivatives_cached = lru_cache(maxsize=128)(_sample_derivatives)


@lru_cache(maxsize=16)
def get_uniform_phases(steps: int) -> Array:
    """Return read-only phases (steps,) from 0 to 1."""
    phases = np.linspace(0.0, 1.0, steps)
    phases.flags.writeable = False
    return phases


def build_clamped_knots(breakpoints: Array) -> Array:
    """Return the knots of a spline that starts at its first control and ends at its last."""
    return np.pad(breakpoints, DEGREE, mode="edge")


def compute_control_phases(knots: Array) -> Array:
    """Return the Greville abscissae (controls,): the phase at which each control acts."""
    return sliding_window_view(knots[1:-1], DEGREE).mean(axis=1)


def refine_knots(curve: Curve) -> Curve:
    """Return the same curve with inserted knots, so that each control acts only near its own phase."""
    return interpolate_curve(subdivide_knots(curve.knots), curve.evaluate, curve)


def subdivide_knots(knots: Array) -> Array:
    """Return `knots` with more between them, so that no span exceeds MAX_REFINED_SPAN."""
    spans = pairwise(np.unique(knots))
    extra = [np.linspace(begin, end, int((end - begin) / MAX_REFINED_SPAN) + 2)[1:-1] for begin, end in spans]
    return np.sort(np.concatenate([knots, *extra]))


def interpolate_curve(knots: Array, evaluate: Callable[[Array], Array], ends: Curve) -> Curve:
    """Return the curve with `knots` that interpolates the function `evaluate`, which begins and ends as `ends`."""
    sites = compute_control_phases(knots)
    controls = make_interp_spline(sites, evaluate(sites), DEGREE, knots).c
    controls[:3], controls[-3:] = ends.controls[0], ends.controls[-1]  # They are equal but for rounding.
    return Curve(knots, controls)


def compute_progress(controls: Array) -> Array:
    """Return the fraction (n,) of the total arc length at each of `controls` (n, dimensions)."""
    traveled = np.r_[0.0, np.cumsum(np.linalg.norm(np.diff(controls, axis=0), axis=1))]
    if traveled[-1] < 1e-12:
        return evaluate_minimum_jerk((np.arange(len(controls)) - 2) / (len(controls) - 5))
    return traveled / traveled[-1]


def compute_extent(points: Array) -> float:
    """Return the diagonal of the bounding box of `points` (n, dimensions), in their unit."""
    return float(np.linalg.norm(np.ptp(points, axis=0)))
