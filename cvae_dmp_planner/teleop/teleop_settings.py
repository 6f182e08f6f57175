"""The parameters of teleoperation. The defaults are in config/teleop.yaml."""

import math
from dataclasses import dataclass

from cvae_dmp_planner.errors import ConfigurationError
from cvae_dmp_planner.settings import Numbers, parameter

AXES = ("forward", "left", "up", "turn", "speed")
BUTTONS = ("deadman", "tilt", "close", "open", "freedrive", "record", "stop", "mark", "discard", "home")


@dataclass(frozen=True)
class JoystickSettings:
    """Indices into a Joy message; -1 for none."""

    axis_forward: int = parameter("Axis that moves the tool away from the operator.", minimum=-1, maximum=63)
    axis_left: int = parameter("Axis that moves it to the left.", minimum=-1, maximum=63)
    axis_up: int = parameter("Axis that moves it up.", minimum=-1, maximum=63)
    axis_turn: int = parameter("Axis that turns it to the left, about the vertical.", minimum=-1, maximum=63)
    axis_speed: int = parameter("Axis that scales all speeds, from a tenth to full.", minimum=-1, maximum=63)
    axis_speed_rests_at_zero: bool = parameter(
        "True for a spring-loaded axis_speed. Otherwise it counts as slowest until it is first moved."
    )
    axis_signs: Numbers = parameter("1, or -1 to reverse, for the five axes.", count=5, minimum=-1, maximum=1)
    axis_names: str = parameter("What to call each axis in the list of controls, separated by commas.")
    button_deadman: int = parameter("Button without which nothing moves.", minimum=0, maximum=255)
    button_tilt: int = parameter("While it is held, the stick tilts the tool.", minimum=-1, maximum=255)
    button_close: int = parameter("Closes the gripper.", minimum=-1, maximum=255)
    button_open: int = parameter("Opens the gripper.", minimum=-1, maximum=255)
    button_freedrive: int = parameter(
        "While it is held, a real arm is guided by hand.", minimum=-1, maximum=255
    )
    button_record: int = parameter("Starts a recording.", minimum=-1, maximum=255)
    button_stop: int = parameter("Stops the recording.", minimum=-1, maximum=255)
    button_mark: int = parameter("Marks an object where the tool is.", minimum=-1, maximum=255)
    button_discard: int = parameter("Discards the open recording.", minimum=-1, maximum=255)
    button_home: int = parameter("Goes home for as long as the deadman is held.", minimum=-1, maximum=255)
    button_names: str = parameter("What to call each button, separated by commas.")

    def __post_init__(self) -> None:
        for kind, controls in (("axis", self.axes), ("button", self.buttons)):
            for name, index in controls.items():
                if (first := next(other for other in controls if controls[other] == index)) != name:
                    raise ConfigurationError(f"parameters {kind}_{first} and {kind}_{name} are both {index}")

    @property
    def axes(self) -> dict[str, int]:
        """The index of each mapped axis."""
        return {name: index for name in AXES if (index := getattr(self, f"axis_{name}")) >= 0}

    @property
    def buttons(self) -> dict[str, int]:
        """The index of each mapped button."""
        return {name: index for name in BUTTONS if (index := getattr(self, f"button_{name}")) >= 0}

    @property
    def axis_count(self) -> int:
        """The number of axes that a message needs."""
        return max(self.axes.values(), default=-1) + 1

    @property
    def button_count(self) -> int:
        """The number of buttons that a message needs."""
        return max(self.buttons.values()) + 1

    def get_sign(self, axis: str) -> float:
        """Return the factor of the axis named `axis`."""
        return self.axis_signs[AXES.index(axis)]


@dataclass(frozen=True)
class JogSettings:
    """The speeds and bounds of jogging."""

    jog_speed: float = parameter(
        "Tool speed in m/s at full stick and throttle.", above=0, maximum=0.5, unit="m/s"
    )
    jog_turn_rate: float = parameter(
        "Angular speed in rad/s at full stick and throttle.", above=0, maximum=2, unit="rad/s"
    )
    jog_deadzone: float = parameter("Deflection that counts as centered.", minimum=0, maximum=0.5)
    joy_timeout: float = parameter(
        "Time in s without a joy message that stops the arm.", minimum=0.06, maximum=2, unit="s"
    )
    operator_yaw: float = parameter(
        "Angle in rad from base_link's x axis to where the operator faces.",
        minimum=-2 * math.pi,
        maximum=2 * math.pi,
        unit="rad",
    )
    workspace_min: Numbers = parameter(
        "Lower bound in m on the x, y and z of the jogged fingertips.",
        count=3,
        minimum=-20,
        maximum=20,
        unit="m",
    )
    workspace_max: Numbers = parameter(
        "Upper bound in m on x, y and z.", count=3, minimum=-20, maximum=20, unit="m"
    )

    def __post_init__(self) -> None:
        if any(low >= high for low, high in zip(self.workspace_min, self.workspace_max, strict=True)):
            raise ConfigurationError("parameter workspace_min must be below workspace_max on every axis")


@dataclass(frozen=True)
class KeyboardSettings:
    """The keyboard node's parameters."""

    keyboard_device: str = parameter("Terminal to read keys from.")
    key_hold: float = parameter(
        "Time in s for which one key stroke moves the arm.", minimum=0.05, maximum=1, unit="s"
    )
