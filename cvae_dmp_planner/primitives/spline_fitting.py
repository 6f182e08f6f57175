"""Adaptive least-squares spline fitting.

Knots are added only where the residual exceeds the recording's noise, so a corner gets many, a smooth arc
few, and noise none.
"""

from itertools import pairwise

import numpy as np
from scipy.interpolate import BSpline, PchipInterpolator
from scipy.linalg import solveh_banded
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import resample_linear
from cvae_dmp_planner.primitives.curve import DEGREE, build_clamped_knots, compute_extent

_INITIAL_SPAN_COUNT = 12
_MAX_SPANS = 3000
_MIN_STATIONARY_PHASE = 0.015
_GRID_SIZE = 4001
_INTERPOLANT_WEIGHT = 0.02


def find_stationary_intervals(phases: Array, values: Array, tolerance: float) -> Array:
    """Return the begin and end phases (k, 2) in which `values` (n, channels) are constant within `tolerance`.

    Each interval is shortened by a margin in which the fit can round the corner.
    """
    grid = np.linspace(0.0, 1.0, _GRID_SIZE)
    resampled = resample_linear(grid, phases, values)
    interval = float(np.median(np.diff(phases)))
    half_window = round(max(_MIN_STATIONARY_PHASE, 3 * interval) * _GRID_SIZE / 2)
    high, low = (
        apply_filter(resampled, 2 * half_window + 1, axis=0)
        for apply_filter in (maximum_filter1d, minimum_filter1d)
    )
    is_stationary = np.linalg.norm(high - low, axis=1) <= tolerance / 25
    is_stationary[:half_window] = is_stationary[-half_window:] = False
    index_ranges: list[list[int]] = []
    for first, last in find_runs(is_stationary) + np.array([-half_window, half_window - 1]):
        if index_ranges and compute_extent(resampled[index_ranges[-1][0] : last + 1]) < tolerance / 2:
            index_ranges[-1][1] = last  # A small disturbance, such as finger contact, is ignored.
        elif compute_extent(resampled[first : last + 1]) < tolerance / 2:
            index_ranges.append([first, last])
    stationary_intervals = grid[np.array(index_ranges, dtype=int).reshape(-1, 2)]
    margin = max(interval, 0.002)
    # Intervals that a single step separates are quantized slow motion.
    is_separate = np.r_[True, stationary_intervals[1:, 0] - stationary_intervals[:-1, 1] > 1.5 * margin, True]
    stationary_intervals = stationary_intervals[
        (is_separate[:-1] & is_separate[1:])[: len(stationary_intervals)]
    ]
    return np.where(
        (stationary_intervals > 0) & (stationary_intervals < 1),
        stationary_intervals + np.array([margin, -margin]),
        stationary_intervals,
    )


