"""The planner and a simulated UR10. `cvae-dmp sim` starts the same nodes."""

from cvae_dmp_planner.nodes.bringup.launch_actions import build_launch_description
from cvae_dmp_planner.nodes.bringup.systems import SIMULATION


def generate_launch_description():
    return build_launch_description(SIMULATION)
