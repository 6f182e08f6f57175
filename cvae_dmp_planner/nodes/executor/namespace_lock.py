"""Keeps a second executor out of a namespace, where one request would move both arms."""

import os
import socket
import time
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from cvae_dmp_planner.errors import BusyError
from cvae_dmp_planner.storage.process_lock import acquire_process_lock

TOPIC = "executor_identity"
QOS = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class NamespaceLock:
    """A process lock on this machine; between machines, each executor publishes its start time and host.

    The ROS graph is unsuitable: it lists a killed node for 20 s, whereas only a live one serves a subscription.
    """

    def __init__(self, node: Node) -> None:
        self._node, self._namespace = node, node.get_namespace()
        self._process_lock = acquire_process_lock(
            f"namespace {node.context.get_domain_id()} {self._namespace}",
            self._format_conflict("this machine"),
        )
        self._identity = f"{time.time_ns():020} {socket.gethostname()}, process {os.getpid()}"
        self._other_identities: list[str] = []
        node.create_subscription(String, TOPIC, self._handle_identity, QOS)

    def check_for_conflict(self, duration: float) -> None:
        """Raise BusyError if another executor is discovered within `duration` s."""
        executor, deadline = SingleThreadedExecutor(), time.monotonic() + duration
        executor.add_node(self._node)
        while not self._other_identities and time.monotonic() < deadline:
            executor.spin_once(timeout_sec=0.01)
        executor.remove_node(self._node)
        executor.shutdown()
        if self._other_identities:
            raise BusyError(self._format_conflict(self._other_identities[0].partition(" ")[2]))

    def publish_identity(self) -> None:
        """Announce this executor to the others."""
        self._node.create_publisher(String, TOPIC, QOS).publish(String(data=self._identity))

    def pop_conflict(self) -> tuple[BusyError, bool] | None:
        """Return the error for an executor that was discovered after startup, and whether it is the older one."""
        if not self._other_identities:
            return None
        other = self._other_identities.pop()
        return BusyError(self._format_conflict(other.partition(" ")[2])), other < self._identity

    def _handle_identity(self, message: Any) -> None:
        if message.data != self._identity:
            self._other_identities.append(message.data)

    def _format_conflict(self, host: str) -> str:
        return (
            f"another executor, on {host}, serves the namespace {self._namespace}, and one request would "
            "move both arms; end it, or choose another namespace"
        )
