"""Describe a model, a recording or a directory of recordings, and plot it.

The plot shows the raw, the cleaned and the generated motion, and variants for its spread. A model holds no
raw recordings. Each part that
follows an object is shaded; `cvae-dmp segment` corrects them.

examples:
  cvae-dmp inspect demos/
  cvae-dmp inspect pour.mcap --plot pour.png
  cvae-dmp inspect positions.npy --columns t,x,y,z
  cvae-dmp inspect skills.safetensors --plot skills.png
"""

import argparse
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cvae_dmp_planner.cli.outputs import write_output
from cvae_dmp_planner.cli.reading_arguments import add_reading_arguments, build_read_options
from cvae_dmp_planner.errors import DemonstrationError, InvalidRequestError, ModelFileError, UnknownTaskError
from cvae_dmp_planner.storage.files import check_outputs_differ

if TYPE_CHECKING:
    from cvae_dmp_planner.core.motion import ObjectSegment
    from cvae_dmp_planner.demonstrations.demonstration import Demonstration
    from cvae_dmp_planner.demonstrations.read_report import ReadReport
    from cvae_dmp_planner.skills.planner import Planner, TaskDescription

_MAX_PLOTTED_TASKS, _PLOTTED_VARIANTS = 50, 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `cvae-dmp inspect`."""
    parser.add_argument("path", type=Path, metavar="PATH", help="a model, a table, a bag or a directory")
    parser.add_argument("--task", help="describe only this task")
    parser.add_argument(
        "--plot", nargs="?", type=Path, const=Path("tasks.png"), metavar="IMAGE", help="default: tasks.png"
    )
    add_reading_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    """Print a summary of each demonstration, and optionally plot the tasks."""
    from cvae_dmp_planner.demonstrations.loading import read_recordings

    check_outputs_differ(arguments.path, arguments.plot)
    planner, options = None, build_read_options(arguments)
    has_options = bool(options.list_given()) or options.robot != ""
    tasks: dict[str, list[Demonstration]] = {}
    reports: dict[int, ReadReport] = {}
    try:
        if _is_model(arguments.path):
            from cvae_dmp_planner.skills.planner import Planner

            if has_options:
                raise InvalidRequestError(
                    f"{arguments.path} is a model, but the reading options are for recordings"
                )
            planner = Planner.load(arguments.path)
            tasks = {task: planner.demonstrations(task) for task in planner.tasks}
        else:
            for task, demonstration, report in read_recordings([arguments.path], options):
                tasks.setdefault(task, []).append(demonstration)
                reports[id(demonstration)] = report
    except (DemonstrationError, ModelFileError) as error:
        if has_options or not (
            summary := _describe_handovers(arguments.path, isinstance(error, ModelFileError))
        ):
            raise
        if arguments.plot or arguments.task is not None:
            raise InvalidRequestError(f"--plot and --task are for skills, but {summary}") from None
        print(summary)
        return
    if arguments.task is not None:
        if arguments.task not in tasks:
            raise UnknownTaskError.from_known_tasks(arguments.task, tasks)
        tasks = {arguments.task: tasks[arguments.task]}
    for task, demonstrations in tasks.items():
        print(f"{task}: {len(demonstrations)} demonstration{'s' * (len(demonstrations) > 1)}")
        if planner and (cycle_count := planner.describe(task).cycle_count):
            print(f"  periodic, with {cycle_count} cycles")
        for number, demonstration in enumerate(demonstrations, 1):
            label = _label_demonstration(planner.describe(task), number - 1) if planner else ""
            summary = _format_demonstration(demonstration, reports.get(id(demonstration)))
            print(f"  {number}. {label}{summary}")
            segments = planner.get_segments(task, number - 1) if planner else _detect_segments(demonstration)
            followed = {segment.name for segment in segments}
            unused = [f"no part follows {name}" for name in demonstration.objects if name not in followed]
            for line in (*segments, *unused):
                print(f"     {line}")
    if arguments.plot:
        _plot_tasks(tasks, planner, arguments.plot)
        print(f"saved {arguments.plot}")


def _detect_segments(recording: "Demonstration") -> tuple["ObjectSegment", ...]:
    if not recording.objects:
        return ()
    from cvae_dmp_planner.demonstrations.fitting import fit_demonstration
    from cvae_dmp_planner.demonstrations.preprocessing.cleaning import preprocess_demonstration
    from cvae_dmp_planner.primitives.object_segments import find_object_segments

    return find_object_segments(fit_demonstration(preprocess_demonstration(recording)), recording.objects)


def _label_demonstration(task: "TaskDescription", index: int) -> str:
    """Return the part that the demonstration `index` has in the task, as a prefix."""
    if index in task.outliers:
        return "(far from the others, ignored) "
    if index not in task.routes[0]:
        return "(another route) "
    return "(typical) " if index == task.typical and task.demonstrations > 1 else ""


def _is_model(path: Path) -> bool:
    """A model file begins with an eight-byte length, whose last bytes are zero, and then JSON."""
    if path.suffix.lower() == ".safetensors" and not path.is_dir():
        return True
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"


def _describe_handovers(path: Path, is_model: bool) -> str:
    """Summarize a handover model or handover recordings. The result is empty for anything else."""
    from cvae_dmp_planner.demonstrations.loading import find_recordings
    from cvae_dmp_planner.demonstrations.rosbag.layout import is_bag
    from cvae_dmp_planner.handover.handover_reader import load_handovers
    from cvae_dmp_planner.handover.policy import HandoverPolicy

    with suppress(DemonstrationError, ModelFileError):
        if is_model:
            HandoverPolicy.load(path)
            return f"{path} is a handover model; `cvae-dmp handover evaluate` measures and plots it"
        # A bag may hold a hand track beside a skill demonstration, whose error must then be reported.
        if not any(is_bag(file) for _, file in find_recordings(path)):
            count = len(load_handovers(path))
            return f"{path} holds {count} handover{'s' * (count > 1)}, for `cvae-dmp handover train`"
    return ""


def _plot_tasks(tasks: dict[str, list["Demonstration"]], model: "Planner | None", path: Path) -> None:
    from cvae_dmp_planner.skills.planner import train
    from cvae_dmp_planner.visualization.motion_plots import Panel, plot_panels

    if len(tasks) > _MAX_PLOTTED_TASKS:
        raise InvalidRequestError(f"{len(tasks)} tasks are too many for one plot; choose one with --task")
    planner = model or train(tasks)
    panels = [
        Panel(
            task,
            planner.demonstrations(task),
            planner.generate(task, steps=1000),
            raw=() if model else demonstrations,
            variants=[planner.generate(task, steps=400, seed=seed) for seed in range(_PLOTTED_VARIANTS)],
        )
        for task, demonstrations in tasks.items()
    ]
    with write_output(path) as temporary_path:
        plot_panels(panels, temporary_path)


def _format_demonstration(demonstration: "Demonstration", report: "ReadReport | None") -> str:
    from cvae_dmp_planner.demonstrations.preprocessing.cleaning import find_active_times

    timing = f"in {demonstration.duration:.4g} s" + (
        " (assumed: no times)" if demonstration.times is None else ""
    )
    lines = [
        f"{len(demonstration.positions)} samples {timing}: {demonstration.format_channels()}",
        f"from {_format_position(demonstration.positions[0])} to {_format_position(demonstration.positions[-1])}",
        _format_extremes(demonstration),
        *([f"frame: {report.frame}; robot: {report.robot or 'none needed'}"] if report else []),
        *(
            f"object {name} at {_format_position(pose.position)}"
            for name, pose in demonstration.objects.items()
        ),
    ]
    if demonstration.gripper is not None:
        lines.append(
            f"gripper between {demonstration.gripper.min():.2f} and {demonstration.gripper.max():.2f}"
        )
    if demonstration.holding is not None and demonstration.holding.any():
        lines.append("the gripper holds something")
    if (
        report is not None
        and (active_span := find_active_times(demonstration))[1] - active_span[0]
        < 0.999 * demonstration.duration
    ):
        lines.append(f"without its idle ends: from {active_span[0]:.2f} to {active_span[1]:.2f} s")
    return "\n     ".join(lines)


def _format_extremes(demonstration: "Demonstration") -> str:
    import numpy as np

    from cvae_dmp_planner.demonstrations.preprocessing.cleaning import clean_demonstration

    cleaned = clean_demonstration(demonstration)
    assert cleaned.times is not None
    gaps, jumps = np.diff(cleaned.times), np.linalg.norm(np.diff(cleaned.positions, axis=0), axis=1)
    text = f"peak speed {(jumps / gaps).max():.3g} m/s, largest jump {jumps.max():.3g} m"
    if cleaned.orientations is not None:
        chord = np.linalg.norm(np.diff(cleaned.orientations, axis=0), axis=1).max()
        text += f" and {np.degrees(4 * np.arcsin(chord / 2)):.1f} degrees"
    return f"{text}, largest gap {gaps.max():.3g} s"


def _format_position(position: Iterable[float]) -> str:
    return f"({', '.join(f'{round(value, 6) + 0.0:.4g}' for value in position)})"
