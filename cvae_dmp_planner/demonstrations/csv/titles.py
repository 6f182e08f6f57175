"""Splits a column's title into its group, its standard name and its unit.

`/tool_pose/pose/position/x`, `tcp_x [mm]` and `can.x` all have the name `x`, in the groups `/tool_pose`, `tcp`
and `can`.
"""

import math
import re
from dataclasses import dataclass
from functools import lru_cache

from cvae_dmp_planner.errors import DemonstrationError
from cvae_dmp_planner.robot.robot_loader import get_joint_names

AXES = ("x", "y", "z")
QUATERNION = ("qx", "qy", "qz", "qw")
ANGLES = ("roll", "pitch", "yaw")
ROTATION_VECTOR = ("rotvec_x", "rotvec_y", "rotvec_z")

TIME_UNITS = (
    dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0)
    | dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3)
    | dict.fromkeys(("us", "µs", "μs", "usec", "micros", "microseconds"), 1e-6)
    | dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-9)
)
LENGTH_UNITS = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}
ANGLE_UNITS = {"rad": 1.0, "radians": 1.0} | dict.fromkeys(("deg", "degrees", "°"), math.pi / 180)
UNITS = frozenset({*TIME_UNITS, *LENGTH_UNITS, *ANGLE_UNITS})

_UNIT = re.compile(rf"(.+?)\s*[(\[]\s*(.*?)\s*[)\]]|(.+)[_ /]({'|'.join(sorted(UNITS))})", re.IGNORECASE)
_RATE = re.compile(r"(\d+\.?\d*) ?hz")
_SEPARATORS = r"[._/\s:-]+"
_WORD_START = re.compile(rf"{_SEPARATORS}|(?<=[a-z])(?=[A-Z])")
_MAX_NAME_WORDS = 6
_JOINT_POSITION = r"(?:_(?:position|pos|angle))?"

# Each pattern matches a whole title, in lower case with underscores.
_TITLE_ALIASES = (
    (r"_*(?:t|time|times|time_?stamp|stamp|secs?|seconds|time_from_start(?:_secs?)?)", "t"),
    (r"(?:time_from_start_)?(?:nsecs?|nanosec)", "nanosec"),
    (r"p_?([xyz])", r"\1"),
    (r"gripper|grip|gripper_(?:opening|position)|_(?:\w+_)?gripper_data", "gripper"),
    (r"#|index|idx|row|id|n|no|(?:sample|frame|step|seq)(?:_?(?:number|no|index))?", "#"),
    (r"unnamed_\d+|", ""),
    (r"(time_?)?elapsed(_?time)?", "elapsed"),
    (r"r[123][123]", r"\g<0>"),
)
# These match a title's last words. What precedes them is the group.
_SUFFIX_ALIASES = (
    (r"header_stamp(?:_secs?)?", "stamp"),
    (r"header_stamp_(?:nsecs?|nanosec)", "stamp_nanosec"),
    (r"header_seq", "#"),
    (r"(?:header_)?frame_id|frame_name|(?:ref|reference|coordinate)_frame", "frame_id"),
    (r"child_frame_id", "child_frame_id"),
    (r"time|time_?stamp|stamp(?:_secs?)?", "t"),
    (r"(?:stamp_|time_)?(?:nsecs?|nanosec)", "nanosec"),
    *(
        (name.removesuffix("_joint").replace("_", "_?") + f"(?:_joint)?{_JOINT_POSITION}", name)
        for name in get_joint_names()
    ),
    (rf"(q|j|joint){_JOINT_POSITION}_?(\d){_JOINT_POSITION}", r"\1\2"),
    (r"(?:q|quat|quaternion|orientation|ori|rotation|rot)_?([xyzw])", r"q\1"),
    (r"rot(?:ation)?_?vec(?:tor)?_?([xyz])", r"rotvec_\1"),
    (r"euler_[xyz]{3}_[123]|roll|pitch|yaw|r[xyz]", r"\g<0>"),
    (r"(?:pos|position)?([xyz])", r"\1"),
    (r"(name|position)_?(\d+)", r"\1\2"),
    (r"name|position", r"\g<0>"),
)
_COMPILED_ALIASES = [
    [(re.compile(pattern), name) for pattern, name in aliases]
    for aliases in (_TITLE_ALIASES, _SUFFIX_ALIASES)
]
# The fields of ROS messages, which say nothing about whose pose it is.
_STRUCTURE = "(?i:pose|position|pos|translation|transform|point|field)"
_PATH_STRUCTURE = re.compile(rf"(?:(?:^|[./]){_STRUCTURE})+$")
_WORD_STRUCTURE = re.compile(rf"(?:(?:^|{_SEPARATORS}|(?<=[a-z])(?=[A-Z])){_STRUCTURE})+$")
_CONTROLLER_POSE = re.compile(r"(?:(?:actual|target)_)?tcp_pose_?([0-5])")  # of RTDE


