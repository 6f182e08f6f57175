"""Compares the cVAE's samples with DMP weights plus noise."""

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.demonstrations.fitting import fit_demonstration
from cvae_dmp_planner.evaluation.study.drawings import build_digits, build_random_drawings, build_two_routes
from cvae_dmp_planner.evaluation.study.handwriting import measure_call
from cvae_dmp_planner.evaluation.study.report import Report, create_axes_grid
from cvae_dmp_planner.learning.augmentation import build_augmenters
from cvae_dmp_planner.primitives.curve import compute_extent
from cvae_dmp_planner.skills.planner import Planner, train

SAMPLE_COUNT, STEPS = 500, 200
OBSTACLE_RADIUS = 0.12


def sample_variants(planner: Planner, task: str, count: int = SAMPLE_COUNT) -> Array:
    """Return the positions (count, 200, dimensions) of the variants with seeds 0 to `count` - 1."""
    return np.array([planner.generate(task, seed=seed).positions for seed in range(count)])


def sample_noisy_paths(cleaned: Demonstration, rng: np.random.Generator, count: int = SAMPLE_COUNT) -> Array:
    """Return paths (count, STEPS, dimensions) from Eq. 6 alone: the augmented data of one demonstration."""
    path = fit_demonstration(cleaned).path
    forces = build_augmenters([path])[0].sample_deviations(count, rng)
    return path.curve.sample_derivatives(STEPS)[0] + path.variation.sample_derivatives(STEPS)[0] @ forces


def compute_spread(paths: Array) -> float:
    """Return the RMS distance of `paths` (n, steps, dimensions) from their mean, in % of its diagonal."""
    return 100 * float(np.sqrt(paths.var(axis=0).sum(axis=1).mean())) / compute_extent(paths.mean(axis=0))


def compute_side_percentages(paths: Array) -> list[float]:
    """Return the percentages of `paths` (n, STEPS, 2) that pass left of, through and right of the obstacle."""
    collides = np.linalg.norm(paths - [0, 0.5], axis=2).min(axis=1) < OBSTACLE_RADIUS
    is_left = paths[:, STEPS // 2, 0] < 0
    return [100 * float(np.mean(flags)) for flags in (is_left & ~collides, collides, ~is_left & ~collides)]


def study_augmentation(report: Report, planner: Planner, rng: np.random.Generator) -> None:
    """Report the spread and the jerk of the samples, relative to the augmented data."""
    figure, grid = create_axes_grid(
        [f"digit {task}" for task in planner.tasks], ["augmented, Eq. 6", "cVAE samples"]
    )
    rows = []
    for task, column in zip(planner.tasks, grid.T, strict=True):
        demonstrated, typical = planner.demonstrations(task)[0], planner.generate(task).positions
        augmented, sampled = sample_noisy_paths(demonstrated, rng), sample_variants(planner, task)
        added_jerk = [
            np.sqrt(np.mean(np.diff(paths - typical, 3, axis=1) ** 2)) for paths in (sampled, augmented)
        ]
        end_error = np.abs(sampled[:, [0, -1]] - demonstrated.positions[[0, -1]]).max()
        spreads = compute_spread(augmented), compute_spread(sampled)
        rows.append([task, *spreads, spreads[1] / spreads[0], added_jerk[0] / added_jerk[1], end_error])
        for axes, paths in zip(column, (augmented, sampled), strict=True):
            axes.plot(*paths[:25].T, "C0", lw=0.4)
            axes.plot(*demonstrated.positions.T, "k")
    header = ["Digit", "Augmented spread, %", "Sample spread, %", "Ratio", "Added jerk, samples / augmented"]
    report.add_table("Augmentation and samples", [*header, "Worst end error"], rows)
    report.add_figure("augmentation", figure)


def study_routes(report: Report, seed: int, device: str | None, rng: np.random.Generator) -> None:
    """Report how each method treats demonstrations on both sides of an obstacle."""
    demonstrations = build_two_routes()
    planner = train({"around": demonstrations}, seed, device=device)
    demonstrated = np.array([demonstration.positions for demonstration in demonstrations])
    mean = demonstrated.mean(axis=0)
    # A ProMP is a Gaussian over linear features, so its samples are these combinations of the demonstrations.
    coefficients = rng.standard_normal((SAMPLE_COUNT, len(demonstrations)))
    gaussian = mean + np.tensordot(coefficients, demonstrated - mean, 1) / np.sqrt(len(demonstrations) - 1)
    methods = {
        "Ours": (planner.generate("around").positions, sample_variants(planner, "around")),
        "One Gaussian (ProMP)": (mean, gaussian),
        "Mean weights + noise": (mean, sample_noisy_paths(Demonstration(mean, demonstrations[0].times), rng)),
        "Any demonstration + noise": (
            demonstrated[0],
            rng.permutation(
                np.vstack([sample_noisy_paths(demonstration, rng) for demonstration in demonstrations])
            ),
        ),
    }
    figure, grid = create_axes_grid(list(methods))
    rows = []
    circle = OBSTACLE_RADIUS * np.exp(2j * np.pi * np.linspace(0, 1, 50))
    for (name, (default, paths)), axes in zip(methods.items(), grid[0], strict=True):
        rows.append(
            [
                name,
                ("left", "through", "right")[np.argmax(compute_side_percentages(default[None]))],
                *compute_side_percentages(paths),
            ]
        )
        axes.fill(circle.real, 0.5 + circle.imag, "C3", alpha=0.5)
        axes.plot(*paths[:40].T, "C0", lw=0.4)
        axes.plot(*default.T, "k")
    report.add_table(
        "Two routes around an obstacle", ["Method", "Default", "Left, %", "Through, %", "Right, %"], rows
    )
    report.add_figure("routes", figure)


def study_many_tasks(
    report: Report, digit_planner: Planner, seed: int, device: str | None, rng: np.random.Generator
) -> None:
    """Report whether 45 more tasks in one model change the errors and spreads of the digits."""
    large_planner, seconds = measure_call(
        lambda: train(build_digits() | build_random_drawings(45, rng), seed, device=device)
    )
    rows = []
    for name, planner, tasks in (
        ("5 digits alone", digit_planner, digit_planner.tasks),
        ("the same, among 50 tasks", large_planner, digit_planner.tasks),
        (f"all 50, trained in {seconds:.1f} s", large_planner, large_planner.tasks),
    ):
        errors, spreads, ratios = [], [], []
        for task in tasks:
            demonstrated = planner.demonstrations(task)[0]
            distances = np.linalg.norm(planner.generate(task).positions - demonstrated.positions, axis=1)
            errors.append(100 * distances.mean() / compute_extent(demonstrated.positions))
            spreads.append(compute_spread(sample_variants(planner, task, 200)))
            ratios.append(spreads[-1] / compute_spread(sample_noisy_paths(demonstrated, rng)))
        rows.append([name, max(errors), min(spreads), min(ratios)])
    header = [
        "Tasks",
        "Worst mean path error, %",
        "Least sample spread, %",
        "Least ratio to the augmented spread",
    ]
    report.add_table("Many tasks in one model", header, rows)
