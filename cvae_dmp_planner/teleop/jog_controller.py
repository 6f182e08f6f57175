"""Converts the joystick's state to velocity commands, behind a deadman interlock."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.teleop.joy_decoder import JoyDecoder, JoystickState
from cvae_dmp_planner.teleop.teleop_settings import JogSettings, JoystickSettings

MIN_SPEED_FRACTION = 0.1  # at one end of the throttle
APPROACH_RATE = 2.5  # 1/s; the speed towards a workspace boundary is at most this times the distance
GRIPPER_BUTTONS = {"close": 0.0, "open": 1.0}


@dataclass(frozen=True)
class JogCommand:
    """The tool's `twist` (6,) in base_link, in m/s and rad/s, and a `gripper` opening from 0 to 1, if any."""

    twist: Array
    gripper: float | None


class JogController:
    """Commands motion only when armed, which needs a released deadman and a centered stick first.

    A timeout, an invalid message or `disarm` disarms it, so a held stick never resumes motion.
    """

    def __init__(self, mapping: JoystickSettings, jog: JogSettings) -> None:
        self._mapping, self._jog = mapping, jog
        self._decoder, self._state = JoyDecoder(mapping), JoystickState()
        self._last_message_time = -math.inf
        self._was_released = self._was_centered = False
        self._gripper: float | None = None
        self.is_going_home = False
        self.disarm_reason = ""

    def handle_joy(self, axes: Sequence[float], buttons: Sequence[int], now: float) -> frozenset[str]:
        """Process a Joy message received at `now` in s, and return the names of the newly pressed buttons."""
        if has_timed_out := self.check_timeout(now):
            self._decoder = JoyDecoder(self._mapping)
        try:
            state = self._decoder.decode(axes, buttons)
        except InvalidRequestError as error:
            self._last_message_time, self._state = -math.inf, JoystickState()
            self.disarm(str(error))
            return frozenset()
        pressed = frozenset() if has_timed_out else state.buttons - self._state.buttons
        self._state, self._last_message_time = state, now
        is_held, is_deflected = bool(state.buttons & {"deadman", "freedrive"}), self._get_deflections().any()
        self._was_released |= not is_held
        self._was_centered |= not is_deflected
        if self._was_released and not self.is_armed:
            self.disarm_reason = "center the stick"
        if self.is_armed and is_held:
            is_overridden = is_deflected or pressed - {"deadman", "home"}
            is_requested = self.is_going_home or "home" in pressed
            self.is_going_home = self._is_jogging and is_requested and not is_overridden
            for name in pressed & GRIPPER_BUTTONS.keys():
                self._gripper = GRIPPER_BUTTONS[name]
        else:
            self._gripper, self.is_going_home = None, False
        return pressed

    def check_timeout(self, now: float) -> bool:
        """Disarm and return True if no message has arrived within joy_timeout before `now` in s."""
        if has_timed_out := now - self._last_message_time > self._jog.joy_timeout:
            self.disarm(f"no joy message within joy_timeout={self._jog.joy_timeout:g} s")
        return has_timed_out

    def disarm(self, reason: str) -> None:
        """Stop commanding until the deadman has been released and the stick centered."""
        self._was_released = self._was_centered = self.is_going_home = False
        self._gripper, self.disarm_reason = None, f"{reason}; release the deadman and center the stick"

    @property
    def is_armed(self) -> bool:
        """Whether the deadman would enable motion."""
        return self._was_released and self._was_centered

    @property
    def is_freedrive_requested(self) -> bool:
        """Whether the operator holds the freedrive button."""
        return self.is_armed and "freedrive" in self._state.buttons

    def compute_command(self, position: Array, in_freedrive: bool = False) -> JogCommand | None:
        """Return the command for the tool at `position` (3,) in m. `in_freedrive`, only the gripper moves."""
        if in_freedrive:
            return None if self._gripper is None else JogCommand(np.zeros(6), self._gripper)
        if not self._is_jogging or self.is_going_home:
            return None
        forward, left, up, turn = self._get_deflections()
        linear, angular = np.array([forward, left, up]), np.array([0.0, 0.0, turn])
        if "tilt" in self._state.buttons:
            linear, angular = np.array([0.0, 0.0, up]), np.array([-left, forward, turn])
        fraction = np.interp(self._state.axes.get("speed", 0.0), [-1, 1], [MIN_SPEED_FRACTION, 1])
        linear = self._convert_to_base(linear, fraction * self._jog.jog_speed)
        angular = self._convert_to_base(angular, fraction * self._jog.jog_turn_rate)
        lower = APPROACH_RATE * np.minimum(self._jog.workspace_min - position, 0.0)
        upper = APPROACH_RATE * np.maximum(self._jog.workspace_max - position, 0.0)
        return JogCommand(np.r_[linear.clip(lower, upper), angular], self._gripper)

    @property
    def _is_jogging(self) -> bool:
        return self.is_armed and "deadman" in self._state.buttons and not self.is_freedrive_requested

    def _get_deflections(self) -> Array:
        """The response rises from 0 at the dead zone, with half the mean slope for fine motion."""
        raw = np.array([self._state.axes.get(name, 0.0) for name in ("forward", "left", "up", "turn")])
        fraction = np.maximum(np.abs(raw) - self._jog.jog_deadzone, 0.0) / (1 - self._jog.jog_deadzone)
        return np.sign(raw) * fraction * (1 + fraction) / 2

    def _convert_to_base(self, deflection: Array, speed: float) -> Array:
        x, y, z = speed * deflection / max(1.0, math.hypot(*deflection))
        cosine, sine = math.cos(self._jog.operator_yaw), math.sin(self._jog.operator_yaw)
        return np.array([cosine * x - sine * y, sine * x + cosine * y, z])
