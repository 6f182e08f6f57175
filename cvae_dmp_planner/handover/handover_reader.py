"""Read handovers from CSV files and bags."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import resample_linear
from cvae_dmp_planner.demonstrations.csv.columns import ColumnLayout, PoseColumns, parse_header
from cvae_dmp_planner.demonstrations.csv.csv_reader import read_table_file
from cvae_dmp_planner.demonstrations.csv.titles import AXES
from cvae_dmp_planner.demonstrations.loading import find_recordings
from cvae_dmp_planner.demonstrations.read_options import ReadOptions
from cvae_dmp_planner.demonstrations.read_report import ReadReport, finish_reading
from cvae_dmp_planner.demonstrations.rosbag.layout import HAND_TOPIC, TOOL_TOPIC, is_bag
from cvae_dmp_planner.errors import DemonstrationError
from cvae_dmp_planner.handover.recording import Handover
from cvae_dmp_planner.storage.files import PathLike

_HUMAN, _ROBOT = "human|hand|giver", "robot|tool|receiver"
# Such as human_x, "Hand X [mm]" or robot.position.x. What follows the axis is a unit.
_POSITION_PATTERN = re.compile(
    rf"(?:({_HUMAN})|{_ROBOT})(?:[ ._-]*(?:pose|position|pos))*[ ._-]*([xyz])"
    r"(\s*[(\[].*|[_ /][cm]?m|)",
    re.IGNORECASE,
)
_EXPECTED_COLUMNS = "t, human_x, human_y, human_z, robot_x, robot_y, robot_z"


def load_handovers(path: PathLike, *more: PathLike) -> list[Handover]:
    """Load one handover per CSV file or bag, from files or directories.

    The recordings in one subdirectory form one pair; any other recording is a pair of its own.
    """
    return [
        _read_handover(file, pair) for root in (path, *more) for pair, file in find_recordings(Path(root))
    ]


def _read_handover(path: Path, pair: str) -> Handover:
    recorded_by_robot = is_bag(path)
    report = ReadReport(path)
    channels = _read_bag(path, report) if recorded_by_robot else _read_table(path, report)
    finish_reading([report], ReadOptions())
    try:
        return Handover(*channels, pair, in_base_link=recorded_by_robot)
    except DemonstrationError as error:
        raise DemonstrationError(f"{path}: {error}") from None


def _read_table(path: Path, report: ReadReport) -> tuple[Array, Array, Array]:
    table = read_table_file(path, ReadOptions(), report, _interpret_header)
    assert table.times is not None
    return table.times, table.positions[:, :3], table.positions[:, 3:]


def _read_bag(path: Path, report: ReadReport) -> tuple[Array, Array, Array]:
    from cvae_dmp_planner.demonstrations.rosbag.bag_reader import read_tracks

    tracks = read_tracks(path, [HAND_TOPIC, TOOL_TOPIC], report=report)
    start, end = max(track.times[0] for track in tracks), min(track.times[-1] for track in tracks)
    overlapping_times = [track.times[(start <= track.times) & (track.times <= end)] for track in tracks]
    if min(map(len, overlapping_times)) < 2:
        raise DemonstrationError(f"{path}: {HAND_TOPIC} and {TOOL_TOPIC} were not published at the same time")
    # Use the times with the longest gap, so that interpolation does not hide it from validation.
    times = max(
        overlapping_times, key=lambda track_times: np.diff(track_times, prepend=start, append=end).max()
    )
    hand, tool = (resample_linear(times, track.times, track.positions) for track in tracks)
    return times, hand, tool


def _mask_partner_column(column_name: str) -> str:
    """Return "" for a partner's unused column, such as its orientation, and otherwise `column_name`."""
    return "" if re.match(rf"({_HUMAN}|{_ROBOT})[ ._-]", column_name.strip(), re.IGNORECASE) else column_name


def _interpret_header(header: list[str], options: ReadOptions) -> ColumnLayout:
    """Return a layout whose partner is the hand, and whose tool is the robot."""
    matches = [_POSITION_PATTERN.fullmatch(column_name.strip()) for column_name in header]
    columns = [("human" if match[1] else "robot", match[2].lower()) for match in matches if match]
    for owner in ("human", "robot"):
        for axis in AXES:
            if (count := columns.count((owner, axis))) != 1:
                problem = "is duplicated" if count else "is missing"
                raise DemonstrationError(
                    f"column {owner}_{axis} {problem}; a handover needs {_EXPECTED_COLUMNS}"
                )
    layout = parse_header(
        [
            f"{'human.' if match[1] else ''}{match[2]}{match[3]}"
            if match
            else _mask_partner_column(column_name)
            for column_name, match in zip(header, matches, strict=True)
        ],
        options,
    )
    if not layout.clocks:
        raise DemonstrationError(f"column t is missing; a handover needs {_EXPECTED_COLUMNS}")
    tool, hand = (
        [replace(column, title=header[column.index].strip()) for column in pose.position]
        for pose in (layout.tool, layout.objects["human"])
    )
    # A handover may be in any frame.
    return ColumnLayout(PoseColumns(tool), clocks=layout.clocks, partner=hand, ignored=layout.ignored)
