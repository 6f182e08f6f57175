"""The driver against the documented behaviour of the controller and the gripper."""

from dataclasses import replace

import numpy as np
import pytest
from arm_helpers import build_line_to
from running_nodes import wait_until
from ur_rig import wait_until_idle

from cvae_dmp_planner import Box, errors
from cvae_dmp_planner.backends.ur_rtde.model_error import measure_model_error
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.robot.trajectory import JointTrajectory


def tilt_elbow(kinematics, angle):
    """The model of an arm whose elbow encoder is off by `angle`."""

    def query_tool_pose(joints):
        return kinematics.compute_tool_pose(joints + np.array([0, 0, angle, 0, 0, 0]))

    return query_tool_pose


def test_model_error_is_maximum_over_workspace(real_robot, rng):
    kinematics, query_tool_pose = real_robot.kinematics, tilt_elbow(real_robot.kinematics, 0.005)
    joints = rng.uniform(-np.pi, np.pi, (3000, 6))
    errors = np.linalg.norm(
        [query_tool_pose(row)[:3, 3] for row in joints] - kinematics.compute_tool_poses(joints)[:, :3, 3],
        axis=1,
    )
    # The fingertips are at most this far from the elbow's axis.
    lever_arm = 0.5723 + np.hypot(0.1157, 0.0922 + 0.16)
    assert errors.min() < errors.max() / 2
    assert (
        errors.max()
        <= measure_model_error(kinematics, query_tool_pose)
        == pytest.approx(0.005 * lever_arm, rel=1e-3)
    )


def test_reset_refreshes_margin_and_restores_obstacles(ur):
    arm, log = ur
    arm.update_obstacles({"crate": Box([0.1] * 3, [0, 1, 1])}, ["wall"])
    original = log.robot.kinematics
    for shift in (0.004, 0.0):
        log.emulator.set_fields({"robot.kinematics": replace(original, d1=original.d1 + shift)})
        log.emulator.inject_event("stop_program")
        wait_until(lambda: arm.loop.get_snapshot().fault)
        arm.reset_fault()
        for scene in (arm.scene, arm.loop.get_scene()):
            assert (scene.collision_margin, set(scene.obstacles)) == (
                pytest.approx(0.005 + shift),
                {"bench", "crate"},
            )


def test_removing_last_obstacle_brakes_and_disables(ur):
    arm, log = ur
    obstacles = dict(arm.scene.obstacles)
    arm.execute(Move(build_line_to(arm.robot, [0.35, 0.5, 0.3])))
    log.wait_for_motion(0.01)
    arm.update_obstacles(remove=obstacles)
    with pytest.raises(errors.DisabledError, match="last obstacle was removed"):
        wait_until_idle(arm)
    arm.update_obstacles(obstacles)
    assert arm.loop.get_snapshot().state == "disabled"


def test_slow_servo_stop_does_not_trip_watchdog(ur):
    arm, log = ur
    log.emulator.set_fields({"robot.servo_stop_time": 0.7})
    arm.move_to_joints(arm.robot.home + 0.01)
    log.wait_for("servoStop")
    log.wait(1.0)
    log.emulator.set_fields({"robot.servo_stop_time": 0.02})
    assert arm.loop.get_snapshot().state == "idle"
    assert [detail[0] for _, _, event, detail in log.get_entries() if event == "setWatchdog"][-1] == 2.0


def test_default_servo_parameters_keep_curved_path(ur):
    arm, log = ur
    settings, home = log.emulator.get_field("robot._inputs"), arm.robot.home
    times = np.linspace(0, 2, 101)
    angles = 4 * np.pi * (times / 2) ** 3 * (10 - 15 * times / 2 + 6 * (times / 2) ** 2) / 2
    positions = home + 0.08 * np.c_[np.zeros((101, 3)), np.sin(angles), np.cos(angles) - 1, np.zeros(101)]
    velocities = np.gradient(positions, times, axis=0)
    arm.execute(Move(JointTrajectory(times, positions, velocities, np.gradient(velocities, times, axis=0))))
    radii = []
    while arm.loop.get_snapshot().is_executing:
        radii.append(np.hypot(*(log.get_positions() - home)[3:5] + np.array([0, 0.08])))
        settings = log.emulator.get_field("robot._inputs") if len(radii) == 20 else settings
    assert settings[9:11] == [0.1, 600]
    # Without the lead, the lag would shrink the circle by 14%. The percentile excludes stalls of this machine.
    assert np.percentile(np.abs(np.array(radii) / 0.08 - 1), 75) < 0.02


def test_fingers_closed_on_each_other_hold_nothing(ur):
    arm, log = ur
    log.emulator.set_fields({"gripper.closed_position": 228})
    arm.move_gripper(0.0)
    wait_until_idle(arm)
    assert log.emulator.get_field("gripper._contact") == 2
    assert not arm.loop.get_snapshot().measured.holding


@pytest.mark.parametrize(("code", "remedy"), [(0x08, "cool down"), (0x09, "check its cable")])
def test_minor_gripper_fault_never_reactivates(ur, code, remedy):
    arm, log = ur
    log.emulator.set_fields({"gripper.fault": code})
    message = str(wait_until(lambda: arm.loop.get_snapshot().fault))
    assert remedy in message and "activate" not in message
    arm.reset_fault()
    arm.loop.enable()
    arm.loop.activate_gripper()
    log.wait(0.2)
    log.emulator.set_fields({"gripper.fault": 0})
    assert "gripper" not in log.get_events()


def test_activation_waits_for_act_register(ur):
    arm, log = ur
    log.emulator.set_fields({"gripper.status": 0})  # STA alone already reads "reset"
    wait_until(lambda: arm.loop.get_snapshot().fault)
    arm.reset_fault()
    arm.loop.enable()
    arm.loop.activate_gripper()
    wait_until(lambda: arm.loop.get_diagnostics().gripper_error is None or arm.loop.get_snapshot().fault)
    assert log.emulator.get_field("gripper.status") == 3
