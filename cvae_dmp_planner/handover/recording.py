"""One recorded handover and its landmark times."""

import hashlib
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from cvae_dmp_planner.core.arrays import Array, as_array
from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.demonstrations.preprocessing.cleaning import clean_demonstration
from cvae_dmp_planner.errors import DemonstrationError

MIN_DURATION = 0.2  # s
MIN_TRAVEL = 0.02  # m
MAX_TRAVEL = 5.0  # m
MAX_GAP = 0.5  # s between samples
MAX_IDLE_TIME = 0.75  # s kept before the departure and after the return


class Handover:
    """Positions (samples, 3) in m of the person's `hand` and the `robot`'s tool, in one frame with z up.

    `times` (samples,) is in s. It contains one reach, optionally with the wait before it and the retreat after
    it. Handovers of one `pair` of partners are held out together. `in_base_link` marks the frame as the robot's.
    """

    def __init__(
        self, times: ArrayLike, hand: ArrayLike, robot: ArrayLike, pair: str = "", in_base_link: bool = False
    ) -> None:
        paths = [as_array(hand, "hand", DemonstrationError), as_array(robot, "robot", DemonstrationError)]
        if paths[0].shape != paths[1].shape or paths[0].shape[1:] != (3,):
            raise DemonstrationError(
                f"hand and robot must both have shape (samples, 3), not {paths[0].shape} and {paths[1].shape}"
            )
        cleaned = clean_demonstration(
            Demonstration(np.hstack(paths), as_array(times, "times", DemonstrationError))
        )
        assert cleaned.times is not None
        self.times, self.hand, self.robot = cleaned.times, cleaned.positions[:, :3], cleaned.positions[:, 3:]
        self.pair, self.in_base_link = pair, in_base_link
        self._travel = np.linalg.norm(self.robot - self.robot[0], axis=1)
        self._validate()

    @property
    def duration(self) -> float:
        """The duration in s."""
        return float(self.times[-1])

    @property
    def has_retreat(self) -> bool:
        """Whether the robot returns towards its start."""
        return bool(self._travel[-1] < 0.6 * self._travel.max())

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the positions, which identifies a training recording under any file name."""
        return hashlib.sha256(self.hand.tobytes() + self.robot.tobytes()).hexdigest()[:16]

    @cached_property
    def meeting(self) -> int:
        """The index of the sample at which the object is transferred: the last, unless the robot retreats."""
        if not self.has_retreat:
            return len(self.times) - 1
        extended = np.flatnonzero(self._travel >= 0.9 * self._travel.max())
        return int(extended[len(extended) // 2])

    @cached_property
    def landmark_times(self) -> Array:
        """The times (6,) in s of start, departure, arrival, withdrawal, return and end, with idle time trimmed."""
        extension = self._travel / self._travel.max()
        arrival, withdrawal = np.flatnonzero(extension >= 0.9)[[0, -1]]
        departure = np.flatnonzero(extension[:arrival] <= 0.1)[-1]
        returned = withdrawal + np.flatnonzero(extension[withdrawal:] <= 0.1)
        return_index = returned[0] if len(returned) else -1
        event_times = self.times[np.array([departure, arrival, withdrawal, return_index])]
        return np.r_[
            max(event_times[0] - MAX_IDLE_TIME, 0.0),
            event_times,
            min(event_times[-1] + MAX_IDLE_TIME, self.duration),
        ]

    def at(self, times: Array) -> Array:
        """Interpolate hand and robot to (len(times), 6) in m, holding the end values. `times` is in s."""
        return CubicSpline(self.times, np.hstack([self.hand, self.robot]))(times.clip(0, self.duration))

    def __repr__(self) -> str:
        return f"<Handover: {len(self.times)} samples in {self.duration:g} s>"

    def _validate(self) -> None:
        if self.duration < MIN_DURATION:
            raise DemonstrationError(
                f"the duration is {self.duration:g} s; a handover needs at least {MIN_DURATION:g} s"
            )
        if (gaps := np.diff(self.times)).max() > MAX_GAP:
            raise DemonstrationError(
                f"there is no sample for {gaps.max():g} s from t = {self.times[gaps.argmax()]:g} s, and the limit "
                f"is {MAX_GAP:g} s; are the times in seconds?"
            )
        if not MIN_TRAVEL <= self._travel.max() <= MAX_TRAVEL:
            raise DemonstrationError(
                f"the robot travels {self._travel.max():g} m, outside {MIN_TRAVEL:g} to {MAX_TRAVEL:g} m; "
                "are the positions in metres?"
            )
        extension = self._travel / self._travel.max()
        extended = (extension > 0.6)[(extension < 0.25) | (extension > 0.6)]
        if (reach_count := np.count_nonzero(extended[1:] & ~extended[:-1])) > 1:
            raise DemonstrationError(
                f"the robot reaches out {reach_count} times; record each handover on its own"
            )
