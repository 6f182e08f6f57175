import numpy as np
import pytest

from cvae_dmp_planner.errors import ConfigurationError
from cvae_dmp_planner.settings import load_settings
from cvae_dmp_planner.teleop.control_list import describe_joystick
from cvae_dmp_planner.teleop.devices import select_device
from cvae_dmp_planner.teleop.jog_controller import JogController
from cvae_dmp_planner.teleop.keyboard import Keyboard
from cvae_dmp_planner.teleop.teleop_settings import JogSettings, JoystickSettings

MIDDLE = np.array([0.55, 0.0, 0.4])


class Operator:
    """Sends a Joy message every 50 ms of its own clock, at full throttle."""

    def __init__(self, **parameters):
        settings = load_settings(parameters)
        self.mapping, self.jog = settings.get_section(JoystickSettings), settings.get_section(JogSettings)
        self.controller, self.now = JogController(self.mapping, self.jog), 0.0

    def send(self, *held, position=MIDDLE, **stick):
        axes, buttons = [0.0] * 6, [0] * 21
        for name, value in ({"speed": 1.0} | stick).items():
            axes[self.mapping.axes[name]] = value
        for name in held:
            buttons[self.mapping.buttons[name]] = 1
        self.now += 0.05
        self.pressed = self.controller.handle_joy(axes, buttons, self.now)
        return self.controller.compute_command(position)


@pytest.fixture(params=["joystick", "gamepad"])
def operator(request):
    armed = Operator(**select_device(request.param).parameters)
    armed.send()
    return armed


def test_stick_moves_tool_only_with_deadman(operator):
    assert operator.send(forward=1.0) is None
    assert operator.send("deadman", forward=1.0).twist == pytest.approx([0.25, 0, 0, 0, 0, 0])
    assert operator.send("deadman", up=-1.0, turn=1.0).twist == pytest.approx([0, 0, -0.25, 0, 0, 0.8])
    assert operator.send("deadman", "tilt", forward=1.0).twist == pytest.approx([0, 0, 0, 0, 0.8, 0])
    assert operator.send("deadman", left=1.0, speed=-1.0).twist == pytest.approx([0, 0.025, 0, 0, 0, 0])
    assert np.linalg.norm(operator.send("deadman", forward=1.0, left=1.0).twist) == pytest.approx(0.25)
    assert not operator.send("deadman", forward=0.04).twist.any()


def test_arming_needs_centered_stick():
    operator = Operator()
    for held in ((), ("deadman",), (), ("deadman",)):
        assert operator.send(*held, forward=1.0, left=-1.0) is None
    operator.send("deadman")
    assert operator.send("deadman", forward=1.0).twist[0] == 0.25


@pytest.mark.parametrize("event", ["timeout", "a trajectory", "NaN", "too few buttons"])
def test_event_disarms_until_deadman_is_released(event, operator):
    assert operator.send("deadman", forward=1.0)
    if event == "timeout":
        operator.now += 0.3
        operator.controller.check_timeout(operator.now)
    elif event == "a trajectory":
        operator.controller.disarm("a trajectory was running")
    elif event == "NaN":
        operator.send("deadman", forward=np.nan)
    else:
        operator.controller.handle_joy([0.0] * 6, [1], operator.now)
    assert operator.controller.compute_command(MIDDLE) is None
    assert operator.send("deadman") is None
    assert operator.send("deadman", forward=1.0) is None
    operator.send()
    assert operator.send("deadman", forward=1.0)


def test_button_triggers_once_and_not_on_reconnection(operator):
    assert [(operator.send("record"), operator.pressed)[1] for _ in range(2)] == [{"record"}, set()]
    operator.now += 1
    operator.send("discard")
    assert not operator.pressed


def test_gripper_and_home_need_deadman(operator):
    operator.send("close", "home")
    assert operator.send("deadman", "close", "home").gripper is None
    assert operator.send("deadman", "open").gripper == 1
    assert operator.send("deadman", "home") is None
    operator.send("deadman")
    assert operator.controller.is_going_home
    operator.send()
    assert not operator.controller.is_going_home


def test_freedrive_allows_only_gripper_commands(operator):
    assert operator.send("freedrive", "deadman", "close", forward=1.0) is None
    command = operator.controller.compute_command(MIDDLE, in_freedrive=True)
    assert (operator.controller.is_freedrive_requested, command.gripper, command.twist.any()) == (
        True,
        0.0,
        False,
    )


def test_tool_stays_in_workspace_despite_latency(rng):
    low, high = MIDDLE - 0.1, MIDDLE + 0.1
    operator = Operator(workspace_min=low.tolist(), workspace_max=high.tolist(), operator_yaw=0.7)
    operator.send()
    path = [MIDDLE] * 2
    for forward, left, up in np.repeat(rng.uniform(-1, 1, (40, 3)), 60, axis=0):
        twist = operator.send("deadman", position=path[-2], forward=forward, left=left, up=up).twist
        path.append(path[-1] + 0.05 * twist[:3])
    assert np.abs(np.array(path) - MIDDLE).max(axis=0) == pytest.approx(0.1, abs=1e-3)
    assert operator.send("deadman", position=high + 0.1, up=1.0).twist[2] == 0
    assert operator.send("deadman", position=high + 0.1, up=-1.0).twist[2] == -0.25


