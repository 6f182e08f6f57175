"""Derives a UR arm's kinematics from its URDF and calibration."""

import numpy as np

from cvae_dmp_planner.errors import ConfigurationError
from cvae_dmp_planner.robot.ur.ur_kinematics import UrKinematics
from cvae_dmp_planner.robot.urdf import FLANGE_LINK, Urdf

DEFAULT_URDF = "package://example-robot-data/robots/ur_description/urdf/ur10_robot.urdf"


def fit_kinematics(urdf: Urdf, tool_offset: float, gripper_yaw: float) -> UrKinematics:
    """Read the Denavit-Hartenberg lengths from `urdf`. Raise ConfigurationError unless it is a nominal UR arm."""
    # With all joints at zero the arm lies along x, so each length is a coordinate of a joint's origin.
    links = urdf.compute_link_poses(np.zeros(6))
    _, lift, elbow, wrist_1, wrist_2, wrist_3 = (links[name].pose[:3, 3] for name in urdf.joint_child_links)
    flange = links[FLANGE_LINK].pose[:3, 3]
    kinematics = UrKinematics(
        d1=float(lift[2]),
        a2=float(-elbow[0]),
        a3=float(elbow[0] - wrist_1[0]),
        d4=float(wrist_2[1]),
        d5=float(lift[2] - wrist_3[2]),
        d6=float(flange[1] - wrist_2[1]),
        gripper_length=tool_offset,
        gripper_yaw=gripper_yaw,
    )
    for joints in np.random.default_rng(0).uniform(-np.pi, np.pi, (3, 6)):
        expected = urdf.compute_link_poses(joints)[FLANGE_LINK].pose @ kinematics.flange_to_tool
        error = np.abs(expected - kinematics.compute_tool_pose(joints)).max()
        if not error < 1e-6:
            raise ConfigurationError(
                f"urdf {urdf.path} is not a UR arm with nominal kinematics: tool0 is off by {error * 1000:.3g} mm"
            )
    return kinematics
