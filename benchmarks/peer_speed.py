"""Time the public call beside the peers. Every call gets a fresh start, goal, via-points and phases."""

import itertools
import time
from functools import partial

import numpy as np
import torch
from peers import PHASES, CartesianDmp, Dmp, ProDmp, ProMp, PyDmp
from scipy.spatial.transform import Rotation

from cvae_dmp_planner import Demonstration, Waypoint, train
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk

ROUND_COUNT, SECONDS_PER_ROUND = 12, 0.025
PEERS = {
    "movement_primitives DMP": partial(Dmp, fastest=True),
    "movement_primitives ProMP": ProMp,
    "MP_PyTorch ProDMP": ProDmp,
    "MP_PyTorch ProDMP, float32": partial(ProDmp, dtype=torch.float32),
    "pydmps": PyDmp,
}
FIXED_START = "MP_PyTorch ProDMP, fixed start"


def build_path(dimensions):
    progress = evaluate_minimum_jerk(PHASES)[:, None]
    return progress + 0.3 * np.sin(np.pi * progress * np.arange(1, dimensions + 1))


def build_demonstrations(dimensions, rng, count=8):
    """Return paths on one route, whose ends vary as those of the requests do."""
    path, progress = build_path(dimensions), evaluate_minimum_jerk(PHASES)[:, None]
    shapes = np.c_[1 - progress, progress, 0.2 * np.sin(np.pi * progress)]
    return [Demonstration(path + shapes @ rng.normal(0, 0.1, (3, dimensions)), PHASES) for _ in range(count)]


def generate_requests(path, rng, batch=()):
    """Endlessly yield (start, goal, [(phase, position)], seed), built outside the timed call."""
    for seed in itertools.count():
        start, goal = (end + rng.normal(0, 0.1, (*batch, len(end))) for end in path[[0, -1]])
        phases = np.array([0.25, 0.5, 0.75]) + rng.uniform(-0.05, 0.05, 3)
        via_points = [
            (float(phase), path[round(phase * len(path))] + rng.normal(0, 0.1, len(path[0])))
            for phase in phases
        ]
        yield start, goal, via_points, seed


def measure_calls(calls, requests):
    """Return the median CPU time of each call in s. Calls are interleaved, so that load affects all equally."""
    seconds = {name: [] for name in calls}
    for _, (name, call) in itertools.product(range(ROUND_COUNT), calls.items()):
        call(*next(requests))
        deadline = time.perf_counter() + SECONDS_PER_ROUND
        while time.perf_counter() < deadline:
            request = next(requests)
            start_time = time.process_time()
            call(*request)
            seconds[name].append(time.process_time() - start_time)
    return {name: float(np.median(samples)) for name, samples in seconds.items()}


def wrap_generator(generate):
    return lambda start, goal, *_: generate(start, goal)


def build_fixed_start_peer(path):
    return {FIXED_START: wrap_generator(ProDmp(path, torch.float32, reuse_start=True).generate)}


def measure_position_workloads(planner, dimensions, targets, rng):
    path, task = build_path(dimensions), str(dimensions)
    peers = {
        name: wrap_generator(build(path).generate) for name, build in PEERS.items()
    } | build_fixed_start_peer(path)
    promp = ProMp(path)

    def generate_variant(start, goal, _, seed):
        return planner.generate(task, start, goal, seed=seed)

    def generate_via_motion(task, start, goal, via_points, _):
        return planner.generate(
            task, start, goal, [Waypoint(point, phase=phase) for phase, point in via_points]
        )

    via_peers = {"movement_primitives ProMP": lambda *request: promp.generate(*request[:3])}
    workloads = {
        "typical motion": (wrap_generator(partial(planner.generate, task)), peers),
        "a new sample": (generate_variant, peers),
        "3 timed via-points": (partial(generate_via_motion, task), via_peers),
        "8 demonstrations": (wrap_generator(partial(planner.generate, f"{task} of 8")), peers),
        "8 demonstrations, 3 timed via-points": (partial(generate_via_motion, f"{task} of 8"), via_peers),
    }
    for (workload, (ours, peer_calls)), target in zip(workloads.items(), targets, strict=True):
        yield (
            f"{dimensions}-D, {workload}",
            target,
            measure_calls({"ours": ours} | peer_calls, generate_requests(path, rng)),
        )


def measure_pose_workload(planner, positions, rotations, rng):
    peer = CartesianDmp(np.c_[positions, np.roll(rotations.as_quat(), 1, axis=1)])

    def generate_pose_requests():
        for start, goal, *_ in generate_requests(positions, rng):
            orientations = (Rotation.from_rotvec(rng.normal(0, 0.2, (2, 3))) * rotations[[0, -1]]).as_quat()
            yield (
                (start, orientations[0]),
                (goal, orientations[1]),
                np.c_[[start, goal], np.roll(orientations, 1, axis=1)],
            )

    calls = {
        "ours": lambda start, goal, _: planner.generate("pose", Waypoint(*start), Waypoint(*goal)),
        "movement_primitives CartesianDMP": lambda _start, _goal, poses: peer.generate(*poses),
    }
    return "Position and orientation", 30, measure_calls(calls, generate_pose_requests())


def measure_batch_workload(planner, rng):
    path = build_path(7)
    calls = {name: wrap_generator(build(path).generate) for name, build in PEERS.items() if "ProDMP" in name}
    calls |= {"ours": wrap_generator(partial(planner.generate_batch, "7"))} | build_fixed_start_peer(path)
    return "7-D, batch of 1000", 30, measure_calls(calls, generate_requests(path, rng, (1000,)))


def print_report():
    rng = np.random.default_rng(0)
    positions, rotations = build_path(3), Rotation.from_rotvec(0.5 * build_path(6)[:, 3:])
    demos = {str(dimensions): Demonstration(build_path(dimensions), PHASES) for dimensions in (2, 7, 20)}
    demos |= {f"{name} of 8": build_demonstrations(int(name), rng) for name in demos}
    planner = train(demos | {"pose": Demonstration(positions, PHASES, rotations.as_quat())})
    assert all(len(planner.describe(f"{name} of 8").routes[0]) == 8 for name in (2, 7, 20))
    print(
        "| Work | Ours, ms | Fastest peer | ms | Times faster | Target | Against ProDMP with a fixed start |"
    )
    print("|---|---|---|---|---|---|---|")
    for workload, target, seconds in [
        *measure_position_workloads(planner, 2, (8, None, 5, 2, 2), rng),
        *measure_position_workloads(planner, 7, (50, 5, 50, 10, 35), rng),
        measure_pose_workload(planner, positions, rotations, rng),
        measure_batch_workload(planner, rng),
        *measure_position_workloads(planner, 20, (None,) * 5, rng),
    ]:
        ours, fixed_start = seconds.pop("ours"), seconds.pop(FIXED_START, None)
        peer = min(seconds, key=seconds.get)
        print(
            f"| {workload} | {1e3 * ours:.3g} | {peer} | {1e3 * seconds[peer]:.3g} | {seconds[peer] / ours:.1f} "
            f"| {target or ''} | {f'{fixed_start / ours:.1f}' if fixed_start else ''} |"
        )
