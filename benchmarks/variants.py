"""Compares variants and noisy DMP weights by their distance from a held-out demonstration.

python benchmarks/variants.py DATA_DIRECTORY
"""

import argparse

import numpy as np
from scipy.spatial import KDTree

from cvae_dmp_planner import load_demonstrations, train
from cvae_dmp_planner.demonstrations.fitting import fit_demonstration
from cvae_dmp_planner.learning.augmentation import build_augmenters

SAMPLE_COUNT, STEPS = 100, 400


def sample_noisy_paths(demonstrations, start, goal, rng):
    """Yield paths from each demonstration, adapted to `start` and `goal`, with the noise of Eq. 6."""
    for demonstration in demonstrations:
        path = fit_demonstration(demonstration).path
        forces = build_augmenters([path])[0].sample_deviations(-(-SAMPLE_COUNT // len(demonstrations)), rng)
        yield from (
            path.features.sample_derivatives(STEPS)[0] @ path.compute_weights(start, goal)
            + path.variation.sample_derivatives(STEPS)[0] @ forces
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="a directory with a subdirectory of 3 or more recordings per task")
    demos = load_demonstrations(parser.parse_args().data)
    folds = {
        f"{task} without {index}": (demonstrations[:index] + demonstrations[index + 1 :], held_out.positions)
        for task, demonstrations in demos.items()
        for index, held_out in enumerate(demonstrations)
    }
    planner = train({name: training_set for name, (training_set, _) in folds.items()})
    rng, scores = np.random.default_rng(0), {}
    for name, (_, held_out) in folds.items():
        ends = held_out[[0, -1]]
        methods = {
            "The typical motion": [planner.generate(name, *ends, steps=STEPS).positions],
            "Variants": [
                planner.generate(name, *ends, steps=STEPS, seed=seed).positions
                for seed in range(SAMPLE_COUNT)
            ],
            "Any demonstration + noise": list(sample_noisy_paths(planner.demonstrations(name), *ends, rng)),
        }
        for method, paths in methods.items():
            distances = [1e3 * KDTree(path).query(held_out)[0].mean() for path in paths]
            scores.setdefault(method, []).append((np.mean(distances), min(distances)))
    print(
        f"| Distance from {len(folds)} held-out demonstrations, mm | Mean | Best of {SAMPLE_COUNT} |\n|---|---|---|"
    )
    for method, values in scores.items():
        print("| {} | {:.1f} | {:.1f} |".format(method, *np.mean(values, axis=0)))


if __name__ == "__main__":
    main()
