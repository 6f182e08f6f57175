"""Drops a recording's invalid samples, reports them, and refuses it if too much is missing."""

from collections.abc import Callable

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.demonstrations.outliers import (
    ORIENTATION_LIMITS,
    POSITION_LIMITS,
    embed_orientations,
    estimate_period,
    find_excursions,
    find_zero_rows,
)
from cvae_dmp_planner.demonstrations.read_report import ReadReport
from cvae_dmp_planner.demonstrations.track import Track
from cvae_dmp_planner.errors import DemonstrationError

MAX_GAP = 1.0  # s without a sample
_MAX_DROPPED_GAP = 0.5  # s
_REPORTED_GAP = 0.25  # s
_MAX_GAP_DISTANCE, _MAX_GAP_ANGLE = 0.05, 0.5  # m and rad that the tool may move during such a gap
_MAX_DROPPED_FRACTION = 0.25
_LISTED_ROWS = 5


class SampleScreen:
    """The valid `rows` among the samples at `times` (n,) in s.

    `locate` names a row for messages, as in "line 7", and `source` the stream, if the file has several.
    """

    def __init__(
        self, times: Array, report: ReadReport, locate: Callable[[int], str], source: str = ""
    ) -> None:
        self.times, self.rows = times, np.arange(len(times))
        self._report, self._locate, self._prefix = report, locate, f"{source}: " if source else ""
        self._causes: list[str] = []

    def drop_rows(self, is_invalid: np.ndarray, cause: str) -> None:
        """Drop and report the remaining rows that the mask `is_invalid` selects among them."""
        if not len(dropped := self.rows[is_invalid]):
            return
        self.rows = self.rows[~is_invalid]
        locations = ", ".join(map(self._locate, dropped[:_LISTED_ROWS])) + " ..." * (
            len(dropped) > _LISTED_ROWS
        )
        self._causes.append(f"{len(dropped)} sample{'s' * (len(dropped) > 1)} with {cause} ({locations})")
        self._report.add_warning(f"{self._prefix}dropped {self._causes[-1]}")
        if not len(self.rows):
            self.check_completeness()

    def drop_invalid_values(self, values: Array, name: str) -> None:
        """Drop the rows of `values` (n, d), called `name`, that are not finite or are a placeholder of zeros."""
        self.drop_rows(~np.isfinite(values[self.rows]).all(axis=1), f"no {name}")
        self.drop_rows(find_zero_rows(self.times[self.rows], values[self.rows]), f"all-zero {name}")

    def drop_invalid_poses(self, positions: Array, orientations: Array | None) -> None:
        """Drop the rows without a valid position (n, d) or quaternion (n, 4)."""
        self.drop_invalid_values(positions, "position")
        if orientations is not None:
            norms = np.linalg.norm(orientations[self.rows], axis=1)
            self.drop_rows(~np.isfinite(norms) | (norms < 1e-6), "a zero or missing quaternion")

    def drop_excursions(self, positions: Array, orientations: Array | None, must_return: bool = True) -> None:
        """Drop the rows that jump away and back. With `must_return`, a lasting impossible jump is an error."""
        channels = [
            ("position", positions, POSITION_LIMITS),
            ("orientation", orientations, ORIENTATION_LIMITS),
        ]
        for name, channel, limits in channels:
            if channel is None:
                continue
            values = channel[self.rows] if name == "position" else embed_orientations(channel[self.rows])
            is_outlier, jumps = find_excursions(self.times[self.rows], values, limits)
            # Only a 3-D path is known to be a tool's; a drawing jumps where the pen is lifted.
            if must_return and jumps and (name == "orientation" or values.shape[1] == 3):
                distance = np.linalg.norm(values[jumps[0]] - values[jumps[0] - 1])
                size = (
                    f"{distance:.2g} m"
                    if name == "position"
                    else f"{np.degrees(2 * np.arcsin(min(distance / 2, 1))):.0f} degrees"
                )
                location = self._locate(int(self.rows[jumps[0]]))
                raise DemonstrationError(
                    f"{self._prefix}the {name} jumps by {size} at {location} and does not "
                    "return; no arm or hand moves like that. Cut the recording there, or record it again"
                )
            self.drop_rows(is_outlier, f"an impossible jump in {name}")

    def check_completeness(self) -> None:
        """Refuse a recording of which too large a fraction was dropped."""
        if len(self.times) - len(self.rows) > _MAX_DROPPED_FRACTION * len(self.times):
            raise DemonstrationError(
                f"{self._prefix}too much is missing: over {_MAX_DROPPED_FRACTION:.0%} of the {len(self.times)} "
                f"samples are invalid: {'; '.join(self._causes)}"
            )

    def check_gaps(self, track: Track) -> None:
        """Refuse a long gap in which the tool moves, and report a short one. `track` has the valid rows."""
        if len(track.times) < 2:
            return
        gaps, distances = np.diff(track.times), np.linalg.norm(np.diff(track.positions, axis=0), axis=1)
        is_moving = distances > _MAX_GAP_DISTANCE * max(1.0, np.ptp(track.positions, axis=0).max())
        if track.orientations is not None:
            is_moving |= (
                np.linalg.norm(np.diff(embed_orientations(track.orientations), axis=0), axis=1)
                > _MAX_GAP_ANGLE
            )
        has_dropped = np.diff(self.rows) > 1
        is_gap = (
            is_moving & (gaps > _REPORTED_GAP) & (has_dropped | (gaps > 10 * estimate_period(track.times)))
        )
        if not is_gap.any():
            return
        excess = np.where(is_gap, gaps - np.where(has_dropped, _MAX_DROPPED_GAP, MAX_GAP), -np.inf)
        row = int(excess.argmax())
        location = self._locate(int(self.rows[row]))
        problem = (
            f"{self._prefix}there is no pose for {gaps[row]:.3g} s after {location}, while the "
            f"tool moves {distances[row]:.2g} m"
        )
        if excess[row] > 1e-9:
            raise DemonstrationError(f"{problem}; too much is missing")
        self._report.add_warning(f"{problem}; that part is interpolated")

    def select_motion(self, track: Track) -> Track:
        """Return the valid samples of a tool's or hand's `track`, which has all rows."""
        self.drop_invalid_poses(track.positions, track.orientations)
        self.drop_excursions(track.positions, track.orientations)
        self.check_completeness()
        self.check_gaps(track := track.select_rows(self.rows))
        return track


