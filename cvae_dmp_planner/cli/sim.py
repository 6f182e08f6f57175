"""Start the planner and a simulated UR10, as `ros2 launch cvae_dmp_planner sim.launch.py` does.

examples:
  cvae-dmp sim
  cvae-dmp sim --headless --model skills.safetensors --namespace left
"""

import argparse

from cvae_dmp_planner.cli.node_arguments import add_options, run_system
from cvae_dmp_planner.nodes.bringup.systems import SIMULATION


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    add_options(parser, SIMULATION.options)


def run(arguments: argparse.Namespace) -> None:
    """Run the nodes until they are interrupted."""
    run_system(SIMULATION, arguments)
