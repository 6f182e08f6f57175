"""Options for ambiguous recordings, and the robot that they are read for."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.errors import ConfigurationError, DemonstrationError
from cvae_dmp_planner.robot.model import Robot
from cvae_dmp_planner.robot.poses import quaternion_of
from cvae_dmp_planner.robot.robot_loader import DEFAULT_ROBOT, build_robot
from cvae_dmp_planner.settings import RobotSettings, load_settings, read_parameter_file

# A recording below all of these is stationary: m, quaternion distance, fraction of the gripper's stroke.
_MIN_MOTION = (1e-3, 5e-3, 0.05)


@dataclass(frozen=True)
class ReadOptions:
    """How to read recordings. An option that applies to none of the files is an error.

    `pose_topic`, `tool_frame`, `gripper_topic` and `gripper_joint` choose among a bag's topics or a table's columns.
    `base_frame` is the frame at the robot's base. `gripper_range` holds the gripper's readings when closed and when
    open. `robot` is "ur10", the path of a parameter file, or "" to assume a UR10 where the joints have a UR's names;
    unless it is None, 3-D paths must be plausible for it. `ignored_objects` names the objects to omit. `columns` maps
    a table's columns to channels, as in "t[ms]=2,x[mm]=7,y[mm],z[mm]".
    """

    pose_topic: str = ""
    tool_frame: str = ""
    base_frame: str = ""
    gripper_topic: str = ""
    gripper_joint: str = ""
    gripper_range: tuple[float, float] | None = None
    robot: str | RobotSettings | None = None
    ignored_objects: tuple[str, ...] = ()
    columns: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.columns, str):
            raise DemonstrationError(f"columns must be a string such as 't,x,y,z', not {self.columns!r}")
        limits = self.gripper_range
        if limits is not None and not (len(limits) == 2 and 0 < abs(limits[1] - limits[0]) < np.inf):
            raise DemonstrationError(
                f"gripper_range must be two different numbers, closed and open, not {limits}"
            )

    @cached_property
    def robot_model(self) -> Robot:
        """The robot that joint columns belong to."""
        if isinstance(self.robot, RobotSettings):
            return build_robot(self.robot)
        if not self.robot or self.robot == DEFAULT_ROBOT:
            return build_robot(load_recording_robot())
        if not (path := Path(self.robot).expanduser()).is_file():
            raise ConfigurationError(
                f"robot {self.robot!r} is neither {DEFAULT_ROBOT!r} nor a parameter file"
            )
        return build_robot(load_recording_robot(read_parameter_file(path)))

    @property
    def names_robot(self) -> bool:
        """Whether the caller has said which arm was recorded."""
        return bool(self.robot)

    def list_given(self) -> list[str]:
        """Return the names of the options that are set, other than `robot`."""
        return [field.name for field in fields(self) if field.name != "robot" and getattr(self, field.name)]

    def compute_tool_path(self, joints: Array) -> tuple[Array, Array]:
        """Return tool positions (n, 3) in m and xyzw quaternions (n, 4) for `joints` (n, joint count) in rad."""
        if (max_angle := np.abs(joints).max()) > 2 * np.pi + 0.1:
            raise DemonstrationError(
                f"a joint angle is {max_angle:g}, above 2 pi; joint angles must be in radians"
            )
        # In chunks, since the poses of all links need 900 bytes per row.
        chunks = np.array_split(joints, len(joints) // 5000 + 1)
        poses = np.concatenate(
            [self.robot_model.kinematics.compute_tool_poses(chunk).copy() for chunk in chunks]
        )
        return poses[:, :3, 3], quaternion_of(poses)

    def check_plausibility(self, recording: Demonstration) -> None:
        """Reject a 3-D recording that is too large for `robot` in m, or that is stationary."""
        if self.robot is None or recording.positions.shape[1] != 3:
            return
        reach = self.robot_model.kinematics.max_reach
        span, distance = np.ptp(recording.positions, axis=0).max(), np.abs(recording.positions).max()
        if span > 2 * reach or distance > 5 * reach:
            raise DemonstrationError(
                f"the path spans {span:.4g} and has a coordinate of {distance:.4g}: too large to be in metres for "
                f"an arm that reaches {reach:.2f} m. Name the unit in the header or in --columns, as in 'x [mm]', "
                "or, if it is for no robot, use --no-robot"
            )
        for name, pose in recording.objects.items():
            if (max_coordinate := np.abs(pose.position).max()) > 5 * reach:
                raise DemonstrationError(
                    f"object {name!r} has a coordinate of {max_coordinate:.4g}: too large to be in metres for an arm "
                    f"that reaches {reach:.2f} m. Name the unit in the header, as in '{name}.x [mm]'"
                )
        orientations = recording.orientations
        channels = (
            recording.positions,
            None if orientations is None else np.abs(orientations),
            recording.gripper,
        )
        if all(
            channel is None or np.ptp(channel, axis=0).max() < threshold
            for channel, threshold in zip(channels, _MIN_MOTION, strict=True)
        ):
            raise DemonstrationError(f"there is no motion: the tool moves only {1000 * span:.2g} mm")


def load_recording_robot(overrides: Mapping[str, Any] | None = None) -> RobotSettings:
    """Return the robot that files are read for. Joint recordings come from hardware, so it has that mounting."""
    return load_settings({"real_cell": True, **(overrides or {})}).robot


def format_option(name: str) -> str:
    """Format the option `name` with both its Python and its command-line spelling."""
    return f"{name} (--{name.replace('_', '-')})"
