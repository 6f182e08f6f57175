"""A scripted operator: it publishes Joy messages as joy_node would, and watches the tool."""

import threading
import time

import numpy as np
from geometry_msgs.msg import PoseStamped
from running_nodes import wait_until
from sensor_msgs.msg import Joy
from std_msgs.msg import String

from cvae_dmp_planner.msg import ExecutorStatus, Setpoint
from cvae_dmp_planner.nodes.conversions.geometry import read_vector
from cvae_dmp_planner.nodes.qos import LATCHED_QOS, LATEST_QOS
from cvae_dmp_planner.settings import load_settings
from cvae_dmp_planner.teleop.teleop_settings import JoystickSettings


class Operator:
    """`position`, `state`, `setpoint` and `recording` follow the nodes. While `plugged_in`, the stick repeats."""

    def __init__(self, client):
        self.client, self._mapping = client, load_settings().get_section(JoystickSettings)
        self.position = self.state = self.setpoint = self.recording = None
        self.plugged_in, self._is_open, self._lock = True, True, threading.Lock()
        node = client.node
        self._joy = node.create_publisher(Joy, "joy", 10)
        node.create_subscription(PoseStamped, "tool_pose", self._handle_tool_pose, LATEST_QOS)
        node.create_subscription(Setpoint, "setpoint", lambda m: setattr(self, "setpoint", m), LATEST_QOS)
        node.create_subscription(
            ExecutorStatus, "status", lambda m: setattr(self, "state", m.state), LATCHED_QOS
        )
        node.create_subscription(
            String, "recording", lambda m: setattr(self, "recording", m.data), LATCHED_QOS
        )
        self.hold()
        self._repeater = threading.Thread(target=self._repeat, daemon=True)
        self._repeater.start()

    def __enter__(self):
        wait_until(
            lambda: all(v is not None for v in (self.position, self.state, self.setpoint, self.recording))
        )
        return self

    def __exit__(self, *_):
        self._is_open = False
        self._repeater.join()

    def hold(self, *buttons, **axes):
        message = Joy(axes=[0.0] * 6, buttons=[0] * 12)
        for name, value in ({"speed": 1.0} | axes).items():
            message.axes[self._mapping.axes[name]] = value
        for name in buttons:
            message.buttons[self._mapping.buttons[name]] = 1
        self._message = message
        self._publish()

    def hold_until(self, condition, *buttons, **axes):
        """Release and press again until `condition` holds. The controls stay held on return."""

        def press():
            self.hold()
            time.sleep(0.1)
            self.hold(*buttons, **axes)
            deadline = time.monotonic() + 3
            return wait_until(lambda: condition() or time.monotonic() > deadline) and condition()

        wait_until(press)

    def release_controls(self):
        self.hold()
        wait_until(lambda: self.state == "idle")

    def move_to(self, target, tolerance=0.002):
        def update_stick():
            error = np.asarray(target) - self.position
            if self.state != "servoing":
                self.hold_until(lambda: self.state == "servoing", "deadman")
            stick = error / np.linalg.norm(error) * min(0.9, 0.12 + 3 * np.linalg.norm(error) ** 0.7)
            stick = np.where(np.abs(error) > tolerance / 2, stick + 0.05 * np.sign(stick), 0.0)
            self.hold("deadman", **dict(zip(("forward", "left", "up"), stick.tolist(), strict=True)))
            return np.abs(error).max() < tolerance

        wait_until(update_stick)
        self.release_controls()

    def press_gripper_button(self, button):
        """Press close or open, and wait for the fingers."""
        expected = float(button == "open")
        self.hold_until(lambda: self.setpoint.gripper == expected, "deadman", button)
        wait_until(
            lambda: (self.setpoint.holding and not expected) or abs(self.setpoint.opening - expected) < 0.02
        )
        self.release_controls()

    def _handle_tool_pose(self, message):
        self.position = read_vector(message.pose.position)

    def _publish(self):
        with self._lock:
            if self.plugged_in:
                self._joy.publish(self._message)

    def _repeat(self):
        while self._is_open:
            self._publish()
            time.sleep(0.05)
