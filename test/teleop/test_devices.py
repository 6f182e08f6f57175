import pytest

from cvae_dmp_planner.errors import ConfigurationError
from cvae_dmp_planner.teleop.devices import parse_joystick_table, select_device, select_joystick

STICK, PAD, PEDALS = "Logitech Extreme 3D pro", "Xbox 360 Controller", "Pedals : Pro"


def build_devices(*names):
    """Format the devices as joy_enumerate_devices does, and parse them."""
    rows = [
        f"{index:2d} : {'0' * 32} : {str(name == PAD).lower():>7} : {'false':>6} : {name}"
        for index, name in enumerate(names)
    ]
    return parse_joystick_table(
        "\n".join(["ID : GUID : GamePad : Mapped : Joystick Device Name", "-" * 79, *rows])
    )


@pytest.mark.parametrize(
    ("names", "device_type", "joystick", "expected"),
    [
        ((), "joystick", "", {}),
        ((PEDALS,), "joystick", "", {}),
        ((PAD, STICK), "auto", "", {"device_name": STICK}),
        ((STICK, PAD), "gamepad", "", {"device_id": 1}),
        ((STICK, PEDALS), "joystick", "pedals", {"device_name": PEDALS}),
        ((STICK, STICK), "joystick", "1", {"device_id": 1}),
    ],
)
def test_select_joystick_returns_driver_parameters(names, device_type, joystick, expected):
    assert select_joystick(build_devices(*names), device_type, joystick) == expected


@pytest.mark.parametrize("joystick", ["", "extreme", "2", "wheel"])
def test_ambiguous_or_missing_joystick_is_rejected_with_the_list(joystick):
    with pytest.raises(ConfigurationError, match=f"0: {STICK}; 1: {STICK}$"):
        select_joystick(build_devices(STICK, STICK), "joystick", joystick)


def test_gamepad_dead_zone_is_applied_by_the_teleop_node_instead_of_the_driver():
    # game_controller_node publishes nothing while a stick jitters inside the driver's dead zone.
    device = select_device("gamepad")
    assert (device.driver_parameters["deadzone"], device.parameters["jog_deadzone"]) == (0.0, 0.1)
