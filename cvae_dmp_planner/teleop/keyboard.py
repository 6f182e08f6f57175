"""Emulates a joystick with the keys of a terminal."""

from collections import deque

from cvae_dmp_planner.teleop.teleop_settings import JoystickSettings

# The keys for the positive and the negative direction of an axis.
MOVE_KEYS = {"forward": "ws", "left": "ad", "up": "rf", "turn": "qe"}
TILT_KEYS = {"forward": "ik", "left": "jl"}
DEADMAN_KEYS = {"c": "close", "o": "open", "h": "home"}
BUTTON_KEYS = {"b": "record", "n": "stop", "x": "discard", "m": "mark"}
_SPEED_KEYS = {"+": 0.5, "=": 0.5, "-": -0.5}
_IDLE_DELAY = 1.0  # s of neutral messages after the last key
_MIDDLE_THROTTLE = 1e-9  # Exactly 0 is decoded as a throttle of unknown position.

type Joy = tuple[list[float], list[int]]


class Keyboard:
    """A terminal reports no key release, so a key counts as held for `key_hold` s after each repeat."""

    def __init__(self, mapping: JoystickSettings, key_hold: float) -> None:
        self._mapping, self._key_hold = mapping, key_hold
        self._held_key, self._release_time, self._idle_time = "", 0.0, -1.0
        self._queued_keys: deque[str] = deque()
        self._throttle = 0.0
        self._needs_neutral_message = False

    def press_key(self, key: str, now: float) -> None:
        """Register `key` at `now` in s. It releases any other key, so every key stops the arm."""
        key = key.lower()
        self._needs_neutral_message |= now > self._idle_time
        self._idle_time = now + self._key_hold + _IDLE_DELAY
        self._throttle = max(-1.0, min(1.0, self._throttle + _SPEED_KEYS.get(key, 0.0)))
        if key in BUTTON_KEYS and key not in self._queued_keys:
            self._queued_keys += [key, ""]
        self._held_key, self._release_time = key, now + self._key_hold

    def poll_joy(self, now: float) -> Joy | None:
        """Return the axes and buttons to publish at `now` in s; None when idle, so a joystick can share the topic."""
        if now > self._idle_time and not self._queued_keys:
            return None
        axes = {"speed": self._throttle or _MIDDLE_THROTTLE}
        buttons: set[str] = set()
        if self._needs_neutral_message:  # It arms the deadman.
            self._needs_neutral_message = False
            return self._build_joy(axes, buttons)
        if queued_key := self._queued_keys and self._queued_keys.popleft():
            buttons.add(BUTTON_KEYS[queued_key])
        key = self._held_key if now < self._release_time else ""
        if key in DEADMAN_KEYS:
            buttons |= {"deadman", DEADMAN_KEYS[key]}
        for layout, modifiers in ((MOVE_KEYS, {"deadman"}), (TILT_KEYS, {"deadman", "tilt"})):
            for axis, keys in layout.items():
                if key and key in keys and modifiers <= self._mapping.buttons.keys():
                    axes[axis], buttons = 1.0 if key == keys[0] else -1.0, buttons | modifiers
        return self._build_joy(axes, buttons)

    def _build_joy(self, values: dict[str, float], held: set[str]) -> Joy:
        mapping = self._mapping
        axes, buttons = [0.0] * mapping.axis_count, [0] * mapping.button_count
        for name, index in mapping.axes.items():
            axes[index] = mapping.get_sign(name) * values.get(name, 0.0)
        for name, index in mapping.buttons.items():
            buttons[index] = int(name in held)
        return axes, buttons
