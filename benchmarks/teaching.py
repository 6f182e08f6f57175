"""Teaching on the real nodes, with a scripted operator: stick to motion, stop button to usable skill, crash.

python benchmarks/teaching.py
"""

import gc
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from cvae_dmp_planner import Demonstration, Planner, load_demonstrations, train
from cvae_dmp_planner.demonstrations.rosbag.bag_storage import open_bag
from cvae_dmp_planner.nodes.bringup.discovery import build_discovery_environment
from cvae_dmp_planner.storage.resources import get_resource_path

sys.path.append(str(Path(__file__).parents[1] / "test" / "support"))
os.environ.update(build_discovery_environment())

from running_nodes import start_nodes, wait_until
from scripted_operator import Operator

from cvae_dmp_planner.msg import Setpoint

# A stall of a busy machine would otherwise disarm the stick in mid-measurement.
EXTENDED_TIMEOUTS = {"headless": True, "joy_timeout": 1.0}


def build_ten_skills(demonstration_count):
    """Return ten tasks of scaled copies of the bundled demonstrations."""
    bundled = [
        demonstration
        for (demonstration,) in load_demonstrations(get_resource_path("demonstrations")).values()
    ]

    def scale_demonstration(demonstration, factor):
        return Demonstration(
            demonstration.positions * [1, factor, 1],
            demonstration.times,
            demonstration.orientations,
            demonstration.gripper,
        )

    return {
        f"known_{n}": [
            scale_demonstration(bundled[n % 3], 1 + n / 10 + k / 20) for k in range(demonstration_count)
        ]
        for n in range(10)
    }


def measure_stick_latencies(operator, trials=20):
    """Return the times in ms from publishing a deflection to receiving the first moving setpoint."""
    motion_times, delays = [], []
    operator.client.node.create_subscription(
        Setpoint, "setpoint", lambda m: m.velocities.any() and motion_times.append(time.perf_counter()), 10
    )
    for trial in range(trials):
        operator.hold_until(lambda: operator.state == "servoing", "deadman")
        time.sleep(0.1 + 0.0013 * trial)
        motion_times.clear()
        start_time = time.perf_counter()
        operator.hold("deadman", left=0.5 * (-1) ** trial)
        delays.append(wait_until(lambda: motion_times)[0] - start_time)
        operator.release_controls()
    return 1000 * np.array(delays)


def measure_teaching_time(operator):
    """Return the time in s from the stop button to a plan of the new task, and concurrent plan times in ms."""
    client, plan_durations = operator.client, []
    client.plan("known_2")  # The first request includes service discovery.
    operator.hold_until(lambda: operator.recording, "record")
    for point in ((0.7, 0.2, 0.25), (0.7, -0.2, 0.25), (0.55, 0.0, 0.4)):
        operator.move_to(point)
    start_time = time.perf_counter()
    operator.hold_until(lambda: not operator.recording, "stop")
    while "new" not in client.tasks:
        request_time = time.perf_counter()
        client.plan("known_2")
        plan_durations.append(time.perf_counter() - request_time)
        time.sleep(0.1)
        if request_time - start_time > 120:
            raise SystemExit("the task was not learned")
    client.plan("new")
    return time.perf_counter() - start_time, 1000 * np.array(plan_durations)


def measure_crash_loss(operator, recorder):
    operator.hold_until(lambda: operator.recording, "record")
    time.sleep(2)
    kill_time = time.time()
    recorder.kill()
    with open_bag(Path(operator.recording)) as bag:
        return kill_time - max(arrival for _, arrival, _ in bag.read_messages(["/tool_pose"])) / 1e9


def main():
    print(f"load average at the start: {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as directory, Path(directory, "log").open("w") as log:
        (before := train(build_ten_skills(demonstration_count=3))).save(
            model := Path(directory, "skills.safetensors")
        )
        names, parameters = (
            ("executor", "planner", "recorder", "teleop"),
            {"data_folder": directory, "task": "new"},
        )
        with (
            start_nodes(names, parameters=parameters | EXTENDED_TIMEOUTS, log=log) as (nodes, client),
            Operator(client) as operator,
        ):
            gc.freeze()  # Collecting torch's objects in this process would count as the planner's delay.
            delays = measure_stick_latencies(operator)
            seconds, plan_durations = measure_teaching_time(operator)
            lost_seconds = measure_crash_loss(operator, nodes.processes["recorder"])
        after = Planner.load(model)
    drift = max(
        np.abs(after.generate(t).positions - before.generate(t).positions).max() for t in before.tasks
    )
    print(f"stick to motion: median {np.median(delays):.0f} ms, worst {delays.max():.0f} ms of {len(delays)}")
    print(f"stop button to a plan of the new skill, 10 skills of 3 takes known: {seconds:.1f} s")
    print(
        f"plans meanwhile: median {np.median(plan_durations):.0f} ms, "
        f"worst {plan_durations.max():.0f} ms of {len(plan_durations)}"
    )
    print(f"largest change in another skill's typical motion: {1000 * drift:g} mm")
    print(f"lost from the open recording by SIGKILL: {lost_seconds:.2f} s")


if __name__ == "__main__":
    main()
