"""Detours around an obstacle. None of them moves a waypoint or an object segment."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, product

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.planning.tool_path import ToolPath

OFFSETS = (0.02, 0.04, 0.07, 0.1, 0.14, 0.19, 0.25, 0.32, 0.4, 0.5, 0.62)  # m
# Degrees from straight up, about the direction of travel. The order breaks ties between equal offsets.
DIRECTIONS = (0, 45, -45, 90, -90, 180)
UP = np.array([0.0, 0.0, 1.0])

type Span = tuple[float, float]  # of phases


def list_free_spans(path: ToolPath) -> list[Span]:
    """Return the unconstrained phase intervals that are long enough for a detour."""
    spans = path.constrained_spans
    begins = np.maximum.accumulate([end for _, end in spans]).tolist()
    between = [(begin, end) for begin, (end, _) in zip(begins, spans[1:], strict=False)]
    return [(begin, end) for begin, end in between if path.get_index(end) - path.get_index(begin) > 8]


def find_free_span(path: ToolPath, phase: float) -> Span | None:
    """Return the free span that contains `phase`, if there is one."""
    return next((span for span in list_free_spans(path) if span[0] < phase < span[1]), None)


def compute_path_distance(first: ToolPath, second: ToolPath) -> float:
    """Return the maximum distance in m between positions of equal phase."""
    return float(np.linalg.norm(first.poses[:, :3, 3] - second.poses[:, :3, 3], axis=1).max())


def generate_offset_detours(path: ToolPath, span: Span, blocked: Span) -> Iterator[ToolPath]:
    """Yield paths whose `blocked` interval is offset by increasing distances, unchanged outside `span`."""
    begin, end = path.get_position(span[0]), path.get_position(span[1])
    along = path.get_position(blocked[1]) - path.get_position(blocked[0]) + 0.01 * (end - begin)
    side = _normalize_vector(np.cross(UP, along) + np.array([0.0, 1e-6, 0.0]))
    up = _normalize_vector(np.cross(along, side) + 1e-6 * UP)
    rise, fall = _compute_ramps(path, span, blocked)
    for size, angle in product(OFFSETS, np.radians(DIRECTIONS)):
        yield _shift_path(path, (rise - fall)[:, None] * size * (np.cos(angle) * up + np.sin(angle) * side))


def generate_random_detours(path: ToolPath, span: Span) -> Iterator[ToolPath]:
    """Endlessly yield seeded random paths through two corners, for obstacles close to a waypoint."""
    rng = np.random.default_rng(0)
    progress = (path.phases - span[0]) / (span[1] - span[0])
    positions, begin, end = path.poses[:, :3, 3], path.get_position(span[0]), path.get_position(span[1])
    legs = evaluate_minimum_jerk((progress[:, None] - [0.0, 0.27, 0.6]) / [0.4, 0.46, 0.4])
    weight = compute_end_fade(progress)[:, None]
    for attempt in count():
        size = min(0.1 + 0.01 * attempt, 0.6) * rng.uniform(0.4, 1.0)
        shared = size * (UP * rng.uniform(0, 1.3) + rng.normal(0, 0.3, 3) * [1, 1, 0])
        corners = np.array([begin, end]) + shared + rng.normal(0, rng.uniform(0, 0.4) * size, (2, 3))
        if attempt % 2:  # level, as over a wall
            corners[:, 2] = corners[:, 2].max()
        detour = begin + legs @ np.diff([begin, *corners, end], axis=0)
        yield _shift_path(path, weight * (detour - positions))


def _compute_ramps(path: ToolPath, span: Span, blocked: Span) -> tuple[Array, Array]:
    min_length = 0.15 * (span[1] - span[0])
    rise_end, fall_start = max(blocked[0], span[0] + min_length), min(blocked[1], span[1] - min_length)
    return evaluate_minimum_jerk((path.phases - span[0]) / (rise_end - span[0])), evaluate_minimum_jerk(
        (path.phases - fall_start) / (span[1] - fall_start)
    )


def _shift_path(path: ToolPath, offsets: Array) -> ToolPath:
    poses = path.poses.copy()
    poses[:, :3, 3] += offsets
    return replace(path, poses=poses)


def _normalize_vector(vector: Array) -> Array:
    return vector / np.linalg.norm(vector)


def compute_end_fade(fractions: Array) -> Array:
    """Return weights (n,) at `fractions` of a span, with which a detour keeps the path's velocity at the ends."""
    return evaluate_minimum_jerk(fractions / 0.1) * evaluate_minimum_jerk((1 - fractions) / 0.1)
