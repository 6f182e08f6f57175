"""The handover node and the simulated UR10, each in its own process, over DDS."""

import subprocess
import time

import numpy as np
import pytest
import yaml
from as_written import build_environment, open_terminal, read_commands
from geometry_msgs.msg import Pose, PoseStamped
from running_nodes import start_nodes, wait_until
from std_msgs.msg import String

from cvae_dmp_planner.msg import ExecutorStatus
from cvae_dmp_planner.nodes.client import ArmClient, ArmError
from cvae_dmp_planner.nodes.conversions.geometry import read_vector, write_point
from cvae_dmp_planner.nodes.qos import LATCHED_QOS

# A loaded machine may stall any process for longer than the default allows.
EXTENDED_TIMEOUTS = {"headless": True, "handover_timeout": 3.0}
HOME, WAITING, OFFERED = np.array([[0.55, 0, 0.4], [1.45, 0.15, 0.35], [1.05, -0.15, 0.55]])


class TopicMonitor:
    def __init__(self, client):
        self.client, self.tool, self.status, self.executor_state = client, None, "", ""
        for message_type, topic, qos, name, read in (
            (PoseStamped, "tool_pose", 1, "tool", lambda message: read_vector(message.pose.position)),
            (String, "handover/status", LATCHED_QOS, "status", lambda message: message.data),
            (ExecutorStatus, "status", LATCHED_QOS, "executor_state", lambda message: message.state),
        ):
            client.node.create_subscription(
                message_type, topic, lambda m, n=name, r=read: setattr(self, n, r(m)), qos
            )
        wait_until(lambda: self.tool is not None and self.status and self.executor_state)

    def try_enable(self):
        try:
            self.client.trigger("handover/enable")
        except ArmError:
            return False
        return True


def test_simulated_arm_follows_a_published_hand_and_stops_on_faults(policy):
    with start_nodes(("executor", "handover"), parameters=EXTENDED_TIMEOUTS) as (_, client):
        monitor, hand = TopicMonitor(client), client.node.create_publisher(PoseStamped, "hand", 10)

        def publish_hand(position):
            hand.publish(PoseStamped(pose=Pose(position=write_point(position))))
            return True

        def move_hand(start, end):
            for fraction in np.linspace(0, 1, 50):
                publish_hand(start + fraction * (end - start))
                time.sleep(0.02)

        assert not monitor.try_enable()
        move_hand(OFFERED, WAITING)
        assert monitor.tool == pytest.approx(HOME, abs=0.001)

        wait_until(lambda: publish_hand(WAITING) and monitor.try_enable())
        move_hand(WAITING, OFFERED)
        meeting = OFFERED + policy.offset * [-1, -1, 1]
        wait_until(lambda: publish_hand(OFFERED) and np.linalg.norm(monitor.tool - meeting) < 0.003)

        wait_until(
            lambda: (
                publish_hand(OFFERED * np.nan)
                and "nan" in monitor.status
                and monitor.executor_state == "idle"
            )
        )
        move_hand(OFFERED, WAITING)
        assert monitor.tool == pytest.approx(meeting, abs=0.01)

        wait_until(lambda: publish_hand(WAITING) and monitor.try_enable())
        client.trigger("disable")
        wait_until(lambda: publish_hand(WAITING) and "became disabled" in monitor.status)
        with pytest.raises(ArmError, match="executor must be enabled"):
            client.trigger("handover/enable")


def test_documented_commands_move_the_arm_to_a_replayed_hand(policy, tmp_path):
    start, enable = read_commands("docs/how-to/handover.md", "cvae-dmp handover")[:2]
    (tmp_path / "timeouts.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": EXTENDED_TIMEOUTS}}))
    with (
        open_terminal([*start, "--config", tmp_path / "timeouts.yaml"], tmp_path / "log"),
        ArmClient() as client,
    ):
        monitor = TopicMonitor(client)
        wait_until(lambda: subprocess.call(enable, env=build_environment()) == 0)
        wait_until(lambda: monitor.tool[0] > 0.72)
        subprocess.check_call(["cvae-dmp", "handover", "disable"], env=build_environment())
        wait_until(lambda: monitor.status == "disabled: by request" and monitor.executor_state == "idle")
