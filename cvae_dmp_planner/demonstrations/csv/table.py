"""The cells of a table, by column, with the line that each row came from."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.demonstrations.csv.cell_parsing import is_missing, parse_numbers, strip_trailing_blanks
from cvae_dmp_planner.demonstrations.csv.header_detection import Header
from cvae_dmp_planner.demonstrations.csv.titles import Column
from cvae_dmp_planner.errors import DemonstrationError

COMMENT = re.compile(r"#(?![A-Z/0#]+[!?]?$)")  # #N/A and #DIV/0! are spreadsheet errors, not comments.
_BOOLEANS = {"false": "0", "true": "1", "no": "0", "yes": "1"}


@dataclass(frozen=True)
class Table:
    """`columns` holds the cells under each of `titles`, and `line_numbers` (rows,) counts from 1."""

    titles: list[str]
    columns: list[list[str]]
    line_numbers: np.ndarray
    delimiter: str = ","
    row_noun: str = "line"

    def locate_row(self, row: int | np.integer) -> str:
        """Name `row` for a message."""
        return f"{self.row_noun} {self.line_numbers[row]}"

    def select_rows(self, rows: Sequence[int] | np.ndarray) -> Self:
        """Return the table of the increasing indices `rows`."""
        if len(rows) == len(self.line_numbers):
            return self
        indices = np.asarray(rows).tolist()
        columns = [[cells[row] for row in indices] for cells in self.columns]
        return type(self)(self.titles, columns, self.line_numbers[indices], self.delimiter, self.row_noun)

    def parse_column(
        self, column: Column, allow_missing: bool = False, allow_booleans: bool = False
    ) -> Array:
        """Return the numbers (rows,) of `column`, unscaled. With `allow_missing`, an absent value is NaN."""
        cells = self.columns[column.index]
        if allow_booleans and next(filter(None, map(str.strip, cells)), "").lower() in _BOOLEANS:
            cells = [_BOOLEANS.get(cell.strip().lower(), cell) for cell in cells]
        numbers = parse_numbers(cells)
        for row in np.flatnonzero(~np.isfinite(numbers)).tolist():
            if not (allow_missing and is_missing(cells[row])):
                raise self.build_cell_error(column, row)
        return numbers

    def parse_vectors(self, columns: list[Column]) -> Array:
        """Return the unscaled rows (rows, len(columns)). One without any value is NaN; a partial one is an error."""
        values = np.stack([self.parse_column(column, allow_missing=True) for column in columns], axis=1)
        is_absent = np.isnan(values)
        if len(
            cells := np.argwhere(
                is_absent if is_absent.all() else is_absent & ~is_absent.all(axis=1)[:, None]
            )
        ):
            raise self.build_cell_error(columns[cells[0, 1]], int(cells[0, 0]))
        return values

    def build_cell_error(
        self, column: Column, row: int, expected: str = "a finite number"
    ) -> DemonstrationError:
        """Build the error for a cell that is not `expected`."""
        cell = self.columns[column.index][row].strip()
        problem = f"is {cell[:40]!r}, not {expected}" if cell else "is empty"
        return DemonstrationError(f"{self.locate_row(row)}: column {column.title!r} {problem}")


def iterate_rows(lines: list[str], first_index: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each row from `first_index` on that is no comment and not blank."""
    reader = csv.reader(lines[first_index:], delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if any(map(str.strip, row)) and not COMMENT.match(row[0]):
            yield first_index + reader.line_num, row


def read_table(lines: list[str], header: Header) -> Table:
    """Read the rows below `header`. A first row without digits holds the units."""
    titles = strip_trailing_blanks(header.titles)
    # One flat list: a list per row would make the garbage collector's work quadratic.
    cells: list[str] = []
    line_numbers, width = [], len(titles)
    for line_number, row in iterate_rows(lines, header.index + 1, header.delimiter):
        if row == header.titles:
            continue
        if len(row) != width:
            count = len(strip_trailing_blanks(row))
            if count > len(header.titles) or (count > width and header.delimiter == ","):
                raise DemonstrationError(
                    f"line {line_number} has {count} values, but the header names {width}"
                )
            row = (row + [""] * width)[:width]
        cells += row
        line_numbers.append(line_number)
    if not cells:
        raise DemonstrationError("there are no samples below the header")
    if len(line_numbers) > 1 and not re.search(
        r"\d|nan|inf", re.sub(r"s\^?-?2", "", "".join(cells[:width]).lower())
    ):
        units = [unit.strip(" []()-") for unit in cells[:width]]
        titles = [f"{title} [{unit}]" if unit else title for title, unit in zip(titles, units, strict=True)]
        del cells[:width], line_numbers[0]
    return Table(
        titles, [cells[index::width] for index in range(width)], np.array(line_numbers), header.delimiter
    )
