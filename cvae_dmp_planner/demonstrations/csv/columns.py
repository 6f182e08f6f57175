"""Assigns the columns of a table's header to the channels of a demonstration."""

import re
from dataclasses import dataclass, field, replace

from cvae_dmp_planner.demonstrations.csv.column_groups import ColumnGroup, group_columns
from cvae_dmp_planner.demonstrations.csv.motion_columns import (
    NUMBERED_JOINT,
    MotionSource,
    choose_motion,
    list_series,
)
from cvae_dmp_planner.demonstrations.csv.titles import (
    ANGLES,
    AXES,
    QUATERNION,
    ROTATION_VECTOR,
    TIME_UNITS,
    Column,
    split_unit,
    split_words,
)
from cvae_dmp_planner.demonstrations.gripper_signals import KNOWN_GRIPPER_JOINTS
from cvae_dmp_planner.demonstrations.read_options import ReadOptions, format_option
from cvae_dmp_planner.demonstrations.signal_names import GRIPPER_NAME, OTHER_SIGNAL_NAME, TOOL_NAME
from cvae_dmp_planner.errors import DemonstrationError

MATRIX = tuple(f"r{row}{column}" for row in "123" for column in "123")

_GRIPPER_TITLE = re.compile(
    rf"{GRIPPER_NAME.pattern}|claw|robotiq|^(hand_|is_)?(opening|aperture|clamp|grasp|width|open|closed?)$",
    re.IGNORECASE,
)
_NOT_AN_OPENING = re.compile(r"(?i:[_./ ]q?[xyzw]|header[./].*)$|[a-z][XYZW]$")
# Ignoring a column with such a name would silently lose a channel that the file otherwise lacks.
_ORIENTATION_NAME = re.compile(
    r"(.*_)?(roll|pitch|yaw|theta|phi|psi|r[xyz]|[abcw]|q[xyzw\d]|rotvec_.|r[123][123])|.*(quat|orient|euler).*"
)
_TIME_NAME = re.compile(r"t|nanosec|.*(time|stamp).*")
_MIN_JOINT_COUNT = 5  # Fewer numbered columns may be a quaternion.


@dataclass
class PoseColumns:
    """The columns of the tool or of one object. The names of `orientation` give its form."""

    position: list[Column]
    orientation: list[Column] = field(default_factory=list)


@dataclass
class ColumnLayout:
    """The columns of each channel. Without a position in `tool`, the joints of `arm` give it."""

    tool: PoseColumns
    label: str = ""  # of the tool's group
    arm: MotionSource | None = None
    clocks: list[list[Column]] = field(default_factory=list)  # best first: a time, and any nanoseconds
    frame: Column | None = None
    child_frame: Column | None = None
    gripper: Column | None = None
    holding: Column | None = None
    objects: dict[str, PoseColumns] = field(default_factory=dict)
    partner: list[Column] = field(default_factory=list)  # a second position, in a handover
    ignored: list[Column] = field(default_factory=list)
    used_options: set[str] = field(default_factory=set)

    @property
    def motion(self) -> list[Column]:
        """The columns of the position, or else of the joints."""
        return self.tool.position or (self.arm.joints if self.arm else [])


def get_position_names(dimensions: int) -> list[str]:
    """Return x, y, z for up to three dimensions, otherwise x1, x2, and so on."""
    return list(AXES[:dimensions]) if dimensions <= 3 else [f"x{axis + 1}" for axis in range(dimensions)]


def parse_header(header: list[str], options: ReadOptions) -> ColumnLayout:
    """Assign the column titles in `header` to channels, or raise a DemonstrationError if that is ambiguous."""
    groups, unnamed = group_columns(header)
    pose, arm, used_options = choose_motion(groups, options)
    source = pose or arm
    group, plain = source.group if source else groups[""], groups[""]
    if pose:
        _adopt_orientation(group, groups)
        tool = _pop_pose(group)
    else:
        tool = PoseColumns([]) if arm else PoseColumns(_pop_series(groups), _pop_orientation(plain))
    layout = ColumnLayout(tool, source.label if source else "", arm, used_options=used_options)
    layout.clocks = _pop_clocks(group, plain)
    layout.frame = group.pop_column("frame_id") or plain.pop_column("frame_id")
    layout.child_frame = group.pop_column("child_frame_id")
    for other in groups.values():
        if other is not group and (name := other.object_name):
            layout.objects[name] = _pop_pose(other)
    layout.gripper = _pop_gripper(groups, options, used_options)
    layout.holding = plain.pop_column("holding") if layout.gripper else None
    _check_unused(groups, layout)
    unused = [
        column
        for other in groups.values()
        for column in (*other.columns.values(), *other.duplicates.values())
    ]
    layout.ignored = sorted(unused + unnamed, key=lambda column: column.index)
    return layout


def _adopt_orientation(tool: ColumnGroup, groups: dict[str, ColumnGroup]) -> None:
    """Join `tcp_x` with a plain `qx`, or a plain `x` with `tcp_qx`."""
    names = {*QUATERNION, *ANGLES, *ROTATION_VECTOR}
    for other in groups.values():
        is_related = tool.name.startswith(other.name) or TOOL_NAME.fullmatch(
            "_".join(split_words(other.name))
        )
        if is_related and "x" not in other and not tool.columns.keys() & names:
            for column in other.pop_columns(tuple(names & other.columns.keys())):
                tool.add_column(column)


