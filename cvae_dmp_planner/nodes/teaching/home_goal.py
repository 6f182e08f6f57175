"""The teleop node's move to the home position."""

import time
import uuid
from typing import Any

from rclpy.action import ActionClient
from rclpy.node import Node
from std_msgs.msg import String

from cvae_dmp_planner.action import MoveToJoints
from cvae_dmp_planner.msg import ExecutorStatus
from cvae_dmp_planner.nodes.qos import HEARTBEAT_QOS, HEARTBEAT_TOPIC

RESULT_TIMEOUT = 5.0  # s after the last heartbeat; a restarted executor never answers for an earlier goal


class HomeGoal:
    """Sends one hold-to-run goal per button press. If this node stalls or dies, the executor brakes."""

    def __init__(self, node: Node) -> None:
        self._node, self._client = node, ActionClient(node, MoveToJoints, "move_to_joints")
        self._heartbeat_publisher = node.create_publisher(String, HEARTBEAT_TOPIC, HEARTBEAT_QOS)
        self._heartbeat: Any = None
        self._heartbeat_time = 0.0
        self._handle: Any = None
        self._was_sent = self._owns_execution = self.is_active = False

    def is_executing(self, state: str) -> bool:
        """Whether the executor's `state` is due to this goal. The status may lag behind the goal's result."""
        self._owns_execution = self.is_active or (self._owns_execution and state == ExecutorStatus.EXECUTING)
        return self._owns_execution and state == ExecutorStatus.EXECUTING

    def update(self, is_requested: bool, state: str) -> None:
        """Send, sustain or cancel the goal. Call it every period."""
        is_overdue = self.is_active and time.monotonic() - self._heartbeat_time > RESULT_TIMEOUT
        if is_overdue or not self._client.server_is_ready():
            self._handle, self.is_active = None, False
        elif is_requested and not self._was_sent and not self.is_active and state == ExecutorStatus.IDLE:
            self._was_sent = self.is_active = True
            self._heartbeat = String(data=uuid.uuid4().hex)
            goal = MoveToJoints.Goal(heartbeat_id=self._heartbeat.data, hold_to_run=True)
            self._client.send_goal_async(goal).add_done_callback(self._handle_acceptance)
        elif not is_requested and self._handle:
            self._handle.cancel_goal_async()
            self._handle = None
        self._was_sent &= is_requested
        if self._was_sent and self.is_active:
            self._heartbeat_publisher.publish(self._heartbeat)
            self._heartbeat_time = time.monotonic()

    def _handle_acceptance(self, future: Any) -> None:
        self._handle = future.result()
        self._handle.get_result_async().add_done_callback(self._handle_result)

    def _handle_result(self, future: Any) -> None:
        result = future.result().result
        if self._handle:
            self._node.get_logger().info("at home" if result.success else f"cannot go home: {result.message}")
        self._handle, self.is_active = None, False
