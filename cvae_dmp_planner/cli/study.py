"""Run the paper's handwriting study, and write its tables and figures.

example:
  cvae-dmp study -o study/
"""

import argparse
from pathlib import Path

from cvae_dmp_planner.cli.outputs import write_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `cvae-dmp study`."""
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("study"), metavar="DIRECTORY", help="default: study"
    )
    parser.add_argument("--seed", type=int, default=0, help="random seed (default: 0)")
    parser.add_argument("--device", help="torch device for training (default: CUDA if available)")


def run(arguments: argparse.Namespace) -> None:
    """Run every experiment, and save the report."""
    import numpy as np

    from cvae_dmp_planner.evaluation.study import handwriting, latent
    from cvae_dmp_planner.evaluation.study.report import Report

    seed, device, report = arguments.seed, arguments.device, Report(arguments.output, write_output)
    planner, training_time = handwriting.train_digits(seed, device)
    rng = np.random.default_rng(seed)
    handwriting.study_unseen_goals(report, planner, rng)
    handwriting.study_fine_tuning_weights(report, planner)
    handwriting.study_over_scaling(report, planner)
    handwriting.study_baselines(report, planner, training_time, seed, rng)
    latent.study_augmentation(report, planner, rng)
    latent.study_routes(report, seed, device, rng)
    latent.study_many_tasks(report, planner, seed, device, rng)
    print(f"saved {report.save()}")
