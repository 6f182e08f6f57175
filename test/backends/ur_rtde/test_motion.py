"""A healthy arm: streams, the slider, pauses, the gripper and freedrive."""

import numpy as np
import pytest
from arm_helpers import build_line_to, build_stationary_trajectory, solve_joints
from running_nodes import wait_until
from ur_rig import wait_until_idle

from cvae_dmp_planner import Box, errors
from cvae_dmp_planner.backends.ur_rtde.status import ProgramState
from cvae_dmp_planner.errors import LimitError
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.robot.trajectory import GripperTrajectory

GOAL = [0.55, 0.15, 0.35]
CAN = Box([0.1, 0.05, 0.08], [0.55, 0, 0.4])
GRASP = GripperTrajectory(np.array([0.0, 0.3]), np.array([1.0, 0.0]), np.array([False, True]))


def build_fast_move(arm):
    return Move(build_line_to(arm.robot, GOAL, speed_fraction=0.99))


def test_stream_ends_with_servo_stop_and_next_stream_runs(ur):
    arm, log = ur
    wait_until(lambda: arm.follow(np.array([0, 5.0, 0, 0, 0, 0])) or len(log.get_targets()) > 60)
    wait_until_idle(arm)
    log.wait_for("servoStop")
    log.assert_within_speed_limits()
    log.wait(0.1)
    log.clear()
    arm.move_to_joints()
    wait_until_idle(arm)
    log.wait_for("servoStop")
    assert set(log.get_events()[:-1]) == {"servoJ"}
    assert log.get_positions() == pytest.approx(arm.robot.home, abs=3e-4)


def test_move_above_default_tool_speed_is_rejected(ur):
    arm, log = ur
    with pytest.raises(LimitError, match=r"max_tool_speed is 0\.25 m/s"):
        arm.execute(Move(build_fast_move(arm).trajectory.scale_time(0.97)))
    log.wait(0.1)
    assert log.get_events() == []


def test_fast_wrist_causes_no_tracking_error(ur):
    arm, log = ur
    goal = arm.robot.home + np.array([0, 0, 0, 0, 0, 2.0])
    arm.move_to_joints(goal)
    wait_until_idle(arm)
    assert log.get_positions() == pytest.approx(goal, abs=3e-4)


def test_speed_slider_and_pause_preserve_path(ur):
    arm, log = ur
    move, goal = build_fast_move(arm), solve_joints(arm.robot, GOAL)
    log.emulator.set_fields({"robot.slider": 0.5})
    wait_until(lambda: arm.loop.get_snapshot().measured.speed_scaling == 0.5)
    arm.execute(move)
    log.wait_for_motion()
    log.emulator.set_fields({"robot.program": ProgramState.PAUSED})
    log.wait(2.5)  # longer than the arm is given to settle
    assert arm.loop.get_snapshot().is_executing
    log.emulator.set_fields({"robot.program": ProgramState.PLAYING})
    wait_until_idle(arm)
    assert log.get_positions() == pytest.approx(goal, abs=3e-4)
    log.assert_on_the_line_to(goal)
    fastest = np.abs(np.diff(log.get_targets(), axis=0)).max() / log.period
    assert fastest == pytest.approx(move.trajectory.extremes.speed.max() / 2, rel=0.02)


def test_cancel_brakes_along_path(ur):
    arm, log = ur
    far = [0.35, 0.5, 0.3]
    arm.execute(Move(build_line_to(arm.robot, far, speed_fraction=0.99)))
    log.wait_for_motion(0.1)
    arm.loop.stop(errors.CanceledError("canceled"))
    with pytest.raises(errors.CanceledError):
        wait_until_idle(arm)
    log.wait_for("servoStop")
    log.assert_on_the_line_to(solve_joints(arm.robot, far))
    accelerations = np.abs(np.diff(log.get_targets(), 2, axis=0)) / log.period**2
    assert (accelerations <= 1.001 * arm.robot.limits.max_accelerations).all()


def test_cancel_during_pause_does_not_resume(ur):
    arm, log = ur
    arm.execute(Move(build_line_to(arm.robot, [0.35, 0.5, 0.3])))
    log.wait_for_motion()
    log.emulator.set_fields({"robot.program": ProgramState.PAUSED})
    wait_until(lambda: arm.loop.get_snapshot().measured.speed_scaling == 0)
    arm.loop.stop(errors.CanceledError("canceled"))
    with pytest.raises(errors.CanceledError):
        wait_until_idle(arm)
    log.wait(0.1)
    log.clear()
    log.emulator.set_fields({"robot.program": ProgramState.PLAYING})
    log.wait_for("servoStop")
    log.wait(0.2)
    assert log.get_events() == ["servoStop"]
    assert arm.loop.get_snapshot().state == "idle"


