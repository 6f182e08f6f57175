"""The handover policy with a simulated UR10, or a real one. `cvae-dmp handover` starts the same nodes."""

from cvae_dmp_planner.nodes.bringup.launch_actions import build_launch_description
from cvae_dmp_planner.nodes.bringup.systems import HANDOVER


def generate_launch_description():
    return build_launch_description(HANDOVER)
