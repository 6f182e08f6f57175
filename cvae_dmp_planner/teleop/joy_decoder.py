"""Converts Joy messages to named axes and buttons, and compensates for two faults of joy_node."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.teleop.teleop_settings import JoystickSettings

MIN_THROTTLE = -1.0


@dataclass(frozen=True)
class JoystickState:
    """The `axes` from -1 to 1 by name, and the names of the held `buttons`."""

    axes: dict[str, float] = field(default_factory=dict)
    buttons: frozenset[str] = frozenset()


class JoyDecoder:
    """Decodes the messages of one device. Create a new one after a gap, since the device may have changed."""

    def __init__(self, mapping: JoystickSettings) -> None:
        self._mapping, self._axis_indices, self._button_indices = mapping, mapping.axes, mapping.buttons
        self._is_throttle_known = mapping.axis_speed_rests_at_zero or "speed" not in mapping.axes
        self._may_have_hat = True

    def decode(self, axes: Sequence[float], buttons: Sequence[int]) -> JoystickState:
        """Return the state that a Joy message describes, or raise InvalidRequestError if it misfits the mapping."""
        self._validate_message(axes, buttons)
        ambiguous_indices = self._find_ambiguous_axes(axes)
        values = {
            name: 0.0 if index in ambiguous_indices else self._mapping.get_sign(name) * axes[index]
            for name, index in self._axis_indices.items()
        }
        # SDL reports 0, the middle of the range, for an axis that has not moved since the device was opened.
        self._is_throttle_known = self._is_throttle_known or values["speed"] != 0
        if not self._is_throttle_known:
            values["speed"] = MIN_THROTTLE
        held = frozenset(name for name, index in self._button_indices.items() if buttons[index])
        return JoystickState(values, held)

    def _find_ambiguous_axes(self, axes: Sequence[float]) -> range:
        """joy_node clears a hat's axes only at its center, so on a diagonal either one may be stale.

        The hat is the last two axes, unless one is the throttle or has had an intermediate value.
        """
        indices = range(max(len(axes) - 2, 0), len(axes))
        values = [axes[index] for index in indices]
        if self._mapping.axis_speed in indices or not set(values) <= {-1.0, 0.0, 1.0}:
            self._may_have_hat = False
        return indices if self._may_have_hat and len(values) == 2 and all(values) else range(0)

    def _validate_message(self, axes: Sequence[float], buttons: Sequence[int]) -> None:
        axis_count, button_count = self._mapping.axis_count, self._mapping.button_count
        if len(axes) < axis_count or len(buttons) < button_count:
            raise InvalidRequestError(
                f"the joystick has {len(axes)} axes and {len(buttons)} buttons, but the mapping needs "
                f"{axis_count} and {button_count}"
            )
        if not all(abs(axes[index]) <= 1.001 for index in self._axis_indices.values()):
            raise InvalidRequestError("an axis is NaN, or outside -1 to 1")
