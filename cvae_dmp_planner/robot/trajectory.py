"""Trajectories of the arm's joints and of the gripper."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import QUINTIC_HERMITE_MATRIX
from cvae_dmp_planner.errors import InvalidTrajectoryError

MAX_POINTS = 100_000
MAX_DURATION = 3600.0  # s

_COEFFICIENT_COUNT = 6
_DIFFERENTIATION = np.diag(np.arange(1.0, _COEFFICIENT_COUNT), k=1)
_DERIVATIVES = np.stack([np.eye(_COEFFICIENT_COUNT), _DIFFERENTIATION, _DIFFERENTIATION @ _DIFFERENTIATION])
# A quintic's peaks are within 0.3% of its largest value at 33 uniform samples.
_PEAK_SAMPLING = np.vander(np.linspace(0, 1, 33), _COEFFICIENT_COUNT, increasing=True) @ _DERIVATIVES
_SEGMENTS_PER_CHUNK = 1024


class JointState(NamedTuple):
    """Arrays (joints,) or (n, joints) in rad, rad/s and rad/s^2."""

    positions: Array
    velocities: Array
    accelerations: Array

    @classmethod
    def at_rest(cls, positions: ArrayLike) -> Self:
        """Return the state at `positions` (joints,) with zero velocity and acceleration."""
        positions = np.array(positions, dtype=float)
        return cls(positions, np.zeros(positions.shape), np.zeros(positions.shape))

    @property
    def is_moving(self) -> bool:
        """Whether any joint's speed exceeds 1e-6 rad/s."""
        return bool(np.abs(self.velocities).max() > 1e-6)


class Extremes(NamedTuple):
    """Arrays (segments, joints): the range of the position, and the peak speed and acceleration."""

    lowest: Array
    highest: Array
    speed: Array
    acceleration: Array


@dataclass(frozen=True, eq=False)
class JointTrajectory:
    """Points (n, joints) in rad, rad/s and rad/s^2 at `times` (n,) in s, interpolated by quintics.

    Before the first time and after the last, the state is that of the end point.
    """

    times: Array
    positions: Array
    velocities: Array
    accelerations: Array

    def __post_init__(self) -> None:
        check_times(self.times, "the trajectory", min_count=2)
        shape = (len(self.times), self.positions.shape[-1])
        for name in JointState._fields:
            check_values(getattr(self, name), shape, f"the trajectory's {name}")

    @classmethod
    def from_end_states(cls, start: JointState, end: JointState, duration: float) -> Self:
        """Return the single quintic from `start` to `end` in `duration` s."""
        return cls(np.array([0.0, duration]), *(np.array(pair) for pair in zip(start, end, strict=True)))

    @classmethod
    def from_line(cls, start: Array, end: Array) -> Self:
        """Return the rest-to-rest line between joint positions (joints,), with a duration of 1 s."""
        return cls.from_end_states(JointState.at_rest(start), JointState.at_rest(end), 1.0)

    @classmethod
    def from_decaying_offset(cls, offset: JointState, duration: float) -> Self:
        """Return the quintic from the state `offset` to zero in `duration` s."""
        return cls.from_end_states(offset, JointState.at_rest(np.zeros(len(offset.positions))), duration)

    @property
    def duration(self) -> float:
        """The time in s of the last point."""
        return float(self.times[-1])

    @cached_property
    def digest(self) -> str:
        """A hash that is unchanged by a round trip through a message."""
        digest = hashlib.blake2b(self.positions.tobytes(), digest_size=8)
        digest.update(np.round(self.times * 1e9).tobytes())
        return digest.hexdigest()

    def get_state(self, index: int | slice) -> JointState:
        """Return the state of the point, or of the points, at `index`."""
        return JointState(self.positions[index], self.velocities[index], self.accelerations[index])

    def sample_states(self, times: ArrayLike) -> JointState:
        """Return the state (..., joints) at `times` (...) in s."""
        powers, coefficients, durations = self._find_segments(times)
        return JointState(
            *(
                (powers @ _DERIVATIVES[order] @ coefficients)[..., 0, :] / durations**order
                for order in range(3)
            )
        )

    def sample_positions(self, times: ArrayLike) -> Array:
        """Return the positions (..., joints) in rad at `times` (...) in s."""
        powers, coefficients, _ = self._find_segments(times)
        return (powers @ coefficients)[..., 0, :]

    def trim_before(self, time: float) -> Self:
        """Return the same motion from `time` in s on, but at least its last millisecond."""
        min_step = min(1e-3, np.diff(self.times).min() / 2)
        time = min(max(time, self.times[0]), self.times[-1] - 2 * min_step)
        is_later = self.times > time + min_step
        columns = zip(self.sample_states(time), self.get_state(slice(None)), strict=True)
        return type(self)(
            np.append(time, self.times[is_later]),
            *(np.vstack([first, rows[is_later]]) for first, rows in columns),
        )

    def truncate_points(self, point_count: int) -> Self:
        """Return the trajectory of the first `point_count` points."""
        return type(self)(self.times[:point_count], *self.get_state(slice(point_count)))

    def concatenate(self, other: "JointTrajectory") -> Self:
        """Return this trajectory from time 0, followed by `other`, whose first point replaces this one's last."""
        times = np.append(self.times[:-1], self.duration + other.times) - self.times[0]
        columns = zip(self.get_state(slice(-1)), other.get_state(slice(None)), strict=True)
        return type(self)(times, *map(np.vstack, columns))

    def scale_time(self, factor: float) -> Self:
        """Return the same path with all times multiplied by `factor`."""
        return type(self)(
            self.times * factor, self.positions, self.velocities / factor, self.accelerations / factor**2
        )

    @cached_property
    def extremes(self) -> Extremes:
        """The extreme values within each segment."""
        chunks = []
        for begin in range(0, len(self.times) - 1, _SEGMENTS_PER_CHUNK):
            coefficients = self._coefficients[:, begin : begin + _SEGMENTS_PER_CHUNK]
            values = _PEAK_SAMPLING @ coefficients.reshape(_COEFFICIENT_COUNT, -1)
            low, high = values.min(axis=1), values.max(axis=1)
            extremes = np.stack([low[0], high[0], *np.maximum(-low[1:], high[1:])])
            chunks.append(extremes.reshape(4, *coefficients.shape[1:]))
        lowest, highest, speed, acceleration = np.concatenate(chunks, axis=1)
        durations = np.diff(self.times)[:, None]
        return Extremes(lowest, highest, speed / durations, acceleration / durations**2)

    @cached_property
    def _coefficients(self) -> Array:
        """(power, segment, joint), for a time that runs from 0 to 1 in each segment."""
        durations = np.diff(self.times)[:, None]
        # Relative to each segment's start, so that the rounding error does not grow with the joint angle.
        boundary_values = np.array(
            [
                np.zeros_like(self.positions[1:]),
                self.velocities[:-1] * durations,
                self.accelerations[:-1] * durations**2,
                np.diff(self.positions, axis=0),
                self.velocities[1:] * durations,
                self.accelerations[1:] * durations**2,
            ]
        )
        coefficients = QUINTIC_HERMITE_MATRIX @ boundary_values.reshape(_COEFFICIENT_COUNT, -1)
        coefficients = coefficients.reshape(boundary_values.shape)
        coefficients[0] = self.positions[:-1]
        return coefficients

    def _find_segments(self, times: ArrayLike) -> tuple[Array, Array, Array]:
        clamped_times: Array = np.maximum(times, self.times[0])
        times = np.minimum(clamped_times, self.times[-1])
        segments = np.searchsorted(self.times[1:-1], times, side="right")
        durations = self.times[segments + 1] - self.times[segments]
        fractions = (times - self.times[segments]) / durations
        powers = fractions[..., None, None] ** np.arange(_COEFFICIENT_COUNT)
        return powers, self._coefficients.swapaxes(0, 1)[segments], durations[..., None]


