"""What the gripper holds is checked, however it got there."""

import numpy as np
import pytest
from arm_helpers import solve_joints

from cvae_dmp_planner import PlannerError, Waypoint
from cvae_dmp_planner.errors import CollisionError, StartMismatchError
from cvae_dmp_planner.nodes.conversions.trajectory_messages import TrajectoryWriter, read_trajectory
from cvae_dmp_planner.planning.arm_request import ArmRequest
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.robot.trajectory import GripperTrajectory


def jog_vertically(arm, speed, seconds, opening=None):
    for _ in range(round(seconds / arm.period)):
        arm.follow(np.array([0, 0, speed, 0, 0, 0]), opening)
        arm.tick()
    arm.advance_time(0.5)


def grasp_with_payload(cell):
    move = cell.plan_request(ArmRequest("grasp", duration=2.0)).move
    cell.arm.run_move(
        Move(
            read_trajectory(
                TrajectoryWriter(cell.arm.robot).write_arm(move.trajectory), cell.arm.robot.joint_names
            ),
            move.gripper,
            move.payloads,
        )
    )


def grasp_without_payload(cell):
    move = cell.plan_request(ArmRequest("grasp", duration=2.0)).move
    cell.arm.run_move(Move(move.trajectory, move.gripper))


def grasp_with_servo(cell):
    cell.arm.simulation.set_joint_positions(solve_joints(cell.arm.robot, [0.93, 0.1, 0.039]), 1.0)
    cell.arm.loop.resume_from_measured()
    jog_vertically(cell.arm, 0.0, 0.6, opening=0.0)
    jog_vertically(cell.arm, 0.1, 1.0)


@pytest.mark.parametrize("grasp", [grasp_with_payload, grasp_without_payload, grasp_with_servo])
def test_held_object_blocks_collision_but_allows_placement(cell, grasp):
    arm, too_low = cell.arm, [0.9, 0.1, 0.02]
    grasp(cell)
    with pytest.raises(CollisionError, match="the carried"):
        arm.move_to_joints(solve_joints(arm.robot, too_low))
    with pytest.raises(CollisionError, match="the carried"):
        cell.plan_request(ArmRequest("reach", goal=Waypoint(too_low)))
    jog_vertically(arm, -0.1, 3.0)
    commanded = arm.robot.kinematics.compute_tool_pose(arm.loop.get_snapshot().setpoint.positions)
    assert commanded[2, 3] == pytest.approx(0.038, abs=0.0025)
    arm.move_gripper(1.0)
    arm.wait_until_idle()
    assert arm.loop.get_snapshot().payloads == ()


def test_retarget_keeps_payload_and_grasp(cell):
    grasp_with_payload(cell)
    cell.arm.execute(cell.plan_request(ArmRequest("reach", goal=Waypoint([0.6, 0, 0.3]))).move)
    cell.arm.advance_time(0.5)
    with pytest.raises(CollisionError, match="the carried can"):
        cell.plan_request(ArmRequest("reach", goal=Waypoint([0.6, 0, 0.02]), retarget=True))
    arm = cell.plan_request(ArmRequest("reach", goal=Waypoint([0.6, 0, 0.2]), retarget=True)).trajectory
    with pytest.raises(StartMismatchError, match="would drop"):
        cell.arm.execute(
            Move(arm, GripperTrajectory(np.zeros(1), np.ones(1), np.zeros(1, dtype=bool))), replace=True
        )


def test_repeated_retarget_with_tracked_pose_completes(cell):
    request = ArmRequest("grasp", objects={"can": Waypoint([0.93, 0.1, 0.03925])})
    cell.arm.execute(cell.plan_request(request).move)
    duration = cell.arm.move.duration
    while cell.arm.loop.get_snapshot().is_executing:
        cell.arm.execute(
            cell.plan_request(ArmRequest("grasp", objects=request.objects, retarget=True)).move, replace=True
        )
        cell.arm.advance_time(0.3)
        assert cell.arm.time < duration + 1
    assert cell.arm.loop.get_snapshot().measured.holding


def test_retarget_rejects_object_motion_just_before_contact(cell):
    plan = cell.plan_request(ArmRequest("push"))
    cell.arm.execute(plan.move)
    cell.arm.advance_time(plan.get_time(plan.path.object_segments[0].contact) - 0.25)
    with pytest.raises(PlannerError, match="too late to follow can"):
        cell.plan_request(ArmRequest("push", objects={"can": Waypoint([0.93, 0.16, 0.03925])}, retarget=True))
