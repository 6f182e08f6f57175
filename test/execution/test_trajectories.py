from dataclasses import replace

import numpy as np
import pytest
from arm_helpers import (
    assert_within_limits,
    build_line_to,
    build_stationary_trajectory,
    record_commands,
    solve_joints,
)

from cvae_dmp_planner import Box, errors
from cvae_dmp_planner.errors import CollisionError, LimitError
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.planning.time_parameterization import compute_linear_joint_move
from cvae_dmp_planner.robot.poses import pose_matrix
from cvae_dmp_planner.robot.trajectory import GripperTrajectory

GOAL = [0.35, 0.45, 0.2]


def get_tool_position(arm):
    return arm.simulation.tool_pose()[:3, 3]


def compute_line_deviation(robot, commands, goal):
    direction = solve_joints(robot, goal) - robot.home
    offsets = np.array(commands) - robot.home
    return np.abs(offsets - np.outer(offsets @ direction / (direction @ direction), direction)).max()


def set_speed_scaling(arm, scaling):
    measure = arm.simulation.read_state
    arm.simulation.read_state = lambda: replace(measure(), speed_scaling=scaling())


def test_arm_tracks_fast_move_to_goal(arm):
    commands, lags = record_commands(arm), []
    arm.on_tick = lambda: lags.append(np.abs(arm.simulation.read_state().positions - commands[-1]).max())
    arm.run_move(Move(build_line_to(arm.robot, GOAL, speed_fraction=0.99)))
    assert get_tool_position(arm) == pytest.approx(GOAL, abs=3e-4)
    assert max(lags) < 0.002
    assert_within_limits(arm, commands)


def test_rejected_move_sends_no_motion(arm):
    robot, commands = arm.robot, record_commands(arm)
    for move, error in (
        (build_line_to(robot, GOAL, robot.home + 0.01), errors.StartMismatchError),
        (build_line_to(robot, GOAL).trim_before(0.0).scale_time(0.4), LimitError),
        (build_line_to(robot, [0.55, 0, -0.05]), CollisionError),
    ):
        with pytest.raises(error):
            arm.execute(Move(move))
        arm.advance_time(0.1)
    assert np.ptp(commands, axis=0).max() == 0


def test_start_within_tolerance_has_no_step(arm):
    commands = record_commands(arm)
    arm.run_move(Move(build_line_to(arm.robot, GOAL, arm.robot.home + 0.0025, speed_fraction=1.0)))
    assert_within_limits(arm, commands)


@pytest.mark.parametrize("fraction", [0.02, 0.2, 0.4, 0.5, 0.6])
def test_cancel_brakes_along_path_within_limits(arm, fraction):
    commands, move = record_commands(arm), Move(build_line_to(arm.robot, GOAL, speed_fraction=0.95))
    arm.execute(move)
    arm.advance_time(fraction * move.duration)
    arm.loop.stop(errors.CanceledError("canceled"))
    with pytest.raises(errors.CanceledError):
        arm.wait_until_idle()
    arm.advance_time(0.1)
    assert compute_line_deviation(arm.robot, commands, GOAL) < 1e-6
    assert arm.loop.get_snapshot().clock < move.duration
    assert_within_limits(arm, commands)
    arm.move_to_joints()
    arm.wait_until_idle()


def test_second_source_is_rejected_as_busy(arm):
    move = Move(build_line_to(arm.robot, GOAL))
    arm.execute(move)
    arm.advance_time(0.2)
    for command in (lambda: arm.execute(move), lambda: arm.follow(np.ones(6)), arm.loop.reset_scene):
        with pytest.raises(errors.BusyError):
            command()
    arm.wait_until_idle()
    arm.follow(np.zeros(6))
    with pytest.raises(errors.BusyError, match="servo_command"):
        arm.move_to_joints()


def test_speed_scaling_preserves_path_without_timeout(arm):
    commands, move = record_commands(arm), Move(build_line_to(arm.robot, GOAL))
    set_speed_scaling(arm, lambda: 0.0 if 1 < arm.time < 9 else 0.5)
    arm.run_move(move)
    assert arm.time == pytest.approx(2 * move.duration + 8, abs=0.1)
    assert compute_line_deviation(arm.robot, commands, GOAL) < 1e-6


def test_tracking_error_latches_and_resumes_from_measured(arm):
    arm.simulation.update_obstacles({"unknown": Box([0.5, 0.1, 0.6], [0.45, 0.3, 0.3])})
    with pytest.raises(errors.TrackingError, match="lags its command"):
        arm.run_move(Move(build_line_to(arm.robot, GOAL)))
    arm.simulation.update_obstacles({}, ["unknown"])
    stopped = get_tool_position(arm)
    with pytest.raises(errors.DisabledError, match="reset_fault"):
        arm.move_to_joints()
    arm.loop.reset_fault()
    arm.advance_time(0.5)
    assert get_tool_position(arm) == pytest.approx(stopped, abs=0.002)
    arm.move_to_joints()
    arm.wait_until_idle()


