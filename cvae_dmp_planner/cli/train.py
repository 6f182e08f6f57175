"""Learn every task in a directory of demonstrations, in one model.

reach.csv is a demonstration of the task "reach", and so is every CSV file or bag in reach/.

examples:
  cvae-dmp train demos/ -o skills.safetensors
  cvae-dmp train pour.mcap --pose-topic /tcp_pose -o pour.safetensors
"""

import argparse
from pathlib import Path

from cvae_dmp_planner.cli.outputs import write_output
from cvae_dmp_planner.cli.reading_arguments import add_reading_arguments, build_read_options
from cvae_dmp_planner.errors import InvalidRequestError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `cvae-dmp train`."""
    parser.add_argument("demos", nargs="+", type=Path, metavar="DEMOS", help="CSV files, bags or directories")
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="MODEL", help="model file to write"
    )
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same model (default: 0)")
    parser.add_argument("--device", help="cpu, cuda, cuda:1 ... (default: CUDA if available)")
    parser.add_argument("--quiet", action="store_true", help="hide the progress bar")
    add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    """Train a model on the demonstrations, and save it."""
    from cvae_dmp_planner.demonstrations.loading import is_recording, load_demonstrations

    if is_recording(arguments.output):
        raise InvalidRequestError(f"{arguments.output} is named like a recording; try MODEL.safetensors")
    demonstrations = load_demonstrations(*arguments.demos, options=build_read_options(arguments))

    from cvae_dmp_planner.skills.planner import train

    planner = train(demonstrations, arguments.seed, not arguments.quiet, arguments.device)
    with write_output(arguments.output) as temporary_path:
        planner.save(temporary_path)
    print(f"learned {', '.join(planner.tasks)}; saved {arguments.output}")
