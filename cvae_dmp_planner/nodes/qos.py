"""The quality-of-service profiles that the nodes share."""

from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
LATEST_QOS = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
INTENT_QOS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
HEARTBEAT_TOPIC = "heartbeat"
HEARTBEAT_QOS = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
# All clients of a service share its queues, so at the default depth of 10 other clients' calls evict one's own.
SERVICE_QOS = QoSProfile(depth=1000)


class DeepQueueNode(Node):
    """A node whose services and service clients default to SERVICE_QOS."""

    def create_service(self, *args: Any, qos_profile: QoSProfile = SERVICE_QOS, **kwargs: Any) -> Any:
        """See `rclpy.node.Node.create_service`."""
        return super().create_service(*args, qos_profile=qos_profile, **kwargs)

    def create_client(self, *args: Any, qos_profile: QoSProfile = SERVICE_QOS, **kwargs: Any) -> Any:
        """See `rclpy.node.Node.create_client`."""
        return super().create_client(*args, qos_profile=qos_profile, **kwargs)


# s between the setpoints of a dormant executor: a simulated one that is idle, with no subscriber of its measurements.
DORMANT_PERIOD = 0.1
