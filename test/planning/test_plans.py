from itertools import product

import numpy as np
import pytest
from arm_helpers import DOWN, measure_path_error, solve_joints
from scipy.spatial.transform import Rotation

from cvae_dmp_planner import PlannerError, Waypoint
from cvae_dmp_planner.planning.arm_request import ArmRequest, RobotState
from cvae_dmp_planner.robot.trajectory import JointState

LOW, HIGH = (0.3, -0.45, 0.05), (0.8, 0.45, 0.4)
CORNERS = list(product(*zip(LOW, HIGH, strict=True)))


def build_reach_request(goal, **options):
    return ArmRequest("reach", goal=goal if isinstance(goal, Waypoint) else Waypoint(goal), **options)


def test_reach_plans_between_all_workspace_samples(cell):
    robot, points = cell.planner.robot, [*CORNERS, *np.random.default_rng(0).uniform(LOW, HIGH, (6, 3))]
    for start, goal in product(points, points):
        joints = solve_joints(robot, start)
        plan = cell.planner.plan_request(
            build_reach_request(goal), cell.arm.scene, RobotState(JointState.at_rest(joints), 0.0)
        )
        cell.arm.validator.check_move(plan.move)
        assert plan.trajectory.positions[0] == pytest.approx(joints, abs=1e-9)
        assert robot.kinematics.compute_tool_pose(plan.trajectory.positions[-1])[:3, 3] == pytest.approx(
            goal, abs=1e-9
        )


def test_simulated_tool_ends_within_1_mm(cell):
    for goal in CORNERS:
        cell.run_request(build_reach_request(goal))
        assert np.linalg.norm(cell.arm.simulation.tool_pose()[:3, 3] - goal) < 0.001


def test_demonstrated_timing_is_kept_within_limits(cell, bundled_planner):
    plan = cell.plan_request(ArmRequest("push"))
    assert plan.trajectory.times == pytest.approx(
        np.linspace(0, bundled_planner.describe("push").duration, len(plan.phases))
    )


@pytest.mark.parametrize("duration", [0.001, 0.5, 2.0])
def test_short_duration_is_extended_on_same_path(cell, duration):
    default, fast = (
        cell.plan_request(build_reach_request(CORNERS[0], duration=d, steps=300)) for d in (None, duration)
    )
    assert len(fast.phases) == 300
    assert measure_path_error(fast.tool_poses, default)[0] < 0.001
    assert duration <= fast.trajectory.duration < default.trajectory.duration
    cell.arm.run_move(fast.move)


@pytest.mark.parametrize("duration", [None, 0.5])
def test_trajectory_passes_via_points(cell, duration):
    tilted = Rotation.from_euler("y", 0.4) * Rotation.from_quat(DOWN)
    vias = [Waypoint([0.6, 0.2, 0.45], tilted.as_quat(), 0.5, phase=0.3137), Waypoint([0.7, -0.1, 0.3])]
    plan = cell.plan_request(build_reach_request([0.5, -0.3, 0.1], via_points=vias, duration=duration))
    poses = cell.planner.robot.kinematics.compute_tool_poses(plan.trajectory.sample_positions(plan.via_times))
    assert poses[:, :3, 3] == pytest.approx(np.array([via.position for via in vias]), abs=1e-4)
    assert poses[0, :3, :3] == pytest.approx(tilted.as_matrix(), abs=1e-3)
    assert plan.move.gripper.sample_opening(plan.via_times[0]) == pytest.approx(0.5, abs=0.01)
    assert plan.via_errors.max() < 1e-4


def test_trajectory_meets_100_via_points(cell):
    turn = np.linspace(0, 4 * np.pi, 100)
    vias = [
        Waypoint(point) for point in np.c_[0.5 + 0.05 * np.cos(turn), 0.05 * np.sin(turn), 0.39 - turn / 100]
    ]
    assert cell.plan_request(build_reach_request([0.55, 0, 0.25], via_points=vias)).via_errors.max() < 1e-4


@pytest.mark.parametrize("steps", [60, 1000, 100_000])
def test_trajectory_has_requested_step_count(cell, steps):
    assert len(cell.plan_request(build_reach_request([0.6, 0.1, 0.3], steps=steps)).trajectory.times) == steps


def test_task_without_orientation_keeps_current_orientation(other_cell):
    plan = other_cell.run_request(ArmRequest("line", goal=Waypoint([0.4, -0.4, 0.2])))
    assert np.ptp(plan.tool_poses[:, :3, :3], axis=0).max() < 1e-9
    assert plan.move.gripper is None


def test_repeated_rotating_task_does_not_wind_wrist(other_cell):
    state, ends = RobotState(JointState.at_rest(other_cell.planner.robot.home)), []
    for _ in range(100):
        ends.append(
            other_cell.planner.plan_request(
                ArmRequest("twist"), other_cell.arm.scene, state
            ).trajectory.positions[-1]
        )
        state = RobotState(JointState.at_rest(ends[-1]))
    assert np.ptp(ends, axis=0).max() < 1e-6