@dataclass(frozen=True, eq=False)
class GripperTrajectory:
    """Openings (n,) from 0 to 1 at `times` (n,) in s, interpolated linearly.

    From a point where `grips` (n,) is true to the next, the gripper must hold an object.
    """

    times: Array
    openings: Array
    grips: np.ndarray

    def __post_init__(self) -> None:
        check_times(self.times, "the gripper trajectory", min_count=1)
        check_values(self.openings, self.times.shape, "the gripper trajectory's positions")
        for opening in (self.openings.min(), self.openings.max()):
            check_opening(opening)

    def sample_opening(self, time: float) -> float:
        """Return the opening at `time` in s."""
        return float(np.interp(time, self.times, self.openings))

    def requires_grasp(self, time: float) -> bool:
        """Return whether an object must be held at `time` in s."""
        return bool(time >= self.times[0] and self.grips[np.searchsorted(self.times, time, side="right") - 1])

    def find_release_time(self, opening: float) -> float:
        """Return the time in s of the last point before the opening exceeds `opening`, or infinity."""
        is_wider = self.openings > opening
        return float(self.times[max(int(is_wider.argmax()) - 1, 0)]) if is_wider.any() else np.inf

    def remove_redundant_points(self) -> Self:
        """Return the same motion without the interior points of constant intervals."""
        changes = (np.abs(np.diff(self.openings)) > 1e-9) | np.diff(self.grips)
        keep = np.append(True, changes) | np.append(changes, True)
        return type(self)(self.times[keep], self.openings[keep], self.grips[keep])


def check_opening(opening: float) -> None:
    """Raise InvalidTrajectoryError unless `opening` is from 0 to 1."""
    if not 0 <= opening <= 1:
        raise InvalidTrajectoryError(
            f"the gripper opening is {opening:g}; it must be from 0 (closed) to 1 (open)"
        )


def check_times(times: Array, name: str, min_count: int) -> None:
    """Raise InvalidTrajectoryError unless `times` (n,) in s increase strictly and are within the size limits."""
    if not min_count <= len(times) <= MAX_POINTS:
        raise InvalidTrajectoryError(
            f"{name} has {len(times):,} points; it needs from {min_count} to {MAX_POINTS:,}"
        )
    is_increasing = np.diff(times) > 0
    if not is_increasing.all():
        index = int(is_increasing.argmin()) + 1
        raise InvalidTrajectoryError(
            f"time must increase along {name}, but point {index + 1} is at {times[index]:g} s, "
            f"after {times[index - 1]:g} s"
        )
    if not 0 <= times[0] <= times[-1] <= MAX_DURATION:
        raise InvalidTrajectoryError(
            f"{name} runs from {times[0]:g} s to {times[-1]:g} s; it must lie within 0 to {MAX_DURATION:g} s"
        )


def check_values(values: Array, shape: tuple[int, ...], name: str) -> None:
    """Raise InvalidTrajectoryError unless `values` has `shape` and is finite."""
    if values.shape != shape:
        raise InvalidTrajectoryError(f"{name} have shape {values.shape}, not {shape}")
    is_finite = np.abs(values) < 1e30
    if not is_finite.all():
        index = tuple(np.argwhere(~is_finite)[0])
        raise InvalidTrajectoryError(f"{name} contain {values[index]:g} at point {index[0] + 1}")
