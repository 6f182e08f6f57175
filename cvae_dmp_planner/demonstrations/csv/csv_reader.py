"""Reads one demonstration from a table, as programs and spreadsheets save it."""

import csv
import re
from collections.abc import Callable
from pathlib import Path

from bs4.dammit import UnicodeDammit

from cvae_dmp_planner.demonstrations.csv.column_mapping import (
    MAPPING_HINT,
    TUM_COLUMNS,
    read_array_table,
    read_mapped_table,
)
from cvae_dmp_planner.demonstrations.csv.columns import ColumnLayout, format_titles, parse_header
from cvae_dmp_planner.demonstrations.csv.header_detection import (
    MAX_TITLE_LINES,
    Interpreter,
    find_header,
    is_numeric_line,
)
from cvae_dmp_planner.demonstrations.csv.joint_arrays import expand_joint_arrays
from cvae_dmp_planner.demonstrations.csv.table import Table, read_table
from cvae_dmp_planner.demonstrations.csv.table_conversion import TableConversion
from cvae_dmp_planner.demonstrations.demonstration import MAX_SAMPLES, Demonstration
from cvae_dmp_planner.demonstrations.read_options import ReadOptions, format_option
from cvae_dmp_planner.demonstrations.read_report import ReadReport, finish_reading
from cvae_dmp_planner.errors import DemonstrationError
from cvae_dmp_planner.storage.files import PathLike

MAX_BYTES = 256 * 2**20
_PREVIEW_BYTES = 2**16

type HeaderParser = Callable[[list[str], ReadOptions], ColumnLayout]


def read_csv(path: PathLike, options: ReadOptions | None = None) -> Demonstration:
    """Read a demonstration in m and s, or raise a DemonstrationError that names `path`.

    Columns are found by name, such as t, x, y, z, qx, qy, qz, qw and gripper; docs/reference/file-formats.md lists all.
    With `options.columns`, the table needs no header, and may be a .npy array.
    """
    options, report = options or ReadOptions(), ReadReport(path)
    recording = read_table_file(Path(path), options, report)
    finish_reading([report], options)
    return recording


def read_table_file(
    path: Path, options: ReadOptions, report: ReadReport, parse: HeaderParser = parse_header
) -> Demonstration:
    """Like `read_csv`, but fill in `report`. `parse` assigns the titles to channels."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DemonstrationError(f"the file is over the limit of {MAX_BYTES // 2**20} MiB")
        table, layout = _read_columns(path, options, lambda titles: parse(titles, options))
        report.used_options.add("columns")
        return TableConversion(table, layout, options, report).build_demonstration()
    except OSError as error:
        raise DemonstrationError(f"{path}: {error.strerror}") from None
    except (DemonstrationError, csv.Error) as error:
        raise DemonstrationError(f"{path}: {error}") from None


def preview_text_file(path: Path) -> tuple[bool, bool]:
    """Return whether the start of a text file has rows of numbers, and whether a known header precedes them."""
    with path.open("rb") as file:
        data = file.read(_PREVIEW_BYTES)
    try:
        lines = _decode_lines(data)[: 2 * MAX_TITLE_LINES]
        if sum(map(is_numeric_line, lines)) < max(2, sum(map(bool, lines)) / 2):
            return False, False
    except (DemonstrationError, csv.Error):
        return False, False
    try:
        find_header(lines, lambda titles: parse_header(titles, ReadOptions()))
    except DemonstrationError:
        return True, False
    return True, True


def _decode_lines(data: bytes) -> list[str]:
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text[:_PREVIEW_BYTES]:
        raise DemonstrationError("this is not a text table, a .npy array or a bag; export it as CSV")
    text = re.sub(r"\r+\n?", "\n", text)
    if (line_count := text.count("\n")) > MAX_SAMPLES + MAX_TITLE_LINES:
        raise DemonstrationError(f"{line_count:,} lines are over the limit of {MAX_SAMPLES:,} samples")
    return text.split("\n")


def _read_columns(path: Path, options: ReadOptions, interpret: Interpreter) -> tuple[Table, ColumnLayout]:
    suffix = path.suffix.lower()
    mapping = options.columns or (TUM_COLUMNS if suffix == ".tum" else "")
    if mapping or suffix == ".npy":
        table = (
            read_array_table(path, mapping)
            if suffix == ".npy"
            else read_mapped_table(_decode_lines(path.read_bytes()), mapping)
        )
        layout = interpret((table := expand_joint_arrays(table)).titles)
        if unknown := [column.title for column in layout.ignored if "/" not in column.title]:
            raise DemonstrationError(
                f"{format_option('columns')} has {format_titles(unknown)}, which is no channel; "
                "write _ to skip a column"
            )
        return table, layout
    lines = _decode_lines(path.read_bytes())
    try:
        header = find_header(lines, interpret)
    except DemonstrationError as error:
        raise DemonstrationError(f"{error}. {MAPPING_HINT}") from None
    table = expand_joint_arrays(read_table(lines, header))
    return table, interpret(table.titles)
