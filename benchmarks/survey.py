"""Every feature through every interface, at its usual size and at ten times that, ranked by distance from a floor.

    python benchmarks/survey.py [--only PART] [--seed 0]

A floor is the least that the same job could take with the libraries underneath, measured in the same run. All
inputs are drawn from the seed. The parts `service` and `teaching` are the benchmarks of those names.
"""

# ruff: noqa: B023 - every lambda here is called before its loop moves on
import argparse
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import service
from rosbags.highlevel import AnyReader
from survey_inputs import generate_obstacles, generate_recording, generate_via_points, write_bag

from cvae_dmp_planner import Waypoint, load_demonstrations, train, write_csv
from cvae_dmp_planner.evaluation.task_trials import SimulatedCell, generate_trial_seeds, run_trial
from cvae_dmp_planner.nodes.client import ArmClient
from cvae_dmp_planner.planning.arm_request import ArmRequest
from cvae_dmp_planner.skills.bundled_skills import load_planner

CLI = [sys.executable, "-m", "cvae_dmp_planner"]
# A process's peak memory counts what its parent held at the fork, so a small parent does the measuring.
MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


@dataclass
class Row:
    work: str
    interface: str
    seconds: float
    floor: float
    floor_description: str
    megabytes: float | None = None

    def __str__(self):
        memory = f"{self.megabytes:.0f}" if self.megabytes else ""
        ours, floor = (
            np.format_float_positional(s * 1000, 3, fractional=False, trim="-")
            for s in (self.seconds, self.floor)
        )
        times = f"{ours} | {floor}, {self.floor_description} | {self.seconds / self.floor:.1f}"
        return f"| {self.work} | {self.interface} | {times} | {memory} |"


def print_progress(text):
    print(text, file=sys.stderr)


def measure_median(work, repeats=5):
    """Median seconds of `work()`."""
    seconds = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start_time)
    return float(np.median(seconds))


def measure_command(arguments, repeats=3):
    """Median seconds and peak megabytes of a process."""
    runs = [
        subprocess.check_output([sys.executable, "-c", MEASURE, *map(str, arguments)]).split()
        for _ in range(repeats)
    ]
    return np.median(np.array(runs, dtype=float), axis=0).tolist()


def build_python_command(code):
    return measure_command([sys.executable, "-c", code])


def measure_command_row(work, arguments, floor, floor_description, repeats=3):
    seconds, megabytes = measure_command([*CLI, *arguments], repeats)
    return Row(work, "command", seconds, floor, floor_description, megabytes)


def measure_startup(random, directory):
    bare, torch = build_python_command("pass")[0], build_python_command("import torch")[0]
    yield Row(
        "import the package",
        "Python",
        build_python_command("import cvae_dmp_planner")[0],
        bare,
        "empty Python",
    )
    seconds, megabytes = build_python_command("from cvae_dmp_planner import Planner")
    yield Row("import `Planner`", "Python", seconds, torch, "`import torch`", megabytes)
    yield measure_command_row("`--help`", ["--help"], bare, "empty Python")
    os.environ["XDG_CACHE_HOME"], launches = str(directory), []
    for _ in range(6):
        start_time = time.perf_counter()
        with service.start_simulation() as (namespace, nodes):
            assert service.Caller(namespace)(
                service.build_reach_request(random.uniform(service.LOW, service.HIGH))
            )[0].success
            launches.append(
                (
                    time.perf_counter() - start_time,
                    service.get_resident_megabytes(nodes.processes["planner"].pid),
                )
            )
    for name, (seconds, megabytes) in (("cold", launches[0]), ("cached", np.median(launches[1:], axis=0))):
        yield Row(f"launch to first reply, {name}", "ROS", seconds, torch, "`import torch`", megabytes)


def measure_reading(random, directory):
    for rows in (10_000, 100_000):
        recording, csv, bag = (
            generate_recording(random, rows),
            directory / f"{rows}.csv",
            directory / f"bag_{rows}",
        )
        write_csv(recording, csv)
        write_bag(recording, bag)
        for path, floor, floor_description in (
            (csv, load_table, "`np.loadtxt`"),
            (bag, load_messages, "`rosbags` alone"),
        ):
            work, least = (
                f"read {rows:,} poses, {'CSV' if path == csv else 'bag'}",
                measure_median(lambda: floor(path), 3),
            )
            yield Row(
                work, "Python", measure_median(lambda: load_demonstrations(path), 3), least, floor_description
            )
            imports = build_python_command("import scipy.interpolate")[0]
            yield measure_command_row(
                f"{work}: `inspect`", ["inspect", path], least + imports, "that and SciPy", 1
            )


def load_table(path):
    return np.loadtxt(path, delimiter=",", skiprows=1)


def load_messages(path):
    with AnyReader([path]) as reader:
        return [reader.deserialize(data, connection.msgtype) for connection, _, data in reader.messages()]


