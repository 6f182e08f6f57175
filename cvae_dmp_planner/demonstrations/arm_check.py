"""Compares a recorded tool pose with the one that the recorded joints give."""

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.demonstrations.read_options import ReadOptions, format_option
from cvae_dmp_planner.demonstrations.read_report import ReadReport
from cvae_dmp_planner.demonstrations.rosbag.layout import TOOL_TOPIC
from cvae_dmp_planner.demonstrations.track import Track
from cvae_dmp_planner.errors import DemonstrationError
from cvae_dmp_planner.robot.poses import compute_rotation_angle

_MAX_POSITION_ERROR, _MAX_ORIENTATION_ERROR = 0.015, 0.1  # m and rad that calibration and delay can explain
_MAX_COMPARED_SAMPLES = 2000


def get_mounting(options: ReadOptions) -> Array:
    """Return the rotation (4, 4) from the flange's axes to the tool's."""
    mounting = options.robot_model.kinematics.flange_to_tool.copy()
    mounting[:3, 3] = 0.0
    return mounting


def align_with_arm(
    name: str, tool: Track, arms: dict[str, Track], options: ReadOptions, report: ReadReport
) -> Track:
    """Return `tool`, the track called `name`, with the tool's axes. It must agree with one of any `arms`.

    A driver publishes the pendant's TCP, which has the flange's position and axes unless someone has set them.
    """
    problem, compared = (
        "",
        tool.select_rows(np.arange(0, len(tool.times), len(tool.times) // _MAX_COMPARED_SAMPLES + 1)),
    )
    for source, arm in arms.items():
        mounting, robot = get_mounting(options), options.robot_model.name
        published, computed = compared.build_poses(), arm.interpolate(compared.times).build_poses()
        offset = np.median(np.linalg.norm((published - computed)[:, :3, 3], axis=1))
        angle, flange_angle = (
            0.0 if tool.orientations is None else np.median(compute_rotation_angle(poses, computed))
            for poses in (published, published @ mounting)
        )
        if offset <= _MAX_POSITION_ERROR and min(angle, flange_angle) <= _MAX_ORIENTATION_ERROR:
            report.robot = f"{robot} ({source} agrees with {name})"
            # Our executors publish the tool's axes, whatever their mounting.
            has_tool_axes = angle <= flange_angle or name.rpartition("/")[2] == TOOL_TOPIC
            return tool if has_tool_axes else tool.attach_offset(mounting)
        problem = (
            f"{name} is {offset:.3f} m and {np.degrees(min(angle, flange_angle)):.0f} degrees off the tool pose "
            f"that a {robot} has at {source}; the robot, its tool or the frame differs. Choose {name} or {source} "
            f"with {format_option('pose_topic')}, or name the arm with {format_option('robot')}"
        )
    if problem:
        raise DemonstrationError(problem)
    return tool
