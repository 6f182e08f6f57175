"""Parses a table's positions, orientations, joint angles and objects to SI units."""

import re

import numpy as np
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.demonstrations.csv.cell_parsing import is_missing, parse_numbers
from cvae_dmp_planner.demonstrations.csv.columns import MATRIX, PoseColumns
from cvae_dmp_planner.demonstrations.csv.table import Table
from cvae_dmp_planner.demonstrations.csv.titles import (
    ANGLE_UNITS,
    ANGLES,
    LENGTH_UNITS,
    QUATERNION,
    ROTATION_VECTOR,
    Column,
)
from cvae_dmp_planner.demonstrations.read_report import ReadReport
from cvae_dmp_planner.demonstrations.screening import SampleScreen
from cvae_dmp_planner.demonstrations.track import Track
from cvae_dmp_planner.errors import DemonstrationError

_OBJECT_ROWS = 200  # that are searched for an object's first valid pose
_QUANTITY_SYMBOL = re.compile(r"[afmtvw]|tau|dp|wrench|twist", re.IGNORECASE)
_MAX_OBJECT_SPEED = 2.0  # m/s, as a median
_MAX_OBJECT_COORDINATE = 20.0  # m


def parse_positions(table: Table, columns: list[Column]) -> Array:
    """Return the positions (rows, dimensions) in m, with NaN in the rows that have none."""
    # The axes of a numbered series may have any unit.
    is_series = len(columns[0].name) > 1
    scales = [
        (LENGTH_UNITS | ANGLE_UNITS).get(column.unit, 1.0) if is_series else column.get_scale(LENGTH_UNITS)
        for column in columns
    ]
    return table.parse_vectors(columns) * scales


def parse_angles(table: Table, columns: list[Column]) -> Array:
    """Return the angles (rows, len(columns)) in rad, with NaN in the rows that have none."""
    scales = [column.get_scale(ANGLE_UNITS) for column in columns]
    # A unit on only some of the angles is probably an omission.
    if len(set(scales)) > 1 and (unitless := [column for column in columns if not column.unit]):
        raise DemonstrationError(
            f"column {unitless[0].title!r} names no unit, though the angles beside it are in degrees"
        )
    angles = table.parse_vectors(columns) * scales
    for row, index in np.argwhere(np.abs(angles) > 2 * np.pi + 0.1):
        if not columns[index].unit:
            title = columns[index].title
            raise DemonstrationError(
                f"{table.locate_row(row)}: column {title!r} is {angles[row, index]:g}, above 2 pi "
                f"in radians; name the unit, as in '{title} [deg]'"
            )
    return angles


def parse_orientations(table: Table, columns: list[Column]) -> Array | None:
    """Return xyzw quaternions (rows, 4), which are zero or NaN in the rows that have none."""
    if not columns:
        return None
    names = tuple(column.name for column in columns)
    if names == QUATERNION:
        quaternions = table.parse_vectors(columns)
        # Position-only trackers often publish an all-zero quaternion.
        return quaternions if np.nan_to_num(quaternions).any() else None
    values = table.parse_vectors(columns) if names == MATRIX else parse_angles(table, columns)
    is_valid = np.isfinite(values).all(axis=1)
    if names == MATRIX:
        is_valid &= values.any(axis=1)
        matrices = values[is_valid].reshape(-1, 3, 3)
        errors = np.abs(matrices @ matrices.swapaxes(1, 2) - np.eye(3)).max(axis=(1, 2))
        if len(rows := np.flatnonzero(is_valid)[(errors > 0.05) | (np.linalg.det(matrices) < 0)]):
            raise DemonstrationError(f"{table.locate_row(rows[0])}: r11 to r33 are not a rotation matrix")
        rotations = Rotation.from_matrix(matrices)
    elif names == ROTATION_VECTOR:
        rotations = Rotation.from_rotvec(values[is_valid])
    else:
        sequence = "xyz" if names == ANGLES else names[0].split("_")[1].upper()
        if re.search(r"(.)\1", sequence):
            raise DemonstrationError(f"column {columns[0].title!r} repeats an axis in succession")
        rotations = Rotation.from_euler(sequence, values[is_valid])
    quaternions = np.full((len(values), 4), np.nan)
    quaternions[is_valid] = rotations.as_quat()
    return quaternions


def parse_object(
    table: Table, name: str, pose: PoseColumns, period: float, report: ReadReport
) -> Track | None:
    """Return the object's first valid pose, or None if its columns hold another quantity.

    `period` is the time in s between rows.
    """
    cells = table.columns[pose.position[0].index]
    rows = [row for row, cell in enumerate(cells) if not is_missing(cell)][:_OBJECT_ROWS] or [0]
    columns = [*pose.position, *pose.orientation]
    numbers = np.stack(
        [parse_numbers([table.columns[column.index][row] for row in rows]) for column in columns], 1
    )
    is_complete = np.isfinite(numbers).all(axis=1)
    rows = [row for row, complete in zip(rows, is_complete, strict=True) if complete or row == rows[0]]
    table = table.select_rows(rows)
    track = Track(
        period * np.array(rows),
        parse_positions(table, pose.position),
        parse_orientations(table, pose.orientation),
    )
    if len(rows) > 1 and not pose.orientation and not pose.position[0].title.startswith("'"):
        speeds = np.linalg.norm(np.diff(track.positions, axis=0), axis=1) / np.diff(track.times)
        # Larger coordinates may be an object's in mm, which must be refused and not ignored.
        is_in_metres = (
            track.positions.shape[1] == 3 and np.abs(track.positions).max() < _MAX_OBJECT_COORDINATE
        )
        is_too_fast = is_in_metres and np.median(speeds) > _MAX_OBJECT_SPEED
        if is_too_fast or (_QUANTITY_SYMBOL.fullmatch(name) and np.median(speeds) > 0):
            report.add_warning(f"ignoring {name}.x and its other axes, which change too much for an object")
            return None
    screen = SampleScreen(track.times, report, table.locate_row, f"object {name}")
    screen.drop_invalid_poses(track.positions, track.orientations)
    screen.drop_excursions(track.positions, track.orientations, must_return=False)
    return track.select_rows(screen.rows[:1])
