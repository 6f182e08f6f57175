"""The keyboard node: keys from a terminal in, the Joy messages of a joystick out."""

import os
import re
import select
import termios
import time
import tty
from contextlib import suppress

from sensor_msgs.msg import Joy
from std_msgs.msg import Header

from cvae_dmp_planner.errors import ConfigurationError
from cvae_dmp_planner.nodes.configured_node import ConfiguredNode
from cvae_dmp_planner.teleop.control_list import describe_keyboard
from cvae_dmp_planner.teleop.keyboard import Keyboard
from cvae_dmp_planner.teleop.teleop_settings import JoystickSettings, KeyboardSettings

PERIOD = 0.02  # s
# Arrow and function keys arrive as sequences that end in a letter, which must not count as a key.
ESCAPE_SEQUENCE = re.compile(rb"\x1b\[200~.*?(\x1b\[201~|$)|\x1b(\[[ -?]*|O)?.?", re.DOTALL)
MAX_DISTINCT_KEYS = 3  # in one period; more is pasted text


class KeyboardNode(ConfiguredNode):
    """Publishes Joy messages while keys are pressed."""

    def __init__(self) -> None:
        super().__init__("keyboard", KeyboardSettings, JoystickSettings)
        settings = self.settings.get_section(KeyboardSettings)
        self._keyboard = Keyboard(self.settings.get_section(JoystickSettings), settings.key_hold)
        try:
            self._terminal = os.open(settings.keyboard_device, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
            self._modes = termios.tcgetattr(self._terminal)
        except (OSError, termios.error):
            raise ConfigurationError(
                f"keyboard_device {settings.keyboard_device} is not a terminal"
            ) from None
        self._cleanups.callback(self._restore_terminal)
        self._is_configured = False
        self._joy_publisher = self.create_publisher(Joy, "joy", 10)
        self.create_timer(PERIOD, self._publish_joy)

    def _restore_terminal(self) -> None:
        with suppress(termios.error):  # The terminal may be gone.
            termios.tcsetattr(self._terminal, termios.TCSAFLUSH, self._modes)

    def _configure_terminal(self) -> None:
        """Called once the node spins, so that shutdown is certain to restore it. Earlier input is dropped."""
        tty.setcbreak(self._terminal, termios.TCSAFLUSH)
        modes = termios.tcgetattr(self._terminal)
        modes[-1][termios.VSUSP] = b"\0"  # After Ctrl-Z, what is typed into the shell would move the arm.
        termios.tcsetattr(self._terminal, termios.TCSANOW, modes)
        self._is_configured = True
        self.get_logger().info(describe_keyboard())

    def _publish_joy(self) -> None:
        if not self._is_configured:
            self._configure_terminal()
        now = time.monotonic()
        if select.select([self._terminal], [], [], 0)[0]:
            keys = ESCAPE_SEQUENCE.sub(b" ", os.read(self._terminal, 65536)).decode(errors="replace")
            for key in keys if len(set(keys)) <= MAX_DISTINCT_KEYS else " ":
                self._keyboard.press_key(key, now)
        if joy := self._keyboard.poll_joy(now):
            header = Header(stamp=self.get_clock().now().to_msg(), frame_id="joy")
            self._joy_publisher.publish(Joy(header=header, axes=joy[0], buttons=joy[1]))
