"""What a first connection refuses, and what it leaves alone."""

from dataclasses import replace

import numpy as np
import pytest
from arm_helpers import build_line_to, solve_joints
from ur_rig import (
    PARAMETERS,
    build_settings,
    connect_executor,
    lock_emulator_ports,
    run_emulator,
    start_supervisor,
    wait_until_idle,
)

from cvae_dmp_planner import Box, errors
from cvae_dmp_planner.backends.ur_rtde.emulator.emulated_gripper import EmulatedGripper
from cvae_dmp_planner.backends.ur_rtde.status import ProgramState, SafetyStatus
from cvae_dmp_planner.errors import ConfigurationError, PlannerError
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.robot.trajectory import GripperTrajectory
from cvae_dmp_planner.robot.ur.ur_kinematics import UrKinematics
from cvae_dmp_planner.settings import load_settings

UR10E = UrKinematics(0.1807, -0.6127, -0.57155, 0.17415, 0.11985, 0.11655, 0.16, 0.0)
GOAL = [0.55, 0.1, 0.4]


def test_connect_sends_no_motion_and_close_stops_program(real_robot):
    with run_emulator(real_robot, EmulatedGripper(position=120, requested=120)) as log:
        with connect_executor(payload_mass=1.2) as arm:
            assert arm.loop.get_snapshot().state == "disabled"
            with pytest.raises(errors.DisabledError, match="call enable"):
                arm.move_to_joints()
            assert arm.loop.get_diagnostics().model_error < 5e-6
            arm.loop.enable()
            log.wait(0.8)  # longer than the watchdog waits
        assert log.get_events() == [
            "script",
            *["getForwardKinematics"] * 7,
            "setPayload",
            "stopScript",
            "ended",
        ]
        assert log.emulator.get_field("robot.payload") == (1.2, 0.0, 0.0, 0.06)


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"robot.program": ProgramState.PLAYING}, "program is playing .* take_over"),
        ({"registers_in_use": True}, "fieldbus .* URCap, or another client"),
        ({"robot.version": (5, 11), "robot.remote": False}, "local mode"),
        ({"robot.safety": SafetyStatus.PROTECTIVE_STOP}, "protective stop"),
        ({"sends_state": False}, "sent no state"),
    ],
)
def test_unavailable_robot_is_rejected_without_commands(real_robot, state, cause):
    with run_emulator(real_robot) as log:
        log.emulator.set_fields(state)
        with pytest.raises(PlannerError, match=cause):
            start_supervisor(build_settings())
        assert log.get_events() == []


@pytest.mark.parametrize(
    ("state", "changes", "cause"),
    [
        ({"robot.kinematics": UR10E}, {}, r"\d\d\.\d mm from .* parameter urdf"),
        (
            {},
            {"gripper_port": 63351},
            r"no Robotiq gripper answers at 127\.0\.0\.1, port 63351 .* no_gripper",
        ),
        ({"robot.starts_programs": False}, {}, "did not start"),
    ],
)
def test_failed_connection_stops_program(real_robot, state, changes, cause):
    with run_emulator(real_robot) as log:
        log.emulator.set_fields(state)
        with pytest.raises(PlannerError, match=cause):
            start_supervisor(build_settings(**changes))
        assert log.emulator.get_field("robot.program") == ProgramState.STOPPED


def test_missing_controller_or_address_error_names_cause():
    with lock_emulator_ports(), pytest.raises(errors.BackendLostError, match="no UR controller answers"):
        start_supervisor(build_settings())
    with pytest.raises(ConfigurationError, match="no default address"):
        start_supervisor(load_settings({"real_cell": True}))


def test_take_over_stops_program_but_not_other_executor(real_robot):
    with (
        run_emulator(real_robot, program=ProgramState.PLAYING) as log,
        connect_executor(take_over=True) as first,
    ):
        assert log.get_events()[:2] == ["dashboard stop", "script"]
        log.clear()
        with pytest.raises(errors.BusyError, match="another executor already serves"):
            start_supervisor(build_settings(take_over=True))
        first.loop._lock.close()  # as seen from another machine
        with pytest.raises(errors.NotReadyError, match="second executor"):
            start_supervisor(build_settings(take_over=True))
        assert log.get_events() == []
        assert first.loop.get_snapshot().state == "disabled"


def test_enable_requires_described_cell(real_robot):
    values = load_settings(PARAMETERS)
    assert (values.obstacles, values.objects) == ({}, {})
    with run_emulator(real_robot):
        loop = start_supervisor(values)
        try:
            with pytest.raises(errors.DisabledError, match="the cell is not described"):
                loop.enable()
            loop.update_obstacles({"bench": Box([1, 1, 0.2], [0, 0, -0.1])}, ())
            loop.enable()
        finally:
            loop.close()


def test_e_series_without_gripper_streams_at_500_hz_until_disconnect(real_robot):
    shifted = replace(real_robot.kinematics, d1=real_robot.kinematics.d1 + 0.009)
    with (
        run_emulator(real_robot, version=(5, 23), kinematics=shifted) as log,
        connect_executor(no_gripper=True, gripper_port=63351) as arm,
    ):
        assert arm.loop.get_diagnostics().model_error == pytest.approx(0.009)
        assert arm.scene.collision_margin == pytest.approx(0.005 + 0.009)
        arm.loop.enable()
        line = build_line_to(arm.robot, GOAL, speed_fraction=0.99)
        closing = GripperTrajectory(line.times, np.array([1.0, 0.0]), np.array([False, True]))
        with pytest.raises(errors.GripperError, match="no_gripper"):
            arm.execute(Move(line, closing))
        arm.execute(Move(line, replace(closing, grips=np.array([False, False]))))
        wait_until_idle(arm)
        assert log.get_positions() == pytest.approx(solve_joints(arm.robot, GOAL), abs=3e-4)
        assert len(log.get_targets()) >= 500 * line.duration
        log.assert_within_speed_limits()
        arm.move_to_joints()
        log.wait_for_motion(0.01)
        log.emulator.process.kill()
        with pytest.raises(errors.BackendLostError):
            wait_until_idle(arm)
