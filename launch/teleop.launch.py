"""Teaching: the arm, the planner, the recorder and the joystick. `cvae-dmp teleop` starts the same nodes."""

from cvae_dmp_planner.nodes.bringup.launch_actions import build_launch_description
from cvae_dmp_planner.nodes.bringup.systems import TELEOP


def generate_launch_description():
    return build_launch_description(TELEOP)
