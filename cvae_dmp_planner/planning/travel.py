"""Collision-free travel in joint space: a line where that is free, and otherwise lines found by RRT-Connect."""

import time
from functools import reduce
from itertools import pairwise

import numpy as np

from cvae_dmp_planner.collision.checker import RETREAT_TOLERANCE
from cvae_dmp_planner.collision.payload import Payload
from cvae_dmp_planner.collision.result import CollisionResult
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import CollisionError
from cvae_dmp_planner.planning.joint_motion import build_joint_move
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.planning.validator import MoveValidator
from cvae_dmp_planner.robot.trajectory import JointTrajectory

STANDOFF_DISTANCE = 0.08  # m, back along the tool's axis
MAX_STANDOFF_STEP = 0.6  # rad; a larger one is near a singularity
MAX_ITERATIONS = 120
EXTENSION_STEP, SAMPLING_RANGE = 0.7, 1.2  # rad
MAX_EXCESS_TILT = 0.5  # rad, forth and back, of a carried object


class TravelSearch:
    """The search from rest at `start` to rest at `goal`, both (joints,) in rad, while `payloads` are held."""

    def __init__(
        self, validator: MoveValidator, payloads: tuple[Payload, ...], start: Array, goal: Array
    ) -> None:
        self._validator, self._payloads, self._start, self._goal = validator, payloads, start, goal
        self._robot = validator.robot

    def find_waypoints(self, deadline: float, search_time: float) -> list[Array]:
        """Return the corners of a free path, with both ends, or raise CollisionError at `deadline`."""
        direct = self._check_line(self._start, self._goal)
        if (
            direct.collision is None
            and direct.retreat_end_time is None
            and self._keeps_level(self._start, self._goal)
        ):
            return [self._start, self._goal]
        # Backing off first keeps the slow retreat from a margin short, and frees fingers that are around an object.
        standoff = find_standoff(self._validator, self._start)
        roots = [self._start]
        if standoff is not None and self._is_free(self._start, standoff):
            roots.append(standoff)
        if self._is_free(roots[-1], self._goal):
            return [*roots, self._goal]
        if corners := self._connect_trees(roots[-1], deadline):
            return [*roots[:-1], *self._shorten_path(corners)]
        cause = f"collides: {direct.collision}" if direct.collision else "would tilt the carried object"
        raise CollisionError(
            f"the travel {cause}; no collision-free path within search_time={search_time:g} s"
        )

    def _check_line(self, first: Array, second: Array) -> CollisionResult:
        return self._validator.check_collisions(
            Move(JointTrajectory.from_line(first, second), payloads=self._payloads),
            RETREAT_TOLERANCE if first is self._start else None,
            may_end_in_contact=second is self._goal,
        )

    def _is_free(self, first: Array, second: Array) -> bool:
        return self._keeps_level(first, second) and self._check_line(first, second).collision is None

    def _keeps_level(self, first: Array, second: Array) -> bool:
        """Return whether a carried object tilts little more than from the start's attitude to the goal's."""
        if not self._payloads:
            return True
        joints = np.vstack([self._start, self._goal, np.linspace(first, second, 12)])
        verticals = self._robot.kinematics.compute_tool_poses(joints)[:, 2, :3]
        angles = np.arccos(np.clip(verticals @ verticals[:2].T, -1.0, 1.0)).sum(axis=1)
        return bool(angles.max() <= angles[0] + MAX_EXCESS_TILT)

    def _connect_trees(self, root: Array, deadline: float) -> list[Array] | None:
        """Each tree is a list of paths from its root, one per node. The seed is fixed, so results repeat."""
        limits, rng = self._robot.limits, np.random.default_rng(0)
        low = np.maximum(np.minimum(root, self._goal) - SAMPLING_RANGE, limits.min_positions)
        high = np.minimum(np.maximum(root, self._goal) + SAMPLING_RANGE, limits.max_positions)
        trees = ([[root]], [[self._goal]])
        for iteration in range(MAX_ITERATIONS):
            if time.monotonic() >= deadline:
                break
            side, target = iteration % 2, rng.uniform(low, high)
            if self._payloads or iteration % 3:  # a displaced tool at an intermediate attitude
                target = self._sample_displaced_pose(rng, root)
            branch = _find_nearest(trees[side], target)
            offset = target - branch[-1]
            node = branch[-1] + offset * min(
                1.0, rng.uniform(1, 3) * EXTENSION_STEP / max(np.abs(offset).max(), 1e-9)
            )
            if not limits.contains_positions(node) or not self._is_free(*(branch[-1], node)[:: 1 - 2 * side]):
                continue
            trees[side].append([*branch, node])
            other = _find_nearest(trees[1 - side], node)
            forward, backward = (other, trees[1][-1]) if side else (trees[0][-1], other)
            if self._is_free(forward[-1], backward[-1]):
                return forward + backward[::-1]
        return None

    def _sample_displaced_pose(self, rng: np.random.Generator, root: Array) -> Array:
        seed = root + np.clip(rng.uniform(-0.3, 1.3), 0, 1) * (self._goal - root)
        poses = self._robot.kinematics.compute_tool_poses(seed[None])
        poses[0, :3, 3] += rng.normal([0, 0, 0.25], 0.2)
        return self._robot.kinematics.solve_ik(poses, seed).joints[0]

    def _shorten_path(self, corners: list[Array]) -> list[Array]:
        kept, index = [corners[0]], 0
        while index < len(corners) - 1:
            later = range(len(corners) - 1, index + 1, -1)
            index = next(
                (other for other in later if self._is_free(corners[index], corners[other])), index + 1
            )
            kept.append(corners[index])
        for index in 2 * list(range(1, len(kept) - 1)):
            before, after = kept[index - 1], kept[index + 1]
            nearer = (2 * kept[index] + before + after) / 4
            if self._is_free(before, nearer) and self._is_free(nearer, after):
                kept[index] = nearer
        return kept


