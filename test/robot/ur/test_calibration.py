import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.errors import ConfigurationError
from cvae_dmp_planner.robot.robot_loader import build_robot
from cvae_dmp_planner.settings import load_settings

JOINTS = ("shoulder", "upper_arm", "forearm", "wrist_1", "wrist_2", "wrist_3")
KEYS = ("x", "y", "z", "roll", "pitch", "yaw")
QUARTER = np.pi / 2
BASE_POSE = np.diag([-1.0, -1, 1, 1])


def build_origins(d1=0.1273, a2=-0.612, a3=-0.5723, d4=0.163941, d5=0.1157, d6=0.0922):
    return np.array(
        [
            [0, 0, d1, 0, 0, 0],
            [0, 0, 0, QUARTER, 0, 0],
            [a2, 0, 0, 0, 0, 0],
            [a3, 0, d4, 0, 0, 0],
            [0, -d5, 0, QUARTER, 0, 0],
            [0, d6, 0, QUARTER, np.pi, np.pi],
        ]
    )


def format_yaml(table):
    joints = {j: dict(zip(KEYS, row, strict=True)) for j, row in zip(JOINTS, table.tolist(), strict=True)}
    return yaml.safe_dump({"kinematics": {**joints, "hash": "calib_1"}})


def load_kinematics(directory, content, name="arm.yaml"):
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return build_robot(load_settings({"calibration": str(directory / name)}).robot).kinematics


def build_transform(xyz=(0, 0, 0), rpy=(0, 0, 0)):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("xyz", rpy).as_matrix(), xyz
    return pose


def compute_chain_pose(table, joints):
    pose = BASE_POSE
    for origin, angle in zip(table, joints, strict=True):
        pose = pose @ build_transform(origin[:3], origin[3:]) @ build_transform(rpy=(0, 0, angle))
    return pose @ build_transform((0, 0, 0.16))


def test_nominal_calibration_matches_nominal_kinematics(tmp_path, robot):
    joints = np.random.default_rng(0).uniform(-3, 3, (20, 6))
    assert load_kinematics(tmp_path, format_yaml(build_origins())).compute_frames(joints) == pytest.approx(
        robot.kinematics.compute_frames(joints)
    )


@pytest.mark.parametrize("seed", range(4))
def test_calibrated_kinematics_match_yaml_file(tmp_path, robot, seed):
    random = np.random.default_rng(seed)
    table = build_origins() + random.normal(0, 7e-4, (6, 6))
    arm = load_kinematics(tmp_path, format_yaml(table))
    joints = robot.home + np.cumsum(random.normal(0, 0.02, (100, 6)), axis=0)
    poses = np.array([compute_chain_pose(table, row) for row in joints])
    assert np.abs(robot.kinematics.compute_tool_poses(joints) - poses).max() > 1e-3
    assert arm.compute_tool_poses(joints) == pytest.approx(poses, abs=1e-12)
    solution = arm.solve_ik(poses, robot.home)
    assert solution.reached.all()
    assert solution.joints == pytest.approx(joints, abs=1e-8)
    perturbed = arm.compute_tool_poses(joints[0] + 1e-7 * np.eye(6))[:, :3, 3]
    assert (
        pytest.approx((perturbed - poses[0, :3, 3]) / 1e-7, abs=1e-6) == arm.compute_jacobian(joints[0])[:3].T
    )
    assert not arm.solve_ik(build_transform((2, 0, 0))[None], robot.home).reached.any()


def test_conf_file_with_large_axial_offsets_is_projected(tmp_path, robot):
    theta, a, alpha = np.random.default_rng(0).normal(0, 3e-4, (3, 6))
    alpha[1:3] *= 0.001
    d = np.array([1e-4, 310.5, -402.25, 91.7503, -2e-4, 1e-4])
    deltas = {"theta": theta, "a": a, "d": d, "alpha": alpha}
    lines = [f"delta_{name} = {values.tolist()}" for name, values in deltas.items()]
    text = "\n".join(["[mounting]", *lines, "calibration_status = 2 # 0 == notInitialized"])
    arm, pose = load_kinematics(tmp_path, text, "calibration.conf"), BASE_POSE
    d += [0.1273, 0, 0, 0.163941, 0.1157, 0.0922]
    a += [0, -0.612, -0.5723, 0, 0, 0]
    alpha += [QUARTER, 0, 0, QUARTER, -QUARTER, 0]
    for n in range(6):
        pose = (
            pose
            @ build_transform((0, 0, d[n]), (0, 0, robot.home[n] + theta[n]))
            @ build_transform((a[n], 0, 0), (alpha[n], 0, 0))
        )
    assert arm.compute_tool_pose(robot.home) == pytest.approx(pose @ build_transform((0, 0, 0.16)), abs=1e-9)
    assert arm.compute_frames(robot.home[None]) == pytest.approx(
        robot.kinematics.compute_frames(robot.home[None]), abs=3e-3
    )


def test_calibration_accepts_bom_crlf_and_utf16(tmp_path, robot):
    table = build_origins()
    table[2, 1] = 1e-5
    text = format_yaml(table).replace("1.0e-05", "1e-05").replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        pose = load_kinematics(tmp_path, text.encode(encoding)).compute_tool_pose(robot.home)
        assert pose == pytest.approx(compute_chain_pose(table, robot.home), abs=1e-12)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "has no kinematics"),
        ("kinematics: [", "expected"),
        (format_yaml(build_origins()).replace("forearm", "arm"), r"has no kinematics\.forearm"),
        (format_yaml(build_origins()).replace("0.1273", "0,1273"), r"shoulder\.z is '0,1273'"),
        (format_yaml(build_origins()).replace("0.1273", "nan"), r"shoulder\.z is 'nan'"),
        (format_yaml(build_origins()) * 2, "kinematics twice"),
        (format_yaml(build_origins(0.1807, -0.6127, -0.57155, 0.17415, 0.11985, 0.11655)), "parameter urdf"),
        (format_yaml(build_origins() * [1, 1, 1, 0, 0, 0]), "parameter urdf"),
        ("[" * 5000, "nested"),
        ("#" * 1_000_001, "larger than"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_calibration_error_names_cause(tmp_path, content, cause):
    with pytest.raises(ConfigurationError, match=rf"(?s)arm\.yaml: .*{cause}"):
        load_kinematics(tmp_path, content)
