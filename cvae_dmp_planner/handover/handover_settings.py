"""The parameters of the handover nodes. The defaults are in config/handover.yaml."""

import math
from dataclasses import dataclass

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.robot.poses import pose_from_rpy
from cvae_dmp_planner.settings import Numbers, parameter


@dataclass(frozen=True)
class HandoverSettings:
    """The model, its frame and the limits of the handover."""

    handover_model: str = parameter("Model file. Empty: synthetic handovers, learned at first use.")
    handover_seed: int = parameter("Seed of a sampled reaction. -1: the typical one.", above=-2)
    handover_rate: float = parameter("Steps of the policy per second.", above=23)
    handover_origin: Numbers = parameter(
        "Origin in base_link of the recordings' frame, in m.", count=3, minimum=-20, maximum=20, unit="m"
    )
    handover_yaw: float = parameter(
        "Rotation of the recordings' frame about z, in rad.",
        minimum=-2 * math.pi,
        maximum=2 * math.pi,
        unit="rad",
    )
    handover_move_bags: bool = parameter("Apply origin and yaw even to what was recorded in base_link.")
    handover_workspace_min: Numbers = parameter(
        "Lower bound in m on the fingertips in base_link.", count=3, minimum=-20, maximum=20, unit="m"
    )
    handover_workspace_max: Numbers = parameter(
        "Upper bound in m on the fingertips in base_link.", count=3, minimum=-20, maximum=20, unit="m"
    )
    handover_max_speed: float = parameter("Tool speed limit in m/s.", above=0, maximum=5, unit="m/s")
    handover_max_acceleration: float = parameter(
        "Tool acceleration limit in m/s^2.", above=0, maximum=20, unit="m/s^2"
    )
    handover_min_distance: float = parameter(
        "Minimum distance in m from the tool to the hand.", above=0, maximum=2, unit="m"
    )
    handover_timeout: float = parameter(
        "Age in s above which the hand's or tool's pose is stale.", above=0, maximum=10, unit="s"
    )
    handover_max_hand_speed: float = parameter(
        "Speed in m/s above which the hand has jumped.", above=0, maximum=50, unit="m/s"
    )
    handover_replay: str = parameter("Recordings whose hand is replayed in simulation. Empty: synthetic.")

    def get_recording_frame_pose(self, in_base_link: bool) -> Array:
        """Return the pose (4, 4) of the recordings' frame in base_link."""
        if in_base_link and not self.handover_move_bags:
            return np.eye(4)
        return pose_from_rpy(self.handover_origin, (0, 0, self.handover_yaw))
