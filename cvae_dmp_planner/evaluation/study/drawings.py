"""Scripted demonstrations: splines through a few key points, with minimum-jerk timing."""

import numpy as np
from scipy.interpolate import CubicSpline

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.demonstrations.demonstration import Demonstration

type Stroke = list[tuple[float, float]] | Array

# The pen stops between the strokes of a digit, but is never lifted.
# fmt: off
_DIGITS: dict[str, list[Stroke]] = {
    "1": [[(0.3, 0.8), (0.45, 0.89), (0.55, 1)], [(0.55, 1), (0.53, 0.5), (0.5, 0)]],
    "2": [[(0.08, 0.78), (0.25, 0.95), (0.55, 1), (0.85, 0.8), (0.65, 0.45), (0, 0)],
          [(0, 0), (0.5, 0.02), (1, 0)]],
    "3": [[(0.1, 0.9), (0.5, 1), (0.85, 0.8), (0.7, 0.6), (0.35, 0.54)],
          [(0.35, 0.54), (0.8, 0.47), (0.95, 0.25), (0.55, 0), (0.25, 0.03)]],
    "6": [[(0.7, 1), (0.3, 0.78), (0.08, 0.35), (0.25, 0.05), (0.6, 0.01), (0.88, 0.25), (0.62, 0.52),
           (0.14, 0.38)]],
    "7": [[(0, 1), (0.5, 0.98), (1, 1)], [(1, 1), (0.5, 0.52), (0.12, 0)]],
}
# fmt: on


def build_drawing(strokes: list[Stroke], sample_count: int = 200) -> Demonstration:
    """Build a 2-D demonstration of 1 s. Each stroke's duration is proportional to the root of its length."""
    splines = []
    for stroke in strokes:
        chords = np.linalg.norm(np.diff(stroke, axis=0), axis=1)
        splines.append(CubicSpline(np.r_[0, np.cumsum(chords)], stroke))
    relative_durations = np.sqrt([spline.x[-1] for spline in splines])
    ends = np.r_[0, np.cumsum(relative_durations)] / relative_durations.sum()
    times = np.linspace(0, 1, sample_count)
    positions = np.tile(splines[0](0), (sample_count, 1))
    for spline, begin, end in zip(splines, ends, ends[1:], strict=False):
        positions += spline(spline.x[-1] * evaluate_minimum_jerk((times - begin) / (end - begin))) - spline(0)
    return Demonstration(positions, times)


def build_digits() -> dict[str, Demonstration]:
    """Return one demonstration of each of the paper's digits, within the unit square."""
    return {name: build_drawing(strokes) for name, strokes in _DIGITS.items()}


def build_two_routes() -> list[Demonstration]:
    """Return four demonstrations from (0, 0) to (0, 1): two on each side of an obstacle at (0, 0.5)."""
    return [
        build_drawing([[(0, 0), (x, y), (0, 1)]])
        for x, y in ((-0.22, 0.45), (-0.3, 0.55), (0.24, 0.55), (0.28, 0.47))
    ]


def build_random_drawings(count: int, rng: np.random.Generator) -> dict[str, Demonstration]:
    """Return `count` tasks, each a spline through five random points of the unit square."""
    return {f"scribble {number}": build_drawing([rng.uniform(size=(5, 2))]) for number in range(count)}
