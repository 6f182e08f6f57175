"""Run seeded random trials in PyBullet, and report the success rates.

The tasks are reach, push and grasp. The scripted scenarios kitting, wiping, drawing, pouring and shelving run with
--task or --all; their trials also fail on any contact that was not demonstrated.

examples:
  cvae-dmp evaluate --trials 300 --seed 7
  cvae-dmp evaluate --all --trials 100
  cvae-dmp evaluate --position-error 5 --yaw-error 5
  cvae-dmp evaluate --task grasp --trials 1 --seed 1234 --json
"""

import argparse
import json
import math
import sys
from dataclasses import asdict
from functools import cache, partial
from typing import Any

MAX_TRIALS = 1_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    parser.add_argument(
        "--trials", type=int, default=30, help="number of trials per task (default: %(default)s)"
    )
    parser.add_argument("--seed", type=int, default=0)
    selection = parser.add_mutually_exclusive_group()
    selection.add_argument("--task", action="append", help="only this task or scenario; may be repeated")
    selection.add_argument("--all", action="store_true", help="the three tasks and the five scenarios")
    parser.add_argument("--model", default="", help="model file (default: the bundled tasks)")
    parser.add_argument(
        "--position-error",
        type=float,
        default=0.0,
        metavar="MM",
        help="maximum error of the can's known pose",
    )
    parser.add_argument(
        "--yaw-error", type=float, default=0.0, metavar="DEG", help="maximum error of the can's known pose"
    )
    parser.add_argument("--json", action="store_true", help="print every trial as JSON")


def run(arguments: argparse.Namespace) -> None:
    """Run the trials and print the report."""
    from tqdm import tqdm

    from cvae_dmp_planner.core.arrays import as_integer, as_number
    from cvae_dmp_planner.errors import InvalidRequestError, UnknownTaskError
    from cvae_dmp_planner.evaluation.scenarios import trials as scenarios
    from cvae_dmp_planner.evaluation.task_trials import SimulatedCell, generate_trial_seeds, run_trial
    from cvae_dmp_planner.evaluation.tasks import TASKS
    from cvae_dmp_planner.skills.bundled_skills import load_planner

    count = as_integer(arguments.trials, 1, MAX_TRIALS, "--trials")
    seed = as_integer(arguments.seed, 0, 2**64 - 1, "--seed")
    position_error = as_number(arguments.position_error, 0, 1000, "--position-error") / 1000
    yaw_error = math.radians(as_number(arguments.yaw_error, 0, 180, "--yaw-error"))
    known = [*TASKS, *scenarios.SCENARIOS]
    tasks = known if arguments.all else arguments.task or list(TASKS)
    for task in tasks:
        if task not in known:
            raise UnknownTaskError.from_known_tasks(task, known)
        if task not in TASKS and (position_error or yaw_error):
            raise InvalidRequestError(
                f"--position-error and --yaw-error apply to {', '.join(TASKS)}, not to {task}"
            )
    report = partial(print, file=sys.stderr)
    get_planner = cache(partial(load_planner, arguments.model, report))
    results = {}
    for task in tasks:
        seeds = tqdm(generate_trial_seeds(seed, count), task, count, leave=False, disable=None)
        if task in TASKS:
            cell = SimulatedCell(get_planner())
            trials = [asdict(run_trial(cell, task, seed, position_error, yaw_error)) for seed in seeds]
        else:
            planner = get_planner() if arguments.model else scenarios.load_scenario_planner(report)
            cell = scenarios.build_scenario_cell(planner, task)
            trials = [asdict(scenarios.run_scenario_trial(cell, task, seed)) for seed in seeds]
        results[task] = {"successes": sum(trial["success"] for trial in trials), "trials": trials}
        if not arguments.json:
            _print_report(task, **results[task])
    if arguments.json:
        print(json.dumps(results))


def _print_report(task: str, successes: Any, trials: Any) -> None:
    import numpy as np

    print(f"{task}: {successes} of {len(trials)} succeeded ({successes / len(trials):.1%})")
    if "is_refused" in trials[0]:
        refusals, contacts = (
            sum(bool(trial[key]) for trial in trials) for key in ("is_refused", "unexpected_contacts")
        )
        print(f"  {refusals} refused before moving, {contacts} with a contact that was not demonstrated")
    print(f"  {'':18}" + "".join(f"{heading:>10}" for heading in ("min", "median", "95%", "max")))
    for name in trials[0]["measures"]:
        quantiles = np.quantile([trial["measures"][name] for trial in trials], [0, 0.5, 0.95, 1])
        print(f"  {name:18}" + "".join(f"{value:10.3f}" for value in quantiles))
    for trial in trials:
        if not trial["success"]:
            print(f"  failed with seed {trial['seed']}: {trial['failure']}")