class TestGripper:
    @pytest.fixture(autouse=True)
    def open_around_a_can(self, ur):
        arm, log = ur
        arm.move_gripper(1.0)
        wait_until_idle(arm)
        log.emulator.set_fields({"gripper.objects": [CAN]})

    def test_grasp_persists_across_reset_and_moves(self, ur):
        arm, log = ur
        arm.execute(Move(build_stationary_trajectory(arm.robot.home), GRASP))
        wait_until_idle(arm)
        assert arm.loop.get_snapshot().measured.opening == pytest.approx(0.05 / 0.085, abs=0.01)
        log.emulator.inject_event("stop_program")
        wait_until(lambda: arm.loop.get_snapshot().fault)
        log.clear()
        arm.reset_fault()
        arm.loop.enable()
        arm.loop.activate_gripper()
        arm.execute(build_fast_move(arm))
        wait_until_idle(arm)
        assert "gripper" not in log.get_events()
        assert arm.loop.get_snapshot().measured.holding

    def test_disable_stops_closing_fingers(self, ur):
        arm, log = ur
        log.emulator.set_fields({"gripper.objects": [], "gripper.speed_factor": 0.1})
        try:
            arm.move_gripper(0.0)
            wait_until(lambda: arm.loop.get_snapshot().measured.opening < 0.9)
            arm.loop.disable()
            wait_until(lambda: log.emulator.get_field("gripper.requested") < 150)
        finally:
            log.emulator.set_fields({"gripper.speed_factor": 1.0})
        log.wait(1.0)
        assert 0.35 < arm.loop.get_snapshot().measured.opening < 0.9

    def test_missed_grasp_is_reported(self, ur):
        arm, log = ur
        log.emulator.set_fields({"gripper.objects": []})
        arm.execute(Move(build_stationary_trajectory(arm.robot.home), GRASP))
        with pytest.raises(errors.GraspMissedError):
            wait_until_idle(arm)

    def test_lost_object_stops_arm(self, ur):
        arm, log = ur
        arm.move_gripper(0.0)
        wait_until_idle(arm)
        arm.execute(Move(build_line_to(arm.robot, [0.35, 0.5, 0.3])))
        log.wait_for_motion(0.01)
        log.emulator.set_fields({"gripper.objects": []})
        with pytest.raises(errors.ObjectLostError):
            wait_until_idle(arm)

    def test_noisy_opening_does_not_delay_arm(self, ur):
        arm, log = ur
        move = build_fast_move(arm)
        log.clear()
        drift = GripperTrajectory(move.trajectory.times, np.array([1.0, 0.99]), np.array([False, False]))
        arm.execute(Move(move.trajectory, drift))
        wait_until_idle(arm)
        moving = np.abs(np.diff(log.get_targets(), axis=0)).max(axis=1) > 0
        assert moving[moving.argmax() :][: round(move.duration / log.period) - 2].all()

    def test_power_loss_requires_activate_gripper(self, ur):
        arm, log = ur
        log.emulator.set_fields({"gripper.status": 0})
        wait_until(lambda: arm.loop.get_snapshot().fault)
        arm.reset_fault()
        arm.loop.enable()
        with pytest.raises(errors.GripperError, match="activate_gripper"):
            arm.move_gripper(0.0)
        assert log.emulator.get_field("gripper.status") == 0
        arm.loop.activate_gripper()
        wait_until(lambda: arm.loop.get_diagnostics().gripper_error is None)
        arm.move_gripper(0.0)
        wait_until_idle(arm)
        assert arm.loop.get_snapshot().measured.holding


class TestFreedrive:
    def start_freedrive(self, arm):
        arm.loop.set_freedrive_deadman(True)
        arm.loop.set_freedrive(True)

    def test_freedrive_requires_deadman_and_enable(self, ur):
        arm, log = ur
        with pytest.raises(errors.DisabledError, match="freedrive_deadman"):
            arm.loop.set_freedrive(True)
        arm.loop.disable()
        with pytest.raises(errors.DisabledError, match="call enable"):
            self.start_freedrive(arm)
        assert log.get_events() == []

    def test_setpoint_tracks_arm_until_deadman_timeout(self, ur):
        arm, log = ur
        log.emulator.set_fields({"robot.guided_velocities": (0.2, 0, 0, 0, 0, 0)})
        self.start_freedrive(arm)
        for command in (arm.move_to_joints, lambda: arm.follow(np.ones(6))):
            with pytest.raises(errors.BusyError, match="freedrive"):
                command()
        arm.follow(np.zeros(6))
        arm.follow(np.zeros(6), 0.8)
        wait_until(
            lambda: arm.loop.set_freedrive_deadman(True) or log.get_positions()[0] > arm.robot.home[0] + 0.1
        )
        guided = arm.loop.get_snapshot()
        assert (guided.state, guided.opening) == ("freedrive", 0.8)
        assert (guided.setpoint.positions == guided.measured.positions).all()
        log.wait_for("endTeachMode")
        wait_until(lambda: arm.loop.get_snapshot().state == "idle")
        log.wait(0.1)
        assert "servoJ" not in log.get_events()
        assert arm.loop.get_snapshot().measured.opening == pytest.approx(0.8, abs=0.01)
        assert arm.loop.get_snapshot().setpoint.positions == pytest.approx(log.get_positions(), abs=4e-4)

    @pytest.mark.parametrize("end", ["release", "disable", "protective_stop"])
    def test_any_stop_ends_freedrive(self, ur, end):
        arm, log = ur
        self.start_freedrive(arm)
        assert log.emulator.get_field("robot.freedrive")
        if end == "disable":
            arm.loop.disable()
        elif end == "protective_stop":
            log.emulator.inject_event(end)
        wait_until(
            lambda: (
                arm.loop.set_freedrive_deadman(end != "release")
                or not log.emulator.get_field("robot.freedrive")
            )
        )
        assert arm.loop.get_snapshot().state != "freedrive"
