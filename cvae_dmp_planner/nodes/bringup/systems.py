"""The systems that a user can start: their options, nodes and parameters. `cvae-dmp` and the launch files share it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.nodes.bringup.discovery import RANGES
from cvae_dmp_planner.nodes.bringup.node_group import SIMULATION_NODES, resolve_config
from cvae_dmp_planner.teleop.devices import DEVICE_TYPES, select_device

type Values = Mapping[str, Any]


@dataclass(frozen=True)
class Option:
    """A command-line option and launch argument. A "flag" is a boolean; the first of `choices` is the default."""

    name: str
    description: str
    value_type: Literal["flag", "text", "path"] = "text"
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class NodeSet:
    """Our `nodes` with their `parameters` and parameter file `config`, and the joy package's `driver`, if any."""

    nodes: tuple[str, ...]
    parameters: dict[str, Any]
    config: str = ""
    driver: str = ""
    driver_parameters: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class System:
    """`select_nodes` receives a value for each of `options`, false or empty where the user gave none."""

    options: tuple[Option, ...]
    select_nodes: Callable[[Values], NodeSet]

    def resolve(self, values: Values) -> NodeSet:
        """Validate `values` and return what to start. An unset option leaves its parameter as configured."""
        values = dict(values)
        for option in self.options:
            if option.value_type == "path" and values[option.name]:
                values[option.name] = str(Path(values[option.name]).expanduser().absolute())
        config = resolve_config(values["config"], values.get("dry_run", False))
        return replace(self.select_nodes(values), config=config)


HEADLESS = Option("headless", "open no window, even if there is a display", "flag")
MODEL = Option("model", "model file (default: the taught one, or else the bundled tasks)", "path")
NETWORK_OPTIONS = (
    Option("namespace", "ROS namespace of the nodes"),
    Option("discovery", "who may find and command the arm", choices=RANGES),
    Option("peers", "further hosts that may, separated by commas"),
)
COMMON_OPTIONS = (
    Option("config", "ROS parameter file whose values replace the defaults", "path"),
    *NETWORK_OPTIONS,
)
ROBOT_OPTIONS = (
    Option("robot_ip", "address of a real robot's controller; there is no default"),
    Option("dry_run", "drive an emulator of the controller instead", "flag"),
    Option("no_gripper", "drive the real arm without a gripper", "flag"),
    Option("take_over", "stop a program that is playing on the robot", "flag"),
    Option("calibration", "the real arm's factory calibration, .yaml or .conf", "path"),
)


def _select_parameters(values: Values, *names: str) -> dict[str, Any]:
    return {name: values[name] for name in names if values[name]}


def _select_robot_parameters(values: Values) -> dict[str, Any]:
    return _select_parameters(values, *(option.name for option in ROBOT_OPTIONS)) | {"real_cell": True}


def _select_executor(values: Values) -> tuple[str, dict[str, Any]]:
    if values["robot_ip"] or values["dry_run"]:
        return "ur10", _select_robot_parameters(values)
    return "executor", {}


def _select_simulation(values: Values) -> NodeSet:
    return NodeSet(SIMULATION_NODES, _select_parameters(values, "headless", "model"))


def _select_ur10(values: Values) -> NodeSet:
    nodes = ("ur10",) if values["no_planner"] else ("ur10", "planner")
    return NodeSet(nodes, _select_robot_parameters(values) | _select_parameters(values, "model"))


def _select_teleop(values: Values) -> NodeSet:
    executor, parameters = _select_executor(values)
    if values["attach"] and (parameters or values["model"] or values["data_folder"]):
        raise InvalidRequestError(
            "with attach, the robot, the model and data_folder are those of the running nodes"
        )
    device = select_device(
        values["device"], Path(values["config"]) if values["config"] else None, values["joystick"]
    )
    nodes = ("recorder",) if values["attach"] else (executor, "planner", "recorder")
    parameters |= _select_parameters(values, "task", "data_folder", "model", "headless") | device.parameters
    return NodeSet(
        nodes + device.nodes,
        parameters | {"create_model": True},
        driver=device.driver,
        driver_parameters=device.driver_parameters,
    )


def _select_handover(values: Values) -> NodeSet:
    has_real_hand = values["robot_ip"] or values["live_hand"]
    if values["replay"] and has_real_hand:
        raise InvalidRequestError("replay cannot be combined with robot_ip or live_hand")
    executor, parameters = _select_executor(values)
    parameters |= {
        f"handover_{name}": path for name, path in _select_parameters(values, "model", "replay").items()
    }
    nodes = (executor, "handover") if has_real_hand else (executor, "handover", "replayed_hand")
    return NodeSet(nodes, parameters | _select_parameters(values, "headless"))


SIMULATION = System((HEADLESS, MODEL, *COMMON_OPTIONS), _select_simulation)
UR10 = System(
    (*ROBOT_OPTIONS, MODEL, Option("no_planner", "start only the executor", "flag"), *COMMON_OPTIONS),
    _select_ur10,
)
TELEOP = System(
    (
        Option("task", "name of what is recorded (default: skill_1, skill_2 ...)"),
        Option(
            "device",
            "auto selects an Extreme 3D Pro if one is connected, or else the keyboard",
            choices=DEVICE_TYPES,
        ),
        Option("joystick", "index, or part of the name, of the device to use among several"),
        Option("data_folder", "directory of the recordings and the taught model", "path"),
        Option("model", "model file to teach instead; created if it is missing", "path"),
        Option("attach", "use an executor and a planner that are already running", "flag"),
        HEADLESS,
        *ROBOT_OPTIONS,
        *COMMON_OPTIONS,
    ),
    _select_teleop,
)
HANDOVER = System(
    (
        HEADLESS,
        Option("model", "handover model file (default: learned from synthetic handovers)", "path"),
        Option("replay", "recordings whose hand is replayed (default: synthetic)", "path"),
        Option("live_hand", "replay nothing: your tracker publishes `hand`", "flag"),
        *ROBOT_OPTIONS,
        *COMMON_OPTIONS,
    ),
    _select_handover,
)
