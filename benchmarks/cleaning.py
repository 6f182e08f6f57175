"""The effect of trimming and smoothing on real recordings, and on a scripted one with known jitter.

python benchmarks/cleaning.py DATA_DIRECTORY
"""

import argparse

import numpy as np

from cvae_dmp_planner import Demonstration, load_demonstrations
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.demonstrations.fitting import fit_demonstration
from cvae_dmp_planner.demonstrations.preprocessing.cleaning import (
    clean_demonstration,
    preprocess_demonstration,
)


def compute_phase_errors(recording, cleaned):
    """Return the mean and maximum error against the raw samples, in % of the bounding box's diagonal."""
    fitted = fit_demonstration(cleaned).path.curve.evaluate(np.linspace(0, 1, len(recording.positions)))
    errors = np.linalg.norm(fitted - recording.positions, axis=1)
    return 100 * np.array([errors.mean(), errors.max()]) / np.linalg.norm(np.ptp(recording.positions, axis=0))


def report_real_recordings(recordings):
    print(
        "| Assumed duration | Trimmed | Mean error: average, worst recording (%) | Worst error (%) "
        "| The same, uncleaned |"
    )
    print("|---|---|---|---|---|")
    for seconds in (None, 3, 10):
        rows = []
        for recording in recordings:
            times = seconds and np.linspace(0, seconds, len(recording.positions))
            timed = Demonstration(recording.positions, times, recording.orientations)
            if len((preprocessed := preprocess_demonstration(timed)).positions) == len(recording.positions):
                rows.append(
                    [
                        compute_phase_errors(timed, cleaned)
                        for cleaned in (preprocessed, clean_demonstration(timed))
                    ]
                )
        (mean, worst), (plain_mean, plain_worst) = np.transpose(rows, (1, 2, 0))
        print(
            f"| {f'{seconds} s' if seconds else 'no times'} | {len(recordings) - len(rows)} of {len(recordings)} "
            f"| {mean.mean():.3f}, {mean.max():.3f} | {worst.max():.2f} "
            f"| {plain_mean.mean():.3f}, {plain_mean.max():.3f}; {plain_worst.max():.2f} |"
        )


def report_scripted_recording():
    times = np.arange(0, 10, 0.008)
    progress = evaluate_minimum_jerk((times - 3) / 3)
    path = np.c_[0.3 * progress, 0.1 * np.sin(np.pi * progress), 0 * progress]
    jitters = {"none": 0 * path, "white, 2 mm": np.random.default_rng(0).normal(0, 2e-3, path.shape)}
    jitters |= {
        f"{frequency} Hz, 1 mm": 1e-3 * np.sin(2 * np.pi * frequency * times[:, None] + [0, 1, 2])
        for frequency in (6, 10)
    }
    stale_progress = evaluate_minimum_jerk(
        (np.floor((times + np.random.default_rng(0).normal(0, 0.003, len(times))) / 0.008) * 0.008 - 3) / 3
    )
    jitters["stale readings"] = (
        np.c_[0.3 * stale_progress, 0.1 * np.sin(np.pi * stale_progress), 0 * stale_progress] - path
    )
    print(
        "\n| Jitter on a 3 s arc in 10 s | Seconds kept | Peak acceleration (m/s²) | Uncleaned |\n|---|---|---|---|"
    )
    for name, jitter in jitters.items():
        results = [
            process(Demonstration(path + jitter, times))
            for process in (preprocess_demonstration, clean_demonstration)
        ]
        peaks = [
            np.linalg.norm(fit_demonstration(result).path.curve.sample_derivatives(2000)[2], axis=1).max()
            / result.duration**2
            for result in results
        ]
        print(f"| {name} | {results[0].duration:.2f} | {peaks[0]:.2f} | {peaks[1]:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="a directory of evenly sampled recordings")
    tasks = load_demonstrations(parser.parse_args().data)
    report_real_recordings([recording for recordings in tasks.values() for recording in recordings])
    report_scripted_recording()