def measure_training(random, directory):
    train({"warm-up": generate_recording(random, 100)})
    torch = build_python_command("import torch")[0]
    for count in (1, 10, 100):
        for task in range(count):
            write_csv(generate_recording(random, 1000), directory / str(count) / f"task_{task}.csv")
        demonstrations = load_demonstrations(directory / str(count))
        seconds, work = (
            measure_median(lambda: train(demonstrations), 1),
            f"train {count} task{'s' * (count > 1)}",
        )
        if count == 1:
            one = seconds
        yield Row(work, "Python", seconds, one, "one task")
        arguments = ["train", directory / str(count), "-o", directory / "model.safetensors"]
        yield measure_command_row(work, arguments, one + torch, "that and `import torch`", 1)


def measure_planning(random, directory):
    planner, torch = load_planner(report=print_progress), build_python_command("import torch")[0]
    planner.save(model := directory / "bundled.safetensors")
    cell, goals = SimulatedCell(planner), random.uniform(service.LOW, service.HIGH, (31, 3))
    basis, weights = random.normal(size=(3, 200, 50)), random.normal(size=(50, 8))
    product = measure_median(lambda: basis @ weights, 200)
    joints = np.linspace(cell.planner.robot.home, np.zeros(6), 200)
    kinematics = cell.planner.robot.kinematics
    solving = measure_median(
        lambda: kinematics.solve_ik(kinematics.compute_tool_poses(joints), joints[0]), 200
    )

    def each(requests, work):
        return float(np.median([measure_median(lambda: work(*request), 1) for request in requests]))

    with service.start_simulation() as (namespace, _), ArmClient(namespace) as client:
        call, prebuilt = service.Caller(namespace), np.median(service.measure_round_trips(namespace, 100)[1])

        def through_the_arm(work, requests):
            def plan(goal, vias):
                cell.plan_request(
                    ArmRequest("reach", goal=Waypoint(goal), via_points=list(map(Waypoint, vias)))
                )

            yield Row(work, "Python, for the arm", each(requests, plan), solving, "kinematics alone")
            replies, seconds = zip(
                *(call(service.build_reach_request(*request)) for request in requests), strict=True
            )
            assert all(reply.success for reply in replies), [reply.message for reply in replies]
            yield Row(work, "ROS", float(np.median(seconds)), prebuilt, "prebuilt reply")

        for count in (0, 10, 100):
            work, requests = (
                f"{count} via-points",
                [(g, generate_via_points(random, planner, g, count)) for g in goals],
            )
            seconds = each(requests, lambda goal, vias: planner.generate("reach", None, goal, vias))
            yield Row(work, "Python", seconds, product, "one matrix product")
            vias = [word for via in requests[0][1] for word in ("--via", *via)]
            yield measure_command_row(
                work, ["generate", model, "reach", "--goal", *goals[0], *vias], torch, "`import torch`"
            )
            yield from through_the_arm(work, requests)
        for count in (10, 100):
            boxes = generate_obstacles(random, count)
            cell.arm.update_obstacles(boxes)
            for name, box in boxes.items():
                client.add_obstacle(name, box.position, box.size)
            time.sleep(0.5)
            yield from through_the_arm(f"{count} obstacles", [(goal, []) for goal in goals])


def measure_evaluation(random, directory):
    cell = SimulatedCell(load_planner(report=print_progress))
    for task in ("reach", "push", "grasp"):
        start_time, seeds = cell.arm.time, generate_trial_seeds(int(random.integers(2**32)), 9)
        seconds = measure_median(lambda: run_trial(cell, task, next(seeds)), 9)
        step = measure_median(cell.arm.simulation.bullet.stepSimulation, 500)
        yield Row(
            f"one trial of `{task}`",
            "Python",
            seconds,
            (cell.arm.time - start_time) / 9 * 250 * step,
            "physics alone",
        )


def main():
    parts = {
        "starting": measure_startup,
        "reading": measure_reading,
        "training": measure_training,
        "planning": measure_planning,
        "evaluating": measure_evaluation,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", action="append", choices=[*parts, "service", "teaching"])
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    chosen, rows = arguments.only or [*parts, "service", "teaching"], []
    for name in filter(parts.get, chosen):
        with TemporaryDirectory() as directory:
            for row in parts[name](np.random.default_rng(arguments.seed), Path(directory)):
                print_progress(row)
                rows.append(row)
    print("| Work | Through | ms | Floor ms | Times the floor | Peak MB |\n|---|---|---|---|---|---|")
    print(*sorted(rows, key=lambda row: -row.seconds / row.floor), sep="\n", end="\n\n", flush=True)
    for name in ("service", "teaching"):
        if name in chosen:
            subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)


if __name__ == "__main__":
    main()
