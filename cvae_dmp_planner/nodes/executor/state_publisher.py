"""Publishes the arm's measured state, its setpoint and the executor's status."""

import time
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.duration import Duration
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from cvae_dmp_planner.core.frames import BASE_FRAME
from cvae_dmp_planner.execution.backend import Measurement
from cvae_dmp_planner.execution.executor import Executor
from cvae_dmp_planner.execution.snapshot import Snapshot
from cvae_dmp_planner.msg import ExecutorStatus, SceneObjects, Setpoint
from cvae_dmp_planner.nodes.conversions.geometry import write_boxes, write_pose, write_scene_objects
from cvae_dmp_planner.nodes.conversions.state_messages import write_setpoint, write_status
from cvae_dmp_planner.nodes.qos import LATCHED_QOS


class StatePublisher:
    """The publishers of joint_states, tool_pose, setpoint, status and scene_objects.

    `on_match` is called when a subscriber of joint_states or tool_pose appears or leaves.
    """

    def __init__(self, node: Node, arm: Executor, is_simulated: bool, on_match: Callable[[], None]) -> None:
        self._node, self._arm, self._is_simulated = node, arm, is_simulated
        events = PublisherEventCallbacks(matched=lambda _: on_match())
        self._joint_states = node.create_publisher(JointState, "joint_states", 10, event_callbacks=events)
        self._tool_pose = node.create_publisher(PoseStamped, "tool_pose", 10, event_callbacks=events)
        self._setpoint = node.create_publisher(Setpoint, "setpoint", 10)
        self._status = node.create_publisher(ExecutorStatus, "status", LATCHED_QOS)
        self._objects = node.create_publisher(SceneObjects, "scene_objects", LATCHED_QOS)
        self._published_objects: Any = None
        self._status_key: Any = None
        self._fault_message, self._measurement_time = "", 0.0
        self.update_scene()

    @property
    def has_measurement_subscribers(self) -> bool:
        """Whether any node subscribes to joint_states or tool_pose."""
        return bool(self._joint_states.get_subscription_count() or self._tool_pose.get_subscription_count())

    def update_scene(self) -> None:
        """Convert the executor's scene for the status. It is slow for many obstacles, so `publish` never does."""
        scene = self._arm.scene
        self._scene = (scene, write_boxes(scene.obstacles))

    def publish_objects(self) -> bool:
        """Publish the objects if they have changed, and return whether they had."""
        scene, previous = self._arm.objects.scene, self._published_objects
        if scene is not previous:
            self._published_objects = scene
            self._objects.publish(write_scene_objects(scene))
        return scene is not previous

    def publish(self, snapshot: Snapshot) -> None:
        """Publish the setpoint, any new measurement, and the status if it has changed."""
        if snapshot.connected:
            self._setpoint.publish(write_setpoint(self._arm.get_robot_state(snapshot), self._build_header()))
            if snapshot.measured.timestamp > self._measurement_time:  # a duplicate would appear as a stop
                self._publish_measurement(snapshot.measured)
        self._publish_status(snapshot)

    def _build_header(self, age: float = 0.0) -> Header:
        now = self._node.get_clock().now()
        stamp = now - Duration(nanoseconds=min(round(1e9 * age), now.nanoseconds))
        return Header(stamp=stamp.to_msg(), frame_id=BASE_FRAME)

    def _publish_measurement(self, measured: Measurement) -> None:
        robot, self._measurement_time = self._arm.robot, measured.timestamp
        header, finger_travel = (
            self._build_header(time.monotonic() - measured.timestamp),
            robot.gripper.stroke / 2,
        )
        if self._joint_states.get_subscription_count():
            self._joint_states.publish(
                JointState(
                    header=header,
                    name=[*robot.joint_names, *robot.gripper.finger_joints],
                    position=[*measured.positions, *[measured.opening * finger_travel] * 2],
                    velocity=[*measured.velocities, *[measured.opening_speed * finger_travel] * 2],
                )
            )
        if self._tool_pose.get_subscription_count():
            pose = write_pose(robot.kinematics.compute_tool_pose(measured.positions))
            self._tool_pose.publish(PoseStamped(header=header, pose=pose))

    def _publish_status(self, snapshot: Snapshot) -> None:
        message = str(snapshot.fault or "")
        if message and message != self._fault_message:
            self._node.get_logger().error(f"stopped until reset_fault: {message}")
        payloads = [payload.box.corners.tobytes() for payload in snapshot.payloads]
        scene, obstacles = self._scene
        if self._status_key != (key := (snapshot.state, message, scene, payloads)):
            self._status_key, self._fault_message = key, message
            self._status.publish(
                write_status(snapshot, self._arm.robot, scene.collision_margin, obstacles, self._is_simulated)
            )
