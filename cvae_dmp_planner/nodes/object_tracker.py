"""Subscribes to every topic objects/NAME, on which a tracker publishes an object's pose."""

from collections.abc import Callable, Collection
from functools import cached_property, partial
from typing import Any

from geometry_msgs.msg import PoseStamped

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.frames import find_builtin_frame
from cvae_dmp_planner.nodes.configured_node import ConfiguredNode
from cvae_dmp_planner.nodes.conversions.geometry import read_pose
from cvae_dmp_planner.nodes.qos import LATEST_QOS
from cvae_dmp_planner.nodes.transform_lookup import TransformLookup

DISCOVERY_PERIOD = 0.5  # s
POSE_TYPE = "geometry_msgs/msg/PoseStamped"


class ObjectTracker:
    """Calls `handle_poses` with {name: pose (4, 4) in base_link}, except for the names in `ignored`."""

    def __init__(
        self,
        node: ConfiguredNode,
        handle_poses: Callable[[dict[str, Array]], None],
        ignored: Collection[str] = (),
    ) -> None:
        self._node, self._handle_poses, self._ignored = node, handle_poses, ignored
        self._prefix = node.resolve_topic_name("objects") + "/"
        self._subscriptions: dict[str, Any] = {}
        self._timer = node.create_timer(DISCOVERY_PERIOD, self._subscribe_to_new_topics)

    def close(self) -> None:
        """Stop tracking."""
        self._node.destroy_timer(self._timer)
        for subscription in self._subscriptions.values():
            self._node.destroy_subscription(subscription)

    @cached_property
    def _transforms(self) -> TransformLookup:
        """Listening to /tf is costly, so it begins with the first pose that needs it."""
        return TransformLookup(self._node)

    def _subscribe_to_new_topics(self) -> None:
        for topic, types in self._node.get_topic_names_and_types():
            name = topic.removeprefix(self._prefix)
            if (
                name != topic
                and POSE_TYPE in types
                and name not in self._subscriptions
                and name not in self._ignored
            ):
                handle_message = partial(self._handle_message, name)
                self._subscriptions[name] = self._node.create_subscription(
                    PoseStamped, topic, handle_message, LATEST_QOS
                )

    def _handle_message(self, name: str, message: Any) -> None:
        def update_pose() -> None:
            frame = message.header.frame_id
            to_base = (
                builtin
                if (builtin := find_builtin_frame(frame)) is not None
                else self._transforms.get_transform(frame)
            )
            self._handle_poses(
                {name: to_base @ read_pose(message.pose.position, message.pose.orientation, name)}
            )

        if error := self._node.call_safely(update_pose):
            self._node.get_logger().warning(f"objects/{name} is ignored: {error}", throttle_duration_sec=5.0)
