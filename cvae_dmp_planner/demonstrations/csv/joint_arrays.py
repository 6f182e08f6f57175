"""Turns the `name` and `position` arrays of exported joint states into one column per joint."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from cvae_dmp_planner.demonstrations.csv.cell_parsing import is_missing
from cvae_dmp_planner.demonstrations.csv.titles import Column, parse_title

if TYPE_CHECKING:
    from cvae_dmp_planner.demonstrations.csv.table import Table

_ARRAY_FIELD = re.compile(r"(name|position|velocity|effort)_?(\d*)")
_JOINT_NAME = re.compile(r"(?<![\w.'/-])u?['\"]?([A-Za-z/][\w./-]*)")
_MAX_JOINTS = 256


def find_joint_arrays(titles: list[str]) -> tuple[list[Column], list[Column]] | None:
    """Return the columns of the names and of the positions, in array order, if `titles` have both."""
    columns = [parse_title(index, title) for index, title in enumerate(titles)]
    first = next((column for column in columns if column.name in ("name", "name0")), None)
    if first is None or any(column.name == "x" and column.group == first.group for column in columns):
        return None
    fields = sorted(
        (int(match[2] or 0), column.index, match[1])
        for column in columns
        if column.group == first.group and (match := _ARRAY_FIELD.fullmatch(column.name))
    )
    names, positions = (
        [columns[index] for _, index, kind in fields if kind == name] for name in ("name", "position")
    )
    return (names, positions) if positions else None


def expand_joint_arrays(table: "Table") -> "Table":
    """Return `table` with a column `GROUP/JOINT/position` per joint, blank in the rows that lack the joint.

    The order and the set of names may change from row to row, as when a gripper shares the topic.
    """
    if (arrays := find_joint_arrays(table.titles)) is None:
        return table
    name_columns, position_columns = arrays
    joints: dict[str, list[str]] = {}
    row_count, max_name_count = len(table.line_numbers), 0
    for row, name_cells in enumerate(
        zip(*(table.columns[column.index] for column in name_columns), strict=True)
    ):
        names = _parse_names(name_cells)
        max_name_count = max(max_name_count, len(names))
        # rostopic writes no blanks for a shorter array, so the later cells move left.
        unused_cells = name_cells[len(names) :]
        shift = len(unused_cells) if unused_cells and not is_missing(unused_cells[0]) else 0
        cells = [table.columns[column.index - shift][row] for column in position_columns]
        if cells[0].startswith(("(", "[", "array(")):
            cells = re.sub(r"^array\('d', |[()\[\]]", "", cells[0]).split(",")
        for name, cell in zip(names, cells, strict=False):
            if name not in joints:
                if len(joints) == _MAX_JOINTS:
                    return table  # These are labels of the rows, not joints.
                joints[name] = [""] * row_count
            joints[name][row] = cell
    if max_name_count < 2:
        return table
    group = name_columns[0].group
    kept = [
        index
        for index, title in enumerate(table.titles)
        if not ((column := parse_title(index, title)).group == group and _ARRAY_FIELD.fullmatch(column.name))
    ]
    return replace(
        table,
        titles=[table.titles[index] for index in kept]
        + [f"{group}/{name}/position" if group else f"{name}/position" for name in joints],
        columns=[table.columns[index] for index in kept] + list(joints.values()),
    )


@lru_cache(64)
def _parse_names(cells: tuple[str, ...]) -> list[str]:
    return [name for cell in cells if not is_missing(cell) for name in _JOINT_NAME.findall(cell)]
