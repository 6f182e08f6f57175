"""The handover policy on held-out pairs: against the baselines, after random hand motions, and at other rates.

python benchmarks/handover_quality.py HANDOVERS --hold-out pair07 pair08 pair09 [--ablation]
python benchmarks/handover_quality.py HANDOVERS --each-pair
"""

import argparse
import time
from dataclasses import fields

import numpy as np
from scipy.interpolate import CubicSpline

from cvae_dmp_planner.handover import (
    HandoverPolicy,
    TrainingOptions,
    evaluate_handover,
    hold_out,
    load_handovers,
    train_handover,
)
from cvae_dmp_planner.handover.anchor import PERIOD
from cvae_dmp_planner.handover.baselines import fit_ridge_regression
from cvae_dmp_planner.handover.scoring import format_report, score_samples
from cvae_dmp_planner.handover.trials import Trials

RANDOM_TRIAL_COUNT = 1000
STOP_RANGE = 0.3  # m per axis around the mean meeting position, within which a random hand stops
SUBSTEPS = (2, 5, 42)


def measure_convergence_errors(policy, seed):
    """Return the distances in m from the learned offset, 2 s and 3 s after a random hand motion of 1 to 5 s."""
    rng = np.random.default_rng(seed)
    mean_hand, duration = policy.anchor.meeting - policy.offset, rng.uniform(1, 5)
    points = mean_hand + rng.uniform(-0.6, 0.6, (rng.integers(3, 12), 3))
    points[-1] = mean_hand + rng.uniform(-STOP_RANGE, STOP_RANGE, 3)
    hand = CubicSpline(np.linspace(0, duration, len(points)), points)
    position, velocity, errors = policy.anchor.rest + rng.normal(0, 0.1, 3), np.zeros(3), []
    policy.reset(seed if seed % 2 else None)
    for now in np.arange(0, duration + 3, PERIOD):
        measured_hand = hand(min(now, duration)) + rng.normal(0, 0.001, 3)
        velocity = velocity + PERIOD * policy.step(now, measured_hand, position, velocity)
        position = position + PERIOD * velocity
        errors.append(np.linalg.norm(position - points[-1] - policy.offset))
    return errors[-1 - round(1 / PERIOD)], errors[-1]


def report_convergence(policy):
    errors = np.array([measure_convergence_errors(policy, seed) for seed in range(RANDOM_TRIAL_COUNT)])
    for delay, errors_at_delay in zip((2, 3), errors.T, strict=True):
        print(
            f"{delay} s after an odd hand stops: {(errors_at_delay < 0.02).sum()} of {RANDOM_TRIAL_COUNT} within 2 cm; "
            f"worst {100 * errors_at_delay.max():.2f} cm"
        )


def report_rates(policy, handovers):
    trials = Trials(handovers[:: max(len(handovers) // 30, 1)])
    reference = trials.simulate(trials.create_reactor(policy))
    for substeps in SUBSTEPS:
        deviations = 1000 * np.linalg.norm(
            trials.simulate(trials.create_reactor(policy), substeps) - reference, axis=2
        )
        print(
            f"{substeps / PERIOD:.0f} Hz against 24 Hz: paths {deviations[trials.scoring_mask].mean():.1f} mm apart, "
            f"at most {deviations.max():.1f} mm"
        )


def report_ablation(training, held_out, steps, seeds):
    trials, flags = Trials(held_out), [entry.name for entry in fields(TrainingOptions) if entry.type is bool]
    print("| Without | Path | Final | Best of ten, path | Spread |\n|---|---|---|---|---|")
    for omitted in [(), *((name,) for name in flags), ("closed_loop", "trajectory_loss", "terminal_loss")]:
        rows = []
        for seed in seeds:
            policy = train_handover(training, seed, TrainingOptions(steps, **dict.fromkeys(omitted, False)))
            typical, sampled = (
                trials.compute_errors(trials.simulate(trials.create_reactor(policy))),
                score_samples(policy, trials),
            )
            rows.append([*typical.mean(0)[:2], sampled["best_path"], sampled["spread"]])
        cells = " | ".join(f"{100 * value:.2f}" for value in np.mean(rows, axis=0))
        print(f"| {', '.join(omitted) or 'nothing'} | {cells} |", flush=True)


def report_each_pair(handovers, steps, seed):
    print("| Left out | Handovers | Path | Path, ridge | Final | Final, ridge |\n|---|---|---|---|---|---|")
    errors = {}

    def print_row(name, rows):
        cells = " | ".join(f"{100 * value:.2f}" for value in rows.mean(0).ravel())
        print(f"| {name} | {len(rows)} | {cells} |", flush=True)

    for pair in dict.fromkeys(handover.pair for handover in handovers):
        training, held_out = hold_out(handovers, [pair])
        trials, policy = Trials(held_out), train_handover(training, seed, TrainingOptions(steps))
        reactors = (trials.create_reactor(policy), fit_ridge_regression(Trials(training))())
        errors[pair] = np.stack(
            [trials.compute_errors(trials.simulate(reactor))[:, :2] for reactor in reactors], axis=2
        )
        print_row(pair, errors[pair])
    print_row("All", np.concatenate(list(errors.values())))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("handovers", help="a directory with a subdirectory of recordings per pair")
    split = parser.add_mutually_exclusive_group(required=True)
    split.add_argument("--hold-out", nargs="+", metavar="PAIR")
    split.add_argument("--each-pair", action="store_true", help="leave out one pair at a time")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--steps", type=int, default=TrainingOptions().steps)
    parser.add_argument("--model", help="score this model instead of training one")
    parser.add_argument(
        "--ablation", action="store_true", help="train without each part of the method in turn"
    )
    arguments = parser.parse_args()
    handovers = load_handovers(arguments.handovers)
    if arguments.each_pair:
        report_each_pair(handovers, arguments.steps, arguments.seeds[0])
        return
    training, held_out = hold_out(handovers, arguments.hold_out)
    if arguments.ablation:
        report_ablation(training, held_out, arguments.steps, arguments.seeds)
        return
    for seed in arguments.seeds:
        if arguments.model:
            policy = HandoverPolicy.load(arguments.model)
        else:
            start, cpu_start = time.perf_counter(), time.process_time()
            policy = train_handover(training, seed, TrainingOptions(arguments.steps))
            print(
                f"seed {seed}: trained in {time.perf_counter() - start:.0f} s "
                f"({time.process_time() - cpu_start:.0f} s CPU)"
            )
        print(format_report(evaluate_handover(policy, handovers)), flush=True)
        report_convergence(policy)
        report_rates(policy, held_out)


if __name__ == "__main__":
    main()
