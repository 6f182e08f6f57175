"""Converts a `System` to a launch description. `ros2 launch` imports this, so it must not import NumPy."""

import shlex
import sys
from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from typing import Any

from ament_index_python.packages import get_package_prefix, get_packages_with_prefixes
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch.substitutions import Command
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from cvae_dmp_planner.nodes.bringup.discovery import TF_REMAPPINGS, build_discovery_environment
from cvae_dmp_planner.nodes.bringup.node_group import get_group_defaults, has_executor
from cvae_dmp_planner.nodes.bringup.systems import NodeSet, Option, System, Values
from launch import LaunchDescription

PACKAGE = "cvae_dmp_planner"
# The system's `ros2` cannot see a virtual environment, so it starts the nodes with the python3 on PATH.
PYTHON = [sys.executable] if all(map(find_spec, ("torch", "pybullet"))) else []


def build_launch_description(system: System) -> LaunchDescription:
    """Declare the options of `system` as launch arguments, and launch its nodes. When one of ours exits, all do."""
    arguments = [_declare_argument(option) for option in system.options]
    return LaunchDescription([*arguments, OpaqueFunction(function=partial(_build_actions, system))])


def _declare_argument(option: Option) -> DeclareLaunchArgument:
    choices = ["false", "true", "False", "True"] if option.value_type == "flag" else list(option.choices)
    return DeclareLaunchArgument(
        option.name,
        default_value=next(iter(choices), ""),
        choices=choices or None,
        description=option.description,
    )


def _build_actions(system: System, context: Any) -> list[Any]:
    texts = context.launch_configurations
    values = {
        option.name: texts[option.name].lower() == "true"
        if option.value_type == "flag"
        else texts[option.name]
        for option in system.options
    }
    node_set = system.resolve(values)
    actions = [_build_own_node(name, node_set, values) for name in node_set.nodes]
    if node_set.driver:
        actions.append(_build_external_node("joy", node_set.driver, node_set.driver_parameters, values))
    if has_executor(node_set.nodes):
        actions.append(_build_state_publisher(node_set, values))
    return actions


def _build_own_node(name: str, node_set: NodeSet, values: Values) -> Node:
    sources = (get_group_defaults(node_set.nodes), node_set.config, _keep_text_literal(node_set.parameters))
    return Node(
        package=PACKAGE,
        executable=f"{name}_node",
        exec_name=name,
        namespace=values["namespace"] or None,
        prefix=shlex.join(PYTHON) or None,
        arguments=["--discovery", values["discovery"], f"--peers={values['peers']}"],
        parameters=[source for source in sources if source],
        output="screen",
        on_exit=_shut_down,
    )


def _build_external_node(package: str, executable: str, parameters: Mapping[str, Any], values: Values) -> Any:
    if package not in get_packages_with_prefixes():
        return LogInfo(msg=f"{package} is not installed, so its node is not started")
    return Node(
        package=package,
        executable=executable,
        namespace=values["namespace"] or None,
        parameters=[_keep_text_literal(parameters)],
        remappings=list(TF_REMAPPINGS.items()),
        additional_env=build_discovery_environment(values["discovery"], values["peers"]),
    )


def _build_state_publisher(node_set: NodeSet, values: Values) -> Any:
    command = [*PYTHON, f"{get_package_prefix(PACKAGE)}/lib/{PACKAGE}/cvae-dmp", "urdf"]
    command += [f"--config={node_set.config}"] if node_set.config else []
    command += ["--real"] if "real_cell" in node_set.parameters else []
    urdf = ParameterValue(Command(shlex.join(command), on_stderr="ignore"), value_type=str)
    return _build_external_node(
        "robot_state_publisher", "robot_state_publisher", {"robot_description": urdf}, values
    )


def _keep_text_literal(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """launch_ros would parse a task name such as 1.0 as YAML."""
    return {
        name: ParameterValue(value, value_type=str) if isinstance(value, str) else value
        for name, value in parameters.items()
    }


def _shut_down(event: Any, context: Any) -> Shutdown | None:
    if context.is_shutdown:
        return None
    if event.returncode:
        # Only an exception makes `ros2 launch` exit with a failure.
        raise RuntimeError(f"{event.process_name} ended with status {event.returncode}")
    return Shutdown(reason="a node ended")
