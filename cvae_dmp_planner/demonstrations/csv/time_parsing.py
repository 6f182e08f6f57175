"""Parses a table's time: numbers in any unit, seconds with nanoseconds, dates and times of day."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.demonstrations.csv.cell_parsing import parse_numbers
from cvae_dmp_planner.demonstrations.csv.table import Table
from cvae_dmp_planner.demonstrations.csv.titles import TIME_UNITS, Column
from cvae_dmp_planner.demonstrations.demonstration import DURATION_RANGE
from cvae_dmp_planner.demonstrations.read_options import format_option
from cvae_dmp_planner.demonstrations.read_report import ReadReport
from cvae_dmp_planner.demonstrations.screening import format_restored_stamps, restore_zero_stamps
from cvae_dmp_planner.errors import DemonstrationError

_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_MIN_TIME_STEPS = 10  # An increasing column with fewer steps numbers the stages of the task.
_EPOCH_SECONDS = (1e9, 4e9)  # the years 2001 to 2096
_SLOW_PERIOD, _LONG_DURATION = 0.9, 100.0  # s; above both, the unit is more likely ms
# A date is irrelevant, since no recording lasts a day. Minutes and seconds alone need a fraction.
_TIME_OF_DAY = re.compile(
    r"(?:.*[ T_])?(?:(\d\d?):(\d\d):(\d\d?)(?:[.,:](\d+))?|(\d+):(\d\d)[.,](\d+))\s*([ap]m)?\s*(?:Z|UTC)?",
    re.IGNORECASE,
)


def parse_times(table: Table, clocks: list[list[Column]], report: ReadReport) -> Array:
    """Return the times (rows,) in s of the first of `clocks` that advances."""
    *preferred, last = clocks
    for clock in preferred:
        numbers = np.stack([parse_numbers(table.columns[column.index]) for column in clock])
        if (
            np.isfinite(numbers).all()
            and np.count_nonzero(np.diff(numbers).any(axis=0)) > numbers.shape[1] / 4
        ):
            return _parse_clock(table, clock, report)
    return _parse_clock(table, last, report)


def is_unit_ambiguous(times: Array) -> bool:
    """Return whether `times` (n,) without a unit are too slow and long to be taken for seconds."""
    duration = times[-1] - times[0]
    return bool(duration > _LONG_DURATION and np.median(np.diff(times)) > _SLOW_PERIOD)


def is_time_like(cells: list[str], is_counter: bool) -> bool:
    """Return whether `cells` increase steadily, and are not evidently row numbers."""
    if re.search(r"\d:\d\d", cells[0]):
        return cells[0] != cells[-1]
    numbers = parse_numbers(cells)
    numbers = numbers[np.isfinite(numbers)]
    steps = np.diff(numbers)
    if not len(steps) or steps.min() < 0 or np.count_nonzero(steps) < min(_MIN_TIME_STEPS, len(cells) * 0.5):
        return False
    return not (np.all(numbers % 1 == 0) and (is_counter or np.median(steps) == 1))


def _parse_clock(table: Table, clock: list[Column], report: ReadReport) -> Array:
    column = clock[0]
    if ":" in table.columns[column.index][0]:
        return _parse_dates(table, column)
    times, scale = table.parse_column(column), column.get_scale(TIME_UNITS)
    if len(clock) > 1:
        nanoseconds = table.parse_column(clock[1])
        if np.abs(times).max() < _EPOCH_SECONDS[1] * 2:
            stamps = _restore_stamps(
                (times // 1).astype(np.int64) * 10**9 + (nanoseconds + times % 1 * 1e9).astype(np.int64),
                report,
            )
            return (stamps - stamps[0]) / 1e9
    times = _restore_stamps(times, report)
    if column.unit:
        _check_thousands(table, column, scale)
        return times if scale == 1 else (times - times[0]) * scale
    if column.name == "elapsed" and not (times % 1).any():
        raise DemonstrationError(
            f"column {column.title!r} counts in whole numbers; {_format_unit_request(column)}"
        )
    # rostopic writes every time in ns, even that of a simulation.
    is_rostopic = any(title.startswith("field.") or title.endswith("/position") for title in table.titles)
    if is_rostopic and np.ptp(times) > 1e6 and not (times % 1).any():
        return (times - times[0]) * 1e-9
    for scale in (1e-3, 1e-6, 1e-9):
        if _EPOCH_SECONDS[0] < times[0] * scale < _EPOCH_SECONDS[1]:
            return (times - times[0]) * scale
    if len(times) > 1 and (is_unit_ambiguous(times) or times[-1] - times[0] > DURATION_RANGE[1]):
        raise DemonstrationError(
            f"column {column.title!r} spans {times[-1] - times[0]:g} in steps of {np.median(np.diff(times)):g}, "
            f"which is unlikely to be in seconds; {_format_unit_request(column)}"
        )
    return times


def _restore_stamps(stamps: np.ndarray, report: ReadReport) -> np.ndarray:
    stamps, count = restore_zero_stamps(stamps)
    if count:
        report.add_warning(format_restored_stamps(count))
    return stamps


def _format_unit_request(column: Column) -> str:
    return (
        f"name its unit, as in '{column.title} [ms]' or '{column.title} [s]', in the header or with "
        f"{format_option('columns')}, as in 't[ms]={column.index + 1},x,y,z'"
    )


def _check_thousands(table: Table, column: Column, scale: float) -> None:
    # In a comma-delimited file, a point is always a decimal separator.
    separators = "," if table.delimiter == "," else ".,"
    cells = [
        cell.strip() for cell in table.columns[column.index] if scale < 1 and any(map(cell.count, separators))
    ]
    if cells and all(map(_THOUSANDS.fullmatch, cells)):
        raise DemonstrationError(
            f"column {column.title!r} has {cells[0]!r}, which may hold thousands or decimals; "
            "save it without separators of thousands"
        )


def _parse_dates(table: Table, column: Column) -> Array:
    cells = [cell.strip() for cell in table.columns[column.index]]
    with suppress(ValueError):
        stamps = map(datetime.fromisoformat, cells)
        return np.array([stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp() for stamp in stamps])
    times, period = [], 12 * 3600
    for row, cell in enumerate(cells):
        if (match := _TIME_OF_DAY.fullmatch(cell)) is None:
            raise table.build_cell_error(column, row, "a date or a time of day with seconds")
        hours, minutes, seconds, fraction = match.groups()[:4] if match[1] else ("0", *match.groups()[4:7])
        period = period if match[1] else 3600
        times.append(3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}"))
    # This also passes midnight, and noon on a 12-hour clock.
    return np.unwrap(times, period=period)