@pytest.mark.parametrize("step", [0.5, 2.0, -2.0])
def test_accumulating_goal_rotations_do_not_wind_wrist(cell, step):
    robot = cell.planner.robot
    state = RobotState(JointState.at_rest(robot.home), 0.0)
    for count in range(100):
        turned = Rotation.from_euler("z", count * step) * Rotation.from_quat(DOWN)
        plan = cell.planner.plan_request(
            build_reach_request(Waypoint([0.6, 0.0, 0.3], turned.as_quat())), cell.arm.scene, state
        )
        assert plan.goal_orientation_error < 1e-6
        assert abs(plan.trajectory.positions[-1, 5] - robot.home[5]) < 1.4 * np.pi
        state = RobotState(JointState.at_rest(plan.trajectory.positions[-1]), 0.0)


def test_plan_slows_near_singularity_and_travels_out_of_one(cell):
    robot = cell.planner.robot
    joints = np.array([0.0, -1.6, 1.7, 0.1, -0.4, 0.0])
    state = RobotState(JointState.at_rest(joints), 0.0)

    def plan_across(tilt):
        goal = robot.kinematics.compute_tool_pose(joints * [1, 1, 1, 1, -1, 1] + [0, 0, 0, tilt, 0, 0])
        turn = Rotation.from_matrix(goal[:3, :3]).as_quat()
        return cell.planner.plan_request(
            build_reach_request(Waypoint(goal[:3, 3], turn)), cell.arm.scene, state
        )

    plan = plan_across(0.15)
    cell.arm.validator.check_move(plan.move)
    assert {robot.kinematics.get_branch(point) for point in plan.trajectory.positions} == {
        robot.kinematics.get_branch(joints)
    }
    singular = RobotState(JointState.at_rest(joints * [1, 1, 1, 1, 0, 1]), 0.0)
    plan = cell.planner.plan_request(build_reach_request([0.5, 0.2, 0.4]), cell.arm.scene, singular)
    assert plan.trajectory.positions[0] == pytest.approx(singular.joints.positions)
    assert plan.goal_error < 1e-9 and "travels" in plan.notes[0]


@pytest.mark.parametrize(
    ("request_", "code", "cause"),
    [
        (
            build_reach_request([1.6, 0.1, 0.2]),
            "UNREACHABLE",
            r"the goal at \(1.6, 0.1, 0.2\) is 0.33 m beyond the UR10's reach",
        ),
        (build_reach_request([1e8, 0, 0]), "UNREACHABLE", "the goal"),
        (build_reach_request([0.05, 0, 0.5]), "UNREACHABLE", "the goal .* too near the axis"),
        (
            build_reach_request(HIGH, via_points=[Waypoint(HIGH), Waypoint([1.52, 0.1, 0.2])]),
            "UNREACHABLE",
            r"via-point 2 at \(1.52",
        ),
        (
            build_reach_request([0.6, 0, -0.02]),
            "COLLISION",
            r"the goal at \(0.6, 0, -0.02\) collides: gripper hits table",
        ),
        (
            build_reach_request(HIGH, via_points=[Waypoint([0.6, 0, 0.001])]),
            "COLLISION",
            "via-point 1 .* gripper .* table",
        ),
        (build_reach_request(HIGH, start=Waypoint([0.6, 0, 0.001])), "COLLISION", "the start .* table"),
        (build_reach_request([0.2, 0.05, 0.02]), "COLLISION", "the goal .*_link"),
        (build_reach_request(HIGH, steps=3), "INVALID_REQUEST", "exceeds 1.0 mm with steps=3"),
        (build_reach_request(HIGH, steps=100_001), "INVALID_REQUEST", "steps"),
        (build_reach_request(HIGH, duration=5000.0), "INVALID_REQUEST", "3600 s"),
        (build_reach_request(HIGH, retarget=True), "INVALID_REQUEST", "nothing to retarget"),
    ],
)
def test_infeasible_request_error_names_location_and_cause(cell, request_, code, cause):
    with pytest.raises(PlannerError, match=cause) as error:
        cell.plan_request(request_)
    assert error.value.code == code


def test_plan_rejects_task_without_three_dimensions(other_cell):
    with pytest.raises(PlannerError, match="'flat' has 2 dimensions; the arm needs 3"):
        other_cell.plan_request(ArmRequest("flat"))


def test_plan_without_state_requires_start(cell):
    with pytest.raises(PlannerError, match="give a start"):
        cell.planner.plan_request(build_reach_request(HIGH), cell.arm.scene, None)
    assert cell.planner.plan_request(
        build_reach_request(HIGH, start=Waypoint(LOW)), cell.arm.scene, None
    ).tool_poses[0, :3, 3] == pytest.approx(LOW)
