"""The `cvae-dmp` command. Each verb is a module with `add_arguments(parser)` and `run(arguments)`.

A verb imports NumPy, torch and ROS inside `run`, so that `--help` starts quickly.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from cvae_dmp_planner.errors import PlannerError

VERBS: tuple[str, ...] = (
    "demo",
    "sim",
    "teleop",
    "ur10",
    "handover",
    "evaluate",
    "urdf",
    "train",
    "generate",
    "inspect",
    "segment",
    "export",
    "study",
)


def make_parser() -> argparse.ArgumentParser:
    """Build the parser of `cvae-dmp`, with one subparser per verb."""
    parser = argparse.ArgumentParser(
        prog="cvae-dmp", description="Learn robot motions from demonstrations, and run them."
    )
    subparsers = parser.add_subparsers(required=True, metavar="VERB")
    for name in VERBS:
        verb = import_module(f"{__name__}.{name}")
        verb_parser = subparsers.add_parser(
            name,
            help=str(verb.__doc__).splitlines()[0],
            description=verb.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        verb.add_arguments(verb_parser)
        verb_parser.set_defaults(run=verb.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a verb. The exit code is 0 on success, 1 on an error, 2 on bad usage and 130 on Ctrl-C."""
    arguments = make_parser().parse_args(argv)
    try:
        return arguments.run(arguments) or 0
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (PlannerError, OSError) as error:
        print(f"cvae-dmp: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
