"""The gripper's opening. Every step is a convex combination, so it stays within 0 to 1 and never overshoots."""

from itertools import pairwise

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.core.motion import Grasps
from cvae_dmp_planner.primitives.curve import (
    DEGREE,
    Curve,
    build_clamped_knots,
    compute_control_phases,
    get_uniform_phases,
)
from cvae_dmp_planner.primitives.spline_fitting import find_runs

_SPAN_COUNT = 500
_MIN_MOVE, _MIN_STEP = 0.05, 0.02  # of the stroke
_MAX_STEP_GAP = 0.04  # of the phase
_RAMP_LENGTH = 0.1
_MIN_RELEASE = 0.1  # of the stroke


def fit_gripper(phases: Array, openings: Array) -> Curve:
    """Fit a curve to `openings` (n,) at `phases` (n,). The samples are its controls, so it cannot overshoot."""
    knots = build_clamped_knots(np.linspace(0.0, 1.0, _SPAN_COUNT + 1))
    controls = np.interp(compute_control_phases(knots), phases, openings)
    controls[:3], controls[-3:] = openings[0], openings[-1]
    return Curve(knots, controls)


def find_gripper_moves(curve: Curve) -> Array:
    """Return the begin and end phases (n, 2) of each opening and closing."""
    changes = np.diff(curve.controls)
    steps = sorted(
        (first, last, sign)
        for sign in (1, -1)
        for first, last in find_runs(sign * changes > 1e-4)
        if sign * changes[first:last].sum() > _MIN_STEP
    )
    # A gripper that is sampled less often than the pose moves in steps, which are merged.
    moves: list[tuple[int, int, int]] = []
    for first, last, sign in steps:
        extends_last_move = (
            moves and moves[-1][2] == sign and curve.knots[first] - curve.knots[moves[-1][1]] < _MAX_STEP_GAP
        )
        moves.append((moves.pop()[0] if extends_last_move else first, last, sign))
    large_moves = [move for move in moves if abs(changes[move[0] : move[1]].sum()) > _MIN_MOVE]
    return np.array(
        [(curve.knots[first + 1], curve.knots[last + DEGREE]) for first, last, _ in large_moves]
    ).reshape(-1, 2)


def find_release_phase(curve: Curve, moves: Array, closed: float) -> float:
    """Return the phase at which the gripper starts to open after the phase `closed`, or infinity."""
    release_phases = moves[
        (np.diff(curve.evaluate(moves), axis=1)[:, 0] > _MIN_RELEASE) & (moves[:, 1] > closed), 0
    ]
    return max(float(release_phases[0]), closed) if len(release_phases) else np.inf


def find_grasps(curve: Curve, moves: Array, contact_intervals: Array) -> Grasps:
    """Return the (closed, released) phases of each grasp, from `contact_intervals` (n, 2).

    Contact is intermittent and also occurs in a failed grasp, so it must last for half of the grasp.
    """
    closings = moves[np.diff(curve.evaluate(moves), axis=1)[:, 0] < 0]
    grasps: list[tuple[float, float]] = []
    for contact_phase in contact_intervals[:, 0].tolist():
        if not len(earlier_closings := closings[closings[:, 0] <= contact_phase]) or (
            grasps and grasps[-1][1] > contact_phase
        ):
            continue
        closed = float(earlier_closings[-1, 1])
        begin, released = max(closed, contact_phase), find_release_phase(curve, moves, closed)
        end = min(released, 1.0)
        if begin < released and np.diff(contact_intervals.clip(begin, end)).sum() >= (end - begin) / 2:
            grasps.append((begin, released))
    return tuple(grasps)


def truncate_grasps(grasps: Grasps, curve: Curve, opening: Array) -> Grasps:
    """End each grasp where the adapted `opening` (steps,) first exceeds the demonstrated `curve`."""
    opened = get_uniform_phases(len(opening))[
        opening > curve.sample_derivatives(len(opening))[0] + _MIN_RELEASE
    ]
    kept = []
    for closed, released in grasps:
        opened_later = opened[opened >= closed]
        end = float(opened_later[0]) - 1 / (len(opening) - 1) if len(opened_later) else np.inf
        if closed < end:
            kept.append((closed, min(released, end)))
    return tuple(kept)


def adapt_gripper(
    curve: Curve, moves: Array, anchors: list[float], targets: list[float], steps: int
) -> Array:
    """Return the opening (steps,) that meets each of `targets` at its anchor phase, including 0 and 1.

    An anchor blends the opening by a fixed fraction towards 0 or 1. The blend fades in and out while the
    demonstrated gripper moves, so constant intervals stay constant where possible.
    """
    phases, demonstrated = get_uniform_phases(steps), curve.sample_derivatives(steps)[0]
    opening = demonstrated.copy()
    transitions = [_find_transitions(begin, end, moves) for begin, end in pairwise(anchors)]
    for index, (value, demonstrated_value) in enumerate(zip(targets, curve.evaluate(anchors), strict=True)):
        if abs(value - demonstrated_value) < 1e-12:
            continue
        limit = float(value > demonstrated_value)
        blend = np.full(steps, (value - demonstrated_value) / (limit - demonstrated_value))
        if index > 0:
            blend *= _evaluate_ramp(phases, *transitions[index - 1][1])
        if index < len(transitions):
            blend *= 1 - _evaluate_ramp(phases, *transitions[index][0])
        opening += blend * (limit - demonstrated)
    return np.clip(opening, 0.0, 1.0)  # Rounding only.


def _find_transitions(
    begin: float, end: float, moves: Array
) -> tuple[tuple[float, float], tuple[float, float]]:
    """Return the intervals in which the anchor at `begin` fades out and the one at `end` fades in."""
    overlaps = [
        (max(move_begin, begin), min(move_end, end))
        for move_begin, move_end in moves
        if min(move_end, end) - max(move_begin, begin) > (move_end - move_begin) / 2
    ]
    fade_in = overlaps[-1] if overlaps else (max(begin, end - _RAMP_LENGTH), end)
    fade_out = overlaps[0] if overlaps else fade_in
    if begin == 0:
        # The gripper must reach its demonstrated opening before it reaches an object.
        fade_out = (0.0, min(_RAMP_LENGTH, fade_out[1]))
    return fade_out, fade_in


def _evaluate_ramp(phases: Array, begin: float, end: float) -> Array:
    return evaluate_minimum_jerk((phases - begin) / (end - begin))
