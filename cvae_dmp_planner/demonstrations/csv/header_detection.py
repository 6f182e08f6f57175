"""Finds a table's header line and delimiter, below any titles and comments."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass

from cvae_dmp_planner.demonstrations.csv.cell_parsing import (
    is_missing,
    is_value,
    strip_trailing_blanks,
)
from cvae_dmp_planner.demonstrations.csv.columns import ColumnLayout
from cvae_dmp_planner.demonstrations.csv.joint_arrays import find_joint_arrays
from cvae_dmp_planner.demonstrations.csv.titles import UNITS
from cvae_dmp_planner.errors import DemonstrationError

MAX_TITLE_LINES = 100
DELIMITERS = "\t;,|"
_NUMBER = re.compile(r"[-+]?([\d.,]+(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)


type Interpreter = Callable[[list[str]], ColumnLayout]


@dataclass(frozen=True)
class Header:
    """A candidate for the header: its line index, delimiter and titles, and the columns of the motion."""

    index: int
    delimiter: str
    titles: list[str]
    motion_indices: list[int]

    def matches_row(self, line: str) -> bool:
        """Return whether the cell count of the data `line` is consistent with this header."""
        cells = strip_trailing_blanks(split_cells(line, self.delimiter))
        return max(self.motion_indices) < len(cells) <= len(self.titles)


def find_header(lines: list[str], interpret: Interpreter) -> Header:
    """Return the last line above the samples that names a position. An earlier title may also seem to."""
    candidates: list[Header] = []
    message, message_index = "no header: the first line must name the columns, such as t,x,y,z", -1
    line_indices = [index for index, line in enumerate(lines[:MAX_TITLE_LINES]) if re.search(r"\w", line)]
    sample = ""
    for index, next_line in zip(
        line_indices, [*(lines[index] for index in line_indices[1:]), ""], strict=False
    ):
        if is_numeric_line(lines[index]):
            # A title such as "Trial,3,2024" meets at most one of these criteria for a sample.
            if (
                bool(candidates) + (not lines[index].lstrip('" ')[:1].isalpha()) + is_numeric_line(next_line)
                > 1
            ):
                sample = lines[index]
                break
            continue
        line = lines[index].lstrip("#% ").rstrip(" ")
        titles = split_cells(line, delimiter := _detect_delimiter(line))
        numbers = {
            column_index for column_index, title in enumerate(titles) if _NUMBER.fullmatch(title.strip())
        }
        try:
            arrays = find_joint_arrays(titles)
            motion = arrays[0] if arrays else interpret(titles).motion
        except DemonstrationError as error:
            is_units = any(title.strip(" []()").lower() in UNITS for title in titles)
            is_annotation = is_units or numbers or lines[index].startswith("#")
            if not is_annotation or (not candidates and (message_index < 0 or not is_units)):
                message, message_index = f"line {index + 1}: {error}", index
            continue
        if not any(column.index in numbers for column in motion):
            candidates.append(Header(index, delimiter, titles, [column.index for column in motion]))
    if not candidates or message_index > candidates[-1].index:
        raise DemonstrationError(message)
    return max(
        candidates,
        key=lambda candidate: (
            candidate.matches_row(sample),
            not lines[candidate.index].startswith("#"),
            candidate.index,
        ),
    )


def split_cells(line: str, delimiter: str) -> list[str]:
    """Return the cells of one `line`."""
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def is_numeric_line(line: str) -> bool:
    """Return whether most cells of `line` are values, for any delimiter."""
    return not line.startswith("#") and any(
        _is_mostly_numeric(split_cells(line, delimiter)) for delimiter in DELIMITERS + " "
    )


def _detect_delimiter(header: str) -> str:
    unquoted = re.sub(r'".*?"|\s*[(\[].*?[)\]]', "", header)
    most_frequent = max(DELIMITERS, key=unquoted.count)
    return " " if most_frequent not in unquoted and " " in unquoted else most_frequent


def _is_mostly_numeric(cells: list[str]) -> bool:
    filled = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(is_value, filled)) > len(filled)
