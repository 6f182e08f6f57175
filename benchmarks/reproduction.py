"""The reproduction error of one recording, and the acceleration that adaptation adds.

Every recording is its own task.

python benchmarks/reproduction.py DATA_DIRECTORY
"""

import argparse
import time

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from cvae_dmp_planner import Waypoint, load_demonstrations, train

STEPS = 1991  # Ten to each step of a 200-step motion.
TRIAL_COUNT = 10


def sample_vector(rng, dimensions, length):
    direction = rng.standard_normal(dimensions)
    return length * direction / np.linalg.norm(direction)


def perturb_waypoint(waypoint, rng):
    """Return `waypoint` moved by 8 cm and rotated by 30 degrees, in random directions."""
    position = waypoint.position + sample_vector(rng, len(waypoint.position), 0.08)
    if waypoint.orientation is None:
        return Waypoint(position)
    rotation = Rotation.from_rotvec(sample_vector(rng, 3, np.radians(30)))
    return Waypoint(position, (rotation * Rotation.from_quat(waypoint.orientation)).as_quat())


def compute_peak_norm(vectors):
    return np.linalg.norm(vectors, axis=1).max()


def measure_reproduction(planner, task, recording):
    """Yield errors against the raw recording: at equal phases, and to the nearest point of the path."""
    phases = np.linspace(0, 1, len(recording.positions))
    if recording.times is not None:
        phases = (recording.times - recording.times[0]) / recording.duration
    path = planner.generate(task, steps=20_000).positions
    same_phase_positions = path[np.round(phases * (len(path) - 1)).astype(int)]
    size = np.linalg.norm(np.ptp(recording.positions, axis=0))
    for label, errors in (
        ("at equal phases", np.linalg.norm(same_phase_positions - recording.positions, axis=1)),
        ("from the path", KDTree(path).query(recording.positions)[0]),
    ):
        yield f"mean distance {label}, % of the diagonal", 100 * errors.mean() / size
        yield f"largest distance {label}, % of the diagonal", 100 * errors.max() / size


def measure_end_errors(planner, task, rng):
    description = planner.describe(task)
    ends = perturb_waypoint(description.start, rng), perturb_waypoint(description.goal, rng)
    motion = planner.generate(task, *ends)
    yield (
        "end position error, m",
        compute_peak_norm(motion.positions[[0, -1]] - [end.position for end in ends]),
    )
    yield (
        "end speed and acceleration",
        compute_peak_norm(np.c_[motion.velocities, motion.accelerations][[0, -1]]),
    )
    if description.has_orientation:
        expected = Rotation.from_quat([end.orientation for end in ends])
        reached = Rotation.from_quat(motion.orientations[[0, -1]])
        yield "end orientation error, rad", (reached * expected.inv()).magnitude().max()


def measure_via_points(planner, task, rng):
    reference = planner.generate(task, steps=STEPS)
    rows = np.round((np.array([0.25, 0.5, 0.75]) + rng.uniform(-0.05, 0.05, 3)) * (STEPS - 1)).astype(int)
    points = [
        reference.positions[row] + sample_vector(rng, reference.positions.shape[1], 0.02) for row in rows
    ]
    timed = [Waypoint(point, phase=row / (STEPS - 1)) for point, row in zip(points, rows, strict=True)]
    middle = slice(STEPS // 10, -STEPS // 10)
    for label, via_points in (("untimed", points), ("timed", timed)):
        adapted = planner.generate(task, via_points=via_points, steps=STEPS)
        reached_positions = adapted.positions[np.round(adapted.via_phases * (STEPS - 1)).astype(int)]
        yield "via-point error, m", compute_peak_norm(reached_positions - points)
        yield (
            f"peak acceleration ratio, {label}",
            compute_peak_norm(adapted.accelerations) / compute_peak_norm(reference.accelerations),
        )
        yield (
            f"the same over phases 0.1 to 0.9, {label}",
            compute_peak_norm(adapted.accelerations[middle])
            / compute_peak_norm(reference.accelerations[middle]),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="a directory with one subdirectory of CSV recordings for each task")
    demos = load_demonstrations(parser.parse_args().data)
    start_time = time.perf_counter()
    train({task: task_recordings[:1] for task, task_recordings in demos.items()})
    print(
        f"Training on one recording of each of {len(demos)} tasks: {time.perf_counter() - start_time:.1f} s\n"
    )

    recordings = {
        f"{task}/{index}": recording
        for task, task_recordings in demos.items()
        for index, recording in enumerate(task_recordings)
    }
    planner = train(recordings)
    rng, scores = np.random.default_rng(0), {}
    for task in planner.tasks:
        measurements = list(measure_reproduction(planner, task, recordings[task]))
        for _ in range(TRIAL_COUNT):
            measurements += [*measure_end_errors(planner, task, rng), *measure_via_points(planner, task, rng)]
        for name, value in measurements:
            scores.setdefault(name, []).append(value)
    print(f"| {len(planner.tasks)} recordings | Median | Worst |\n|---|---|---|")
    for name, values in scores.items():
        print(f"| {name} | {np.median(values):.3g} | {np.max(values):.3g} |")


if __name__ == "__main__":
    main()
