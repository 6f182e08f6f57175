"""Sorts a header's columns into groups, and decides what each group describes."""

import re
from dataclasses import replace

from cvae_dmp_planner.demonstrations.csv.titles import AXES, Column, parse_title, split_words
from cvae_dmp_planner.demonstrations.rosbag.layout import OBJECT_TOPIC
from cvae_dmp_planner.errors import DemonstrationError

_QUANTITY_WORD = re.compile(
    r"forces?|torques?|moments?|efforts?|(lin|ang)?vel|velocity|velocities|speeds?|linear|angular|omega|jerk"
    r"|(lin|ang)?acc|accel|accelerations?|accelerometer|gyro|gyroscope|magnetometer|magnetic|gravity|imu|ft"
    r"|errors?|err|covariance|variance|std|current"
)
_QUANTITY_UNIT = re.compile(r"/|^k?n$|^n\W?m$|s\^?-|^g$")


class ColumnGroup:
    """The unassigned columns of one group, by standard name."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.columns: dict[str, Column] = {}
        self.duplicates: dict[str, Column] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def add_column(self, column: Column) -> None:
        """Add `column`. A repeated name is an error only if that name is needed."""
        (self.duplicates if column.name in self.columns else self.columns)[column.name] = column

    def pop_column(self, name: str) -> Column | None:
        """Remove and return the column `name`, if there is one."""
        if name in self.duplicates:
            raise DemonstrationError(
                f"columns {self.columns[name].title!r} and {self.duplicates[name].title!r} mean the same"
            )
        return self.columns.pop(name, None)

    def pop_columns(self, names: tuple[str, ...]) -> list[Column]:
        """Remove and return all of `names`, which must be there."""
        if missing := [f"{self.name}.{name}".lstrip(".") for name in names if name not in self]:
            raise DemonstrationError(f"column {', '.join(missing)} is missing from {', '.join(names)}")
        return [column for name in names if (column := self.pop_column(name))]

    @property
    def is_other_quantity(self) -> bool:
        """Whether the name or the unit shows a force, a velocity or the like, and not a pose."""
        words = [
            word for word in split_words(self.name) if word != "current" or self.name.lower().endswith(word)
        ]
        is_named = any(map(_QUANTITY_WORD.fullmatch, words)) and not self.name.startswith("'")
        has_unit = any(_QUANTITY_UNIT.search(self.columns[axis].unit) for axis in AXES if axis in self)
        return bool(self.name) and (is_named or has_unit)

    @property
    def object_name(self) -> str:
        """The name of the object, if the group has the form `NAME.x` or is a topic `objects/NAME`."""
        first = self.columns.get("x") or self.columns.get("x1")
        if first is None or self.is_other_quantity:
            return ""
        if first.separator == "/" and (topic := OBJECT_TOPIC.search(self.name)):
            return topic[2]
        return self.name.removeprefix("'") if first.separator == "." else ""


def group_columns(header: list[str]) -> tuple[dict[str, ColumnGroup], list[Column]]:
    """Return the groups of `header` by name, with "" for plain titles, and the unnamed and counting columns."""
    columns = [parse_title(index, title) for index, title in enumerate(header)]
    has_plain_position = any(column.name == "x" and not column.prefix for column in columns)
    groups, unnamed = {"": ColumnGroup("")}, []
    for column in columns:
        if column.name in ("", "#"):
            unnamed.append(column)
            continue
        # Beside a plain x, `point.x` is an object that has the name of a message field.
        if has_plain_position and column.separator == "." and not column.group and column.prefix:
            column = replace(column, group=column.prefix)
        groups.setdefault(column.group, ColumnGroup(column.group)).add_column(column)
    return groups, unnamed
