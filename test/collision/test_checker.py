from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from arm_helpers import build_line_to, build_stationary_trajectory, solve_joints

from cvae_dmp_planner import Box
from cvae_dmp_planner.collision.payload import Payload
from cvae_dmp_planner.errors import CollisionError, InvalidRequestError, LimitError
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.planning.time_parameterization import compute_linear_joint_move
from cvae_dmp_planner.robot.poses import quaternion_from_rpy

# PyBullet's indices of the bodies that move as one, from the base outward.
LINKS = ["base_link", "shoulder_link", "upper_arm_link", "forearm_link", "wrist_1_link", "wrist_2_link"]
TOOL_LINKS = ["wrist_3_link", "gripper", "left_finger", "right_finger"]


def measure_distance(simulation, joints):
    """The least distance that PyBullet finds, by brute force, in the simulated cell."""
    bullet = simulation.bullet
    simulation.set_joint_positions(joints, 1.0)
    index = {bullet.getJointInfo(0, i)[12].decode(): i for i in range(bullet.getNumJoints(0))} | {
        "base_link": -1
    }
    frames = {name: frame for frame, name in enumerate(LINKS)} | dict.fromkeys(TOOL_LINKS, 6)
    points = [
        point
        for a, b in product(frames, frames)
        if frames[a] < frames[b] - 1
        for point in bullet.getClosestPoints(0, 0, 0.1, index[a], index[b])
    ]
    obstacles = [body for body in range(1, 20) if body in simulation._obstacle_ids.values()]
    points += [
        point for body in obstacles for point in bullet.getClosestPoints(0, body, 0.1) if point[3] >= 0
    ]
    return min((point[8] for point in points), default=0.1)


def test_checker_matches_brute_force_mesh_distances(arm):
    random, results = np.random.default_rng(0), []
    arm.update_obstacles(
        {"shelf": Box([0.5, 0.3, 0.05], [0.6, 0.3, 0.5], quaternion_from_rpy([0.3, 0.5, 1]))}
    )
    for joints in random.uniform([-1, -3, -3, -3, -3, -3], [2, 0, 3, 3, 3, 3], (400, 6)):
        distance = measure_distance(arm.simulation, joints)
        collision = arm.validator.checker.check_trajectory(
            build_stationary_trajectory(joints), arm.scene, retreat_tolerance=None
        ).collision
        results.append(collision is None)
        if collision is None:
            assert distance > arm.scene.collision_margin - 0.0021  # PyBullet pads each hull by 1 mm
        elif "gripper" not in str(collision):  # its outline is larger than the simulated pads
            assert distance < arm.scene.collision_margin
    assert 100 < sum(results) < 320


@pytest.mark.parametrize("offset", np.linspace(0, 0.02, 7))
def test_thin_obstacle_between_points_collides(robot, validator, offset):
    validator = replace(
        validator,
        scene=validator.scene.update_obstacles(
            {"sheet": Box([0.4, 0.0001, 0.22], [0.5, 0.25 + offset, 0.3])}
        ),
    )
    with pytest.raises(CollisionError, match=r"gripper .* sheet after"):
        validator.check_move(Move(build_line_to(robot, [0.3, 0.5, 0.4])))


def test_closed_fingertips_keep_margin_to_table(robot, validator):
    """They extend 13.9 mm beyond the tool point."""
    validator.check_move(Move(build_line_to(robot, [0.55, 0, 0.0194])))
    with pytest.raises(CollisionError, match=r"gripper comes within (4.\d|5.0) mm of table"):
        validator.check_move(Move(build_line_to(robot, [0.55, 0, 0.0184])))


def test_start_inside_margin_allows_only_slow_retreat(robot, validator):
    low = solve_joints(robot, [0.55, 0, 0.016])
    retreat = build_line_to(robot, [0.55, 0, 0.3], low, speed_fraction=0.9)
    with pytest.raises(LimitError, match="inside the collision margin"):
        validator.check_move(Move(retreat))
    validator.check_move(Move(retreat.scale_time(5)))
    with pytest.raises(CollisionError, match="table"):
        validator.check_move(Move(build_line_to(robot, [0.55, 0, 0.015], low).scale_time(5)))


def test_payload_is_checked_only_while_attached(robot, validator):
    validator = replace(
        validator, scene=validator.scene.update_obstacles({"ledge": Box([0.4, 0.02, 0.3], [0.5, 0.25, 0.15])})
    )
    swing, rod = build_line_to(robot, [0.3, 0.5, 0.4]), Box([0.02, 0.02, 0.2], [0, 0, 0.07])
    validator.check_move(Move(swing))
    validator.check_move(Move(swing, None, (Payload("rod", rod, swing.duration - 0.1),)))
    with pytest.raises(CollisionError, match=r"the carried rod .* ledge"):
        validator.check_move(Move(swing, None, (Payload("rod", rod),)))


def test_payload_may_touch_but_not_penetrate_support(robot, validator):
    can, resting = (Payload("can", Box([0.05, 0.05, 0.08], [0, 0, 0])),), solve_joints(robot, [0.55, 0, 0.04])
    validator.check_move(Move(compute_linear_joint_move(resting, robot.home, robot.limits), None, can))
    validator.check_move(Move(compute_linear_joint_move(robot.home, resting, robot.limits), None, can))
    with pytest.raises(CollisionError, match="the carried can hits table"):
        validator.check_move(Move(build_line_to(robot, [0.55, 0, 0.03]), None, can))


def test_failed_obstacle_update_leaves_scene_unchanged(arm):
    with pytest.raises(InvalidRequestError, match="no obstacle 'wall' to remove; known obstacles: table"):
        arm.update_obstacles({"new": Box([1, 1, 1], [1, 1, 1])}, ["table", "wall"])
    assert list(arm.scene.obstacles) == list(arm.loop.get_scene().obstacles) == ["table"]
    with pytest.raises(CollisionError, match="table"):
        arm.execute(Move(build_line_to(arm.robot, [0.55, 0, -0.05])))
