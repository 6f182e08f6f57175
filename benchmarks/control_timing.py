"""How evenly servoJ targets reach the emulated controller while a model trains in another process.

    python benchmarks/control_timing.py [--priority 0] [--rates 125]

The ur10 node runs as it does for a robot, and the kernel stamps each packet as it arrives. A bare sleep loop
of ordinary priority runs at the same time. Nothing else may use the emulator's ports.
"""

import argparse
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from cvae_dmp_planner.action import MoveToJoints
from cvae_dmp_planner.backends.ur_rtde.emulator.emulated_gripper import EmulatedGripper
from cvae_dmp_planner.backends.ur_rtde.emulator.emulated_robot import EmulatedRobot
from cvae_dmp_planner.backends.ur_rtde.emulator.server import ADDRESS, EmulatorProcess
from cvae_dmp_planner.msg import ServoCommand
from cvae_dmp_planner.nodes.bringup.discovery import build_discovery_environment
from cvae_dmp_planner.nodes.bringup.node_group import NodeGroup
from cvae_dmp_planner.nodes.client import ArmClient, ArmError
from cvae_dmp_planner.nodes.qos import LATEST_QOS
from cvae_dmp_planner.robot.robot_loader import build_robot
from cvae_dmp_planner.settings import load_settings
from cvae_dmp_planner.storage.resources import get_resource_path

CONTROLLER_VERSIONS = {125: (3, 15), 500: (5, 23)}
JOINT_OFFSET = np.array([0.25, 0, 0, 0, 0, 0])  # rad


def train_continuously(started):
    from cvae_dmp_planner import load_demonstrations, train

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    demonstrations = load_demonstrations(get_resource_path("demonstrations"))
    started.set()
    while True:
        train(demonstrations)


def measure_sleep_periods(rate, seconds):
    times, deadline = [], time.monotonic()
    while len(times) < rate * seconds:
        deadline = max(deadline + 1 / rate, time.monotonic())
        time.sleep(max(deadline - time.monotonic(), 0))
        times.append(time.monotonic())
    return np.diff(times)


def run_trajectories(client, home, seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        client.move_to_joints(home + JOINT_OFFSET)
        client.move_to_joints()


def stream_servo_commands(client, _, seconds):
    publisher, start = (
        client.node.create_publisher(ServoCommand, "servo_command", LATEST_QOS),
        time.monotonic(),
    )
    while (elapsed := time.monotonic() - start) < seconds:
        command = ServoCommand()
        command.twist.linear.y = 0.2 * np.cos(2 * elapsed)
        publisher.publish(command)
        time.sleep(0.02)
    time.sleep(0.5)


def drain_log(emulator):
    return [entry for part in iter(emulator.pop_log, []) for entry in part]


def compute_periods(log):
    """Return the intervals in s between consecutive servoJ targets of each stream."""
    streamed = np.array([event == "servoJ" for _, _, event, _ in log])
    return np.diff([stamp for stamp, *_ in log])[streamed[1:] & streamed[:-1]]


def measure_stop_latency(client, emulator, home):
    """Return the time in s from a protective stop during a motion to the last target."""
    goal = client.send_goal(
        MoveToJoints, "move_to_joints", MoveToJoints.Goal(positions=list(home - 3 * JOINT_OFFSET))
    )
    time.sleep(0.7)
    emulator.inject_event("protective_stop")
    try:
        goal.wait()
    except ArmError as error:
        assert error.code == "PROTECTIVE_STOP", error
    last = {event: stamp for stamp, _, event, _ in drain_log(emulator)}
    return max(last["servoJ"] - last["protective_stop"], 0.0)


def print_row(rate, name, values):
    errors = np.abs(values * rate - 1)
    print(
        f"| {rate} | {name} | {len(values)} | {np.mean(errors <= 0.1):.2%} | "
        f"{np.percentile(errors, 99) / rate * 1e3:.3f} | {values.max() * 1e3:.1f} |",
        flush=True,
    )


def measure_control_timing(rate, priority, seconds, sleep_pool):
    robot, namespace = build_robot(load_settings().robot), f"timing_{os.urandom(4).hex()}"
    arm = EmulatedRobot(robot.kinematics, robot.home, CONTROLLER_VERSIONS[rate])
    options = {
        "parameters": {"robot_ip": ADDRESS, "realtime_priority": priority},
        "config": str(get_resource_path("config") / "cells" / "example.yaml"),
    }
    with (
        closing(EmulatorProcess(arm, EmulatedGripper())) as emulator,
        NodeGroup(["ur10"], namespace=namespace, log=subprocess.DEVNULL, **options) as nodes,
        ArmClient(namespace) as client,
    ):
        client.trigger("enable")
        node = nodes.processes["ur10"].pid
        loop = int(Path(f"/proc/{node}/task/{node}/children").read_text())
        real_time = os.sched_getscheduler(loop) == os.SCHED_FIFO
        label = "real-time priority" if real_time else "ordinary priority"
        sleep_periods = sleep_pool.apply_async(measure_sleep_periods, (rate, seconds))
        for name, drive in (("trajectories", run_trajectories), ("servo_command", stream_servo_commands)):
            drive(client, robot.home, seconds)
            print_row(rate, f"{name}, {label}", compute_periods(drain_log(emulator)))
        print_row(rate, "bare sleep loop", sleep_periods.get())
        return measure_stop_latency(client, emulator, robot.home)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=6.0, help="minimum duration of each row")
    parser.add_argument("--priority", type=int, default=50, help="the parameter realtime_priority")
    parser.add_argument(
        "--rates", type=int, nargs="+", choices=CONTROLLER_VERSIONS, default=list(CONTROLLER_VERSIONS)
    )
    arguments = parser.parse_args()
    os.environ.update(build_discovery_environment())
    context = multiprocessing.get_context("spawn")
    started = context.Event()
    with context.Pool(1) as sleep_pool:
        trainer = context.Process(target=train_continuously, args=(started,), daemon=True)
        trainer.start()
        started.wait(60)
        print("| Hz | Loop | Periods | Within 10% | p99 error, ms | Longest, ms |\n|---|---|---|---|---|---|")
        stop_latencies = [
            measure_control_timing(rate, arguments.priority, arguments.seconds, sleep_pool)
            for rate in arguments.rates
        ]
        assert trainer.is_alive()
        trainer.terminate()
    for rate, seconds in zip(arguments.rates, stop_latencies, strict=True):
        print(f"at {rate} Hz the last target came {seconds * 1e3:.1f} ms after a protective stop")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