def test_duplicate_button_index_is_rejected():
    with pytest.raises(ConfigurationError, match="button_deadman and button_home are both 0"):
        Operator(button_home=0)


def test_controls_are_listed_with_device_labels(operator):
    line = next(
        line for line in describe_joystick(operator.mapping).splitlines() if "start recording" in line
    )
    assert line.split("  ")[1] in ("button 7", "Start")


def test_key_stroke_moves_one_step_and_presses_button_once():
    operator = Operator(axis_signs=[-1.0] * 5)
    keyboard, travel, pressed = Keyboard(operator.mapping, 0.15), np.zeros(6), []
    assert keyboard.poll_joy(0.0) is None
    for key in "+mbW":
        keyboard.press_key(key, 0.0)
    for now in np.arange(100) * 0.02:
        if joy := keyboard.poll_joy(now):
            pressed += operator.controller.handle_joy(*joy, now) - {"deadman"}
            travel += 0.02 * command.twist if (command := operator.controller.compute_command(MIDDLE)) else 0
    assert pressed == ["mark", "record"]
    assert travel == pytest.approx([7 * 0.02 * 0.25 * 0.775, 0, 0, 0, 0, 0])
    assert joy is None


def test_stick_or_button_cancels_going_home(operator):
    operator.send("deadman", "home")
    assert operator.send("deadman", "home", up=1.0).twist[2] == 0.25
    operator.send("deadman")
    assert not operator.controller.is_going_home
    operator.send("deadman", "home")
    assert operator.controller.is_going_home
    assert operator.send("deadman", "open").gripper == 1
    assert not operator.controller.is_going_home


@pytest.mark.parametrize("key", "rico")
def test_other_key_cancels_going_home(key):
    operator = Operator()
    keyboard, is_going_home = Keyboard(operator.mapping, 0.15), []
    for step, stroke in enumerate("hhh" + 2 * key):
        keyboard.press_key(stroke, 0.02 * step)
        operator.controller.handle_joy(*keyboard.poll_joy(0.02 * step), 0.02 * step)
        is_going_home.append(operator.controller.is_going_home)
    assert is_going_home == [False, True, True, False, False]


@pytest.mark.parametrize(("delay", "is_moving"), [(0.199, True), (0.201, False)])
def test_default_joy_timeout_is_200_ms(delay, is_moving, operator):
    operator.send("deadman", forward=1.0)
    operator.controller.check_timeout(operator.now + delay)
    assert (operator.controller.compute_command(MIDDLE) is not None) == is_moving


def test_hat_rolled_from_down_to_left_stops_descent():
    operator, buttons = Operator(), [1] + [0] * 11
    operator.send()
    speeds = []
    # joy_node's last two axes for down, left (with the stale down), center and up.
    for hat in ([0.0, -1.0], [1.0, -1.0], [0.0, 0.0], [0.0, 1.0]):
        operator.controller.handle_joy([0.0, 0.0, 0.0, 1.0, *hat], buttons, operator.now)
        speeds.append(operator.controller.compute_command(MIDDLE).twist[2])
    assert speeds == [-0.25, 0.0, 0.0, 0.25]


def test_analog_last_axes_may_both_saturate():
    operator = Operator(axis_left=4)
    operator.send()
    operator.send("deadman", up=0.5)
    assert operator.send("deadman", up=1.0, left=1.0).twist[:3] == pytest.approx(
        np.array([0, 0.25, 0.25]) / 2**0.5
    )


def test_untouched_throttle_is_slowest_until_moved():
    operator = Operator()
    operator.send(speed=0.0)
    speeds = [operator.send("deadman", forward=1.0, speed=speed).twist[0] for speed in (0.0, 1.0, 0.0)]
    assert speeds == pytest.approx([0.025, 0.25, 0.1375])
    operator.now += 1.0  # replugged
    operator.send(speed=0.0)
    assert operator.send("deadman", forward=1.0, speed=0.0).twist[0] == pytest.approx(0.025)


def test_gamepad_trigger_at_rest_is_middle_speed():
    operator = Operator(**select_device("gamepad").parameters)
    operator.send(speed=0.0)
    assert operator.send("deadman", forward=1.0, speed=0.0).twist[0] == pytest.approx(0.1375)


@pytest.mark.parametrize(
    ("parameters", "unit"),
    [
        ({"operator_yaw": 90.0}, "degrees"),
        ({"jog_speed": 250.0}, "millimetres per second"),
        ({"workspace_max": [1300.0, 1300.0, 1400.0]}, "millimetres"),
    ],
)
def test_wrong_unit_is_rejected(parameters, unit):
    with pytest.raises(ConfigurationError, match=f"is it in {unit} "):
        Operator(**parameters)
