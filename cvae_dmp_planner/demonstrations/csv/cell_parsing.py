"""Parses the cells of a table, with decimal points or decimal commas."""

import math
import re

import numpy as np

from cvae_dmp_planner.core.arrays import Array

_MISSING = frozenset({"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none"})
_CLOCK = re.compile(r"\d:\d\d")


def parse_numbers(cells: list[str]) -> Array:
    """Parse `cells` to floats (n,), with NaN for each invalid one."""
    try:
        return np.array(cells, dtype=float)
    except ValueError:
        # With decimal points present, a comma could only separate thousands, which is not supported.
        comma = "," if any("." in cell for cell in cells) else "."
        return np.array([parse_number(cell, comma) for cell in cells])


def parse_number(cell: str, comma: str = ".") -> float:
    """Parse `cell` with each comma replaced by `comma`. The result is NaN if it is invalid."""
    try:
        return float(cell.replace(",", comma).replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan


def is_missing(cell: str) -> bool:
    """Return whether `cell` is blank, or says that there is no value."""
    return cell.strip().lower() in _MISSING


def is_value(cell: str) -> bool:
    """Return whether `cell` is a finite number, or a short text with a time of day."""
    is_time = len(cell) < 40 and cell.strip()[:1].isdecimal() and _CLOCK.search(cell)
    return math.isfinite(parse_number(cell)) or bool(is_time and not re.search(r"[;\t|]|,.*[,.]|\..*,", cell))


def strip_trailing_blanks(cells: list[str]) -> list[str]:
    """Return `cells` without the blank ones at the end."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]
