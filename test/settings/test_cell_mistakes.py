"""A mistake in the cell must not remove a protection."""

import numpy as np
import pytest
import yaml

from cvae_dmp_planner import Box, Scene, load_robot
from cvae_dmp_planner.errors import ConfigurationError, InvalidRequestError
from cvae_dmp_planner.settings import load_settings, normalize_parameter_file, read_parameter_file

WALL = "{size: [0.1, 3.0, 2.0], position: [0.0, 0.6, 1.0]}"


def write_cell(directory, *lines):
    path = directory / "cell.yaml"
    path.write_text("/**:\n  ros__parameters:\n" + "".join(f"    {line}\n" for line in lines))
    return path


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["obstacles:", f"  wall: {WALL}", f"  wall: {WALL}"], "line 5: the key 'wall' is repeated"),
        ([f"obstacles: {{left: {WALL}}}", f"obstacles: {{right: {WALL}}}"], "'obstacles' is repeated"),
        (["max_tool_speed: 0.1", "max_tool_speed: 0.5"], "'max_tool_speed' is repeated"),
        ([f"obstacles: {{wall: {WALL}}}", "obstacles.wall.size: [1, 1, 1]"], "obstacles.wall.size twice"),
        (["obstacles: {wall: {}}"], "obstacles.wall is empty"),
    ],
)
@pytest.mark.parametrize("read_file", [read_parameter_file, normalize_parameter_file])
def test_repeated_or_empty_key_is_rejected(tmp_path, read_file, lines, cause):
    with pytest.raises(ConfigurationError, match=cause):
        read_file(write_cell(tmp_path, *lines))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("max_tool_speed: 250", "max_tool_speed .* millimetres per second"),
        ("max_velocities: [30, 30, 30, 30, 30, 30]", "shoulder_pan_joint 30 rad/s, .* degrees per second"),
        ("max_velocities: [2.5, 2, 3, 3, 3, 3]", "2.5 rad/s, above the 2.16 of its urdf$"),
        ("max_accelerations: [80, 80, 80, 80, 80, 80]", "max_accelerations .* degrees"),
        ("tool_offset: 160", "tool_offset .* millimetres"),
        ("gripper_yaw: 90", "gripper_yaw .* degrees"),
        ("collision_margin: 5", "collision_margin .* millimetres"),
        ("tracking_tolerance: 50", "tracking_tolerance .* degrees"),
        ("start_tolerance: 1", "start_tolerance .* degrees"),
        ("obstacles: {a: {size: [1, 1, 1], position: [0, 1, 0], rpy: [0, 0, -90]}}", "a.rpy .* degrees"),
        ("obstacles: {a: {size: [1, 1, 1], position: [600, 0, 0]}}", "a.position .* millimetres"),
        ("obstacles: {a: {size: [200, 200, 400], position: [1, 0, 0]}}", "a.size .* millimetres"),
        ("objects: {can: {mass: 370}}", "can.mass .* grams"),
    ],
)
def test_wrong_unit_is_rejected_with_likely_unit(tmp_path, line, cause):
    with pytest.raises(ConfigurationError, match=cause):
        load_robot(write_cell(tmp_path, line))


def test_box_in_millimetres_is_rejected():
    with pytest.raises(InvalidRequestError, match="millimetres"):
        Box([0.2, 0.2, 0.4], [600, 0, 0.2])


def test_mixed_lists_exponents_and_anchors_load(tmp_path):
    path = write_cell(
        tmp_path,
        "collision_margin: 6e-3",
        "obstacles:",
        "  left: &wall {size: [0.05, 2, 1], position: [-.5, 0, 5e-1]}",
        "  right: {<<: *wall, position: [2, 0, 0.5]}",
    )
    scene = Scene.from_settings(load_settings(read_parameter_file(path)))
    assert scene.collision_margin == 0.006
    assert scene.obstacles["left"].position.tolist() == [-0.5, 0, 0.5]
    assert scene.obstacles["right"].size.tolist() == [0.05, 2, 1]
    left = yaml.safe_load(normalize_parameter_file(path))["/**"]["ros__parameters"]["obstacles"]["left"]
    assert repr(left["size"]) == "[0.05, 2.0, 1.0]"


@pytest.mark.parametrize(("real_cell", "flange_axis"), [("false", 1), ("true", 0)])
def test_fingers_open_along_flange_x_on_hardware(tmp_path, real_cell, flange_axis):
    robot = load_robot(write_cell(tmp_path, f"real_cell: {real_cell}"))
    joints = robot.home + 0.3
    flange, tool = robot.urdf.compute_link_poses(joints)["tool0"].pose, robot.compute_tool_pose(joints)
    assert abs(tool[:3, 1] @ flange[:3, flange_axis]) == pytest.approx(1)
    assert robot.kinematics.solve_ik(tool[None], joints).joints[0] == pytest.approx(joints)
    in_flange = np.c_[robot.link_shapes[-1].vertices, np.ones(16)] @ (np.linalg.inv(flange) @ tool).T
    assert (np.ptp(in_flange[:, flange_axis]), in_flange[:, 2].max()) == pytest.approx((0.149, 0.1739))
