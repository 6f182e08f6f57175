"""The public interface, without ROS."""

import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from arm_helpers import solve_joints

from cvae_dmp_planner import ArmPlanner, Box, Planner, Scene, Waypoint, load_robot
from cvae_dmp_planner.errors import CollisionError, ConfigurationError, InvalidRequestError, LimitError

TABLE = {"table": Box(size=[2, 2, 0.1], position=[0, 0, -0.05])}
CAN_SIZE = [0.0966, 0.0526, 0.0785]


@pytest.fixture
def arm_planner(bundled_planner):
    return ArmPlanner(load_robot(), bundled_planner, search_time=60.0)


def test_load_robot_describes_ur10():
    robot = load_robot("ur10")
    assert (robot.joint_names[0], robot.joint_names[-1]) == ("shoulder_pan_joint", "wrist_3_joint")
    assert robot.position_limits[[0, 2]] == pytest.approx(np.outer([2 * np.pi, np.pi], [-1, 1]), abs=1e-4)
    assert robot.max_accelerations.tolist() == [4, 4, 6, 8, 8, 8]
    assert robot.compute_tool_pose(robot.home.tolist())[:3, 3] == pytest.approx([0.55, 0, 0.4], abs=1e-5)


def test_load_robot_reads_parameter_file_and_rejects_unknown_name(tmp_path):
    (path := tmp_path / "arm.yaml").write_text("/**: {ros__parameters: {tool_offset: 0.2}}")
    robot = load_robot(path)
    assert robot.compute_tool_pose(robot.home)[2, 3] == pytest.approx(0.36, abs=1e-5)
    with pytest.raises(ConfigurationError, match="'ur11' is neither 'ur10' nor"):
        load_robot("ur11")


def test_robot_and_scene_are_immutable():
    size, robot = np.ones(3), load_robot()
    obstacles = {"crate": Box(size)}
    scene = Scene(obstacles)
    size[0] = 5
    obstacles.clear()
    assert pickle.loads(pickle.dumps(scene)).obstacles["crate"].size.tolist() == [1, 1, 1]
    for array in (robot.home, robot.max_velocities, scene.obstacles["crate"].size):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(FrozenInstanceError):
        scene.collision_margin = 0
    with pytest.raises(TypeError):
        del scene.obstacles["crate"]


@pytest.mark.parametrize(
    ("build_value", "cause"),
    [
        (lambda: Box([1, 0, 1]), "edges must be above 0"),
        (lambda: Box([1, 1]), "box size"),
        (lambda: Box([1, 1, 1], [0, np.nan, 0]), "box position"),
        (lambda: Scene([Box([1, 1, 1])]), "obstacles must be a dictionary"),
        (lambda: Scene({"wall": [1, 1, 1]}), "must be a Box"),
        (lambda: Scene(collision_margin=0), "collision_margin"),
    ],
)
def test_invalid_scene_error_names_cause(build_value, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        build_value()


def test_plan_runs_from_start_joints_through_via_point_to_goal(arm_planner):
    robot = arm_planner.robot
    plan = arm_planner.plan(
        "reach", robot.home, Scene(TABLE), goal=[0.4, 0.3, 0.2], via_points=[[0.5, 0.2, 0.45]]
    )
    trajectory = plan.trajectory
    assert trajectory.positions[0] == pytest.approx(robot.home, abs=1e-9)
    assert robot.compute_tool_pose(trajectory.positions[-1])[:3, 3] == pytest.approx([0.4, 0.3, 0.2])
    assert plan.via_errors.max() < 1e-4
    assert (np.abs(trajectory.velocities) <= robot.max_velocities).all()


def test_plan_validates_request_once_during_search(arm_planner, monkeypatch):
    calls, validate_request = [], Planner.validate_request
    monkeypatch.setattr(
        Planner,
        "validate_request",
        lambda *args, **kwargs: calls.append(args) or validate_request(*args, **kwargs),
    )
    scene = Scene(TABLE | {"wall": Box([0.4, 0.02, 0.42], [0.6, 0.25, 0.21])})
    plan = arm_planner.plan("reach", arm_planner.robot.home, scene, goal=[0.55, 0.45, 0.4])
    assert plan.tool_poses[np.abs(plan.tool_poses[:, 1, 3] - 0.25).argmin(), 2, 3] > 0.425
    assert len(calls) == 1


def test_role_is_filled_from_scene_and_other_objects_are_obstacles(arm_planner):
    cans = {"can_a": Box(CAN_SIZE, [0.6, -0.2, 0.04]), "can_b": Box([0.05, 0.04, 0.08], [0.6, 0.2, 0.04])}
    home, scene = arm_planner.robot.home, Scene(TABLE, objects=cans)
    plan = arm_planner.plan("grasp", home, scene, objects={"can": "can_b"})
    assert plan.tool_poses[plan.tool_poses[:, 2, 3].argmin(), :3, 3] == pytest.approx(
        [0.6, 0.2, 0.04], abs=0.002
    )
    assert plan.move.payloads[0].box.size.tolist() == [0.05, 0.04, 0.08]
    with pytest.raises(CollisionError, match="can_a"):
        arm_planner.plan("reach", home, scene, goal=Waypoint([0.6, -0.2, 0.04]))
    with pytest.raises(
        InvalidRequestError, match="'can_c', which is not in the scene; its objects: can_a, can_b"
    ):
        arm_planner.plan("grasp", home, scene, objects={"can": "can_c"})


def test_plan_joint_motion_checks_limits_and_collisions():
    robot = load_robot()
    arm_planner, goal = ArmPlanner(robot), solve_joints(robot, [0.3, 0.5, 0.4])
    trajectory = arm_planner.plan_joint_motion(robot.home, goal, Scene(TABLE)).trajectory
    assert trajectory.positions[[0, -1]] == pytest.approx(np.array([robot.home, goal]))
    with pytest.raises(CollisionError, match="crate"):
        arm_planner.plan_joint_motion(
            robot.home, goal, Scene(objects={"crate": Box([0.1] * 3, [0.3, 0.5, 0.4])})
        )
    with pytest.raises(LimitError, match="goal_joints"):
        arm_planner.plan_joint_motion(robot.home, goal + 7, Scene())
    with pytest.raises(InvalidRequestError, match="needs a trained model"):
        arm_planner.plan("reach", robot.home, Scene())


def test_joint_planning_imports_neither_ros_nor_torch():
    code = (
        "import sys; from cvae_dmp_planner import ArmPlanner, Scene, load_robot; robot = load_robot();"
        "ArmPlanner(robot).plan_joint_motion(robot.home, robot.home + 0.1, Scene());"
        "print(sorted({'rclpy', 'torch'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