def _find_nearest(tree: list[list[Array]], target: Array) -> list[Array]:
    return tree[int(np.linalg.norm(np.array([branch[-1] for branch in tree]) - target, axis=1).argmin())]


def find_standoff(validator: MoveValidator, joints: Array) -> Array | None:
    """Return the joint positions with the tool backed off along its axis, if they are near and free."""
    robot = validator.robot
    poses = robot.kinematics.compute_tool_poses(joints[None])
    poses[0, :3, 3] -= STANDOFF_DISTANCE * poses[0, :3, 2]
    solution = robot.kinematics.solve_ik(poses, joints)
    standoff = solution.joints[0]
    is_near = solution.reached[0] and np.abs(standoff - joints).max() < MAX_STANDOFF_STEP
    if not (is_near and robot.limits.contains_positions(standoff)):
        return None
    line = Move(JointTrajectory.from_line(standoff, standoff))
    return None if validator.check_collisions(line, None, may_end_in_contact=False).collision else standoff


def build_travel_legs(
    validator: MoveValidator, waypoints: list[Array], point_count: int, speed_fraction: float = 0.5
) -> list[JointTrajectory]:
    """Return the rest-to-rest lines between `waypoints`. Joined, they have `point_count` points after the first."""
    legs, leg_count = [], len(waypoints) - 1
    counts = np.maximum(np.diff(np.linspace(0, point_count, leg_count + 1).round().astype(int)), 1)
    for (first, second), count in zip(pairwise(waypoints), counts, strict=True):
        line = build_joint_move(validator, first, second, speed_fraction).trajectory
        times = np.linspace(0.0, line.duration, count + 1)
        legs.append(JointTrajectory(times, *line.sample_states(times)))
    return legs


def join_legs(legs: list[JointTrajectory]) -> JointTrajectory:
    """Return `legs` in sequence."""
    return reduce(JointTrajectory.concatenate, legs)
