"""Converts a `System` to command-line options, and runs it."""

import argparse
import os
import signal
import sys
from collections.abc import Iterable

from cvae_dmp_planner.nodes.bringup.discovery import build_discovery_environment
from cvae_dmp_planner.nodes.bringup.node_group import (
    NodeGroup,
    format_namespace_arguments,
    format_parameter_arguments,
)
from cvae_dmp_planner.nodes.bringup.systems import NodeSet, Option, System
from cvae_dmp_planner.teleop.devices import find_joy_executable

EXCLUSIVE_OPTIONS = (("robot_ip", "dry_run"), ("replay", "live_hand"))


def add_options(parser: argparse.ArgumentParser, options: Iterable[Option]) -> None:
    """Declare `options` in `parser`."""
    groups: dict[tuple[str, str], argparse._ActionsContainer] = {}
    for option in options:
        if (
            pair := next((pair for pair in EXCLUSIVE_OPTIONS if option.name in pair), None)
        ) and pair not in groups:
            groups[pair] = parser.add_mutually_exclusive_group()
        container, flag = groups[pair] if pair else parser, f"--{option.name.replace('_', '-')}"
        if option.value_type == "flag":
            container.add_argument(flag, action="store_true", help=option.description)
        else:
            default = next(iter(option.choices), "")
            container.add_argument(
                flag, default=default, choices=option.choices or None, help=option.description
            )


def run_system(system: System, arguments: argparse.Namespace) -> None:
    """Run the nodes until one exits, which raises a PlannerError, or until Ctrl-C or SIGTERM, which exit with 0."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    node_set = system.resolve(vars(arguments))
    with NodeGroup(
        node_set.nodes,
        parameters=node_set.parameters,
        config=node_set.config,
        namespace=arguments.namespace,
        options=["--discovery", arguments.discovery, f"--peers={arguments.peers}"],
    ) as nodes:
        if node_set.driver:
            _start_driver(node_set, nodes, arguments)
        nodes.monitor_processes()


def _start_driver(node_set: NodeSet, nodes: NodeGroup, arguments: argparse.Namespace) -> None:
    if (driver := find_joy_executable(node_set.driver)) is None:
        print("the joy package is not installed, so another node must publish joy", file=sys.stderr)
        return
    command = [str(driver), "--ros-args", *format_namespace_arguments(arguments.namespace)]
    command += format_parameter_arguments(node_set.driver_parameters)
    environment = os.environ | build_discovery_environment(arguments.discovery, arguments.peers)
    nodes.start_process(node_set.driver, command, environment)
