"""Reads the columns that a mapping such as `t[ms]=2,x[mm]=7,y[mm],z[mm]` selects, whatever the header says."""

import re
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from cvae_dmp_planner.demonstrations.csv.cell_parsing import is_missing, is_value
from cvae_dmp_planner.demonstrations.csv.header_detection import DELIMITERS, MAX_TITLE_LINES, split_cells
from cvae_dmp_planner.demonstrations.csv.table import COMMENT, Table, iterate_rows
from cvae_dmp_planner.demonstrations.csv.titles import UNITS, parse_title, split_unit
from cvae_dmp_planner.demonstrations.demonstration import MAX_SAMPLES
from cvae_dmp_planner.demonstrations.read_options import format_option
from cvae_dmp_planner.errors import DemonstrationError

MAPPING_HINT = (
    f"To say what each column is, give {format_option('columns')} their names in order, with _ to skip one: "
    "'t,x,y,z,qx,qy,qz,qw'. NAME=N takes column N, and units go in brackets: "
    "'t[120Hz]=1,rotvec_x=3,rotvec_y,rotvec_z,x[mm],y[mm],z[mm]'"
)
TUM_COLUMNS = "t,x,y,z,qx,qy,qz,qw"

_TEXT_NAME = re.compile(r"(child_)?frame_id|name\d*|position|holding|gripper")  # need not hold numbers


@dataclass(frozen=True)
class _Entry:
    title: str  # empty to skip a column
    source: str  # a column number or title; empty for the next column


def read_mapped_table(lines: list[str], mapping: str) -> Table:
    """Read the mapped columns of `lines`, below any titles and headers."""
    entries = _parse_mapping(mapping)
    delimiter, first_index, indices = _find_samples(lines, entries)
    titles = [entry.title for entry in entries if entry.title]
    # A unit that the mapping omits may be in the header or in a row of units.
    for line in reversed([line for line in lines[:first_index] if line.strip(f" {delimiter}")][-2:]):
        cells = split_cells(line.lstrip("#% "), delimiter)
        for position, index in enumerate(indices):
            cell = cells[index] if index < len(cells) else ""
            unit = split_unit(cell)[1] or cell.strip(" []()").lower()
            if unit in UNITS and not split_unit(titles[position])[1]:
                titles[position] += f" [{unit}]"
    columns: list[list[str]] = [[] for _ in indices]
    line_numbers = []
    for line_number, row in iterate_rows(lines, first_index, delimiter):
        for cells, index in zip(columns, indices, strict=True):
            cells.append(row[index] if index < len(row) else "")
        line_numbers.append(line_number)
    return Table(titles, columns, np.array(line_numbers), delimiter)


def read_array_table(path: Path, mapping: str) -> Table:
    """Read the mapped columns of the NumPy array at `path`, which has one row per sample."""
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError):
        raise DemonstrationError("this is not a complete .npy array of numbers") from None
    if not isinstance(array, np.ndarray) or array.ndim != 2 or array.dtype.kind not in "fiu":
        raise DemonstrationError("a .npy array must hold numbers, with the shape (samples, columns)")
    if len(array) > MAX_SAMPLES:
        raise DemonstrationError(f"{len(array):,} rows are over the limit of {MAX_SAMPLES:,} samples")
    if not mapping:
        raise DemonstrationError(f"the array, of shape {array.shape}, has no column names. {MAPPING_HINT}")
    entries = _parse_mapping(mapping)
    indices = _resolve_indices(entries, [])
    if indices is None or max(indices) >= array.shape[1] or len(array) < 2:
        raise DemonstrationError(
            f"{format_option('columns')} {mapping!r} does not fit an array of shape {array.shape}"
        )
    if len(array) <= len(indices) + 1 and array.shape[1] > 4 * len(array):
        raise DemonstrationError(
            f"the array of shape {array.shape} seems to have one row per channel; transpose it"
        )
    columns = [list(map(repr, array[:, index].tolist())) for index in indices]
    return Table(
        [entry.title for entry in entries if entry.title], columns, np.arange(len(array)) + 1, row_noun="row"
    )


