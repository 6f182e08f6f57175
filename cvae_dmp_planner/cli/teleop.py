"""Jog the arm, record a motion and learn it, as `ros2 launch cvae_dmp_planner teleop.launch.py` does.

Recordings and the taught model go to ~/.local/share/cvae_dmp_planner, where every later planner finds them.

examples:
  cvae-dmp teleop --task pour
  cvae-dmp teleop --device gamepad --data-folder my_skills
  cvae-dmp teleop --robot-ip ADDRESS --config my_cell.yaml
  cvae-dmp teleop --joystick 1 --attach
"""

import argparse

from cvae_dmp_planner.cli.node_arguments import add_options, run_system
from cvae_dmp_planner.nodes.bringup.systems import TELEOP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    add_options(parser, TELEOP.options)


def run(arguments: argparse.Namespace) -> None:
    """Run the nodes until they are interrupted."""
    run_system(TELEOP, arguments)
