"""Start the planner and drive a real UR10, as `ros2 launch cvae_dmp_planner ur10.launch.py` does.

The arm starts disabled. Read docs/how-to/run-a-real-arm.md first: this software is not a safety function.

examples:
  cvae-dmp ur10 --dry-run
  cvae-dmp ur10 --robot-ip ADDRESS --config my_cell.yaml
  cvae-dmp ur10 --robot-ip ADDRESS --config my_cell.yaml --no-gripper --no-planner --peers WORKSTATION
"""

import argparse

from cvae_dmp_planner.cli.node_arguments import add_options, run_system
from cvae_dmp_planner.nodes.bringup.systems import UR10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    add_options(parser, UR10.options)


def run(arguments: argparse.Namespace) -> None:
    """Run the nodes until they are interrupted."""
    run_system(UR10, arguments)
