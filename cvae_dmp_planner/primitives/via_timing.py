"""Chooses the phases of via-points, and keeps pauses stationary under their offsets."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import resample_linear
from cvae_dmp_planner.primitives.spline_fitting import is_in_intervals

MIN_PHASE_GAP = 1e-4

# Chosen phases fall on the samples of a 200-step motion, and so of one with 399, 598 ... steps.
_INTERVAL_COUNT = 199
_MAX_EXHAUSTIVE_COUNT, DENSE_VIA_POINT_COUNT = 4, 25
_CORRIDOR = np.arange(-10, 11)
_CORRIDOR_STRIDES = np.array([12, 8, 5, 3, 2, 0, 0])
# Added to every squared offset, to distribute via-points whose cost is zero at any phase.
_REGULARIZATION = 1e-18


def choose_via_phases(
    requested_phases: list[float | None], measure: Callable[[Array], tuple[Array, Array]], pauses: Array
) -> Array:
    """Fill in the missing `requested_phases`, in order, so that the added acceleration is minimal.

    `measure(phases)` returns each via-point's offset from the motion (via-points, phases, axes), and the
    phase distance (via-points, phases) within which that offset must decay. Changing the offset by d within a
    phase h takes an acceleration proportional to d / h^2. The sum of their squares is a chain of pairwise
    costs, which dynamic programming minimizes: over all phases for a few via-points, and within a narrowing
    corridor for many, in time linear in their number. `pauses` is (k, 2) phases.
    """
    phases, first, last = _build_candidate_phases(requested_phases)
    offsets, free_phase = measure(phases)
    moving_phases = compute_moving_phases(np.r_[phases, 1.0], pauses)
    squares = np.einsum("vpd,vpd->vp", offsets, offsets)
    costs = squares / np.square(np.square(free_phase))
    costs[0] += (squares[0] + _REGULARIZATION) / moving_phases[:-1] ** 4
    costs[-1] += (squares[-1] + _REGULARIZATION) / (moving_phases[-1] - moving_phases[:-1]) ** 4
    indices = np.arange(len(phases))
    allowed = (indices >= first[:, None]) & (indices <= last[:, None])
    costs[~allowed] = np.inf
    if len(requested_phases) <= _MAX_EXHAUSTIVE_COUNT:
        return phases[
            _minimize_chain_cost(np.tile(indices, (len(requested_phases), 1)), offsets, costs, moving_phases)
        ]
    chosen = _match_in_order(np.where(allowed, squares + costs * 1e-6, np.inf))
    for stride in np.maximum(
        _CORRIDOR_STRIDES * len(phases) // _INTERVAL_COUNT // (1 + len(requested_phases) // 8), 1
    ):
        corridor = np.clip(chosen[:, None] + stride * _CORRIDOR, 0, len(phases) - 1)
        chosen = _minimize_chain_cost(corridor, offsets, costs, moving_phases)
    return phases[chosen]


def _minimize_chain_cost(
    options: np.ndarray, offsets: Array, costs: Array, moving_phases: Array
) -> np.ndarray:
    """Choose one of the phase indices in each row of `options` (via-points, k), with minimal total cost."""
    via_indices = np.arange(len(options))
    offsets = offsets[via_indices[:, None], options]
    costs = costs[via_indices[:, None], options]
    moving_phases = moving_phases[options]
    squares = np.einsum("vpd,vpd->vp", offsets, offsets)
    total, choices = costs[0], []
    # Axes: adjacent pair, option of the later one, option of the earlier one.
    pair_costs = offsets[1:] @ (-2 * offsets[:-1]).swapaxes(1, 2)
    pair_costs += squares[1:, :, None]
    pair_costs += squares[:-1, None, :]
    gaps = np.maximum(moving_phases[1:, :, None] - moving_phases[:-1, None, :], 1e-60)
    np.abs(pair_costs, out=pair_costs)
    pair_costs += _REGULARIZATION  # added last, or rounding would let equal via-points share a phase
    pair_costs /= np.square(np.square(gaps, out=gaps), out=gaps)
    for pair_cost, cost in zip(pair_costs, costs[1:], strict=True):
        pair_cost += total
        choices.append(pair_cost.argmin(axis=1))
        total = pair_cost[np.arange(len(pair_cost)), choices[-1]] + cost
    chosen = [total.argmin()]
    for choice in choices[::-1]:
        chosen.append(choice[chosen[-1]])
    return options[via_indices, chosen[::-1]]


def _match_in_order(distances: Array) -> np.ndarray:
    """Return increasing column indices, one per row of `distances`, with the minimal sum."""
    totals = [distances[0]]
    for row in distances[1:]:
        totals.append(row + np.r_[np.inf, np.minimum.accumulate(totals[-1][:-1])])
    chosen = [distances.shape[1]]
    for total in totals[::-1]:
        chosen.append(int(total[: chosen[-1]].argmin()))
    return np.array(chosen[:0:-1])


def compute_moving_phases(phases: Array, pauses: Array) -> Array:
    """Return `phases` (n,) less the phase spent in `pauses` (k, 2), but still strictly increasing."""
    paused = np.clip(phases[:, None] - pauses[:, 0], 0.0, pauses[:, 1] - pauses[:, 0])
    return phases - 0.999 * paused.sum(axis=1)


def add_pause_anchors(anchors: Array, offsets: Array, pauses: Array) -> tuple[Array, Array]:
    """Add anchors that keep `offsets` (anchors, channels) constant in each pause with at most one waypoint.

    The intervals between pauses divide a change of offset by their squared lengths, which equalizes their
    peak accelerations.
    """
    edges = pauses.ravel()
    merged = np.sort(np.r_[anchors, edges[np.abs(edges[:, None] - anchors).min(axis=1) >= MIN_PHASE_GAP]])
    paused = is_in_intervals((merged[:-1] + merged[1:]) / 2, pauses)
    fractions = np.r_[0.0, np.cumsum(np.where(paused, 1e-13, np.diff(merged) ** 2))]
    anchor_fractions = fractions[np.searchsorted(merged, anchors)]
    return merged, resample_linear(fractions, anchor_fractions, offsets)


def _build_candidate_phases(requested_phases: list[float | None]) -> tuple[Array, np.ndarray, np.ndarray]:
    """Return increasing phases within (0, 1), and the first and last index allowed for each via-point."""
    grid = np.linspace(
        0.0, 1.0, _INTERVAL_COUNT * (3 if len(requested_phases) > DENSE_VIA_POINT_COUNT else 1) + 1
    )
    fixed = [
        (-1, 0.0),
        *((i, phase) for i, phase in enumerate(requested_phases) if phase is not None),
        (len(requested_phases), 1.0),
    ]
    phases: list[float] = []
    ranges: list[tuple[int, int]] = []
    for (first, begin), (last, end) in pairwise(fixed):
        untimed_count = last - first - 1
        between = (
            grid[(grid >= begin + MIN_PHASE_GAP) & (grid <= end - MIN_PHASE_GAP)]
            if untimed_count
            else grid[:0]
        )
        if len(between) < untimed_count:
            between = np.linspace(begin, end, untimed_count + 2)[1:-1]
        timed_index = len(phases) + len(between)
        ranges += [(len(phases), timed_index - 1)] * untimed_count + [(timed_index, timed_index)]
        phases += [*between.tolist(), end]
    first_indices, last_indices = np.array(ranges[:-1]).T
    return np.array(phases[:-1]), first_indices, last_indices
