"""How soon the simulated arm brakes after `disable` or a cancel, while the executor handles a long request.

    python benchmarks/stop_latency.py [--repeats 5]

The latency runs from the stop request to the stamp of the first `joint_states` message whose speed has fallen, so
it includes up to one control period. Another process sends the long request. The last rows are the distance that
a servo stream covers, of 100 mm, among obstacles that it does not touch.
"""

import argparse
import gc
import multiprocessing
import time

import numpy as np
from builtin_interfaces.msg import Duration
from rclpy.action import ActionClient
from sensor_msgs.msg import JointState
from service import start_simulation
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from cvae_dmp_planner import Box, load_robot
from cvae_dmp_planner.action import ExecuteTrajectory
from cvae_dmp_planner.msg import ServoCommand
from cvae_dmp_planner.nodes.client import ArmClient, ArmError
from cvae_dmp_planner.nodes.conversions.geometry import write_box
from cvae_dmp_planner.srv import SetObstacles

ROBOT, SPEED = load_robot(), 0.05  # rad/s at the base
# For each load, the range of delays in s from its request to the stop, which covers its handling.
LOADS = {"none": 0.1, "998 obstacles": 0.4, "200 points over 3000 s": 0.3, "100,000 points": 3.0}


def build_goal(times, angles, speeds, replace=False):
    points = [
        JointTrajectoryPoint(
            positions=[ROBOT.home[0] + angle, *ROBOT.home[1:]],
            velocities=[speed, 0, 0, 0, 0, 0],
            accelerations=[0.0] * 6,
            time_from_start=Duration(sec=int(time), nanosec=int(time % 1 * 1e9)),
        )
        for time, angle, speed in zip(times, angles, speeds, strict=True)
    ]
    return ExecuteTrajectory.Goal(
        trajectory=JointTrajectory(joint_names=ROBOT.joint_names, points=points), replace=replace
    )


def build_tiles(count):
    centres = np.random.default_rng(0).uniform([-1, -1, 0.005], [1, 1, 0.005], (3 * count, 3))
    centres = centres[np.linalg.norm(centres, axis=1) > 0.3][:count]
    return [
        write_box(f"tile_{index}", Box([0.02, 0.02, 0.01], centre)) for index, centre in enumerate(centres)
    ]


def send_loads(namespace, connection):
    goals = {
        name: build_goal(np.linspace(0, 3000, count), np.linspace(0, 1, count), np.zeros(count), replace=True)
        for name, count in (("200 points over 3000 s", 200), ("100,000 points", 100_000))
    }
    tiles = build_tiles(998)
    with ArmClient(namespace) as client:
        action = ActionClient(client.node, ExecuteTrajectory, "execute_trajectory")
        action.wait_for_server()
        for load in iter(connection.recv, None):
            if load in goals:
                future = action.send_goal_async(goals[load])
                connection.send("sent")
                while not future.done() or not (result := future.result().get_result_async()):
                    time.sleep(0.01)
                while not result.done():
                    time.sleep(0.01)
            else:
                connection.send("sent")
                if load != "none":
                    client.call(SetObstacles, "set_obstacles", SetObstacles.Request(add=tiles))
            connection.send("done")


def measure_stop(client, connection, states, load, command, delay):
    """Return the latency and the longest interval of joint_states, in s."""
    for service in ("reset_scene", "enable"):
        client.trigger(service)
    cruise = build_goal([0, 0.2, 40.2, 40.4], [0, 0.005, 2.005, 2.01], [0, SPEED, SPEED, 0])
    execution = client.send_goal(ExecuteTrajectory, "execute_trajectory", cruise)
    time.sleep(0.4)
    states.clear()
    connection.send(load)
    connection.recv()
    time.sleep(delay)
    stop_time = time.time()
    execution.cancel_async() if command == "cancel" else client.call(Trigger, "disable", Trigger.Request())
    try:
        execution.wait()
    except ArmError as error:
        assert error.code in ("CANCELED", "DISABLED"), error
    connection.recv()
    stamps, speeds = np.array(states).T
    return stamps[(stamps > stop_time) & (speeds < 0.9 * SPEED)][0] - stop_time, np.diff(stamps).max()


def measure_servo_travel(client):
    for service in ("reset_scene", "enable"):
        client.trigger(service)
    publisher, command = client.node.create_publisher(ServoCommand, "servo_command", 1), ServoCommand()
    while not publisher.get_subscription_count():
        time.sleep(0.01)
    start, command.twist.linear.y, end_time = client.tool_pose().position, 0.05, time.monotonic() + 1.9
    while time.monotonic() < end_time:  # the last command holds for another 0.1 s
        publisher.publish(command)
        time.sleep(0.01)
    time.sleep(0.5)
    return np.linalg.norm(client.tool_pose().position - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=5)
    repeats, context = parser.parse_args().repeats, multiprocessing.get_context("spawn")
    with start_simulation(["executor"]) as (namespace, _), ArmClient(namespace) as client:
        connection, sender_end = context.Pipe()
        sender, states = context.Process(target=send_loads, args=(namespace, sender_end), daemon=True), []
        sender.start()
        client.node.create_subscription(
            JointState,
            "joint_states",
            lambda m: states.append((m.header.stamp.sec + m.header.stamp.nanosec / 1e9, m.velocity[0])),
            100,
        )
        travels = {1: measure_servo_travel(client)}
        connection.send("none"), connection.recv(), connection.recv()
        gc.freeze()
        print(
            "| Load | Stop | Median ms | Worst ms | Longest gap of `joint_states`, ms |\n|---|---|---|---|---|"
        )
        for load in ("none", "200 points over 3000 s", "100,000 points", "998 obstacles"):
            for command in ("disable", "cancel"):
                delays = LOADS[load] * np.linspace(0.01, 1, repeats) ** 2
                results = 1000 * np.array(
                    [measure_stop(client, connection, states, load, command, delay) for delay in delays]
                )
                print(
                    f"| {load} | {command} | {np.median(results[:, 0]):.0f} | "
                    f"{results[:, 0].max():.0f} | {results[:, 1].max():.0f} |",
                    flush=True,
                )
        travels[999] = measure_servo_travel(client)
        connection.send(None)
        sender.join()
    for count, travel in travels.items():
        print(f"with {count} obstacles, a servo stream covered {travel * 1000:.0f} mm of 100")


if __name__ == "__main__":
    main()