def _parse_mapping(mapping: str) -> list[_Entry]:
    entries = []
    for item in mapping.split(","):
        title, _, source = (part.strip() for part in item.partition("="))
        if source.isdecimal() and not int(source):
            raise DemonstrationError(
                f"{format_option('columns')} has {item.strip()!r}, but columns count from 1"
            )
        entries.append(_Entry("" if title == "_" else title, source))
    if not any(entry.title for entry in entries):
        raise DemonstrationError(f"{format_option('columns')} {mapping!r} names no column")
    return entries


def _resolve_indices(entries: list[_Entry], header: list[str]) -> list[int] | None:
    """Return the column index of each named entry, or None if `header` lacks a title or has it twice."""
    indices, index = [], -1
    for entry in entries:
        if entry.source.isdecimal():
            index = int(entry.source) - 1
        elif entry.source:
            source = entry.source.casefold()
            matches = [
                position
                for position, title in enumerate(header)
                if source in (title.strip().casefold(), split_unit(title)[0].casefold())
            ]
            if len(matches) != 1:
                return None
            index = matches[0]
        else:
            index += 1
        indices += [index] if entry.title else []
    if len(set(indices)) < len(indices):
        raise DemonstrationError(f"{format_option('columns')} takes one column twice")
    return indices


def _find_samples(lines: list[str], entries: list[_Entry]) -> tuple[str, int, list[int]]:
    """Return the delimiter, the line index of the first sample and the column indices."""
    line_indices = [
        index for index, line in enumerate(lines[: 2 * MAX_TITLE_LINES]) if re.search(r"\w", line)
    ]
    results = [
        (found[0], rank, delimiter, found[1])
        for rank, delimiter in enumerate(DELIMITERS + " ")
        if (found := _find_first_sample({index: lines[index] for index in line_indices}, entries, delimiter))
    ]
    if not results:
        first_lines = " | ".join(lines[index].strip()[:80] for index in line_indices[:2])
        raise DemonstrationError(
            f"no line has numbers in all the columns that {format_option('columns')} names; check their count and "
            f"titles, and use numbers for a title that is repeated. The file begins: {first_lines}"
        )
    first_index, _, delimiter, indices = min(results)
    return delimiter, first_index, indices


def _find_first_sample(
    lines: dict[int, str], entries: list[_Entry], delimiter: str
) -> tuple[int, list[int]] | None:
    """Return the index of the first sample among `lines`, and the column indices, if `delimiter` gives any.

    The samples are the first run of mostly numeric lines that has two valid ones. An invalid line in that run
    belongs to it, so that it is reported and not skipped as a title.
    """
    is_numeric = [
        not _TEXT_NAME.fullmatch(parse_title(0, entry.title).name) for entry in entries if entry.title
    ]
    indices, first_index, valid_count = _resolve_indices(entries, []), None, 0
    for line_index, line in lines.items():
        cells = split_cells(line.lstrip("#% "), delimiter)
        if indices is None:
            indices = _resolve_indices(entries, cells)
        elif not COMMENT.match(line.partition(delimiter)[0]):
            mapped = (
                [cells[index] for index in compress(indices, is_numeric)] if max(indices) < len(cells) else []
            )
            valid = [is_value(cell) or is_missing(cell) for cell in mapped]
            if not mapped or 2 * sum(valid) < len(valid) or not _has_measurements(cells):
                first_index, valid_count = None, 0
                continue
            first_index = line_index if first_index is None else first_index
            if (valid_count := valid_count + all(valid)) == 2:
                return first_index, indices
    return None


def _has_measurements(cells: list[str]) -> bool:
    """Return whether `cells` have a value, and are not pandas' default header 0, 1, 2 and so on."""
    filled = [cell for cell in cells if cell]
    return any(map(is_value, filled)) and (len(filled) < 3 or filled != list(map(str, range(len(filled)))))
