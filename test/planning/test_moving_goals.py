import numpy as np
import pytest
from arm_helpers import assert_within_limits, build_line_to, record_commands

from cvae_dmp_planner import Box, PlannerError, Waypoint
from cvae_dmp_planner.planning.arm_request import ArmRequest
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.robot.poses import pose_matrix


def build_reach_request(goal, **options):
    return ArmRequest("reach", goal=Waypoint(goal), **options)


def splice_request(cell, request, latency=0.05):
    plan = cell.plan_request(request)
    cell.arm.advance_time(latency)
    cell.arm.execute(plan.move, replace=True)
    return plan


def assert_smooth(arm, commands):
    assert_within_limits(arm, commands)
    # A step in acceleration would show as a jump of the order of the limit from one tick to the next.
    assert np.abs(np.diff(commands, 3, axis=0)).max() / arm.period**2 < 0.8


@pytest.mark.parametrize("retarget", [True, False])
@pytest.mark.parametrize("after", [0.01, 0.1, 0.27, 0.6, 0.88, 0.98])
def test_splice_reaches_new_goal_smoothly(cell, after, retarget):
    arm, commands = cell.arm, record_commands(cell.arm)
    arm.execute(cell.plan_request(build_reach_request([0.4, 0.4, 0.1])).move)
    arm.advance_time(after * arm.move.duration)
    splice_request(cell, build_reach_request([0.75, -0.3, 0.25], retarget=retarget))
    arm.wait_until_idle()
    assert arm.simulation.tool_pose()[:3, 3] == pytest.approx([0.75, -0.3, 0.25], abs=0.001)
    assert_smooth(arm, commands)


def test_repeated_retarget_converges(cell):
    arm, commands, goal = cell.arm, record_commands(cell.arm), np.array([0.4, 0.4, 0.1])
    arm.execute(cell.plan_request(build_reach_request(goal)).move)
    for _ in range(35):
        goal = goal + np.array([0.008, -0.01, 0.002])
        splice_request(cell, build_reach_request(goal, retarget=True), latency=0.1)
    arm.wait_until_idle()
    assert arm.simulation.tool_pose()[:3, 3] == pytest.approx(goal, abs=0.001)
    assert arm.time < 6.5
    assert_smooth(arm, commands)


@pytest.mark.parametrize("after", [0.6, 2.0])
def test_retarget_follows_moved_object(cell, after):
    arm = cell.arm
    arm.execute(cell.plan_request(ArmRequest("grasp", objects={"can": Waypoint([0.7, 0.3, 0.03925])})).move)
    arm.advance_time(after)
    arm.simulation.place_object("can", pose_matrix([0.6, 0.2, 0.03925]))
    splice_request(cell, ArmRequest("grasp", objects={"can": Waypoint([0.6, 0.2, 0.03925])}, retarget=True))
    arm.wait_until_idle()
    assert arm.simulation.object_poses()["can"][:3, 3] == pytest.approx([0.6, 0.2, 0.159], abs=0.003)


def test_retarget_after_grasp_keeps_grasp_and_phase(cell):
    arm = cell.arm
    arm.execute(cell.plan_request(ArmRequest("grasp")).move)
    arm.advance_time(0.87 * arm.move.duration)
    tracked = {"can": Waypoint(arm.simulation.object_poses()["can"][:3, 3] + [0, 0, 0.01])}
    plan = splice_request(
        cell, ArmRequest("grasp", goal=Waypoint([0.7, -0.2, 0.3]), objects=tracked, retarget=True)
    )
    assert plan.roles["can"].box.pose[2, 3] == pytest.approx(0.03925)
    arm.wait_until_idle()
    assert arm.simulation.object_poses()["can"][:3, 3] == pytest.approx([0.7, -0.2, 0.3], abs=0.003)


@pytest.mark.parametrize("after", [0.3, 0.5, 0.7])
def test_retarget_during_detour_reaches_goal(cell, after):
    arm, cell.planner.search_time = cell.arm, 60.0
    arm.update_obstacles({"crate": Box([0.2, 0.06, 0.3], [0.55, -0.25, 0.15])})
    arm.execute(cell.plan_request(build_reach_request([0.55, -0.5, 0.1])).move)
    arm.advance_time(after)
    splice_request(cell, build_reach_request([0.75, -0.5, 0.2], retarget=True))
    arm.wait_until_idle()
    assert arm.simulation.tool_pose()[:3, 3] == pytest.approx([0.75, -0.5, 0.2], abs=0.001)


def test_plan_starts_at_velocity_of_foreign_trajectory(cell):
    arm, commands = cell.arm, record_commands(cell.arm)
    arm.execute(Move(build_line_to(arm.robot, [0.35, 0.45, 0.2], speed_fraction=0.8)))
    arm.advance_time(0.6)
    moving = arm.loop.get_snapshot().setpoint
    plan = splice_request(cell, build_reach_request([0.7, -0.3, 0.2]), latency=0.024)
    assert np.array(plan.trajectory.get_state(0)) == pytest.approx(np.array(moving))
    arm.wait_until_idle()
    assert_within_limits(arm, commands)


@pytest.mark.parametrize("phase", [0.51, 0.525, 0.7])
def test_retarget_meets_imminent_via_point(cell, phase):
    cell.arm.execute(cell.plan_request(build_reach_request([0.4, 0.4, 0.1], duration=5.0)).move)
    cell.arm.advance_time(2.3)
    via = Waypoint([0.45, 0.35, 0.25], phase=phase)
    plan = cell.plan_request(build_reach_request([0.5, 0.4, 0.1], via_points=[via], retarget=True))
    passed = cell.planner.robot.kinematics.compute_tool_pose(
        plan.trajectory.sample_positions(plan.via_times[0])
    )
    assert passed[:3, 3] == pytest.approx(via.position, abs=1e-4)


def test_retarget_rejects_only_new_via_point_at_past_phase(cell):
    via = Waypoint([0.6, 0.1, 0.45])
    cell.arm.execute(cell.plan_request(build_reach_request([0.4, 0.4, 0.1], via_points=[via])).move)
    cell.arm.advance_time(2.5)
    assert np.isnan(
        cell.plan_request(build_reach_request([0.5, 0.4, 0.1], via_points=[via], retarget=True)).via_times[0]
    )
    with pytest.raises(PlannerError, match=r"via-point 1 .* the motion has passed"):
        cell.plan_request(
            build_reach_request(
                [0.5, 0.4, 0.1], via_points=[Waypoint([0.7, 0, 0.3], phase=0.2)], retarget=True
            )
        )