def find_runs(flags: np.ndarray) -> np.ndarray:
    """Return the begin and exclusive end indices (k, 2) of each run of true `flags` (n,)."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def build_initial_breakpoints(stationary_intervals: Array) -> Array:
    """Return breakpoints with one span per stationary interval, and distinct controls between intervals."""
    edges = np.r_[0.0, stationary_intervals.ravel(), 1.0]
    moves = [(begin, end) for begin, end in list(pairwise(edges))[::2] if end > begin]
    pieces = [
        np.linspace(begin, end, max(4, round(_INITIAL_SPAN_COUNT * (end - begin))) + 1)
        for begin, end in moves
    ]
    return np.unique(np.concatenate([edges, *pieces]))


def fit_spline(
    phases: Array,
    values: Array,
    breakpoints: Array,
    stationary_intervals: Array,
    tolerance: float,
    noise: Array | float = 0.0,
    at_rest: tuple[bool, bool] = (True, True),
) -> BSpline:
    """Fit `values` (n, channels) at `phases` (n,), splitting spans until the error is within `tolerance`.

    The spline is constant over `stationary_intervals` (k, 2). `noise` is the RMS noise, scalar or (n,).
    `at_rest` selects zero velocity and acceleration at the start and at the end.
    """
    interpolant = PchipInterpolator(phases, values)
    min_width = 0.75 * np.median(np.diff(phases))
    while True:
        spline = _solve_least_squares(phases, values, breakpoints, stationary_intervals, interpolant, at_rest)
        spans = np.searchsorted(breakpoints[1:-1], phases, side="right")
        counts = np.bincount(spans, minlength=len(breakpoints) - 1)
        midpoints = (breakpoints[:-1] + breakpoints[1:]) / 2
        should_split = _find_inaccurate_spans(values - spline(phases), spans, counts, tolerance, noise)
        should_split &= ((counts > 1) | (np.diff(breakpoints) > min_width)) & (np.diff(breakpoints) > 1e-5)
        should_split &= ~is_in_intervals(midpoints, stationary_intervals)
        if not should_split.any() or len(breakpoints) + should_split.sum() > _MAX_SPANS:
            return spline
        breakpoints = np.sort(np.r_[breakpoints, midpoints[should_split]])


def is_in_intervals(phases: Array, intervals: Array) -> np.ndarray:
    """Return whether each of `phases` (n,) lies in one of the sorted, disjoint `intervals` (k, 2)."""
    return np.searchsorted(intervals.ravel(), phases) % 2 == 1


def subdivide_spans(breakpoints: Array, part_count: int) -> Array:
    """Split each span between `breakpoints` into `part_count` equal parts, and return all their edges."""
    return np.interp(
        np.arange(part_count * (len(breakpoints) - 1) + 1) / part_count,
        np.arange(len(breakpoints)),
        breakpoints,
    )


def _find_inaccurate_spans(
    residuals: Array, spans: np.ndarray, counts: np.ndarray, tolerance: float, noise: Array | float
) -> np.ndarray:
    """Flag the spans with an outlier, or with a total residual above the noise."""
    squares = np.sum(residuals**2, axis=1)
    outliers = np.bincount(spans, squares > (tolerance + 5 * noise) ** 2, len(counts)) > 0
    explained = noise**2 * (1.5 + 4 * np.sqrt(2 / counts[spans])) + tolerance**2
    return outliers | (np.bincount(spans, squares - explained, len(counts)) > 0)


def _solve_least_squares(
    phases: Array,
    values: Array,
    breakpoints: Array,
    stationary_intervals: Array,
    interpolant: PchipInterpolator,
    at_rest: tuple[bool, bool],
) -> BSpline:
    # A triple knot limits the continuity at the edge of a stationary interval to C2.
    edges = stationary_intervals[(stationary_intervals > 0) & (stationary_intervals < 1)]
    knots = build_clamped_knots(np.sort(np.r_[breakpoints, edges, edges]))
    # Lightly weighted samples of a monotonic interpolant regularize spans with too few samples.
    extra_phases = subdivide_spans(breakpoints, DEGREE + 1)
    weights = np.r_[np.ones(len(phases)), np.full(len(extra_phases), _INTERPOLANT_WEIGHT)]
    design = BSpline.design_matrix(np.r_[phases, extra_phases], knots, DEGREE).tocsr()
    unknowns = _tie_controls(knots, stationary_intervals, at_rest)
    design = type(design)((design.data, unknowns[design.indices], design.indptr))
    weighted = design.T.multiply(weights)
    normal = weighted @ design
    bands = np.array([np.pad(normal.diagonal(k), (0, k))[: normal.shape[0]] for k in range(DEGREE + 1)])
    solution = solveh_banded(
        bands, weighted @ (np.r_[values, interpolant(extra_phases)] - values[0]), lower=True
    )
    return BSpline(knots, values[0] + solution[unknowns], DEGREE)


def _tie_controls(knots: Array, stationary_intervals: Array, at_rest: tuple[bool, bool]) -> np.ndarray:
    """Return the index of each control's unknown. Shared unknowns make the spline constant."""
    is_distinct = np.ones(len(knots) - DEGREE - 1, dtype=bool)
    for span in np.searchsorted(knots, stationary_intervals.mean(axis=1)) - 1:
        is_distinct[span - DEGREE + 1 : span + 1] = False
    is_distinct[1:3] &= not at_rest[0]
    is_distinct[-2:] &= not at_rest[1]
    return np.cumsum(is_distinct) - 1
