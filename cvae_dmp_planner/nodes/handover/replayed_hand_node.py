"""Replaces the hand tracker in simulation."""

from pathlib import Path
from typing import Any

from geometry_msgs.msg import Pose, PoseStamped
from std_msgs.msg import Header

from cvae_dmp_planner.core.frames import BASE_FRAME
from cvae_dmp_planner.handover import load_handovers, synthetic_handovers
from cvae_dmp_planner.handover.handover_settings import HandoverSettings
from cvae_dmp_planner.handover.replay import replay_hands
from cvae_dmp_planner.msg import ExecutorStatus
from cvae_dmp_planner.nodes.configured_node import ConfiguredNode
from cvae_dmp_planner.nodes.conversions.geometry import write_point
from cvae_dmp_planner.nodes.qos import LATCHED_QOS
from cvae_dmp_planner.robot.poses import transform_points

RATE = 60.0  # Hz
REPLAY_SEED = 1  # the bundled policy is trained on seed 0


class ReplayedHandNode(ConfiguredNode):
    """Publishes recorded or synthetic positions on `hand`, only while the executor reports a simulated arm."""

    def __init__(self) -> None:
        super().__init__("replayed_hand", HandoverSettings)
        settings = self.settings.get_section(HandoverSettings)
        if settings.handover_replay:
            handovers = load_handovers(Path(settings.handover_replay).expanduser())
        else:
            handovers = synthetic_handovers(20, REPLAY_SEED)
        self._frame_pose, self._positions = (
            settings.get_recording_frame_pose(handovers[0].in_base_link),
            replay_hands(handovers, RATE),
        )
        self._is_simulated = False
        self._hand_publisher = self.create_publisher(PoseStamped, "hand", 10)
        self.create_subscription(ExecutorStatus, "status", self._handle_status, LATCHED_QOS)
        self.create_timer(1 / RATE, self._publish_hand)

    def _handle_status(self, status: Any) -> None:
        self._is_simulated = status.simulated
        if not status.simulated:
            self.get_logger().warning("the arm is real, so no hand is replayed", once=True)

    def _publish_hand(self) -> None:
        if self._is_simulated:
            header = Header(stamp=self.get_clock().now().to_msg(), frame_id=BASE_FRAME)
            position = write_point(transform_points(self._frame_pose, next(self._positions)))
            self._hand_publisher.publish(PoseStamped(header=header, pose=Pose(position=position)))
