"""Runs one node as a process that ends cleanly whenever it is interrupted."""

import argparse
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from pkgutil import resolve_name
from tempfile import NamedTemporaryFile

from cvae_dmp_planner.backends.ur_rtde.dependency import require_ur_rtde
from cvae_dmp_planner.errors import PlannerError
from cvae_dmp_planner.nodes.bringup.discovery import (
    TF_REMAPPINGS,
    add_discovery_arguments,
    build_discovery_environment,
    describe_discovery,
)
from cvae_dmp_planner.settings import normalize_parameter_file

# By name, so that a process imports only its own node.
NODE_CLASSES = {
    "executor": "cvae_dmp_planner.nodes.executor.simulation_node:SimulationNode",
    "ur10": "cvae_dmp_planner.nodes.executor.ur10_node:Ur10Node",
    "planner": "cvae_dmp_planner.nodes.planner.planner_node:PlannerNode",
    "recorder": "cvae_dmp_planner.nodes.teaching.recorder_node:RecorderNode",
    "teleop": "cvae_dmp_planner.nodes.teaching.teleop_node:TeleopNode",
    "keyboard": "cvae_dmp_planner.nodes.teaching.keyboard_node:KeyboardNode",
    "handover": "cvae_dmp_planner.nodes.handover.handover_node:HandoverNode",
    "replayed_hand": "cvae_dmp_planner.nodes.handover.replayed_hand_node:ReplayedHandNode",
}
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main(name: str, argv: Sequence[str]) -> int:
    """Run the node `name` of NODE_CLASSES until a signal stops it, and return the exit code."""
    # Until the node serves there is nothing to finish, and an exception inside torch's import can abort.
    _set_stop_handler(lambda: os._exit(0))
    parser = argparse.ArgumentParser(prog=f"{name}_node", epilog="Parameters follow --ros-args.")
    add_discovery_arguments(parser)
    own_arguments = list(argv[: argv.index("--ros-args")] if "--ros-args" in argv else argv)
    options = parser.parse_args(own_arguments)
    os.environ.update(build_discovery_environment(options.discovery, options.peers))
    # The arrays are small: a pool of BLAS threads would only spin beside the control loop.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    # The first rule that matches counts, so the user's own go first.
    remappings = [word for old, new in TF_REMAPPINGS.items() for word in ("-r", f"{old}:={new}")]
    ros_arguments = [*argv[len(own_arguments) :], "--ros-args", *remappings]
    try:
        with normalize_parameter_arguments(ros_arguments) as arguments:
            rclpy.init(args=[parser.prog, *arguments], signal_handler_options=SignalHandlerOptions.NO)
    except (RuntimeError, PlannerError, OSError) as error:
        print(f"{name}: bad ROS arguments: {error}", file=sys.stderr)
        return 2
    executor = SingleThreadedExecutor()
    try:
        if name == "ur10":
            require_ur_rtde()
        node = resolve_name(NODE_CLASSES[name])()
        try:
            node.get_logger().info(describe_discovery(options.discovery, options.peers))
            executor.add_node(node)
            _set_stop_handler(node.request_stop)
            while not node.stopped:
                executor.spin_once(timeout_sec=0.2)
        finally:
            node.destroy_node()
    except (PlannerError, OSError) as error:
        rclpy.logging.get_logger(name).fatal(str(error))
        return 1
    finally:
        executor.shutdown()
        rclpy.try_shutdown()
    return 0


@contextmanager
def normalize_parameter_arguments(arguments: Sequence[str]) -> Iterator[list[str]]:
    """Validate each --params-file, and yield `arguments` with a temporary copy of any that ROS would refuse."""
    with ExitStack() as copies:
        result = list(arguments)
        for index, (flag, path) in enumerate(pairwise(arguments), 1):
            if flag == "--params-file" and (text := normalize_parameter_file(Path(path))) is not None:
                copy = copies.enter_context(NamedTemporaryFile(suffix=".yaml", buffering=0))
                copy.write(text.encode())
                result[index] = copy.name
        yield result


def _set_stop_handler(action: Callable[[], None]) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: action())
