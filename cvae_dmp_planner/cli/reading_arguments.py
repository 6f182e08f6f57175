"""The options of the verbs that read recordings."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cvae_dmp_planner.demonstrations.read_options import ReadOptions

_NAME_OPTIONS = {
    "pose_topic": "topic or group of columns with the tool's poses or the arm's joints, or /tf",
    "tool_frame": "frame of /tf to follow",
    "base_frame": "frame at the robot's base; for a table, base is the UR controller's",
    "gripper_topic": "topic or column of the gripper's opening, or none",
    "gripper_joint": "joint that gives the gripper's opening",
}


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare one argument for each field of `ReadOptions`."""
    group = parser.add_argument_group("reading recordings")
    for name, help_text in _NAME_OPTIONS.items():
        group.add_argument(f"--{name.replace('_', '-')}", default="", metavar="NAME", help=help_text)
    group.add_argument(
        "--gripper-range",
        nargs=2,
        type=float,
        metavar=("CLOSED", "OPEN"),
        help="the gripper's readings when closed and when open",
    )
    group.add_argument("--ignored-objects", nargs="+", default=(), metavar="NAME", help="objects to omit")
    group.add_argument(
        "--columns", default="", metavar="MAPPING", help="what a table's columns are, as in 't[ms]=2,x=7,y,z'"
    )
    robot_group = group.add_mutually_exclusive_group()
    robot_group.add_argument(
        "--robot", default="", metavar="NAME", help="the recorded arm: ur10, or a parameter file"
    )
    robot_group.add_argument(
        "--config", type=Path, help="ROS parameter file with the arm's urdf, tool_offset and gripper_yaw"
    )
    robot_group.add_argument("--no-robot", action="store_true", help="accept 3-D paths of any size")


def build_read_options(arguments: argparse.Namespace) -> "ReadOptions":
    """Build the options from the arguments that `add_reading_arguments` declared."""
    from cvae_dmp_planner.demonstrations.read_options import ReadOptions, load_recording_robot
    from cvae_dmp_planner.settings import read_parameter_file

    robot = (
        load_recording_robot(read_parameter_file(arguments.config)) if arguments.config else arguments.robot
    )
    options = ReadOptions(
        **{name: getattr(arguments, name) for name in _NAME_OPTIONS},
        gripper_range=arguments.gripper_range and tuple(arguments.gripper_range),
        ignored_objects=tuple(arguments.ignored_objects),
        robot=None if arguments.no_robot else robot,
        columns=arguments.columns,
    )
    if options.names_robot:
        _ = options.robot_model  # A misspelled name is an error even if no file needs the robot.
    return options
