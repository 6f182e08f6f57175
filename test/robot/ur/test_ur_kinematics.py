import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.errors import ConfigurationError
from cvae_dmp_planner.robot.poses import compute_rotation_angle, pose_matrix
from cvae_dmp_planner.robot.robot_loader import build_robot
from cvae_dmp_planner.robot.ur.ur_model import DEFAULT_URDF
from cvae_dmp_planner.settings import load_settings

RANDOM_JOINTS = np.random.default_rng(0).uniform(-3, 3, (200, 6))


def test_urdf_lengths_match_published_values(robot):
    arm = robot.kinematics
    lengths = (arm.d1, arm.a2, arm.a3, arm.d4, arm.d5, arm.d6)
    assert lengths == pytest.approx((0.1273, -0.612, -0.5723, 0.163941, 0.1157, 0.0922), abs=1e-9)


def test_forward_kinematics_matches_pybullet(arm):
    for joints in RANDOM_JOINTS[:20]:
        arm.simulation.set_joint_positions(joints, 1.0)
        assert arm.robot.kinematics.compute_tool_pose(joints) == pytest.approx(
            arm.simulation.tool_pose(), abs=1e-6
        )


@pytest.mark.parametrize("name", ["ur3", "ur5", "ur10"])
def test_solve_ik_recovers_seed_on_every_branch(name):
    kinematics = build_robot(load_settings({"urdf": DEFAULT_URDF.replace("ur10", name)}).robot).kinematics
    assert len({kinematics.get_branch(joints) for joints in RANDOM_JOINTS}) == 8
    for joints in 2 * RANDOM_JOINTS:
        solution = kinematics.solve_ik(kinematics.compute_tool_poses(joints[None]), joints + 1e-9)
        assert solution.reached.all()
        assert solution.joints[0] == pytest.approx(joints, abs=1e-6)


def test_solve_ik_unwraps_past_pi(robot):
    path = robot.home + np.linspace(0, 1, 100)[:, None] * [5.0, 0.2, -0.3, 0.1, 0.3, 7.0]
    assert robot.kinematics.solve_ik(
        robot.kinematics.compute_tool_poses(path), robot.home
    ).joints == pytest.approx(path)


def test_outer_excess_is_distance_to_workspace(robot):
    far = pose_matrix([[0.0, 1.6, 0.0]], [1, 0, 0, 0])
    excess = robot.kinematics.solve_ik(far, robot.home).outer_excess[0]
    for closer, reached in ((excess - 0.01, False), (excess + 0.01, True)):
        pose = pose_matrix([[0.0, 1.6 - closer, 0.0]], [1, 0, 0, 0])
        assert robot.kinematics.solve_ik(pose, robot.home).reached[0] == reached


def test_jacobian_matches_finite_differences(robot):
    for joints, rates in zip(RANDOM_JOINTS[:10], RANDOM_JOINTS[10:20], strict=True):
        before, after = robot.kinematics.compute_tool_poses(
            np.array([joints - 1e-6 * rates, joints + 1e-6 * rates])
        )
        turn = Rotation.from_matrix(after[:3, :3] @ before[:3, :3].T).as_rotvec()
        twist = np.append(after[:3, 3] - before[:3, 3], turn) / 2e-6
        assert robot.kinematics.compute_jacobian(joints) @ rates == pytest.approx(twist, abs=1e-6)


def test_rotation_angle_matches_scipy():
    turn = Rotation.from_rotvec([0.3, -1.2, 0.8])
    assert compute_rotation_angle(np.eye(4), pose_matrix([1, 2, 3], turn.as_quat())) == pytest.approx(
        turn.magnitude()
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("<robot", "robot", "is not XML"),
        ('"elbow_joint"', '"knee_joint"', "has no elbow_joint"),
        ('<axis xyz="0 1 0"', '<axis xyz="1 0 0"', "is not a UR arm"),
        ("0.1273", "${d1}", "expand a xacro file"),
        ("forearm.stl", "missing.stl", "cannot find .*missing.stl"),
    ],
)
def test_invalid_urdf_error_names_cause(robot, tmp_path, old, new, cause):
    path = tmp_path / "arm.urdf"
    path.write_text(robot.build_urdf().replace(old, new))
    with pytest.raises(ConfigurationError, match=cause):
        _ = build_robot(load_settings({"urdf": str(path)}).robot).link_shapes
