"""The safety timeouts at their default values, on the simulated clock."""

from dataclasses import replace

import numpy as np
import pytest
from arm_helpers import build_line_to

from cvae_dmp_planner.errors import CanceledError, DisabledError, TrackingError
from cvae_dmp_planner.execution.snapshot import ExecutorState
from cvae_dmp_planner.planning.move import Move

RISE = np.array([0, 0, 0.1, 0, 0, 0])


def override_measurement(arm, transform):
    read_state = arm.simulation.read_state
    arm.simulation.read_state = lambda: transform(read_state())


def test_servo_starts_braking_after_100_ms(arm):
    for _ in range(50):
        arm.follow(RISE)
        last_command_time = arm.time
        arm.tick()
    speed = np.linalg.norm(arm.loop.get_snapshot().setpoint.velocities)
    while np.linalg.norm(arm.loop.get_snapshot().setpoint.velocities) > 0.95 * speed:
        arm.tick()
    assert 0.1 < arm.time - last_command_time <= 0.1 + 2 * arm.period


@pytest.mark.parametrize(("pause", "is_accepted"), [(0.29, False), (0.31, True)])
def test_refused_stream_expires_after_300_ms(arm, pause, is_accepted):
    arm.loop.disable()
    with pytest.raises(DisabledError):
        arm.follow(RISE)
    arm.loop.enable()
    arm.advance_time(pause)
    if is_accepted:
        arm.follow(RISE)
    else:
        with pytest.raises(DisabledError, match="were refused"):
            arm.follow(RISE)
    assert (arm.loop.get_snapshot().state is ExecutorState.SERVOING) == is_accepted


def test_arm_that_stops_short_faults_after_2_s(arm):
    override_measurement(arm, lambda state: replace(state, positions=state.positions + 0.001))
    move = Move(build_line_to(arm.robot, [0.55, 0.05, 0.4]))
    with pytest.raises(TrackingError, match="short of its command"):
        arm.run_move(move)
    assert arm.time == pytest.approx(move.duration + 2.0, abs=3 * arm.period)


def test_gripper_that_keeps_moving_faults_after_6_s(arm):
    override_measurement(arm, lambda state: replace(state, fingers_moving=True))
    arm.move_gripper(0.5)
    with pytest.raises(TrackingError, match="gripper did not stop"):
        arm.wait_until_idle()
    assert arm.time == pytest.approx(6.0, abs=0.15)


def test_hold_to_run_move_brakes_300_ms_after_last_heartbeat(arm):
    arm.start_move(
        arm.check_move(Move(build_line_to(arm.robot, [0.35, 0.45, 0.2], speed_fraction=0.2))),
        False,
        "home",
        True,
    )
    for _ in range(5):
        arm.advance_time(0.2)
        arm.loop.feed_heartbeat("home")
    arm.advance_time(0.296)
    arm.loop.feed_heartbeat("another goal")
    assert arm.loop.get_snapshot().clock == pytest.approx(arm.time, abs=0.002)
    arm.advance_time(0.032)
    assert arm.loop.get_snapshot().clock < arm.time - 0.002
    arm.loop.feed_heartbeat("home")
    with pytest.raises(CanceledError, match=r"heartbeat_timeout=0\.3 s"):
        arm.wait_until_idle()
