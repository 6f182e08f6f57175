"""Selects the input device and its driver. `ros2 launch` imports this, so it must not import NumPy."""

import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cvae_dmp_planner.errors import ConfigurationError
from cvae_dmp_planner.settings import read_parameter_file
from cvae_dmp_planner.storage.resources import get_resource_path

DEVICE_TYPES = ("auto", "joystick", "gamepad", "keyboard")
DRIVER_PARAMETERS: dict[str, dict[str, Any]] = {
    # Above joy's default of 20 Hz, so that one late message does not exceed joy_timeout.
    "joy_node": {"autorepeat_rate": 50.0},
    # This driver repeats only while no event arrives, and drops the events inside its dead zone. Without a dead
    # zone, a jittering stick publishes instead, at most once per coalescing interval.
    "game_controller_node": {"autorepeat_rate": 50.0, "deadzone": 0.0, "coalesce_interval_ms": 10},
}
ENUMERATION_TIMEOUT = 10.0  # s
_DEFAULT_JOYSTICK_NAME = "extreme 3d"


@dataclass(frozen=True)
class InputDevice:
    """Our `nodes` and their `parameters`, and the joy package's `driver` executable with its own parameters."""

    nodes: tuple[str, ...]
    parameters: dict[str, Any] = field(default_factory=dict)
    driver: str = ""
    driver_parameters: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ConnectedJoystick:
    """A device as SDL, and therefore the driver, enumerates it."""

    index: int
    name: str
    is_gamepad: bool


def select_device(device_type: str, config: Path | None = None, joystick: str = "") -> InputDevice:
    """Select a device of one of DEVICE_TYPES. `joystick` is an index or a part of a name.

    Values in the parameter file `config` take precedence over the gamepad's mapping.
    """
    terminal = _find_foreground_terminal()
    if device_type == "keyboard" or (
        device_type == "auto" and terminal and not joystick and not _is_default_joystick_connected()
    ):
        if joystick or not terminal:
            raise ConfigurationError(
                "the keyboard cannot be combined with the option joystick"
                if joystick
                else "the keyboard needs a terminal, with this command in its foreground"
            )
        return InputDevice(("teleop", "keyboard"), {"keyboard_device": terminal})
    driver, parameters = "joy_node", {}
    if device_type == "gamepad":
        driver, overrides = "game_controller_node", read_parameter_file(config) if config else {}
        mapping = read_parameter_file(get_resource_path("config") / "joysticks" / "gamepad.yaml")
        parameters = {name: value for name, value in mapping.items() if name not in overrides}
    selection = select_joystick(list_joysticks(), device_type, joystick)
    return InputDevice(("teleop",), parameters, driver, DRIVER_PARAMETERS[driver] | selection)


def select_joystick(connected: list[ConnectedJoystick], device_type: str, joystick: str) -> dict[str, Any]:
    """Return the driver parameters that select one of `connected`, or raise if the choice is ambiguous."""
    if not joystick and len(connected) < 2:
        return {}
    if joystick.isdecimal():
        matches = [device for device in connected if device.index == int(joystick)]
    elif joystick:
        matches = [device for device in connected if device.name == joystick] or [
            device for device in connected if joystick.casefold() in device.name.casefold()
        ]
    elif device_type == "gamepad":
        matches = [device for device in connected if device.is_gamepad]
    else:
        matches = [device for device in connected if _DEFAULT_JOYSTICK_NAME in device.name.lower()]
    if len(matches) != 1:
        listing = "; ".join(f"{device.index}: {device.name}" for device in connected) or "none"
        cause = f"{len(matches)} devices match {joystick!r}" if joystick else "several devices are connected"
        raise ConfigurationError(f"{cause}; set the option joystick to an index or a name of: {listing}")
    # A name survives replugging, but the driver compares it with the joystick name, and a gamepad is listed
    # under the name of its mapping.
    if matches[0].is_gamepad or [device.name for device in connected].count(matches[0].name) > 1:
        return {"device_id": matches[0].index}
    return {"device_name": matches[0].name}


def list_joysticks() -> list[ConnectedJoystick]:
    """Return the connected devices; none if the joy package is not installed."""
    if (executable := find_joy_executable("joy_enumerate_devices")) is None:
        return []
    try:
        output = subprocess.check_output([executable], timeout=ENUMERATION_TIMEOUT)
    except subprocess.SubprocessError as error:
        raise ConfigurationError(f"cannot list the joysticks: {error}") from None
    return parse_joystick_table(output.decode(errors="replace"))


def parse_joystick_table(table: str) -> list[ConnectedJoystick]:
    """Parse the rows `ID : GUID : GamePad : Mapped : Name` that joy_enumerate_devices prints."""
    rows = [[cell.strip() for cell in line.split(" : ", 4)] for line in table.splitlines()]
    return [
        ConnectedJoystick(int(row[0]), row[4], row[2] == "true")
        for row in rows
        if len(row) == 5 and row[0].isdecimal()
    ]


def find_joy_executable(name: str) -> Path | None:
    """Return the path of an executable of the joy package, if that is installed."""
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    return next((path for prefix in prefixes if (path := Path(prefix, "lib", "joy", name)).exists()), None)


def _find_foreground_terminal() -> str:
    """In the background, the keys would be those that the user types into another program."""
    with suppress(OSError):
        if os.tcgetpgrp(0) == os.getpgrp():
            return os.ttyname(0)
    return ""


def _is_default_joystick_connected() -> bool:
    names = Path("/sys/class/input").glob("input*/name")
    return any(_DEFAULT_JOYSTICK_NAME in name.read_text(errors="replace").lower() for name in names)
