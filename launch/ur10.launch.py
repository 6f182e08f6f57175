"""The planner and a real UR10, which starts disabled. `cvae-dmp ur10` starts the same nodes."""

from cvae_dmp_planner.nodes.bringup.launch_actions import build_launch_description
from cvae_dmp_planner.nodes.bringup.systems import UR10


def generate_launch_description():
    return build_launch_description(UR10)
