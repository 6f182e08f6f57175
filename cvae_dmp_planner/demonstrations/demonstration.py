"""One recording of one task."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvae_dmp_planner.core.arrays import MAX_MAGNITUDE, Array, as_array, as_quaternion, as_vector, check_rows
from cvae_dmp_planner.core.waypoint import Vector, Waypoint
from cvae_dmp_planner.errors import DemonstrationError, InvalidRequestError

MAX_SAMPLES = 1_000_000
MAX_DIMENSIONS = 64
DURATION_RANGE = (1e-3, 1800.0)
UNTIMED_DURATION = 5.0


class Demonstration:
    """Validated, read-only copies of a recording's channels, one row per sample.

    `positions` is (samples, dimensions) in m. `times` (samples,) is in s from any origin; without it, the
    samples are assumed to be uniform over 5 s. `orientations` is (samples, 4) xyzw quaternions, and `gripper`
    (samples,) runs from 0 (closed) to 1 (open). `objects` gives the pose of each named object at the start of
    the recording. `holding` (samples,) is 1 where the gripper reported contact, otherwise 0.
    """

    def __init__(
        self,
        positions: ArrayLike,
        times: ArrayLike | None = None,
        orientations: ArrayLike | None = None,
        gripper: ArrayLike | None = None,
        objects: Mapping[str, Waypoint | Vector] | None = None,
        holding: ArrayLike | None = None,
    ) -> None:
        self.positions = _validate_positions(positions)
        sample_count, dimensions = self.positions.shape
        self.times = None if times is None else _validate_times(times, sample_count)
        self.orientations = (
            None if orientations is None else _validate_orientations(orientations, sample_count)
        )
        self.gripper = None if gripper is None else _validate_gripper(gripper, sample_count)
        if holding is not None and gripper is None:
            raise DemonstrationError("holding requires gripper, which is None")
        self.holding = None if holding is None else _validate_holding(holding, sample_count)
        self.objects = _validate_objects({} if objects is None else objects, dimensions)
        channels = (self.positions, self.orientations, self.gripper)
        if not any(np.ptp(channel, axis=0).max() > 1e-9 for channel in channels if channel is not None):
            raise DemonstrationError("there is no motion: every sample is the same")

    @property
    def duration(self) -> float:
        """The duration in s."""
        return UNTIMED_DURATION if self.times is None else float(self.times[-1] - self.times[0])

    def format_channels(self) -> str:
        """Describe the channels, as in "3-D position, orientation"."""
        optional = {"orientation": self.orientations, "gripper": self.gripper}
        present = [name for name, channel in optional.items() if channel is not None]
        return ", ".join([f"{self.positions.shape[1]}-D position", *present])

    def __repr__(self) -> str:
        return f"<Demonstration: {len(self.positions)} samples of {self.format_channels()} in {self.duration:g} s>"


def _validate_channel(
    value: ArrayLike, shape: tuple[int, ...], name: str, limit: float = MAX_MAGNITUDE
) -> Array:
    array = np.array(as_array(value, name, DemonstrationError), order="C")
    if array.shape not in (shape, (*shape, 1)):
        raise DemonstrationError(f"{name} must have shape {shape}, one row per position, not {array.shape}")
    array = array.reshape(shape)
    check_rows(array, name, DemonstrationError, limit)
    array.flags.writeable = False
    return array


def _validate_positions(value: ArrayLike) -> Array:
    positions = as_array(value, "positions", DemonstrationError)
    if positions.ndim != 2 or not 1 <= positions.shape[1] <= MAX_DIMENSIONS:
        raise DemonstrationError(
            f"positions must have shape (samples, 1 to {MAX_DIMENSIONS} dimensions), not {positions.shape}"
        )
    if not 2 <= len(positions) <= MAX_SAMPLES:
        raise DemonstrationError(
            f"a demonstration needs 2 to {MAX_SAMPLES:,} samples, not {len(positions):,}"
        )
    return _validate_channel(positions, positions.shape, "positions")


def _validate_times(value: ArrayLike, sample_count: int) -> Array:
    times = _validate_channel(value, (sample_count,), "times", limit=np.inf)
    if len(decreasing_rows := np.flatnonzero(np.diff(times) < 0)):
        row = decreasing_rows[0] + 1
        raise DemonstrationError(f"time runs backwards at row {row + 1}: {times[row - 1]} then {times[row]}")
    min_duration, max_duration = DURATION_RANGE
    if not min_duration <= times[-1] - times[0] <= max_duration:
        raise DemonstrationError(
            f"the times span {times[-1] - times[0]:g} s, outside {min_duration:g} to {max_duration:g} s; "
            "are they in seconds?"
        )
    return times


def _validate_orientations(value: ArrayLike, sample_count: int) -> Array:
    orientations = _validate_channel(value, (sample_count, 4), "orientations")
    if len(zero_rows := np.flatnonzero(np.linalg.norm(orientations, axis=1) < 1e-6)):
        raise DemonstrationError(f"orientations: row {zero_rows[0] + 1} is a zero quaternion")
    return orientations


def _validate_gripper(value: ArrayLike, sample_count: int) -> Array:
    gripper = _validate_channel(value, (sample_count,), "gripper")
    if len(invalid_rows := np.flatnonzero(np.abs(gripper - 0.5) > 0.5 + 1e-9)):
        raise DemonstrationError(
            f"gripper: row {invalid_rows[0] + 1} is {gripper[invalid_rows[0]]:g}, outside 0 (closed) to 1 (open)"
        )
    return gripper


def _validate_holding(value: ArrayLike, sample_count: int) -> Array:
    holding = _validate_channel(value, (sample_count,), "holding")
    if len(invalid_rows := np.flatnonzero((holding != 0) & (holding != 1))):
        raise DemonstrationError(
            f"holding: row {invalid_rows[0] + 1} is {holding[invalid_rows[0]]:g}, not 0 or 1"
        )
    return holding


def _validate_objects(objects: Any, dimensions: int) -> dict[str, Waypoint]:
    if not isinstance(objects, Mapping) or not all(isinstance(name, str) and name for name in objects):
        raise DemonstrationError("objects must map each object's name to its Waypoint")
    poses = {}
    for name, pose in objects.items():
        position, orientation = (
            (pose.position, pose.orientation) if isinstance(pose, Waypoint) else (pose, None)
        )
        try:
            poses[name] = Waypoint(
                as_vector(position, dimensions, f"object {name!r} position").copy(),
                None if orientation is None else as_quaternion(orientation, f"object {name!r} orientation"),
            )
        except InvalidRequestError as error:
            raise DemonstrationError(str(error)) from None
    return poses
