"""The planning service over DDS: its round trip beside a prebuilt reply, and a soak test with four clients.

    python benchmarks/service.py [--calls 1000] [--soak 20000]

The round trip is of `reach` to a fresh random goal, with inverse kinematics, collision check and timing, while
the executor simulates the arm. Calls alternate with those to a service in another process that returns a prebuilt
200-point trajectory, so both run under the same load.
"""

import argparse
import gc
import multiprocessing
import os
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rclpy
from geometry_msgs.msg import Point
from rclpy.executors import SingleThreadedExecutor
from trajectory_msgs.msg import JointTrajectoryPoint

from cvae_dmp_planner.msg import Waypoint
from cvae_dmp_planner.nodes.bringup.discovery import build_discovery_environment
from cvae_dmp_planner.nodes.bringup.node_group import NodeGroup
from cvae_dmp_planner.robot.ur.ur_kinematics import JOINT_NAMES
from cvae_dmp_planner.srv import GenerateTrajectory

LOW, HIGH = (0.3, -0.45, 0.05), (0.8, 0.45, 0.4)
CLIENT_COUNT, SEGMENT_COUNT = 4, 5
SPAWN = multiprocessing.get_context("spawn")


class Caller:
    """Calls the service from the spinning thread, which minimizes latency."""

    def __init__(self, namespace, service="generate_trajectory"):
        if not rclpy.ok():
            rclpy.init()
        self.node = rclpy.create_node(f"caller_{os.urandom(3).hex()}", namespace=namespace)
        self.client, self.executor = (
            self.node.create_client(GenerateTrajectory, service),
            SingleThreadedExecutor(),
        )
        self.executor.add_node(self.node)
        deadline = time.monotonic() + 120
        while not self.client.service_is_ready():
            assert time.monotonic() < deadline, f"{service} never appeared"
            time.sleep(0.005)
        # Otherwise this process's own full collections, some 35 ms each, are timed as the service's.
        gc.freeze()

    def __call__(self, request):
        """Return the response and the round-trip time in s."""
        start_time, future = time.perf_counter(), self.client.call_async(request)
        while not future.done():
            self.executor.spin_once(timeout_sec=1.0)
            assert time.perf_counter() - start_time < 120, "no reply"
        return future.result(), time.perf_counter() - start_time


def build_waypoint(position):
    return Waypoint(position=Point(**dict(zip("xyz", map(float, position), strict=True))))


def build_reach_request(goal, via_points=(), task="reach"):
    return GenerateTrajectory.Request(
        task_id=task, goal=[build_waypoint(goal)], via_points=list(map(build_waypoint, via_points))
    )


def serve_prebuilt(namespace, stop_event):
    rclpy.init()
    reply = GenerateTrajectory.Response(success=True)
    reply.trajectory.joint_names = list(JOINT_NAMES)
    reply.trajectory.points = [
        JointTrajectoryPoint(positions=row, velocities=row, accelerations=row)
        for row in np.ones((200, 6)).tolist()
    ]
    node = rclpy.create_node("prebuilt", namespace=namespace)
    node.create_service(GenerateTrajectory, "prebuilt", lambda *_: reply)
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not stop_event.is_set():
        executor.spin_once(timeout_sec=0.2)
    node.destroy_node()
    rclpy.shutdown()


@contextmanager
def start_simulation(names=("executor", "planner")):
    """Yield the namespace and the nodes."""
    os.environ.update(build_discovery_environment())
    namespace = f"benchmark_{os.urandom(4).hex()}"
    with NodeGroup(
        names, parameters={"headless": True}, namespace=namespace, log=subprocess.DEVNULL
    ) as nodes:
        yield namespace, nodes


def measure_round_trips(namespace, calls, seed=0):
    """Return the round-trip times (2, calls) in s of the planner and of the prebuilt reply."""
    stop_event = SPAWN.Event()
    server = SPAWN.Process(target=serve_prebuilt, args=[namespace, stop_event], daemon=True)
    server.start()
    try:
        callers, seconds = (Caller(namespace), Caller(namespace, "prebuilt")), []
        for goal in np.random.default_rng(seed).uniform(LOW, HIGH, (calls + 20, 3)):
            replies, durations = zip(*(call(build_reach_request(goal)) for call in callers), strict=True)
            assert replies[0].success, replies[0].message
            seconds.append(durations)
        return np.transpose(seconds[20:])
    finally:
        stop_event.set()
        server.join()


def get_resident_megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def run_soak_client(namespace, planner_pid, seed, calls):
    """Return per call the time in s, the planner's memory in MB, and whether the reply matches the request."""
    call, rows = Caller(namespace), []
    for index, goal in enumerate(np.random.default_rng(seed).uniform(LOW, HIGH, (calls, 3))):
        if index % 10:
            reply, seconds = call(build_reach_request(goal))
            matches = reply.success and np.allclose(reply.tool_positions[-3:], goal, atol=1e-9)
        else:
            name, unreachable_x = f"task_{seed}_{index}", round(2 + goal[0], 3)
            invalid_requests = (
                (build_reach_request(goal, task=name), name),
                (build_reach_request([unreachable_x, 0, 0.2]), f"({unreachable_x:g},"),
                (build_reach_request(goal * np.nan), "NaN"),
            )
            request, cause = invalid_requests[index // 10 % len(invalid_requests)]
            reply, seconds = call(request)
            matches = not reply.success and cause in reply.message
        rows.append((seconds, get_resident_megabytes(planner_pid), matches))
    return rows


def run_soak_test(namespace, nodes, requests):
    with ProcessPoolExecutor(CLIENT_COUNT, SPAWN) as pool:
        pid = nodes.processes["planner"].pid
        clients = [
            pool.submit(run_soak_client, namespace, pid, seed, requests // CLIENT_COUNT)
            for seed in range(CLIENT_COUNT)
        ]
        rows = np.array([client.result() for client in clients])
    print(
        f"\n{rows[..., 2].sum():.0f} of {rows[..., 2].size} replies to {CLIENT_COUNT} clients matched their request"
    )
    print("| Fifth of the run | Median ms | 99th percentile ms | Planner's memory MB |\n|---|---|---|---|")
    for index, segment in enumerate(np.array_split(rows, SEGMENT_COUNT, axis=1), start=1):
        median, p99 = np.percentile(segment[..., 0], [50, 99]) * 1000
        print(f"| {index} | {median:.1f} | {p99:.1f} | {segment[..., 1].max():.1f} |")


def report(calls=1000, requests=20_000):
    with start_simulation() as (namespace, nodes):
        planner_ms, prebuilt = (
            np.percentile(seconds, [50, 99]) * 1000 for seconds in measure_round_trips(namespace, calls)
        )
        print(f"| Round trip, {calls} calls | Median ms | 99th percentile ms |\n|---|---|---|")
        print("| `generate_trajectory` | {:.2f} | {:.2f} |".format(*planner_ms))
        print("| Prebuilt 200-point reply | {:.2f} | {:.2f} |".format(*prebuilt))
        print(f"\nThe median is {planner_ms[0] / prebuilt[0]:.2f} times the prebuilt one;", end=" ")
        print(f"the 99th percentile is {planner_ms[1] / planner_ms[0]:.2f} times the median.", flush=True)
        if requests:
            run_soak_test(namespace, nodes, requests)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--calls", type=int, default=1000)
    parser.add_argument("--soak", type=int, default=20_000, help="requests in all; 0 skips this part")
    arguments = parser.parse_args()
    report(arguments.calls, arguments.soak)
