"""The lists of controls that the nodes print."""

from collections.abc import Iterable

from cvae_dmp_planner.teleop.keyboard import BUTTON_KEYS, DEADMAN_KEYS, MOVE_KEYS, TILT_KEYS
from cvae_dmp_planner.teleop.teleop_settings import JoystickSettings

_DESCRIPTIONS = {
    "deadman": "hold it to move, to work the gripper or to go home",
    "forward": "forward and back",
    "left": "left and right",
    "up": "up and down",
    "turn": "turn about the vertical",
    "tilt": "hold it to tilt the tool with the stick",
    "speed": "speed",
    "close": "close the gripper",
    "open": "open the gripper",
    "home": "go home",
    "freedrive": "hold it to guide a real arm by hand",
    "record": "start recording",
    "stop": "stop recording, and learn",
    "discard": "discard the open recording",
    "mark": "mark an object where the fingertips are",
}


def describe_joystick(mapping: JoystickSettings) -> str:
    """Return a table of the controls in `mapping`, labeled as on the device."""

    def get_label(control_type: str, names: str, index: int) -> str:
        name = [*names.split(","), *[""] * (index + 1)][index].strip() or f"{control_type} index {index}"
        return f"{control_type} {name}" if name.isdigit() else name

    labels = {name: get_label("axis", mapping.axis_names, index) for name, index in mapping.axes.items()}
    labels |= {
        name: get_label("button", mapping.button_names, index) for name, index in mapping.buttons.items()
    }
    return _format_table(
        "joystick", ((labels[name], text) for name, text in _DESCRIPTIONS.items() if name in labels)
    )


def describe_keyboard() -> str:
    """Return a table of the keys."""
    rows = [(" ".join(keys), _DESCRIPTIONS[axis]) for axis, keys in MOVE_KEYS.items()]
    rows += [(" ".join(keys), f"tilt {_DESCRIPTIONS[axis]}") for axis, keys in TILT_KEYS.items()]
    rows += [(key, _DESCRIPTIONS[button]) for key, button in (DEADMAN_KEYS | BUTTON_KEYS).items()]
    return _format_table(
        "keyboard; the arm moves only while a key is held", [*rows, ("+ -", "speed"), ("Ctrl-C", "quit")]
    )


def _format_table(title: str, rows: Iterable[tuple[str, str]]) -> str:
    return "\n".join([title, *(f"  {control:<25}{description}" for control, description in rows)])
