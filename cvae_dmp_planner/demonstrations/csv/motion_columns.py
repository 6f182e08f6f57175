"""Chooses the columns that hold the motion: one pose, one arm's joints, or one numbered series."""

import re
from dataclasses import dataclass, field, replace

from cvae_dmp_planner.demonstrations.csv.column_groups import ColumnGroup
from cvae_dmp_planner.demonstrations.csv.titles import AXES, Column, split_words
from cvae_dmp_planner.demonstrations.read_options import ReadOptions, format_option
from cvae_dmp_planner.demonstrations.signal_names import COMMAND_NAME, FLANGE, GRIPPER_NAME, TOOL_NAME
from cvae_dmp_planner.errors import DemonstrationError
from cvae_dmp_planner.robot.robot_loader import get_joint_names

NUMBERED_JOINT = re.compile(r"(q|j|joint)(\d)")
_NUMBERED = re.compile(r"(.*?)_?(\d+)")
_PARTNER_WORDS = {"human", "hand", "giver"}
_RTDE_GROUPS = ("actual", "target")


@dataclass
class MotionSource:
    """A group with a position, or with the `joints` of an arm. `label` names it in messages and options."""

    label: str
    group: ColumnGroup
    joints: list[Column] = field(default_factory=list)
    identifies_arm: bool = False  # whether the joints' titles are a UR's, and not only numbers

    def is_named(self, name: str) -> bool:
        """Return whether `name` is the label, or whole components at its start or end."""
        label, name = f"/{self.label.strip('/').lower()}/", f"/{name.strip('/').lower()}/"
        return name != "//" and (label.startswith(name) or label.endswith(name))


def choose_motion(
    groups: dict[str, ColumnGroup], options: ReadOptions
) -> tuple[MotionSource | None, MotionSource | None, set[str]]:
    """Return the pose, the arm and the names of the options that chose them. A series has neither."""
    _join_named_joints(groups)
    poses = [
        MotionSource(group.name or "x", group)
        for group in groups.values()
        if "x" in group and not group.is_other_quantity
    ]
    arms = [arm for group in groups.values() if not group.is_other_quantity and (arm := _find_arm(group))]
    named, used = poses + arms, set()
    for option in ("pose_topic", "tool_frame"):
        if matches := [source for source in named if source.is_named(getattr(options, option))]:
            named = matches
            used.add(option)
    if used:
        source = _select_only(named)
        return (None, source, used) if source.joints else (source, None, used)
    arms = _prefer_measured(arms)
    tools = [pose for pose in poses if not pose.group.name] or _find_tools(poses)
    if tools:
        has_one_arm = len(arms) == 1 and arms[0].identifies_arm
        return _select_only(tools), arms[0] if has_one_arm else None, used
    if arms:
        return None, _select_only(arms), used
    if len(list_series(groups)) == 1:
        return None, None, used
    others = _prefer_measured(poses) or _find_translation(groups[""])
    return (_select_only(others) if others else None), None, used


def list_series(groups: dict[str, ColumnGroup]) -> list[list[Column]]:
    """Return the numbered series of columns that are no object's, each in order."""
    series: dict[tuple[str, str], list[tuple[int, Column]]] = {}
    for group in groups.values():
        if group.object_name or group.is_other_quantity or GRIPPER_NAME.search(group.name):
            continue
        for name, column in group.columns.items():
            if match := _NUMBERED.fullmatch(name):
                series.setdefault((group.name, match[1]), []).append((int(match[2]), column))
    return [[column for _, column in sorted(items, key=lambda item: item[0])] for items in series.values()]


def _join_named_joints(groups: dict[str, ColumnGroup]) -> None:
    """Joints that each occur once are one arm's, even if their prefixes differ."""
    owners = [[group for group in groups.values() if name in group] for name in get_joint_names()]
    if all(len(matches) == 1 for matches in owners):
        for name, (owner,) in zip(get_joint_names(), owners, strict=True):
            owners[0][0].add_column(owner.pop_columns((name,))[0])


def _find_arm(group: ColumnGroup) -> MotionSource | None:
    """Find the robot's joints: by name, or numbered from 0 or 1 if their count is the robot's."""
    joint_names = get_joint_names()
    if 2 * sum(name in group for name in joint_names) >= len(joint_names):
        joints = group.pop_columns(joint_names)
        return MotionSource(group.name or joints[0].title, group, joints, identifies_arm=True)
    numbered = sorted(filter(None, map(NUMBERED_JOINT.fullmatch, group.columns)), key=lambda match: match[2])
    expected = [[str(first + index) for index in range(len(joint_names))] for first in (0, 1)]
    if len({match[1] for match in numbered}) != 1 or [match[2] for match in numbered] not in expected:
        return None
    is_rtde = group.name.lower() in _RTDE_GROUPS and numbered[0][1] == "q"
    if group.name and not is_rtde and "/" not in group.columns[numbered[0][0]].title:
        return None  # `left_joint1` and so on are a numbered series.
    joints = group.pop_columns(tuple(match[0] for match in numbered))
    label = f"{group.name}_q" if is_rtde else group.name or joints[0].title
    return MotionSource(label, group, joints, identifies_arm=is_rtde)


def _find_tools(poses: list[MotionSource]) -> list[MotionSource]:
    tools = _prefer_measured(
        [
            pose
            for pose in poses
            if TOOL_NAME.search("_".join(split_words(pose.label))) or pose.label.endswith(FLANGE)
        ]
    )
    # With a hand beside the tool, the file may be a handover.
    partners = [
        pose
        for pose in poses
        if pose not in tools and not pose.group.object_name and pose.label.lower() in _PARTNER_WORDS
    ]
    return tools + partners if tools else []


def _find_translation(group: ColumnGroup) -> list[MotionSource]:
    """`tx` is a position as in TUM files, unless forces show that it is a torque."""
    if "tx" not in group or "fx" in group:
        return []
    for axis in AXES:
        if column := group.pop_column(f"t{axis}"):
            group.add_column(replace(column, name=axis))
    return [MotionSource("tx", group)]


def _prefer_measured(sources: list[MotionSource]) -> list[MotionSource]:
    return [source for source in sources if not COMMAND_NAME.search(source.label)] or sources


def _select_only(sources: list[MotionSource]) -> MotionSource:
    if len(sources) > 1:
        raise DemonstrationError(
            f"several groups of columns may hold the motion: {', '.join(source.label for source in sources)}; "
            f"choose one with {format_option('pose_topic')}"
        )
    return sources[0]
