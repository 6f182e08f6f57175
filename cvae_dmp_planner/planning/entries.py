"""The ways to enter a tool path: each inverse-kinematics branch and winding on which the arm can follow it."""

from dataclasses import dataclass

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.robot.model import Robot

REVOLUTION = 2 * np.pi
MAX_SAMPLE_COUNT = 200
BRANCH_CHANGE_COST = 2.0  # s
EXTRA_WINDING_COST = 4.0  # s


@dataclass(frozen=True)
class Entry:
    """The arm follows the path from `phase` on, beginning at rest at `joints` (joints,) in rad."""

    phase: float
    joints: Array


def list_entry_joints(robot: Robot, poses: Array, current: Array) -> list[tuple[float, Array]]:
    """Return (cost, joint positions) at the first of `poses` (n, 4, 4) from which all are reached within the limits.

    They are ordered by cost: the time in s from `current` through the path, with a preference for the current branch.
    """
    kinematics, limits, ranked = robot.kinematics, robot.limits, []
    poses = poses[np.linspace(0, len(poses) - 1, min(len(poses), MAX_SAMPLE_COUNT)).round().astype(int)]
    for seed in robot.branch_seeds:
        solution = kinematics.solve_ik(poses, seed)
        joints = solution.joints
        fewest = np.ceil((limits.min_positions - joints.min(axis=0)) / REVOLUTION)
        most = np.floor((limits.max_positions - joints.max(axis=0)) / REVOLUTION)
        if not solution.reached.all() or (fewest > most).any():
            continue
        nearest = joints[0] + REVOLUTION * np.clip(np.round((current - joints[0]) / REVOLUTION), fewest, most)
        cost = (np.abs(np.diff(joints, axis=0)) / limits.max_velocities).max(axis=1, initial=0.0).sum()
        cost += BRANCH_CHANGE_COST * (kinematics.get_branch(seed) != kinematics.get_branch(current))
        candidates = [(cost, nearest)]
        # The base may also turn the other way round, as past a wall behind it.
        other = nearest - REVOLUTION * np.sign(nearest[0] - current[0]) * (np.arange(len(current)) == 0)
        is_within_limits = fewest[0] <= round((other[0] - joints[0, 0]) / REVOLUTION) <= most[0]
        if is_within_limits and abs(nearest[0] - current[0]) > np.pi / 2:
            candidates.append((cost + EXTRA_WINDING_COST, other))
        ranked += [(base + (np.abs(q - current) / limits.max_velocities).sum(), q) for base, q in candidates]
    return sorted(ranked, key=lambda candidate: candidate[0])
