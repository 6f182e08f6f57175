"""Print the URDF of the arm with its gripper, for robot_state_publisher, RViz or MoveIt.

example:
  cvae-dmp urdf --real > ur10_with_gripper.urdf
"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    parser.add_argument("--config", type=Path, help="ROS parameter file whose values replace the defaults")
    parser.add_argument("--real", action="store_true", help="mount the gripper as on a real arm")


def run(arguments: argparse.Namespace) -> None:
    """Print the URDF."""
    from cvae_dmp_planner.robot.robot_loader import build_robot
    from cvae_dmp_planner.settings import load_settings, read_parameter_file

    overrides = read_parameter_file(arguments.config) if arguments.config else {}
    robot = load_settings(overrides | ({"real_cell": True} if arguments.real else {})).robot
    print(build_robot(robot).build_urdf())
