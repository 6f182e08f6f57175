"""Each fault in mid-motion, and the way back from it."""

import signal

import numpy as np
import pytest
from arm_helpers import build_line_to, solve_joints
from running_nodes import wait_until
from ur_rig import wait_until_idle

from cvae_dmp_planner import Box, errors
from cvae_dmp_planner.backends.ur_rtde.status import ProgramState
from cvae_dmp_planner.errors import CollisionError
from cvae_dmp_planner.planning.move import Move

GOAL = [0.45, 0.35, 0.3]


def start_moving(arm, log):
    arm.execute(Move(build_line_to(arm.robot, GOAL, speed_fraction=0.99)))
    log.wait_for_motion()


def assert_latched_then_recover(arm, log):
    wait_until(lambda: log.emulator.get_field("robot.program") == ProgramState.STOPPED)
    log.assert_within_speed_limits()
    log.assert_on_the_line_to(solve_joints(arm.robot, GOAL))
    log.emulator.inject_event("clear")
    stopped = log.get_positions()
    log.clear()
    log.wait(0.2)
    for command in (arm.move_to_joints, arm.loop.enable):
        with pytest.raises(errors.DisabledError, match="reset_fault"):
            command()
    assert log.get_events() == []
    arm.reset_fault()
    log.wait(0.1)
    assert not {"servoJ", "gripper"} & set(log.get_events())
    assert (log.get_positions() == stopped).all()
    assert arm.loop.get_snapshot().state == "disabled"
    assert arm.loop.get_snapshot().setpoint.positions == pytest.approx(stopped, abs=1e-9)


@pytest.mark.parametrize(
    ("event", "error", "cause"),
    [
        ("protective_stop", errors.ProtectiveStopError, "protective stop"),
        ("safeguard_stop", errors.ProtectiveStopError, "safeguard stop"),
        ("power_off", errors.NotReadyError, "powered off"),
        ("stop_program", errors.NotReadyError, "program was stopped"),
        ("emergency_stop", errors.EmergencyStopError, "emergency stop"),
    ],
)
def test_reported_stop_ends_stream_and_latches(ur, event, error, cause):
    arm, log = ur
    start_moving(arm, log)
    log.emulator.inject_event(event)
    with pytest.raises(error, match=cause):
        wait_until_idle(arm)
    assert log.measure_streaming_after(event) <= 0.1
    if event != "stop_program":
        with pytest.raises(error, match=cause):
            arm.reset_fault()
        assert arm.loop.get_snapshot().connected
    assert_latched_then_recover(arm, log)
    log.emulator.set_fields({"gripper.status": 3})


def test_tracking_error_ends_stream_with_servo_stop(ur):
    arm, log = ur
    start_moving(arm, log)
    log.emulator.inject_event("block_arm")
    with pytest.raises(errors.TrackingError, match="lags its command"):
        wait_until_idle(arm)
    assert log.get_events()[-3:] == ["servoStop", "stopScript", "ended"]
    assert_latched_then_recover(arm, log)


@pytest.mark.parametrize(
    ("event", "cause", "stopped_by"),
    [
        ("stale_state", "no new state", "servoStop"),
        ("cut_link", "no new state", "watchdog"),
        ("drop_connections", "is lost|process was ended", "watchdog"),
    ],
)
def test_broken_link_aborts_without_restart(ur, event, cause, stopped_by):
    arm, log = ur
    start_moving(arm, log)
    log.emulator.inject_event(event)
    with pytest.raises(errors.BackendLostError, match=cause):
        wait_until_idle(arm)
    log.wait_for(stopped_by)
    arm.loop.child.process.wait(30)
    assert not arm.loop.get_snapshot().connected
    assert not {"script", "dashboard stop"} & set(log.get_events())
    assert_latched_then_recover(arm, log)


@pytest.mark.parametrize(
    ("number", "cause"), [(signal.SIGKILL, "signal 9"), (signal.SIGSTOP, "did not answer")]
)
def test_watchdog_stops_arm_when_child_dies_or_hangs(ur, number, cause):
    arm, log = ur
    start_moving(arm, log)
    arm.loop.child.process.send_signal(number)
    with pytest.raises(errors.BackendLostError, match=cause):
        wait_until_idle(arm)
    log.wait_for("watchdog")
    assert_latched_then_recover(arm, log)


@pytest.mark.parametrize(
    ("event", "cause"), [("gripper_fault", "fault 0x0e"), ("silent_gripper", "no reply")]
)
def test_gripper_fault_stops_arm(ur, event, cause):
    arm, log = ur
    log.emulator.set_fields({"robot.slider": 0.4})
    start_moving(arm, log)
    log.emulator.inject_event(event)
    with pytest.raises(errors.GripperError, match=cause):
        wait_until_idle(arm)
    assert "servoStop" in log.get_events()
    log.emulator.set_fields({"gripper.fault": 0})
    assert_latched_then_recover(arm, log)


def test_servo_stream_does_not_resume_after_reset(ur, monkeypatch):
    arm, log = ur
    now, twist = [0.0], np.array([0.1, 0, 0, 0, 0, 0])
    monkeypatch.setattr(arm._arbiter, "_get_time", lambda: now[0])
    arm.follow(twist)
    log.emulator.inject_event("stop_program")
    wait_until(lambda: arm.loop.get_snapshot().fault)
    arm.reset_fault()
    arm.loop.enable()
    for _ in range(10):
        now[0] += 0.1
        with pytest.raises(errors.DisabledError, match="began before reset_fault"):
            arm.follow(twist)
    now[0] += 1.0
    arm.follow(twist)


def test_reset_does_not_stop_foreign_program(ur):
    arm, log = ur
    log.emulator.inject_event("stop_program")
    wait_until(lambda: arm.loop.get_snapshot().fault)
    log.emulator.set_fields({"robot.program": ProgramState.PAUSED})
    with pytest.raises(errors.NotReadyError, match="take_over"):
        arm.reset_fault()
    assert log.get_events() == ["stop_program"]
    assert arm.loop.get_snapshot().state == "fault"


def test_recovery_retreats_homes_and_retries(ur):
    arm, log = ur
    arm.update_obstacles({"crate": Box([0.3, 0.3, 0.32], [0.55, 0, 0.16])})
    low, goal = solve_joints(arm.robot, [0.55, 0, 0.337]), solve_joints(arm.robot, [0.55, 0.06, 0.38])
    arm.move_to_joints(goal)
    log.wait_for_motion(0.01)
    log.emulator.inject_event("protective_stop")
    with pytest.raises(errors.ProtectiveStopError):
        wait_until_idle(arm)
    log.emulator.set_fields({"robot.positions": low})  # it came to rest inside the collision margin
    log.emulator.inject_event("clear")
    arm.reset_fault()
    arm.loop.enable()
    log.clear()
    for step in (solve_joints(arm.robot, [0.55, 0, 0.355]), arm.robot.home, goal):
        arm.move_to_joints(step)
        wait_until_idle(arm)
        assert log.get_positions() == pytest.approx(step, abs=4e-4)
    log.assert_within_speed_limits()
    with pytest.raises(CollisionError, match="crate"):
        arm.move_to_joints(low)
    arm.update_obstacles(remove=["crate"])
