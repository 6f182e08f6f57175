"""Write demonstrations and motions as CSV that `read_csv` reads back exactly."""

import csv
from typing import TextIO

import numpy as np

from cvae_dmp_planner.core.motion import Motion
from cvae_dmp_planner.demonstrations.csv.column_groups import group_columns
from cvae_dmp_planner.demonstrations.csv.columns import get_position_names
from cvae_dmp_planner.demonstrations.csv.time_parsing import is_unit_ambiguous
from cvae_dmp_planner.demonstrations.csv.titles import QUATERNION
from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.storage.files import PathLike, write_atomically


def write_csv(recording: Demonstration | Motion, path: PathLike) -> None:
    """Atomically write `recording` to `path`, in m and s."""
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as stream,
    ):
        write_rows(recording, stream)


def write_rows(recording: Demonstration | Motion, stream: TextIO) -> None:
    """Write the header and one row per sample of `recording` to `stream`."""
    axes = get_position_names(recording.positions.shape[1])
    needs_unit = recording.times is not None and is_unit_ambiguous(recording.times)
    channels = [
        (["t [s]" if needs_unit else "t"], recording.times),
        (axes, recording.positions),
        (list(QUATERNION), recording.orientations),
        (["gripper"], recording.gripper),
    ]
    if isinstance(recording, Demonstration):
        channels.append((["holding"], recording.holding))
        for name, pose in recording.objects.items():
            prefix = f"'{name}" if _needs_escape(name) else name
            for titles, values in ((axes, pose.position), (QUATERNION, pose.orientation)):
                if values is not None:
                    rows = np.tile(values, (len(recording.positions), 1))
                    channels.append(([f"{prefix}.{title}" for title in titles], rows))
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(title for titles, values in channels if values is not None for title in titles)
    writer.writerows(np.column_stack([values for _, values in channels if values is not None]).tolist())


def _needs_escape(name: str) -> bool:
    """A spreadsheet would run some object names as formulas, and the reader takes others for fields or forces."""
    groups, _ = group_columns([f"{name}.x", f"{name}.qx"])
    is_object = name in groups and groups[name].object_name == name and "qx" in groups[name]
    return name[0] in "=+-@'#% \t" or not is_object
