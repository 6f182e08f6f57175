"""Run the handover policy in simulation or on a UR10, or train and evaluate one.

Without an action, this starts the nodes, as `ros2 launch cvae_dmp_planner handover.launch.py` does.
The arm moves only after `enable`.

examples:
  cvae-dmp handover
  cvae-dmp handover enable
  cvae-dmp handover train handovers/ -o handover.safetensors --hold-out pair08 pair09
  cvae-dmp handover evaluate handover.safetensors handovers/ --plot reactions.png
  cvae-dmp handover --model handover.safetensors --robot-ip ADDRESS --config my_cell.yaml
"""

import argparse
import json
import os
from functools import partial
from pathlib import Path

from cvae_dmp_planner.cli.node_arguments import add_options, run_system
from cvae_dmp_planner.cli.outputs import write_output
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.nodes.bringup.discovery import build_discovery_environment
from cvae_dmp_planner.nodes.bringup.systems import HANDOVER, NETWORK_OPTIONS
from cvae_dmp_planner.storage.files import check_outputs_differ

ABLATIONS = {
    "mixup": "sequence mixup",
    "best_of_many": "the best-of-many objective",
    "trajectory_loss": "the trajectory loss",
    "terminal_loss": "the terminal loss",
    "closed_loop": "closed-loop training",
}
RECORDINGS_HELP = "CSV files and bags, or directories of them with a subdirectory per pair"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    add_options(parser, HANDOVER.options)
    parser.set_defaults(run_action=partial(run_system, HANDOVER))
    actions = parser.add_subparsers(metavar="ACTION", dest="action")
    for name, description in (
        ("enable", "let the running node move the arm"),
        ("disable", "stop it smoothly"),
    ):
        # Suppressed, so that an option given before the action is not replaced by a default here.
        action_parser = actions.add_parser(name, help=description, argument_default=argparse.SUPPRESS)
        for option in NETWORK_OPTIONS:
            action_parser.add_argument(
                f"--{option.name}", help=option.description, choices=option.choices or None
            )
        action_parser.set_defaults(run_action=_call_trigger)
    _add_train_arguments(actions.add_parser("train", help="learn a policy from recordings"))
    _add_evaluate_arguments(actions.add_parser("evaluate", help="score a policy beside the baselines"))


def run(arguments: argparse.Namespace) -> None:
    """Run the selected action, or else the nodes."""
    arguments.run_action(arguments)


def _add_train_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recordings", nargs="+", type=Path, metavar="RECORDINGS", help=RECORDINGS_HELP)
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="MODEL")
    parser.add_argument("--hold-out", nargs="+", default=[], metavar="PAIR", help="keep these for `evaluate`")
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same model (default: 0)")
    parser.add_argument("--steps", type=int, help="number of gradient steps")
    for name, part in ABLATIONS.items():
        parser.add_argument(
            f"--no-{name.replace('_', '-')}", dest=name, action="store_false", help=f"omit {part}"
        )
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")
    parser.set_defaults(run_action=_train_policy)


def _add_evaluate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Scores the pairs that the model has not learned from. The baselines learn from the rest."
    )
    parser.add_argument("policy", type=Path, metavar="MODEL")
    parser.add_argument("recordings", nargs="+", type=Path, metavar="RECORDINGS", help=RECORDINGS_HELP)
    parser.add_argument("--json", action="store_true", help="print JSON, in metres")
    parser.add_argument("--plot", type=Path, metavar="IMAGE", help="draw reactions to the first hand scored")
    parser.set_defaults(run_action=_evaluate_policy)


def _call_trigger(arguments: argparse.Namespace) -> None:
    os.environ.update(build_discovery_environment(arguments.discovery, arguments.peers))
    from cvae_dmp_planner.nodes.client import ArmClient

    with ArmClient(arguments.namespace, timeout=10.0) as client:
        client.trigger(f"handover/{arguments.action}")
    print(f"{arguments.action}d")


def _train_policy(arguments: argparse.Namespace) -> None:
    from cvae_dmp_planner.demonstrations.rosbag.layout import TABLE_SUFFIXES
    from cvae_dmp_planner.handover import TrainingOptions, hold_out, load_handovers, train_handover

    if arguments.output.suffix.lower() in TABLE_SUFFIXES or arguments.output.is_dir():
        raise InvalidRequestError(f"{arguments.output} is not a valid model path; use MODEL.safetensors")
    for recording in arguments.recordings:
        check_outputs_differ(recording, arguments.output)
    chosen = {name: getattr(arguments, name) for name in ("steps", *ABLATIONS)}
    options = TrainingOptions(**{name: value for name, value in chosen.items() if value is not None})
    handovers, _ = hold_out(load_handovers(*arguments.recordings), arguments.hold_out)
    policy = train_handover(handovers, arguments.seed, options, not arguments.quiet)
    with write_output(arguments.output) as file:
        policy.save(file)
    print(f"learned from {len(handovers)} handovers; saved {arguments.output}")
    if not policy.anchor.has_waiting_phase:
        print("the recordings have no waiting phase, so the robot will reach for any hand near it")


def _evaluate_policy(arguments: argparse.Namespace) -> None:
    from cvae_dmp_planner.handover import HandoverPolicy, evaluate_handover, load_handovers
    from cvae_dmp_planner.handover.scoring import format_report

    policy, handovers = HandoverPolicy.load(arguments.policy), load_handovers(*arguments.recordings)
    report = evaluate_handover(policy, handovers)
    print(json.dumps(report, indent=2) if arguments.json else format_report(report))
    if arguments.plot:
        from cvae_dmp_planner.handover.plots import plot_reactions

        handover = next(handover for handover in handovers if handover.pair in report["pairs"])
        with write_output(arguments.plot) as temporary_path:
            plot_reactions(policy, handover, temporary_path)
