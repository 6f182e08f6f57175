"""The executor node of the simulated arm."""

import os
from functools import partial
from typing import Any, override

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.event_handler import PublisherEventCallbacks
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from cvae_dmp_planner.backends.pybullet.simulated_loop import SimulatedLoopProxy
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.frames import BASE_FRAME, find_builtin_frame
from cvae_dmp_planner.errors import BackendLostError
from cvae_dmp_planner.execution.snapshot import ExecutorState
from cvae_dmp_planner.nodes.conversions import geometry
from cvae_dmp_planner.nodes.executor.executor_node import ExecutorNode
from cvae_dmp_planner.nodes.executor.goal_gate import STALL_TIMEOUT
from cvae_dmp_planner.nodes.qos import LATEST_QOS
from cvae_dmp_planner.robot.poses import transform_points
from cvae_dmp_planner.srv import PlaceObject

OBJECT_RATE = 30.0  # Hz


class SimulationNode(ExecutorNode[SimulatedLoopProxy]):
    """Adds the services and topics of the simulated objects."""

    def __init__(self) -> None:
        super().__init__()
        events = PublisherEventCallbacks(matched=lambda _: self._tick_if_dormant())
        self._object_publishers = {
            name: self.create_publisher(PoseStamped, f"objects/{name}", 10, event_callbacks=events)
            for name in self.settings.objects
        }
        self._add_command(Trigger, "reset_scene", lambda _: self._loop.reset_scene())
        self._add_command(PlaceObject, "place_object", self._place_object)
        self._hand: Any = None
        self.create_subscription(PoseStamped, "hand", partial(setattr, self, "_hand"), LATEST_QOS)
        self._object_timer = self.create_timer(1 / OBJECT_RATE, self._update_objects)
        self.get_logger().info(f"the simulated {self._robot.name} is ready")

    @override
    def _start_loop(self) -> SimulatedLoopProxy:
        if os.environ.get("DISPLAY") and not self.settings.executor.headless:
            try:
                return SimulatedLoopProxy(self.settings, window=True, parent_timeout=STALL_TIMEOUT)
            except BackendLostError:
                self.get_logger().warning(
                    f"cannot open a window on {os.environ['DISPLAY']}; running without one"
                )
        return SimulatedLoopProxy(self.settings, window=False, parent_timeout=STALL_TIMEOUT)

    @override
    def _measure_objects(self) -> dict[str, Array]:
        return self._loop.get_object_poses()

    @override
    def _publish_change(self) -> None:
        super()._publish_change()
        self._publish_objects()

    @override
    def _tick(self) -> None:
        super()._tick()
        if self._object_timer.is_canceled() and self._needs_object_updates():
            self._object_timer.reset()

    @override
    def _can_be_dormant(self) -> bool:
        return not (
            self._actions.has_goals
            or self._state in (ExecutorState.EXECUTING, ExecutorState.SERVOING)
            or self._state_publisher.has_measurement_subscribers
        )

    def _needs_object_updates(self) -> bool:
        return self._hand is not None or self._has_object_subscribers()

    def _has_object_subscribers(self) -> bool:
        return any(publisher.get_subscription_count() for publisher in self._object_publishers.values())

    def _update_objects(self) -> None:
        if not self._needs_object_updates():
            self._object_timer.cancel()
        self.call_safely(self._show_hand)
        self.call_safely(self._publish_objects)

    def _place_object(self, request: Any) -> None:
        pose = geometry.read_pose(request.pose.position, request.pose.orientation, f"object {request.name!r}")
        self._loop.place_object(request.name, pose)

    def _show_hand(self) -> None:
        hand, self._hand = self._hand, None
        if hand is not None and (to_base := find_builtin_frame(hand.header.frame_id)) is not None:
            position = geometry.read_vector(hand.pose.position)
            if np.isfinite(position).all():
                self._loop.show_hand(transform_points(to_base, position))

    def _publish_objects(self) -> None:
        if not self._has_object_subscribers():
            return
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id=BASE_FRAME)
        for name, pose in self._loop.get_object_poses().items():
            self._object_publishers[name].publish(PoseStamped(header=header, pose=geometry.write_pose(pose)))
