"""The experiments of Xu, Ud Din and Hussain (Scientific Reports 15, 9196, 2025), with their results."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.evaluation.study.drawings import build_digits
from cvae_dmp_planner.evaluation.study.paper_baselines import ClassicDmp, PlainCvae
from cvae_dmp_planner.evaluation.study.report import Report, create_axes_grid
from cvae_dmp_planner.learning.fine_tuning_options import FineTuning
from cvae_dmp_planner.primitives.curve import compute_extent
from cvae_dmp_planner.primitives.dmp import BASIS_COUNT
from cvae_dmp_planner.skills.planner import Planner, train

START: Array = np.array([0.0, 1.0])
GOAL: Array = np.array([1.0, 0.0])
FAR_GOAL: Array = np.array([0.5, 0.0])
GOAL_COUNT = 50
STEPS = 201  # Odd, so that the midpoint is a sample.
# The errors are measured here, so none is rejected.
EQUATION_9 = FineTuning(tolerance=math.inf)

type Generate = Callable[[str, Array], Array]


def measure_call[Result](function: Callable[[], Result]) -> tuple[Result, float]:
    """Return the result of `function()`, and its wall time in s."""
    start_time = time.perf_counter()
    return function(), time.perf_counter() - start_time


def train_digits(seed: int, device: str | None) -> tuple[Planner, float]:
    """Return a planner of the digits, and its training time in s."""
    return measure_call(lambda: train(build_digits(), seed, device=device))


def study_unseen_goals(report: Report, planner: Planner, rng: np.random.Generator) -> None:
    """Report the errors for goals at (1, 0) + 0.3 N(0, I), with a via-point 0.2 left of each midpoint."""
    figure, grid = create_axes_grid(
        [f"digit {task}" for task in planner.tasks], ["50 unseen goals", "via-point"]
    )
    rows = []
    for task, (goal_axes, via_axes) in zip(planner.tasks, grid.T, strict=True):
        scores: list[list[float]] = []
        for index, goal in enumerate(GOAL + 0.3 * rng.standard_normal((GOAL_COUNT, 2))):
            generate = partial(planner.generate, task, START, goal, steps=STEPS)
            reference = generate().positions
            via = Waypoint(reference[STEPS // 2] - [0.2, 0], phase=0.5)
            goal_axes.plot(*reference.T, "C0", lw=0.4)
            scores.append([])
            for label, tuning in (("closed form", None), ("Eq. 9", EQUATION_9)):
                motion, seconds = measure_call(partial(generate, [via], fine_tuning=tuning))
                scores[-1] += [*_compute_errors(motion.positions, reference, via), seconds]
                if index == 0:
                    via_axes.plot(*motion.positions.T, label=label)
            if index == 0:
                via_axes.plot(*reference.T, "k:", *via.position, "kx")
        rows.append((task, np.max(scores, axis=0)))
    grid[1, 0].legend(fontsize="x-small")
    header = ["Digit", "End error", "Via-point error", "Shape error", "Seconds"]
    report.add_table(
        "Closed form: the worst of 50 goals, each with a via-point",
        header,
        [[task, *worst[:4]] for task, worst in rows],
    )
    paper_results = ["Paper", "0.0053 (mean)", "under 0.005", "under 0.015", 2.2]
    report.add_table(
        "Eq. 9: the worst of the same", header, [*([task, *worst[4:]] for task, worst in rows), paper_results]
    )
    report.add_figure("goals", figure)


def study_fine_tuning_weights(report: Report, planner: Planner) -> None:
    """Report how each weight of Eq. 9 changes the errors on the digit 3."""
    settings = {
        "p = 0.6, 0.2, 0.2": EQUATION_9,
        "p1 = 6": replace(EQUATION_9, shape_weight=6.0),
        "p1 = 60": replace(EQUATION_9, shape_weight=60.0),
        "p3 = 0.02": replace(EQUATION_9, via_weight=0.02),
        "p3 = 20": replace(EQUATION_9, via_weight=20.0),
    }
    figure, grid = create_axes_grid(list(settings))
    reference = planner.generate("3", steps=STEPS).positions
    via, rows = Waypoint(reference[STEPS // 2] - [0.2, 0], phase=0.5), []
    for (name, tuning), axes in zip(settings.items(), grid[0], strict=True):
        tuned = planner.generate("3", via_points=[via], steps=STEPS, fine_tuning=tuning).positions
        rows.append([name, *_compute_errors(tuned, reference, via)])
        axes.plot(*tuned.T, "C1", *reference.T, "k:", *via.position, "kx")
    report.add_table(
        "The weights of Eq. 9, on the 3", ["Weights", "End error", "Via-point error", "Shape error"], rows
    )
    report.add_figure("weights", figure)


def study_over_scaling(report: Report, planner: Planner) -> None:
    """Report the width of the 7, whose small x displacement makes a classic DMP magnify any goal change."""
    demonstrated = build_digits()["7"].positions
    classic, ends = ClassicDmp(demonstrated), (0.12, 0.3, 0.5, -0.1)
    figure, grid = create_axes_grid([f"goal at x = {x}" for x in ends])
    rows = []
    for x, axes in zip(ends, grid[0], strict=True):
        goal = np.array([x, 0.0])
        paths = {
            "classic DMP": classic.generate(START, goal),
            "ours": planner.generate("7", START, goal).positions,
        }
        rows.append([x, *(np.ptp(path[:, 0]) for path in paths.values())])
        for label, path in paths.items():
            axes.plot(*path.T, label=label)
    grid[0, 0].legend(fontsize="x-small")
    report.add_table(
        "Over-scaling: the width of the 7, drawn 1 wide", ["Goal x", "Classic DMP", "Ours"], rows
    )
    report.add_figure("over-scaling", figure)


def study_baselines(
    report: Report, planner: Planner, seconds: float, seed: int, rng: np.random.Generator
) -> None:
    """Compare the methods for goals within 0.2 of (1, 0), inside the plain cVAE's data, and of (0.5, 0)."""
    tasks = planner.tasks
    classic, classic_training_time = measure_call(
        lambda: {task: ClassicDmp(demonstration.positions) for task, demonstration in build_digits().items()}
    )

    def generate_path(task: str, goal: Array, tuning: FineTuning | None = None) -> Array:
        return planner.generate(task, START, goal, fine_tuning=tuning).positions

    methods: list[tuple[str, int, float, Generate, str]] = [
        ("Ours", 1, seconds, generate_path, "0.0159; 0.0161 outside; 65 s"),
        (
            "Classic DMP",
            1,
            classic_training_time,
            lambda task, goal: classic[task].generate(START, goal),
            "0.0271",
        ),
        (*_train_plain_cvae(planner, 200, seed, rng), ""),
        (*_train_plain_cvae(planner, 2000, seed, rng), "0.1748"),
    ]
    goals: list[Array] = [center + rng.uniform(-0.2, 0.2, (GOAL_COUNT, 2)) for center in (GOAL, FAR_GOAL)]
    figure, grid = create_axes_grid(
        [f"digit {task}" for task in tasks], [f"{name}, {count}" for name, count, *_ in methods]
    )
    rows = []
    for (name, count, training_time, generate, paper_results), row in zip(methods, grid, strict=True):
        paths = [np.array([[generate(task, goal) for goal in group] for task in tasks]) for group in goals]
        errors = [
            np.linalg.norm(group_paths[:, :, -1] - group, axis=2).mean()
            for group_paths, group in zip(paths, goals, strict=True)
        ]
        max_extent = max(compute_extent(path) for per_task in paths[0] for path in per_task)
        rows.append([name, count, training_time, *errors, max_extent, paper_results])
        for color, per_task, group in zip(("C0", "C3"), paths, goals, strict=True):
            for axes, task_paths in zip(row, per_task, strict=True):
                axes.plot(*task_paths[0].T, color, *group[0], f"{color}x")
    header = [
        "Method",
        "Demonstrations per digit",
        "Training, s",
        "Mean end error",
        "Outside the data",
        "Largest diagonal",
    ]
    report.add_table("Baselines", [*header, "Paper"], rows)
    report.add_figure("baselines", figure)


def _train_plain_cvae(
    planner: Planner, count: int, seed: int, rng: np.random.Generator
) -> tuple[str, int, float, Generate]:
    """Train the plain cVAE on `count` variants of each digit, each with another goal."""
    paths = [
        [
            planner.generate(task, START, goal, steps=BASIS_COUNT, seed=variant).positions
            for variant, goal in enumerate(GOAL + rng.uniform(-0.2, 0.2, (count, 2)))
        ]
        for task in planner.tasks
    ]
    model, seconds = measure_call(lambda: PlainCvae(np.array(paths), seed))
    return "Plain cVAE", count, seconds, lambda task, goal: model.generate(planner.tasks.index(task), goal)


def _compute_errors(path: Array, reference: Array, via: Waypoint) -> list[float]:
    """Return the goal and via-point errors, and the mean squared distance from `reference`."""
    return [
        float(np.linalg.norm(path[-1] - reference[-1])),
        float(np.linalg.norm(path - via.position, axis=1).min()),
        float(np.mean(np.sum((path - reference) ** 2, axis=1))),
    ]