def _pop_pose(group: ColumnGroup) -> PoseColumns:
    if present := [axis for axis in AXES if axis in group]:
        position = group.pop_columns(AXES[: AXES.index(present[-1]) + 1])
    else:
        count = sum(bool(re.fullmatch(r"x\d+", name)) for name in group.columns)
        position = group.pop_columns(tuple(f"x{axis + 1}" for axis in range(count)))
    return PoseColumns(position, _pop_orientation(group))


def _pop_orientation(group: ColumnGroup) -> list[Column]:
    sequences = sorted({name[:-1] for name in group.columns if re.fullmatch(r"euler_[xyz]{3}_\d", name)})
    forms = (
        QUATERNION,
        ANGLES,
        ROTATION_VECTOR,
        MATRIX,
        *(tuple(name + n for n in "123") for name in sequences),
    )
    present = [group.pop_columns(form) for form in forms if any(name in group for name in form)]
    return present[0] if present else []


def _pop_series(groups: dict[str, ColumnGroup]) -> list[Column]:
    if len(series := list_series(groups)) != 1:
        if "y" in groups[""] or "z" in groups[""]:
            groups[""].pop_columns(AXES)
        titles = [column.title for group in groups.values() for column in group.columns.values()]
        raise DemonstrationError(
            "name the position columns x, y, z, or number one series such as x1, x2, ...; "
            f"found: {format_titles(titles) or 'none'}"
        )
    return groups[series[0][0].group].pop_columns(tuple(column.name for column in series[0]))


def _pop_clocks(group: ColumnGroup, plain: ColumnGroup) -> list[list[Column]]:
    """A header's stamp is more accurate than the time of arrival, but its publisher may not have set it."""
    clocks = []
    for name, fraction in (("stamp", "stamp_nanosec"), ("t", "nanosec")):
        for owner in (group, plain):
            if seconds := owner.pop_column(name):
                clocks.append([seconds, *filter(None, [owner.pop_column(fraction)])])
    # `s` is excluded: it often means arc length.
    names = [name for name in plain.columns if name == "elapsed" or (name in TIME_UNITS and name != "s")]
    if not clocks and len(names) == 1:
        (column,) = plain.pop_columns((names[0],))
        clocks.append([replace(column, unit=column.name) if column.name in TIME_UNITS else column])
    return clocks


def get_gripper_joint(column: Column) -> str:
    """Return the gripper joint with a known range that `column` is the position of; otherwise empty."""
    joint = re.sub(r"[./]position$", "", column.title).rpartition("/")[2]
    return joint if joint in KNOWN_GRIPPER_JOINTS else ""


def _pop_gripper(
    groups: dict[str, ColumnGroup], options: ReadOptions, used_options: set[str]
) -> Column | None:
    columns = [column for group in groups.values() for column in group.columns.values()]
    readings = [column for column in columns if not OTHER_SIGNAL_NAME.search(column.title)]
    if options.gripper_topic == "none":
        used_options.add("gripper_topic")
        return None
    candidates: list[Column] = []
    for option in ("gripper_topic", "gripper_joint"):
        if name := getattr(options, option).strip("/"):
            exact = [column for column in columns if column.title.strip("/") == name]
            matches = exact or [
                column for column in candidates or readings if f"/{name}/" in f"/{column.title}/"
            ]
            candidates = matches or candidates
            used_options.update([option] if matches else [])
    if not candidates:
        named = [
            column
            for column in readings
            if _GRIPPER_TITLE.search(title := split_unit(column.title)[0])
            and not _NOT_AN_OPENING.search(title)
        ]
        candidates = (
            [column for column in columns if column.name == "gripper" and not column.group]
            or [column for column in named if get_gripper_joint(column)]
            or named
        )
    if len(candidates) > 1:
        raise DemonstrationError(
            f"several columns may be the gripper: {format_titles([column.title for column in candidates])}; choose "
            f"one with {format_option('gripper_topic')}, or omit the gripper with none"
        )
    return groups[candidates[0].group].pop_column(candidates[0].name) if candidates else None


def _check_unused(groups: dict[str, ColumnGroup], layout: ColumnLayout) -> None:
    times, orientations = [], []
    for group in groups.values():
        times += [column for name, column in group.columns.items() if _TIME_NAME.fullmatch(name)]
        if group.is_other_quantity or "x" in group:
            continue
        has_joints = sum(bool(NUMBERED_JOINT.fullmatch(name)) for name in group.columns) >= _MIN_JOINT_COUNT
        orientations += [
            column
            for name, column in group.columns.items()
            if _ORIENTATION_NAME.fullmatch(name) and not (has_joints and NUMBERED_JOINT.fullmatch(name))
        ]
    if orientations and layout.tool.position and not layout.tool.orientation:
        raise DemonstrationError(
            f"cannot identify column {format_titles([column.title for column in orientations])}. An orientation "
            "needs the names of its form: rotvec_x, rotvec_y, rotvec_z for a rotation vector, such as a UR's "
            "rx, ry, rz; qx, qy, qz, qw for a quaternion; roll, pitch, yaw only for angles about static axes"
        )
    if times and not layout.clocks:
        raise DemonstrationError(
            f"cannot identify column {format_titles([column.title for column in times])}; name the time t"
        )


def format_titles(titles: list[str], limit: int = 8) -> str:
    """List the first `limit` of `titles`, and count the others."""
    listed = ", ".join(repr(title[:60]) for title in titles[:limit])
    return listed + (f" and {len(titles) - limit} more" if len(titles) > limit else "")
