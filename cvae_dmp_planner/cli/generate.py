"""Generate a task's motion for a new start, goal and via-points, as CSV.

A waypoint is a position, optionally followed by orientation=X,Y,Z,W, gripper=0..1 and, for a via-point,
phase=0..1. Omitted values are as demonstrated.

examples:
  cvae-dmp generate skills.safetensors reach --goal 0.6 -0.2 0.1
  cvae-dmp generate skills.safetensors grasp --goal 0.6 0 0.2 orientation=1,0,0,0 \\
      --via 0.6 0 0.3 gripper=1 phase=0.5 -o grasp.csv --plot grasp.png
  cvae-dmp generate skills.safetensors wipe --cycles 5 --tool-speed 0.1 --steps 1000
"""

import argparse
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cvae_dmp_planner.cli.outputs import write_output
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.storage.files import check_outputs_differ

if TYPE_CHECKING:
    from cvae_dmp_planner.core.waypoint import Waypoint
    from cvae_dmp_planner.learning.fine_tuning_options import FineTuning


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `cvae-dmp generate`."""
    # Before Python 3.14, argparse parses -1e-3 as an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    parser.add_argument("model", type=Path, metavar="MODEL", help="model file")
    parser.add_argument("task", metavar="TASK", help="task name")
    parser.add_argument("--start", nargs="+", metavar="X", help="start waypoint, in m")
    parser.add_argument("--goal", nargs="+", metavar="X", help="goal waypoint, in m")
    parser.add_argument(
        "--via", nargs="+", action="append", default=[], metavar="X", help="via-point; repeat in order"
    )
    parser.add_argument("--steps", type=int, default=200, help="rows to write (default: 200)")
    parser.add_argument("--duration", type=float, metavar="SECONDS", help="default: as demonstrated")
    parser.add_argument(
        "--tool-speed",
        type=float,
        metavar="M_PER_S",
        help="a constant speed along the path, instead of --duration",
    )
    parser.add_argument("--cycles", type=int, metavar="N", help="repetitions of a periodic task")
    parser.add_argument("--seed", type=int, help="sample a variant instead of the typical motion")
    parser.add_argument(
        "--fine-tune",
        nargs="*",
        type=float,
        metavar="P",
        help="meet the via-points by the paper's Eq. 9, with optional weights P1 P2 P3 and a tolerance",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="CSV", help="default: standard output")
    parser.add_argument(
        "--plot", nargs="?", type=Path, const=Path("motion.png"), metavar="IMAGE", help="default: motion.png"
    )


def run(arguments: argparse.Namespace) -> None:
    """Generate the motion, and write it as CSV and optionally as a plot."""
    from cvae_dmp_planner.demonstrations.csv.csv_writer import write_csv, write_rows
    from cvae_dmp_planner.skills.planner import Planner

    check_outputs_differ(arguments.model, arguments.output, arguments.plot)
    if arguments.output and arguments.plot and arguments.output.resolve() == arguments.plot.resolve():
        raise InvalidRequestError(f"--output and --plot are both {arguments.plot}; choose two names")
    via_points = [
        _parse_waypoint(tokens, f"via-point {number}") for number, tokens in enumerate(arguments.via, 1)
    ]
    planner = Planner.load(arguments.model)
    motion = planner.generate(
        arguments.task,
        arguments.start and _parse_waypoint(arguments.start, "start"),
        arguments.goal and _parse_waypoint(arguments.goal, "goal"),
        via_points,
        steps=arguments.steps,
        duration=arguments.duration,
        seed=arguments.seed,
        cycles=arguments.cycles,
        tool_speed=arguments.tool_speed,
        fine_tuning=_parse_fine_tuning(arguments.fine_tune),
    )
    if arguments.plot:
        from cvae_dmp_planner.visualization.motion_plots import Panel, plot_panels

        panel = Panel(arguments.task, planner.demonstrations(arguments.task), motion, via_points)
        with write_output(arguments.plot) as temporary_path:
            plot_panels([panel], temporary_path)
        print(f"saved {arguments.plot}", file=sys.stderr)
    if arguments.output:
        with write_output(arguments.output) as temporary_path:
            write_csv(motion, temporary_path)
    else:
        write_rows(motion, sys.stdout)


def _parse_waypoint(tokens: list[str], name: str) -> "Waypoint":
    from cvae_dmp_planner.core.waypoint import Waypoint

    fields: dict[str, Any] = {"position": []}
    for token in tokens:
        key, _, text = token.rpartition("=")
        try:
            if not key:
                fields["position"].append(float(text))
            elif key == "orientation":
                fields[key] = [float(number) for number in text.split(",")]
            elif key in ("gripper", "phase"):
                fields[key] = float(text)
            else:
                raise ValueError(key)
        except ValueError:
            raise InvalidRequestError(
                f"{name}: {token!r} is not a number, orientation=X,Y,Z,W, gripper=G or phase=P"
            ) from None
    return Waypoint(**fields)


def _parse_fine_tuning(numbers: list[float] | None) -> "FineTuning | None":
    from cvae_dmp_planner.learning.fine_tuning_options import FineTuning

    if numbers is not None and len(numbers) not in (0, 3, 4):
        raise InvalidRequestError("--fine-tune takes nothing, or P1 P2 P3, or P1 P2 P3 TOLERANCE")
    return None if numbers is None else FineTuning(*numbers)