@dataclass(frozen=True)
class Column:
    """A column's `index` in the table, and the parts of its `title`. `prefix` is the group as it is written."""

    index: int
    title: str
    name: str  # the standard name, if there is one; "#" for a row counter
    group: str = ""
    unit: str = ""
    prefix: str = ""
    separator: str = ""  # between the prefix and the name

    def get_scale(self, units: dict[str, float]) -> float:
        """Return the factor to SI units. A time may count frames, at a rate such as `120 Hz`."""
        if units is TIME_UNITS and (rate := _RATE.fullmatch(self.unit)) and float(rate[1]):
            return 1 / float(rate[1])
        if self.unit and self.unit not in units:
            raise DemonstrationError(
                f"column {self.title!r} is in {self.unit!r}; the known units are {', '.join(units)}"
            )
        return units.get(self.unit, 1.0)

    @property
    def is_controller_pose(self) -> bool:
        """Whether this is part of a UR controller's TCP pose."""
        return bool(_CONTROLLER_POSE.fullmatch(_normalize(split_unit(self.title)[0])))


def split_unit(title: str) -> tuple[str, str]:
    """Return `title` without its unit, and the unit in lower case. An array index is not a unit."""
    title = re.sub(r"\[(\d+)\]", r"_\1", title.strip())
    if match := _UNIT.fullmatch(title):
        return match[1] or match[3], (match[2] or match[4] or "").lower()
    return title, ""


def split_words(text: str) -> list[str]:
    """Return the words of a title or group, in lower case."""
    return [word.lower() for word in _WORD_START.split(text) if word]


@lru_cache(4096)
def parse_title(index: int, title: str) -> Column:
    """Interpret the `title` of column `index`."""
    title = title.strip()
    text, unit = split_unit(title)
    if text.startswith("'") and "." in text:  # an object name that `write_csv` escaped
        prefix, _, name = text.rpartition(".")
        return Column(index, title, name.lower(), prefix, unit, prefix, ".")
    normalized = _normalize(text.lstrip("%"))
    if match := _CONTROLLER_POSE.fullmatch(normalized):
        return Column(index, title, (*AXES, *ROTATION_VECTOR)[int(match[1])], text[:-1].rstrip("_"), unit)
    is_object = re.fullmatch(r"p\..", text, re.IGNORECASE)
    if not is_object and (alias := _match_alias(0, normalized)) is not None:
        return Column(index, title, alias, "", unit)
    starts = [(0, 0), *(match.span() for match in _WORD_START.finditer(text))]
    for prefix_end, start in starts[-_MAX_NAME_WORDS:]:
        if (alias := _match_alias(1, _normalize(text[start:]))) is not None:
            prefix, separator = text[:prefix_end], text[prefix_end:start]
            structure = _PATH_STRUCTURE if separator in (".", "/") else _WORD_STRUCTURE
            return Column(index, title, alias, structure.sub("", prefix), unit, prefix, separator)
    prefix, separator, name = re.sub(r"[./](\d+)$|[./]position$", r"\1", text).rpartition(".")
    return Column(index, title, _normalize(name), _PATH_STRUCTURE.sub("", prefix), unit, prefix, separator)


def _normalize(text: str) -> str:
    return re.sub(_SEPARATORS, "_", text.lower())


def _match_alias(table_index: int, text: str) -> str | None:
    matches = ((pattern.fullmatch(text), name) for pattern, name in _COMPILED_ALIASES[table_index])
    return next((match.expand(name) for match, name in matches if match), None)
