"""Wiping and drawing with the closed fingers on a board that is raised, turned and tilted."""

from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.evaluation.scenarios.scenario import Layout, Scenario, Table
from cvae_dmp_planner.evaluation.scenarios.scripting import HOME, Script
from cvae_dmp_planner.robot.poses import pose_matrix

BOARD_SIZE, BOARD_POSITION = (0.5, 0.4, 0.02), np.array([0.75, 0.0, 0.01])  # m
SURFACE = BOARD_POSITION + np.array([0, 0, BOARD_SIZE[2] / 2])
MAX_TILT_AWAY = np.radians(30)  # from the base; beyond it, the forearm cannot clear the near edge
HOME_CLEARANCE = 0.08  # m, in which the open gripper stands
UP = np.array([0.0, 0.0, 1.0])


def build_wiping() -> Scenario:
    """Three waves across the board, with a pause at each end."""
    first, last = SURFACE + np.array([[-0.2, 0, 0], [0.2, 0, 0]])

    def compute_waves(progress: Array) -> Array:
        return first + np.outer(progress, last - first) + np.outer(np.sin(6 * np.pi * progress), [0, 0.15, 0])

    script = Script().move_to(1.5, first + 0.1 * UP).pause(0.7, 0.0).move_to(1.0, first).pause(0.5)
    script.mark_work().follow_curve(8.0, compute_waves).mark_work().pause(0.5).move_to(1.0, last + 0.12 * UP)
    return _build_scenario(script, max_tilt=np.radians(30))


def build_drawing() -> Scenario:
    """A triangle and a circle, with a low lift between them and no pause. It returns to its start."""
    corners = SURFACE + np.array([[-0.2, -0.12, 0], [-0.2, 0.12, 0], [-0.04, 0, 0]])
    centre, radius = SURFACE + np.array([0.12, 0, 0]), 0.09
    circle_start = centre + np.array([radius, 0, 0])

    def compute_circle(progress: Array) -> Array:
        angles = 2 * np.pi * progress
        return centre + radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])

    script = (
        Script().pause(0.7, 0.0).move_to(1.5, corners[0] + 0.08 * UP).move_to(0.8, corners[0]).mark_work()
    )
    for corner in (*corners[1:], corners[0]):
        script.move_to(1.2, corner)
    script.move_to(0.4, corners[0] + 0.025 * UP).move_to(1.5, circle_start + 0.025 * UP).move_to(
        0.4, circle_start
    )
    script.follow_curve(3.0, compute_circle).mark_work().move_to(0.8, circle_start + 0.1 * UP).move_to(
        2.0, HOME
    )
    return _build_scenario(script, max_tilt=np.radians(45))


def _build_scenario(script: Script, max_tilt: float) -> Scenario:
    work_poses = pose_matrix(-BOARD_POSITION) @ script.get_work_poses()
    demonstration = script.build_demonstration({"board": BOARD_POSITION})
    return Scenario(
        {"board": (BOARD_SIZE, 0.0)}, demonstration, partial(_sample_layout, work_poses, max_tilt)
    )


def _sample_layout(work_poses: Array, max_tilt: float, rng: np.random.Generator) -> Layout:
    table, direction, tilt = Table(rng), rng.uniform(-np.pi, np.pi), rng.uniform(0, max_tilt)
    # Its lowest corner is above the table.
    board = table.sample_pose(0.03 + 0.32 * np.sin(tilt), 0.35, (0.78, 0.85), max_bearing=2.5)
    axis = np.array([np.cos(direction), np.sin(direction), 0.0])
    if np.sin(tilt) * np.cross(axis, UP) @ board[:3, 3] > np.sin(MAX_TILT_AWAY) * np.hypot(*board[:2, 3]):
        axis = -axis
    board[:3, :3] = Rotation.from_rotvec(tilt * axis).as_matrix() @ board[:3, :3]
    if Box.from_pose(BOARD_SIZE, board).compute_distances(np.array(HOME)) < HOME_CLEARANCE:
        return _sample_layout(work_poses, max_tilt, rng)
    poses = {"board": board, **table.sample_neighbours()}
    return Layout(poses, [{"board": "board"}], [("board", "fingers")], work_poses=board @ work_poses)
