"""Scripted handovers for tests and the demo: both wait, reach, hold and retreat. No person was recorded.

The origin is between the partners, x points from the person to the robot, and z is up.
"""

import numpy as np

from cvae_dmp_planner.core.arrays import MAX_SEED, Array, as_integer
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.handover.recording import Handover

RATE = 30.0  # Hz
PAIR_COUNT = 8
HAND_REST, ROBOT_REST = np.array([-0.4, -0.15, -0.25]), np.array([0.5, 0.0, -0.2])
OFFERED, OFFSET = np.array([0.0, 0.0, -0.05]), np.array([0.2, 0.0, 0.0])
OFFERED_SPREAD = np.array([0.08, 0.2, 0.12])  # m to either side


def synthetic_handovers(count: int = 200, seed: int = 0) -> list[Handover]:
    """Generate `count` handovers, assigned round-robin to eight pairs that differ in speed and offset."""
    rng = np.random.default_rng(as_integer(seed, 0, MAX_SEED, "seed"))
    pairs = [(rng.uniform(0.85, 1.15), OFFSET + rng.normal(0, 0.006, 3)) for _ in range(PAIR_COUNT)]
    return [
        _generate_handover(rng, *pairs[index % PAIR_COUNT], f"pair{index % PAIR_COUNT + 1}")
        for index in range(as_integer(count, 1, 100_000, "count"))
    ]


def _generate_handover(rng: np.random.Generator, time_scale: float, offset: Array, pair: str) -> Handover:
    wait, hold, delay = rng.uniform([0.5, 0.8, 0.1], [1.0, 1.6, 0.25])
    reach = time_scale * rng.uniform(1.0, 1.3)
    times = np.arange(0, wait + 2 * reach + hold + delay + 0.6, 1 / RATE)
    offered = OFFERED + OFFERED_SPREAD * rng.uniform(-1, 1, 3)

    def build_path(rest: Array, end: Array, start: float, arc_offset: Array) -> Array:
        phase = (times[:, None] - start) / reach
        extension = evaluate_minimum_jerk(phase) - evaluate_minimum_jerk(phase - 1 - hold / reach)
        return rest + extension * (end - rest) + 4 * extension * (1 - extension) * arc_offset

    hand = build_path(HAND_REST + rng.normal(0, 0.04, 3), offered, wait, rng.normal([0, 0, 0.03], 0.02))
    # The robot's arc is independent of the hand, so one hand motion has many valid reactions.
    robot_arc_offset = rng.normal([0, 0, 0.02], [0.005, 0.04, 0.04])
    robot = build_path(ROBOT_REST + rng.normal(0, 0.01, 3), offered + offset, wait + delay, robot_arc_offset)
    return Handover(times, hand + rng.normal(0, 0.0005, hand.shape), robot, pair)
