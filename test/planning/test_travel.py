"""The arm travels to where the work begins, on whichever branch allows it."""

import re
from dataclasses import replace

import numpy as np
import pytest
from arm_helpers import DOWN, assert_within_limits, measure_path_error, record_commands, solve_joints
from user_tasks import BOARD, script_jerky_jog, script_pour, script_wipe

from cvae_dmp_planner import ArmPlanner, Box, FineTuning, PlannerError, Scene, Waypoint, train
from cvae_dmp_planner.evaluation.task_trials import SimulatedCell
from cvae_dmp_planner.planning.arm_request import ArmRequest
from cvae_dmp_planner.robot.poses import pose_matrix, quaternion_of

TABLE = Scene({"table": Box([3.2, 3.2, 0.2], [0, 0, -0.1])})
UPRIGHT = np.array([0, -np.pi / 2, 0, -np.pi / 2, 0, 0])


@pytest.fixture(scope="module")
def planner():
    return train(
        {
            "pour": script_pour(),
            "wipe": script_wipe(0.3, {}, starts_on_board=True),
            "scrub": script_wipe(0.3, starts_on_board=True),
            "jog": script_jerky_jog(),
        }
    )


@pytest.fixture
def arm_planner(robot, planner):
    return ArmPlanner(robot, planner, search_time=60)


def generate_poses(planner, task, **request):
    motion = planner.generate(task, **request)
    return pose_matrix(motion.positions, motion.orientations)


@pytest.mark.parametrize("task", ["pour", "wipe", "scrub"])
@pytest.mark.parametrize("start", ["home", "upright", "behind"])
def test_task_is_done_as_demonstrated_from_any_start(arm_planner, planner, task, start):
    home = arm_planner.robot.home
    joints = {"home": home, "upright": UPRIGHT, "behind": home + np.array([3, 0, 0, 0, 0, 6])}[start]
    plan = arm_planner.plan(task, joints, TABLE)
    distance, angle = measure_path_error(generate_poses(planner, task), plan)
    assert distance < 0.0005 and angle < 0.2
    assert plan.trajectory.positions[0] == pytest.approx(joints)
    assert any("first travels" in note for note in plan.notes)


def test_trajectory_with_travel_has_requested_step_count(arm_planner):
    assert len(arm_planner.plan("pour", arm_planner.robot.home, TABLE, steps=300).phases) == 300


def test_travel_goes_round_an_obstacle_and_work_does_not(arm_planner, planner):
    start = solve_joints(arm_planner.robot, [0.6, -0.6, 0.1])
    scene = TABLE.update_obstacles({"wall": Box([0.5, 0.02, 0.3], [0.7, -0.4, 0.15])})
    plan = arm_planner.plan("wipe", start, scene)
    assert measure_path_error(generate_poses(planner, "wipe"), plan)[0] < 0.0005
    assert plan.tool_poses[np.abs(plan.tool_poses[:, 1, 3] + 0.4).argmin(), 2, 3] > 0.3
    with pytest.raises(PlannerError, match=r"gripper .* stone"):
        arm_planner.plan("wipe", start, TABLE.update_obstacles({"stone": Box([0.02] * 3, BOARD)}))


def test_travel_is_spliced_and_retargeted(planner):
    cell = SimulatedCell(planner)
    arm, commands = cell.arm, record_commands(cell.arm)
    arm.simulation.place_object("can", pose_matrix([-1, 0, 0.04]))
    arm.move_to_joints(solve_joints(arm.robot, [0.4, 0.4, 0.4]))
    arm.advance_time(0.5)
    for request in (
        ArmRequest("scrub", duration=4.0),
        ArmRequest("scrub", objects={"board": Waypoint([0.6, -0.2, 0.1])}, retarget=True),
    ):
        plan = cell.plan_request(request)
        arm.execute(plan.move, replace=True)
        arm.advance_time(0.4)
    arm.wait_until_idle()
    assert (
        measure_path_error(generate_poses(planner, "scrub", objects={"board": [0.6, -0.2, 0.1]}), plan)[0]
        < 0.001
    )
    assert_within_limits(arm, commands)


def test_point_to_point_motion_goes_straight_or_round_the_base(robot, bundled_planner):
    arm_planner = ArmPlanner(robot, bundled_planner, search_time=60)
    start = solve_joints(robot, [0.4, 0.4, 0.3])
    assert arm_planner.plan("reach", start, TABLE, goal=[0.7, -0.2, 0.2]).notes == ()
    across = arm_planner.plan("reach", robot.home, TABLE, goal=[-0.55, 0.01, 0.4])
    assert np.hypot(*across.tool_poses[:, :2, 3].T).min() > 0.3 and across.goal_error < 1e-9
    assert arm_planner.plan("reach", UPRIGHT, TABLE, goal=[0.6, 0, 0.2]).goal_error < 1e-9


