"""The handover node: converts a tracked hand to tool velocities for the executor.

It sends only servo commands, which expire, so the executor brakes if this node stalls or dies.
"""

import gc
import math
import time
from typing import Any, override

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import String
from std_srvs.srv import Trigger

from cvae_dmp_planner.core.arrays import format_vector
from cvae_dmp_planner.errors import InvalidRequestError, PlannerError
from cvae_dmp_planner.handover.bundled_policy import load_policy
from cvae_dmp_planner.handover.controller import HandoverController
from cvae_dmp_planner.handover.handover_settings import HandoverSettings
from cvae_dmp_planner.msg import ExecutorStatus, ServoCommand
from cvae_dmp_planner.nodes.configured_node import ConfiguredNode
from cvae_dmp_planner.nodes.conversions.geometry import read_pose, read_vector
from cvae_dmp_planner.nodes.qos import LATCHED_QOS, LATEST_QOS
from cvae_dmp_planner.nodes.transform_lookup import TransformLookup
from cvae_dmp_planner.robot.poses import transform_points

COMMAND_PERIOD = 0.0035  # s: two commands in each of the executor's default periods


class HandoverNode(ConfiguredNode):
    """Runs a HandoverController on `hand` and `tool_pose`, and publishes `servo_command` while it moves."""

    def __init__(self) -> None:
        super().__init__("handover", HandoverSettings)
        settings = self.settings.get_section(HandoverSettings)
        policy = load_policy(settings.handover_model, self.get_logger().info)
        self._controller = HandoverController(policy, settings, self.settings.robot.tool_offset)
        self._transforms, self._command = TransformLookup(self), ServoCommand(source=self.get_name())
        self._executor_state, self._published_status = "not running", ""
        self._last_command_time = self._enable_time = -math.inf
        self._step_count = 0
        self._command_publisher = self.create_publisher(ServoCommand, "servo_command", 1)
        self._status_publisher = self.create_publisher(String, "handover/status", LATCHED_QOS)
        self.create_subscription(PoseStamped, "hand", self._handle_hand, qos_profile_sensor_data)
        self.create_subscription(PoseStamped, "tool_pose", self._handle_tool_pose, LATEST_QOS)
        self.create_subscription(ExecutorStatus, "status", self._handle_status, LATCHED_QOS)
        self._timer = self.create_timer(1 / settings.handover_rate, self._step_controller, autostart=False)
        self.add_service(Trigger, "handover/enable", self._handle_enable)
        self.add_service(Trigger, "handover/disable", self._handle_disable)
        gc.freeze()  # a full collection would stall the timer
        self._cleanups.callback(gc.unfreeze)  # or nanobind reports the frozen objects as leaks at exit
        self.get_logger().info(
            f"ready to meet a hand near {format_vector(self._controller.meeting_position)}; "
            "call handover/enable, or run `cvae-dmp handover enable`"
        )
        self._publish_status()

    @property
    @override
    def stopped(self) -> bool:
        """Whether a shutdown was requested and braking has ended. The request starts the braking."""
        if self.stop_requested:
            self._controller.stop("the node is shutting down")
        return self.stop_requested and not self._controller.is_moving

    def _handle_enable(self, *_: Any) -> None:
        if self._controller.is_enabled:
            return
        if self._executor_state != ExecutorStatus.IDLE:
            raise InvalidRequestError(
                f"the executor must be enabled and idle, but it is: {self._executor_state}"
            )
        self._enable_time, self._step_count = time.monotonic(), 0
        self._controller.enable(self._enable_time)
        self._timer.reset()
        self._publish_status()

    def _handle_disable(self, *_: Any) -> None:
        self._controller.stop("by request")
        self._publish_status()

    def _handle_hand(self, message: Any) -> None:
        try:
            # Use the latest transform: a tracker is static, and the one at the stamp may not have arrived.
            transform = self._transforms.get_transform(message.header.frame_id)
        except PlannerError as error:
            self._controller.invalidate_hand(str(error))
            self.get_logger().warning(f"the hand is ignored: {error}", throttle_duration_sec=5.0)
            return
        with np.errstate(invalid="ignore"):
            position = transform_points(transform, read_vector(message.pose.position))
        stamp = message.header.stamp
        self._controller.update_hand(time.monotonic(), position, stamp.sec + stamp.nanosec * 1e-9)

    def _handle_tool_pose(self, message: Any) -> None:
        pose = message.pose
        self.call_safely(
            lambda: self._controller.update_tool_pose(
                time.monotonic(), read_pose(pose.position, pose.orientation, "the tool")
            )
        )

    def _handle_status(self, status: Any) -> None:
        self._executor_state = status.state
        # Otherwise the handover would resume without an enable call when the executor became idle.
        if status.state not in (ExecutorStatus.IDLE, ExecutorStatus.SERVOING):
            self._controller.stop(f"the executor's state became {status.state}")

    def _step_controller(self) -> None:
        now = time.monotonic()
        velocity = self._controller.compute_velocity(now)
        self._step_count += 1
        if now - self._last_command_time >= COMMAND_PERIOD or not self._controller.is_moving:
            linear, self._last_command_time = self._command.twist.linear, now
            linear.x, linear.y, linear.z = velocity.tolist()
            self._command_publisher.publish(self._command)
        self._publish_status()
        if not self._controller.is_moving:
            self._timer.cancel()  # Without commands, the executor accepts other sources.
            self.get_logger().info(
                f"stopped, after {self._step_count / (now - self._enable_time):.0f} steps a second"
            )

    def _publish_status(self) -> None:
        status = "enabled" if self._controller.is_enabled else f"disabled: {self._controller.stop_cause}"
        if status != self._published_status:
            self._published_status = status
            self._status_publisher.publish(String(data=status))
            self.get_logger().info(status)