def test_disable_brakes_and_enable_does_not_resume(arm):
    arm.execute(Move(build_line_to(arm.robot, GOAL)))
    arm.advance_time(0.6)
    arm.loop.disable()
    with pytest.raises(errors.DisabledError):
        arm.wait_until_idle()
    stopped = get_tool_position(arm)
    with pytest.raises(errors.DisabledError, match="call enable"):
        arm.move_gripper(0.0)
    arm.loop.enable()
    arm.advance_time(0.5)
    assert get_tool_position(arm) == pytest.approx(stopped, abs=3e-4)


def test_only_new_obstacle_on_remaining_path_stops_arm(arm):
    wall = [0.2, 0.01, 0.2]
    arm.execute(Move(build_line_to(arm.robot, GOAL)))
    arm.advance_time(0.3)
    arm.update_obstacles({"wall": Box(wall, [0.35, 0.45, 0.15])})
    with pytest.raises(CollisionError, match=r"the obstacles changed: gripper .* wall"):
        arm.wait_until_idle()
    arm.update_obstacles(remove=["wall"])
    arm.run_move(Move(build_line_to(arm.robot, GOAL, arm.loop.get_snapshot().setpoint.positions)))
    arm.move_to_joints()
    arm.advance_time(0.75 * arm.move.duration)
    arm.update_obstacles({"wall": Box(wall, [0.35, 0.45, 0.15])})
    arm.wait_until_idle()


def test_move_to_joints_retreats_from_margin(arm):
    arm.simulation.set_joint_positions(solve_joints(arm.robot, [0.55, 0, 0.016]), 1.0)
    arm.loop.resume_from_measured()
    arm.move_to_joints()
    arm.wait_until_idle()
    assert get_tool_position(arm) == pytest.approx([0.55, 0, 0.4], abs=3e-4)


def test_discontinuous_splice_is_rejected_and_move_continues(arm):
    arm.execute(Move(build_line_to(arm.robot, GOAL)))
    arm.advance_time(0.8)
    with pytest.raises(errors.StartMismatchError, match="running motion"):
        arm.execute(
            Move(build_line_to(arm.robot, [0.6, -0.3, 0.3], arm.loop.get_snapshot().setpoint.positions)),
            replace=True,
        )
    arm.wait_until_idle()
    assert get_tool_position(arm) == pytest.approx(GOAL, abs=3e-4)


class TestGripper:
    @pytest.fixture
    def lift(self, arm):
        """Close at once, and lift at once."""
        around_can = solve_joints(arm.robot, [0.93, 0.1, 0.04])
        arm.simulation.set_joint_positions(around_can, 1.0)
        arm.loop.resume_from_measured()
        gripper = GripperTrajectory(np.array([0.0, 0.01]), np.array([1.0, 0.0]), np.array([False, True]))
        return Move(build_line_to(arm.robot, [0.93, 0.1, 0.2], around_can, speed_fraction=0.3), gripper)

    def test_arm_waits_for_grasp(self, arm, lift):
        arm.run_move(lift)
        assert arm.simulation.object_poses()["can"][2, 3] == pytest.approx(0.2, abs=0.003)
        assert arm.loop.get_snapshot().measured.holding

    def test_missed_grasp_fails_before_lift(self, arm, lift):
        arm.simulation.place_object("can", pose_matrix([0.5, 0.5, 0.04]))
        with pytest.raises(errors.GraspMissedError):
            arm.run_move(lift)
        assert get_tool_position(arm)[2] < 0.041

    def test_lost_object_fails_move(self, arm, lift):
        arm.execute(lift)
        arm.advance_time(0.8)
        arm.simulation.place_object("can", pose_matrix([0.5, 0.5, 0.04]))
        with pytest.raises(errors.ObjectLostError):
            arm.wait_until_idle()

    def test_open_start_is_rejected_while_holding(self, arm, lift):
        arm.run_move(lift)
        with pytest.raises(errors.StartMismatchError, match="would drop the object"):
            arm.execute(
                Move(build_stationary_trajectory(arm.loop.get_snapshot().setpoint.positions), lift.gripper)
            )

    def test_move_gripper_ends_when_fingers_stop(self, arm, lift):
        arm.move_gripper(0.0)
        arm.wait_until_idle()
        assert arm.loop.get_snapshot().measured.opening == pytest.approx(0.0526 / 0.085, abs=0.01)
        arm.move_gripper(1.0)
        arm.wait_until_idle()
        assert arm.loop.get_snapshot().measured.opening == pytest.approx(1.0, abs=0.02)

    def test_gripper_point_applies_at_its_time(self, arm):
        still = compute_linear_joint_move(arm.robot.home, arm.robot.home, arm.robot.limits)
        arm.execute(Move(still, GripperTrajectory(np.array([1.0]), np.array([0.0]), np.array([False]))))
        arm.advance_time(0.9)
        assert arm.loop.get_snapshot().measured.opening > 0.99
        arm.wait_until_idle()
        assert arm.loop.get_snapshot().measured.opening < 0.03


def test_disable_stops_closing_fingers(arm):
    arm.start_move(arm.build_gripper_move(0.0))
    while arm.simulation.read_state().opening > 0.7:
        arm.tick()
    arm.loop.disable()
    for _ in range(500):
        arm.tick()
    assert arm.simulation.read_state().opening == pytest.approx(0.7, abs=0.05)
