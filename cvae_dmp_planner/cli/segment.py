"""Correct which parts of a task follow which object.

A segment is OBJECT=BEGIN:END, in the phases from 0 to 1 that `cvae-dmp inspect` prints and plots. The given segments
replace all others of that demonstration, and are kept when the task is taught further.

examples:
  cvae-dmp segment skills.safetensors wipe board=0.05:1
  cvae-dmp segment skills.safetensors pour bottle=0.1:0.3 cup=0.45:0.7 -o corrected.safetensors
  cvae-dmp segment skills.safetensors wipe --detect
"""

import argparse
from pathlib import Path

from cvae_dmp_planner.cli.outputs import write_output
from cvae_dmp_planner.errors import InvalidRequestError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `cvae-dmp segment`."""
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("task", metavar="TASK")
    parser.add_argument("segments", nargs="*", type=_parse_segment, metavar="OBJECT=BEGIN:END")
    parser.add_argument("--detect", action="store_true", help="return to the detected segments")
    parser.add_argument(
        "--demonstration",
        type=int,
        metavar="NUMBER",
        help="as `inspect` numbers them (default: the typical one)",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="MODEL", help="default: replace MODEL")


def run(arguments: argparse.Namespace) -> None:
    """Save the model with the given segments, and print them."""
    if arguments.detect == bool(arguments.segments):
        raise InvalidRequestError("give either segments as OBJECT=BEGIN:END, or --detect")

    from cvae_dmp_planner.core.arrays import as_integer
    from cvae_dmp_planner.skills.planner import Planner

    planner, task, index = Planner.load(arguments.model), arguments.task, None
    if arguments.demonstration is not None:
        index = (
            as_integer(arguments.demonstration, 1, len(planner.demonstrations(task)), "--demonstration") - 1
        )
    planner = planner.with_segments(task, arguments.segments or None, index)
    output = arguments.output or arguments.model
    with write_output(output) as temporary_path:
        planner.save(temporary_path)
    print(*planner.get_segments(task, index), f"saved {output}", sep="\n")


def _parse_segment(text: str) -> tuple[str, float, float]:
    name, _, span = text.rpartition("=")
    try:
        begin, end = map(float, span.split(":"))
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected OBJECT=BEGIN:END, as in board=0.1:0.9, not {text!r}"
        ) from None
    return name, begin, end