def test_refusal_gives_a_shift_that_plans(robot, bundled_planner):
    arm_planner, can = ArmPlanner(robot, bundled_planner, search_time=60), np.array([1.35, 0, 0.04])
    with pytest.raises(PlannerError, match="beyond the UR10's reach") as error:
        arm_planner.plan("grasp", UPRIGHT, TABLE, objects={"can": can})
    assert "the start at" not in str(error.value)
    shift = np.array(re.search(r"can shifted by \((.*)\) m", str(error.value))[1].split(","), dtype=float)
    assert np.linalg.norm(shift) <= 0.1
    assert arm_planner.plan("grasp", UPRIGHT, TABLE, objects={"can": can + shift}).move.payloads


def test_pose_motion_avoids_obstacles_and_keeps_orientation(robot):
    arm_planner, goal = ArmPlanner(robot, search_time=60), [0.6, -0.6, 0.1]
    scene = TABLE.update_obstacles({"wall": Box([0.5, 0.02, 0.45], [0.7, -0.3, 0.225])})
    positions = arm_planner.plan_pose_motion(robot.home, goal, scene).trajectory.positions
    assert robot.compute_tool_pose(positions[-1]) == pytest.approx(pose_matrix(goal, DOWN), abs=1e-5)
    with pytest.raises(PlannerError, match="wall"):
        arm_planner.plan_joint_motion(robot.home, positions[-1], scene)
    for bad_goal, cause in (([2, 0, 0], "beyond"), ([0.6, 0, -0.1], "table"), ([0, np.nan, 0], "NaN")):
        with pytest.raises(PlannerError, match=cause):
            arm_planner.plan_pose_motion(robot.home, bad_goal, scene)


def test_short_duration_smooths_jerks_and_approaches_the_optimum(arm_planner, planner):
    robot, poses = arm_planner.robot, generate_poses(planner, "jog", steps=1000)
    plan = arm_planner.plan("jog", robot.home, TABLE, duration=0.1)
    assert measure_path_error(poses, plan)[0] < 0.001
    # No timing beats the slowest joint's own bang-bang motion.
    travel = np.abs(plan.trajectory.positions[-1] - plan.trajectory.positions[0])
    bound = (2 * np.sqrt(travel / robot.max_accelerations)).max()
    assert bound < plan.trajectory.duration < 1.35 * bound
    assert arm_planner.plan("jog", robot.home, TABLE, duration=3.0).trajectory.duration == pytest.approx(3.0)


def test_explicit_start_keeps_velocity_and_acceleration(cell):
    start = Waypoint([0.6, 0, 0.4], DOWN, velocity=[0, 0.2, 0], acceleration=[0.3, 0, 0])
    plan = cell.plan_request(ArmRequest("reach", start, Waypoint([0.7, 0.3, 0.2])))
    positions = plan.kinematics.compute_tool_poses(plan.trajectory.sample_positions([0, 1e-4, 2e-4]))[
        :, :3, 3
    ]
    assert (positions[1] - positions[0]) / 1e-4 == pytest.approx(start.velocity, abs=1e-3)
    assert np.diff(positions, 2, axis=0)[0] / 1e-8 == pytest.approx(start.acceleration, abs=0.01)


def test_retarget_keeps_steps_and_fine_tuning(cell):
    options, via = FineTuning(tolerance=0.01), Waypoint([0.6, 0.22, 0.3], phase=0.5)
    cell.arm.execute(
        cell.plan_request(
            ArmRequest("reach", None, Waypoint([0.6, 0.3, 0.2]), [via], steps=500, fine_tuning=options)
        ).move
    )
    retarget = ArmRequest("reach", goal=Waypoint([0.6, 0.31, 0.2]), retarget=True)
    inherited, repeated = map(
        cell.plan_request, (retarget, replace(retarget, steps=500, fine_tuning=options))
    )
    assert inherited.trajectory.positions == pytest.approx(repeated.trajectory.positions)


def test_level_tool_passes_through_the_wrist_singularity(robot, bundled_planner):
    start = np.array([0.0, -1.6, 1.7, -0.1, -0.4, 0.0])
    goal = robot.compute_tool_pose(start * [1, 1, 1, 1, -1, 1])
    plan = ArmPlanner(robot, bundled_planner).plan(
        "reach", start, TABLE, goal=Waypoint(goal[:3, 3], quaternion_of(goal))
    )
    assert plan.entry is None
    assert plan.trajectory.positions[-1] == pytest.approx(start * [1, 1, 1, 1, -1, 1])
