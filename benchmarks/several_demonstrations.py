"""Leaves each demonstration out, learns the others, and measures the mean distance to it at equal arc length.

    python benchmarks/several_demonstrations.py DATA_DIRECTORY ...

Each baseline runs with several settings, and the one that scores best on the whole directory is reported.
"""

import argparse
import logging
import time
from pathlib import Path

import numpy as np
from several_baselines import predict_promp, predict_ridge, predict_tp_gmm, resample_by_arc_length

from cvae_dmp_planner import load_demonstrations, train
from cvae_dmp_planner.demonstrations.fitting import fit_demonstration
from cvae_dmp_planner.learning.augmentation import find_medoid_index

STEPS = 1000
BASELINES = {
    "Conditioned ProMP": (predict_promp, (1e-6, 1e-5, 1e-4, 1e-3, 1e-2)),
    "TP-GMM": (predict_tp_gmm, (4, 6, 9, 12)),
    "Mean + ridge": (predict_ridge, (1e-4, 1e-3, 3e-3, 1e-2, 1e-1)),
}


def score_task(planner, task):
    """Return {(method, setting): distances in mm, one per demonstration}."""
    demonstrations = planner.demonstrations(task)
    folds = {
        str(index): demonstrations[:index] + demonstrations[index + 1 :]
        for index in range(len(demonstrations))
    }
    fold_planner = planner.retrained(folds)
    paths = np.array([resample_by_arc_length(demonstration.positions) for demonstration in demonstrations])
    fits, scores = [fit_demonstration(demonstration).path for demonstration in demonstrations], {}
    for index, expected in enumerate(paths):
        ends, others = expected[[0, -1]], fits[:index] + fits[index + 1 :]
        medoid = others[find_medoid_index(others)]
        predictions = {
            ("Ours", None): fold_planner.generate(str(index), *ends, steps=STEPS).positions,
            ("Most central", None): medoid.features.sample_derivatives(STEPS)[0]
            @ medoid.compute_weights(*ends),
        }
        for method, (predict, settings) in BASELINES.items():
            for setting in settings:
                predictions[method, setting] = predict(np.delete(paths, index, axis=0), *ends, setting)
        for key, path in predictions.items():
            distance = np.linalg.norm(resample_by_arc_length(path) - expected, axis=1).mean()
            scores.setdefault(key, []).append(1e3 * distance)
    return scores


def print_report(directory):
    planner = train(load_demonstrations(directory))
    rows = {task: score_task(planner, task) for task in planner.tasks}
    keys = list(rows[planner.tasks[0]])
    total = {key: np.concatenate([scores[key] for scores in rows.values()]) for key in keys}
    columns = {
        method: min((key for key in keys if key[0] == method), key=lambda key: total[key].mean())
        for method, _ in keys
    }
    print(f"| {directory.name}, mm | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, scores in [*rows.items(), ("All", total)]:
        means = [np.mean(scores[key]) for key in columns.values()]
        cells = [f"**{mean:.2f}**" if mean == min(means) else f"{mean:.2f}" for mean in means]
        print(f"| {name} | {' | '.join(cells)} |")
    print()


def print_training_time(directory):
    recordings = [demonstrations[:8] for demonstrations in load_demonstrations(directory).values()]
    demos = {str(index): recordings[index % len(recordings)] for index in range(10)}
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    train(demos)
    seconds, cpu_seconds = time.perf_counter() - start_time, time.process_time() - start_cpu_time
    print(f"10 tasks of 8 demonstrations train in {seconds:.1f} s, with {cpu_seconds:.1f} s of CPU time\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="+", type=Path, help="directories with 3 or more recordings per task")
    logging.disable(logging.WARNING)
    for directory in parser.parse_args().data:
        print_report(directory)
        print_training_time(directory)


if __name__ == "__main__":
    main()
