"""Learn one recording, generate between the ends of each other one, and compare with that recording."""

import itertools
from functools import partial

import numpy as np
from peers import PHASES, Dmp, ProDmp, ProMp, PyDmp
from scipy.spatial.distance import cdist

from cvae_dmp_planner import Demonstration, load_demonstrations, train
from cvae_dmp_planner.core.interpolation import resample_linear

PEERS = {
    "movement_primitives DMP": Dmp,
    "movement_primitives DMP, smooth scaling": partial(Dmp, smooth_scaling=True),
    "movement_primitives ProMP": ProMp,
    "MP_PyTorch ProDMP": ProDmp,
    "pydmps": PyDmp,
}
MEASURES = ("Own recording", "Others, at equal times", "Others, nearest point", "Worst pair", "End error")


def resample_recording(recording):
    phases = np.linspace(0, 1, len(recording.positions))
    if recording.times is not None:
        phases = (recording.times - recording.times[0]) / recording.duration
    return resample_linear(PHASES, phases, recording.positions)


def compute_mean_distance(path, expected):
    return np.linalg.norm(path - expected, axis=1).mean()


def compute_nearest_distance(path, expected):
    distances = cdist(path, expected)
    return (distances.min(axis=0).mean() + distances.min(axis=1).mean()) / 2


def compute_scores(build, tasks):
    """Return the MEASURES, in the units of the recordings."""
    training_errors, test_errors = [], []
    for task, paths in tasks.items():
        generators = [build(f"{task}/{index}", path) for index, path in enumerate(paths)]
        for (training_index, generate), (test_index, expected) in itertools.product(
            enumerate(generators), enumerate(paths)
        ):
            path = generate(expected[0].copy(), expected[-1].copy())
            if training_index == test_index:
                training_errors.append(compute_mean_distance(path, expected))
            else:
                end_error = np.linalg.norm(path[-1] - expected[-1])
                test_errors.append(
                    (
                        compute_mean_distance(path, expected),
                        compute_nearest_distance(path, expected),
                        end_error,
                    )
                )
    timed, nearest, end = np.array(test_errors).T
    return np.mean(training_errors), timed.mean(), nearest.mean(), timed.max(), end.mean()


def print_report(directory):
    tasks = {
        task: [resample_recording(recording) for recording in recordings]
        for task, recordings in load_demonstrations(directory).items()
    }
    pair_count = sum(len(paths) * (len(paths) - 1) for paths in tasks.values())
    if not pair_count:
        raise SystemExit(f"{directory} needs a task with at least two recordings")
    planner = train(
        {
            f"{task}/{index}": Demonstration(path, PHASES)
            for task, paths in tasks.items()
            for index, path in enumerate(paths)
        }
    )
    rows = {
        "cvae_dmp_planner": compute_scores(
            lambda name, _: lambda *ends: planner.generate(name, *ends).positions, tasks
        )
    }
    for name, peer in PEERS.items():
        rows[name] = compute_scores(lambda _, path, peer=peer: peer(path).generate, tasks)
    best = np.min(list(rows.values()), axis=0)
    print(
        f"| {directory.name}, {pair_count} pairs, mm | {' | '.join(MEASURES)} |\n|{'---|' * (len(MEASURES) + 1)}"
    )
    for name, values in rows.items():
        cells = [
            f"**{1e3 * value:.2f}**" if value == best_value else f"{1e3 * value:.2f}"
            for value, best_value in zip(values, best, strict=True)
        ]
        print(f"| {name} | {' | '.join(cells)} |")
