"""Builds a `Robot` from its name or its parameters. Nothing else outside `ur/` chooses an implementation."""

from pathlib import Path

import numpy as np

from cvae_dmp_planner.core.arrays import format_vector
from cvae_dmp_planner.errors import ConfigurationError
from cvae_dmp_planner.robot.gripper import Robotiq2F85
from cvae_dmp_planner.robot.limits import REAL_TOOL_SPEED, Limits
from cvae_dmp_planner.robot.model import Robot
from cvae_dmp_planner.robot.ur.calibration_file import read_calibration
from cvae_dmp_planner.robot.ur.ur_kinematics import JOINT_NAMES
from cvae_dmp_planner.robot.ur.ur_model import DEFAULT_URDF, fit_kinematics
from cvae_dmp_planner.robot.urdf import Urdf
from cvae_dmp_planner.settings import RobotSettings, format_unit_hint, load_settings, read_parameter_file
from cvae_dmp_planner.storage.files import PathLike

DEFAULT_ROBOT = "ur10"
URDF_ROUNDING = 1.001


def load_robot(name: PathLike = DEFAULT_ROBOT) -> Robot:
    """Load the robot `name`: "ur10", or the path of a parameter file as the nodes take for `config`."""
    if name == DEFAULT_ROBOT:
        return build_robot(load_settings().robot)
    if not (path := Path(name).expanduser()).is_file():
        raise ConfigurationError(f"robot {str(name)!r} is neither {DEFAULT_ROBOT!r} nor a parameter file")
    return build_robot(load_settings(read_parameter_file(path)).robot)


def get_joint_names() -> tuple[str, ...]:
    """Return the joint names of every robot that `build_robot` supports, without reading a URDF."""
    return JOINT_NAMES


def build_robot(settings: RobotSettings) -> Robot:
    """Build the robot that `settings` describe, or raise a ConfigurationError that names the parameter."""
    for name in ("home", "max_velocities", "max_accelerations"):
        if len(values := getattr(settings, name)) != len(JOINT_NAMES):
            raise ConfigurationError(
                f"parameter {name} must be {len(JOINT_NAMES)} numbers, not {list(values)}"
            )
    urdf = Urdf(settings.urdf or DEFAULT_URDF, JOINT_NAMES)
    nominal = fit_kinematics(urdf, settings.tool_offset, settings.gripper_yaw)
    for joint, limit, maximum in zip(JOINT_NAMES, settings.max_velocities, urdf.max_velocities, strict=True):
        if limit > maximum * URDF_ROUNDING:
            hint = format_unit_hint("rad/s") if limit > 1.5 * maximum else ""
            raise ConfigurationError(
                f"parameter max_velocities gives {joint} {limit:g} rad/s, above the {maximum:g} of its urdf{hint}"
            )
    limits = Limits(
        urdf.min_positions,
        urdf.max_positions,
        np.array(settings.max_velocities),
        np.array(settings.max_accelerations),
        settings.max_tool_speed or (REAL_TOOL_SPEED if settings.real_cell else np.inf),
        read_calibration(settings.calibration, nominal) if settings.calibration else nominal,
    )
    home = np.array(settings.home)
    if not limits.contains_positions(home):
        raise ConfigurationError(
            f"parameter home, {format_vector(home)}, is outside the joint limits of the urdf"
        )
    return Robot(
        urdf.name.upper(),
        home,
        Robotiq2F85(settings.tool_offset, settings.gripper_yaw),
        limits,
        nominal,
        urdf,
    )