def restore_zero_stamps(stamps: np.ndarray) -> tuple[np.ndarray, int]:
    """Replace the stamps (n,) that are 0 because the clock was not set yet, and count them.

    They get the times at which the steady rate of the others puts them. A clock that starts at 0 is unchanged.
    """
    set_rows = np.flatnonzero(stamps)
    if len(set_rows) < 2 or len(set_rows) == len(stamps):
        return stamps, 0
    first = stamps[set_rows[0]]
    offsets = (stamps[set_rows] - first).astype(float)
    intervals = np.diff(offsets)
    period = estimate_period(offsets)
    # A clock that runs through 0 has its other stamps near it.
    if (
        abs(first) <= max(10 * period, 2 * intervals.max())
        or first < 0 < stamps[-1]
        or len(set_rows) < _LISTED_ROWS
    ):
        return stamps, 0
    rows = np.flatnonzero(stamps == 0)
    restored = stamps.copy()
    estimates = np.interp(rows, set_rows, offsets) + period * (rows - rows.clip(set_rows[0], set_rows[-1]))
    restored[rows] = first + estimates.astype(stamps.dtype)
    return restored, len(rows)


def format_restored_stamps(count: int) -> str:
    """Describe the result of `restore_zero_stamps`."""
    return f"{count} sample{'s' * (count > 1)} stamped 0 got the time that the sampling rate gives"
