"""The teleop node: Joy messages in; commands to the executor and to the recorder out."""

import math
import time
from typing import Any, override

import numpy as np
from geometry_msgs.msg import PoseStamped, Twist, Vector3
from sensor_msgs.msg import Joy
from std_msgs.msg import Bool
from std_srvs.srv import SetBool, Trigger

from cvae_dmp_planner.msg import ExecutorStatus, ServoCommand
from cvae_dmp_planner.nodes.configured_node import ConfiguredNode
from cvae_dmp_planner.nodes.conversions.geometry import read_vector
from cvae_dmp_planner.nodes.qos import LATCHED_QOS, LATEST_QOS
from cvae_dmp_planner.nodes.teaching.home_goal import HomeGoal
from cvae_dmp_planner.srv import MarkObject, StartRecording
from cvae_dmp_planner.teleop.control_list import describe_joystick
from cvae_dmp_planner.teleop.jog_controller import JogCommand, JogController
from cvae_dmp_planner.teleop.teleop_settings import JogSettings, JoystickSettings, KeyboardSettings

PERIOD = 0.02  # s
RECORDER_SERVICES = {
    "mark": (MarkObject, "mark_object"),
    "record": (StartRecording, "start_recording"),
    "stop": (Trigger, "stop_recording"),
    "discard": (Trigger, "discard_recording"),
}
BLOCKING_STATES = {
    "": "the executor has not been found",
    ExecutorStatus.EXECUTING: "a trajectory was running",
    ExecutorStatus.DISABLED: "the arm is disabled: call enable",
    ExecutorStatus.FAULT: "a fault is latched: call reset_fault",
}


class TeleopNode(ConfiguredNode):
    """Publishes servo commands while the deadman is held."""

    def __init__(self) -> None:
        super().__init__("teleop", JoystickSettings, JogSettings)
        mapping, self._jog = (
            self.settings.get_section(JoystickSettings),
            self.settings.get_section(JogSettings),
        )
        self._controller = JogController(mapping, self._jog)
        self._state, self._position, self._position_time = "", np.zeros(3), -math.inf
        self._is_commanding = self._is_freedrive_held = self._was_freedrive_requested = False
        self._logged_reason = ""
        self._home = HomeGoal(self)
        self._command_publisher = self.create_publisher(ServoCommand, "servo_command", 1)
        self._freedrive_deadman = self.create_publisher(Bool, "freedrive_deadman", 1)
        self._freedrive_client = self.create_client(SetBool, "freedrive")
        self._recorder_clients = {
            button: self.create_client(*service) for button, service in RECORDER_SERVICES.items()
        }
        self.create_subscription(ExecutorStatus, "status", self._handle_status, LATCHED_QOS)
        self.create_subscription(PoseStamped, "tool_pose", self._handle_tool_pose, LATEST_QOS)
        self.create_subscription(Joy, "joy", self._handle_joy, 10)
        self.create_timer(PERIOD, self._update)
        if (
            self.settings.get_section(KeyboardSettings).keyboard_device == "/dev/tty"
        ):  # else no joystick is used
            self.get_logger().info(describe_joystick(mapping))

    @property
    @override
    def stopped(self) -> bool:
        return self.stop_requested and not self._home.is_active

    def _handle_status(self, status: Any) -> None:
        self._state = status.state

    def _handle_tool_pose(self, message: Any) -> None:
        self._position, self._position_time = read_vector(message.pose.position), time.monotonic()

    def _handle_joy(self, message: Any) -> None:
        pressed = self._controller.handle_joy(message.axes, message.buttons, time.monotonic())
        self._update()
        for button, client in self._recorder_clients.items():
            if button in pressed and client.service_is_ready():
                client.call_async(client.srv_type.Request())  # The recorder logs the result.
            elif button in pressed:
                self.get_logger().warning("the recorder node is not running")
        if (
            not self._controller.is_armed
            and any(message.buttons)
            and self._logged_reason != self._controller.disarm_reason
        ):
            self._logged_reason = self._controller.disarm_reason
            self.get_logger().warning(f"not moving: {self._logged_reason}")
        elif self._controller.is_armed:
            self._logged_reason = ""

    def _update(self) -> None:
        controller, now = self._controller, time.monotonic()
        controller.check_timeout(now)
        if reason := self._get_disarm_reason(now):
            controller.disarm(reason)
        command = controller.compute_command(
            self._position, in_freedrive=self._state == ExecutorStatus.FREEDRIVE
        )
        if self._home.is_active:
            command = None  # A stream that begins during a goal is refused until it pauses.
        if command or self._is_commanding:
            # A final zero command stops the arm before the executor's timeout would.
            self._publish_command(command or JogCommand(np.zeros(6), None))
            if not command and not controller.is_armed:
                self.get_logger().warning(f"stopped: {controller.disarm_reason}")
        self._is_commanding = command is not None
        self._home.update(controller.is_going_home, self._state)
        self._update_freedrive(controller.is_freedrive_requested)

    def _get_disarm_reason(self, now: float) -> str:
        if self.stop_requested:
            return "the node is shutting down"
        if self._state and now - self._position_time > self._jog.joy_timeout:
            return f"no tool_pose within joy_timeout={self._jog.joy_timeout:g} s"
        if self._state == ExecutorStatus.FREEDRIVE or self._home.is_executing(self._state):
            return ""
        return BLOCKING_STATES.get(self._state, "")

    def _publish_command(self, command: JogCommand) -> None:
        linear, angular = (Vector3(x=x, y=y, z=z) for x, y, z in command.twist.reshape(2, 3).tolist())
        gripper = [] if command.gripper is None else [command.gripper]
        twist = Twist(linear=linear, angular=angular)
        self._command_publisher.publish(ServoCommand(twist=twist, gripper=gripper, source=self.get_name()))

    def _update_freedrive(self, is_held: bool) -> None:
        """The executor must receive the deadman first, so the request follows one period later."""
        if is_held or self._is_freedrive_held:
            self._freedrive_deadman.publish(Bool(data=is_held))
        if (
            is_held
            and self._is_freedrive_held
            and not self._was_freedrive_requested
            and self._state == ExecutorStatus.IDLE
        ):
            self._was_freedrive_requested = True
            if self._freedrive_client.service_is_ready():
                self._freedrive_client.call_async(SetBool.Request(data=True)).add_done_callback(
                    self._log_freedrive_refusal
                )
            else:
                self.get_logger().warning("only a real arm can be guided by hand")
        self._is_freedrive_held, self._was_freedrive_requested = (
            is_held,
            is_held and self._was_freedrive_requested,
        )

    def _log_freedrive_refusal(self, future: Any) -> None:
        if not future.result().success:
            self.get_logger().warning(f"freedrive was refused: {future.result().message}")
