import numpy as np
import pytest
from arm_helpers import assert_within_limits, record_commands, solve_joints

from cvae_dmp_planner.errors import PlannerError
from cvae_dmp_planner.execution.offline import OfflineExecutor
from cvae_dmp_planner.execution.servo_arbiter import ReceiverClock, ServoArbiter
from cvae_dmp_planner.settings import load_settings


def hold_twist(arm, twist, seconds):
    for _ in range(round(seconds / arm.period)):
        arm.follow(np.array(twist, dtype=float))
        arm.tick()
    return arm.simulation.tool_pose()


def test_tool_follows_twist_on_straight_line(arm):
    before = arm.simulation.tool_pose()
    after = hold_twist(arm, [0.1, 0.05, 0, 0, 0, 0], 2.0)
    travel = after[:3, 3] - before[:3, 3]
    assert travel[0] == pytest.approx(0.2, abs=0.01)
    assert travel[1:] == pytest.approx([travel[0] / 2, 0], abs=2e-4)
    assert after[:3, :3] == pytest.approx(before[:3, :3], abs=1e-3)


def test_arm_brakes_after_command_timeout(arm):
    commands = record_commands(arm)
    last_position = hold_twist(arm, [0, 0.3, 0, 0, 0, 0], 1.0)[1, 3]
    arm.advance_time(0.4)
    assert arm.loop.get_snapshot().state == "idle"
    assert arm.simulation.tool_pose()[1, 3] - last_position < 0.3 * 0.2
    assert_within_limits(arm, commands)


@pytest.mark.parametrize(
    "twist",
    [
        [0, 0, -9, 0, 0, 0],
        [9, 0, 0, 0, 0, 0],
        [-9, 0, 0, 0, 0, 0],
        [0, 0, 0, 0, 0, 9],
        [0, 0, 0, 9, 0, 0],
        [0, 0, 0, 0, 9, 0],
    ],
)
def test_twist_cannot_violate_limits_margin_or_branch(arm, twist):
    robot, commands = arm.robot, record_commands(arm)
    furthest = hold_twist(arm, twist, 6.0)
    assert arm.loop.get_snapshot().state == "servoing"
    assert robot.limits.contains_positions(np.array(commands))
    assert {robot.kinematics.get_branch(joints) for joints in commands} == {
        robot.kinematics.get_branch(robot.home)
    }
    assert (
        robot.kinematics.compute_tool_poses(np.array(commands))[:, 2, 3].min()
        >= 0.0139 + arm.scene.collision_margin - 1e-4
    )
    assert_within_limits(arm, commands)
    assert np.abs(hold_twist(arm, -0.02 * np.array(twist), 1.0) - furthest).max() > 0.02


@pytest.mark.parametrize("rate", [125.0, 300.0, 500.0])
def test_tool_speed_and_margin_hold_at_any_control_rate(rate):
    arm = OfflineExecutor(load_settings({"control_rate": rate, "max_tool_speed": 0.25}))
    commands = record_commands(arm)
    assert hold_twist(arm, [0.5, 0, -9, 0, 0, 0], 2.2)[2, 3] < 0.024
    points = arm.robot.kinematics.compute_tool_poses(np.array(commands))[:, :3, 3]
    assert 0.23 < np.linalg.norm(np.diff(points, axis=0), axis=1).max() * rate <= 0.25
    assert points[:, 2].min() >= 0.0139 + arm.scene.collision_margin - 1e-4
    assert_within_limits(arm, commands)


def test_servo_inside_margin_allows_only_retreat(arm):
    arm.simulation.set_joint_positions(solve_joints(arm.robot, [0.55, 0, 0.017]), 1.0)
    arm.loop.resume_from_measured()
    assert hold_twist(arm, [0, 0, -0.05, 0, 0, 0], 1.0)[2, 3] > 0.0169
    assert hold_twist(arm, [0, 0, 0.05, 0, 0, 0], 1.0)[2, 3] > 0.054


@pytest.mark.parametrize(("twist", "opening"), [([np.nan] * 6, None), ([0] * 6, 1.5), ([0] * 6, np.nan)])
def test_follow_rejects_invalid_command(arm, twist, opening):
    with pytest.raises(PlannerError):
        arm.follow(np.array(twist), opening)
    assert arm.loop.get_snapshot().state == "idle"


@pytest.mark.parametrize("blocker", ["disabled", "trajectory", "other source"])
def test_refused_stream_resumes_only_after_zero_command(arm, blocker):
    rise = np.array([0, 0, 0.1, 0, 0, 0])
    if blocker == "disabled":
        arm.loop.disable()
    elif blocker == "trajectory":
        arm.move_gripper(0.9)
    else:
        arm.follow(np.zeros(6), source="handover")
    for _ in range(round(1.5 / arm.period)):
        with pytest.raises(PlannerError):
            arm.follow(rise)
        arm.loop.enable()
        arm.tick()
    assert arm.loop.get_snapshot().state == "idle"
    assert arm.simulation.tool_pose()[2, 3] == pytest.approx(0.4, abs=1e-3)
    arm.follow(np.zeros(6))
    assert hold_twist(arm, rise, 0.5)[2, 3] > 0.44


def test_receiver_stall_does_not_expire_stream(arm):
    clock = ReceiverClock(lambda: arm.time)
    arbiter, rise = ServoArbiter(arm.loop, clock), np.array([0, 0, 0.1, 0, 0, 0])
    arm.loop.disable()
    for _ in range(2):
        with pytest.raises(PlannerError, match="disabled"):
            arbiter.submit_command("", rise, None)
        arm.loop.enable()
        arm.advance_time(1.0)
        clock.tick()
    arm.on_tick = clock.tick
    arm.advance_time(0.3)
    arbiter.submit_command("", rise, None)
    assert arm.loop.get_snapshot().state == "servoing"


def test_second_source_may_command_gripper(arm):
    for _ in range(round(1 / arm.period)):
        arm.follow(np.array([0, 0, 0.1, 0, 0, 0]), source="handover")
        arm.follow(np.zeros(6), 0.5)
        arm.tick()
    assert arm.simulation.tool_pose()[2, 3] == pytest.approx(0.5, abs=0.01)
    assert arm.loop.get_snapshot().measured.opening == pytest.approx(0.5, abs=0.02)
