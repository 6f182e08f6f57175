"""Tracks the robot's state, limits and scene for the planner."""

import time
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from sensor_msgs.msg import JointState

from cvae_dmp_planner.collision.payload import Payload
from cvae_dmp_planner.collision.scene import EMPTY_CELL_MESSAGE, Scene
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import ConfigurationError
from cvae_dmp_planner.execution.object_store import ObjectStore
from cvae_dmp_planner.msg import ExecutorStatus, SceneObjects, Setpoint
from cvae_dmp_planner.nodes.configured_node import ConfiguredNode
from cvae_dmp_planner.nodes.conversions.geometry import read_box, read_boxes, read_scene_objects
from cvae_dmp_planner.nodes.conversions.state_messages import LIMIT_FIELDS, read_joint_state, read_setpoint
from cvae_dmp_planner.nodes.object_tracker import ObjectTracker
from cvae_dmp_planner.nodes.qos import DORMANT_PERIOD, LATCHED_QOS, LATEST_QOS
from cvae_dmp_planner.planning.arm_planner import ArmPlanner
from cvae_dmp_planner.planning.arm_request import RobotState
from cvae_dmp_planner.robot.model import Robot
from cvae_dmp_planner.robot.robot_loader import build_robot
from cvae_dmp_planner.settings import load_settings

MAX_GEOMETRY_ERROR = 1e-5  # m


class RobotMonitor:
    """Prefers the executor's setpoint, which is exact and has accelerations, to another driver's joint_states."""

    def __init__(self, node: ConfiguredNode, planner: ArmPlanner) -> None:
        self._node, self._planner, self._timeout = node, planner, node.settings.planner.state_timeout
        self.scene = Scene.from_settings(node.settings)
        self._configured_robot = planner.robot
        self._setpoint: Any = None
        self._joint_state: Any = None
        self._setpoint_time = self._joint_state_time = -np.inf
        self._has_status, self._geometry_error = False, 0.0
        self._payloads: tuple[Payload, ...] = ()
        self._joint_state_subscription = None
        # Without an executor, which publishes all objects, the planner tracks them itself.
        self._objects = ObjectStore(self.scene, planner.robot.gripper.stroke)
        self._tracker: ObjectTracker | None = ObjectTracker(node, self._handle_object_poses)
        node.create_subscription(
            SceneObjects,
            "scene_objects",
            lambda objects: node.call_safely(lambda: self._handle_objects(objects)),
            LATCHED_QOS,
        )
        node.create_subscription(Setpoint, "setpoint", self._handle_setpoint, LATEST_QOS)
        self._update_subscription()
        node.create_timer(self._timeout / 2, self._update_subscription)
        node.create_subscription(
            ExecutorStatus,
            "status",
            lambda status: node.call_safely(lambda: self._handle_status(status)),
            LATCHED_QOS,
        )

    @property
    def has_executor(self) -> bool:
        """Whether the executor's setpoint, status and objects have been received."""
        return self._setpoint is not None and self._has_status and self._tracker is None

    def get_state(self) -> RobotState | None:
        """Return the latest state, or None after state_timeout. Raise if a plan would not fit that robot."""
        if self._geometry_error > MAX_GEOMETRY_ERROR:
            raise ConfigurationError(
                f"the executor's arm differs from the planner's by {1000 * self._geometry_error:.3g} mm; "
                "give both the same urdf, calibration, tool_offset and gripper_yaw"
            )
        oldest = time.monotonic() - self._timeout
        if self._setpoint_time > oldest:
            return read_setpoint(self._setpoint, self._payloads)
        if self._joint_state_time <= oldest:
            return None
        if not self._has_status:
            self._apply_hardware_rules()
        return read_joint_state(self._joint_state, self._planner.robot.joint_names)

    def _apply_hardware_rules(self) -> None:
        """Another driver does not recheck a plan, so the real executor's rules and defaults apply here."""
        if not self.scene.obstacles:
            raise ConfigurationError(EMPTY_CELL_MESSAGE)
        self._planner.set_robot(self._hardware_robot)

    @cached_property
    def _hardware_robot(self) -> Robot:
        return build_robot(load_settings(self._node.parameter_overrides | {"real_cell": True}).robot)

    def _update_subscription(self) -> None:
        """Receiving both topics would double the work between requests."""
        # For a short timeout the subscription stays, because it keeps the executor at its full rate.
        has_setpoint = (
            self._timeout > 3 * DORMANT_PERIOD and self._setpoint_time > time.monotonic() - self._timeout
        )
        if has_setpoint and self._joint_state_subscription:
            self._node.destroy_subscription(self._joint_state_subscription)
            self._joint_state_subscription = None
        elif not has_setpoint and not self._joint_state_subscription:
            self._joint_state_subscription = self._node.create_subscription(
                JointState, "joint_states", self._handle_joint_state, LATEST_QOS
            )

    def _handle_setpoint(self, message: Any) -> None:
        self._setpoint, self._setpoint_time = message, time.monotonic()

    def _handle_joint_state(self, message: Any) -> None:
        # A gripper or another robot may share the topic.
        if set(self._planner.robot.joint_names) <= set(message.name) and len(message.position) == len(
            message.name
        ):
            self._joint_state, self._joint_state_time = message, time.monotonic()

    def _handle_object_poses(self, poses: dict[str, Array]) -> None:
        self._objects.update_poses(poses, is_measured=True)
        self.scene = self._objects.apply_to(self.scene)

    def _handle_objects(self, message: Any) -> None:
        if self._tracker:
            self._tracker.close()
        self._tracker, self.scene = None, read_scene_objects(message, self.scene)

    def _handle_status(self, status: Any) -> None:
        if not self._has_status:
            self._planner.set_robot(self._configured_robot)
        self._geometry_error = float(np.abs(self._planner.robot.geometry_signature - status.geometry).max())
        self.scene = replace(
            self.scene, obstacles=read_boxes(status.obstacles), collision_margin=status.collision_margin
        )
        self._payloads = tuple(Payload(box.name, read_box(box)) for box in status.carried)
        self._planner.set_limits(**{name: getattr(status, name) for name in LIMIT_FIELDS})
        self._has_status = True
