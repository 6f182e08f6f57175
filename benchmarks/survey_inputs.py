"""Seeded random inputs for survey.py."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from cvae_dmp_planner import Demonstration
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.demonstrations.rosbag.bag_writer import BagWriter

RATE = 125.0  # Hz


def generate_recording(random, rows):
    """A wandering pose with a corner every two seconds, a gripper that works now and then, and sensor noise."""
    times = np.arange(rows) / RATE
    corners = random.normal(0, [0.1] * 3 + [0.3] * 3, (3 + int(times[-1] / 2), 6))
    eased = evaluate_minimum_jerk(times / 0.5) * evaluate_minimum_jerk((times[-1] - times) / 0.5)
    path = CubicSpline(np.linspace(0, 1, len(corners)), corners)(np.cumsum(eased) / eased.sum())
    positions = path[:, :3] + [0.55, 0.0, 0.4] + random.normal(0, 2e-5, (rows, 3))
    orientations = (Rotation.from_rotvec(path[:, 3:]) * Rotation.from_quat([1, 0, 0, 0])).as_quat()
    return Demonstration(positions, times, orientations, evaluate_minimum_jerk(0.5 + 3 * np.cos(times / 2)))


def write_bag(recording, path):
    bag = BagWriter(path, "task", 0)
    for time, position, orientation in zip(
        recording.times, recording.positions, recording.orientations, strict=True
    ):
        bag.write_pose("tool_pose", round(1e18 + time * 1e9), position, orientation)
    bag.close()


def generate_via_points(random, planner, goal, count):
    """Spread along the typical motion, and waving up to 2 cm beside it."""
    path = planner.generate("reach", goal=goal, steps=1000).positions
    travelled = np.cumsum(np.linalg.norm(np.diff(path, axis=0, prepend=path[:1]), axis=1))
    along = np.linspace(0, 1, count + 2)[1:-1]
    wave = np.sin(np.pi * along[:, None] * random.integers(1, 4, 3)) * random.uniform(-0.02, 0.02, 3)
    return path[np.searchsorted(travelled, along * travelled[-1])] + wave


def generate_obstacles(random, count):
    """Tiles on the table under the whole workspace, so that the gripper passes close over them."""
    centres = random.uniform([0.25, -0.6, 0.005], [1.0, 0.6, 0.005], (count, 3))
    return {f"tile_{n}": Box([0.08, 0.08, 0.01], centre) for n, centre in enumerate(centres)}
