"""Converts a gripper's readings to its opening, in tables and bags."""

from contextlib import suppress

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.demonstrations.fitting import has_grasp
from cvae_dmp_planner.demonstrations.read_options import format_option
from cvae_dmp_planner.errors import DemonstrationError
from cvae_dmp_planner.robot.gripper import Robotiq2F85

# Readings when closed and when open. The last two are a 2F-85's, in its ROS 2 and its ROS 1 description.
KNOWN_GRIPPER_JOINTS = {
    Robotiq2F85.finger_joints[0]: (0.0, Robotiq2F85.stroke / 2),
    "robotiq_85_left_knuckle_joint": (0.7929, 0.0),
    "finger_joint": (0.8, 0.0),
}
RANGE_TOLERANCE = 0.05  # of the stroke, by which a reading may exceed its range
# Measured fingers stop on the object, and commanding exactly that width would apply no force.
_GRASP_PRELOAD = 0.05
_MAX_GRIPPER_WIDTH = 0.2  # m


def check_gripper_scale(name: str, readings: Array) -> None:
    """Reject `readings` that look like a width in m, which would be read as closed throughout."""
    if np.ptp(readings) > 1e-3 and readings.max() <= _MAX_GRIPPER_WIDTH:
        raise DemonstrationError(
            f"{name} runs only from {readings.min():.4g} to {readings.max():.4g}, like a width in metres; give "
            f"its readings when closed and when open with {format_option('gripper_range')}"
        )


def normalize_readings(name: str, readings: Array, limits: tuple[float, float] | None) -> Array:
    """Map `readings` (n,) from `limits`, closed and open, to 0 and 1. `name` is their source."""
    opening = None if limits is None else (readings - limits[0]) / (limits[1] - limits[0])
    if opening is None or np.abs(opening - 0.5).max() > 0.5 + RANGE_TOLERANCE:
        raise DemonstrationError(
            f"{name} runs from {readings.min():.4g} to {readings.max():.4g}; give its readings when "
            f"closed and when open with {format_option('gripper_range')}"
        )
    return opening.clip(0.0, 1.0)


def add_preload(opening: Array) -> Array:
    """Return a measured `opening` (n,), closed further at its minimum so that replaying it applies force."""
    low, high = opening.min(), opening.max()
    if high - low <= 2 * _GRASP_PRELOAD:
        return opening
    return np.interp(opening, [low, high], [max(low - _GRASP_PRELOAD, 0.0), high])


def preload_unless_grasping(recording: Demonstration) -> Demonstration:
    """Preload a measured gripper. Planning closes a grasp further itself, so that must not be preloaded too."""
    with suppress(DemonstrationError):  # A recording that cannot be fitted is refused when it is learned.
        if recording.gripper is not None and not has_grasp(recording):
            return Demonstration(
                recording.positions,
                recording.times,
                recording.orientations,
                add_preload(recording.gripper),
                recording.objects,
                recording.holding,
            )
    return recording
