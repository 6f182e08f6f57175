"""Invalid samples are dropped and reported, and real motion is not."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scripted_bags import build_scripted_motion, open_scripted_bag

from cvae_dmp_planner import load_demonstrations, read_csv
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk, resample_linear
from cvae_dmp_planner.demonstrations.rosbag.bag_reader import read_bag
from cvae_dmp_planner.errors import DemonstrationError
from cvae_dmp_planner.handover import load_handovers

TIMES, JOINTS, POSITIONS, ORIENTATIONS = build_scripted_motion(seconds=4)
FLIPPED = (Rotation.from_quat(ORIENTATIONS) * Rotation.from_euler("z", np.pi)).as_quat()
POSES = np.c_[POSITIONS, ORIENTATIONS]
DEFECTS = {
    "zeros": 0 * POSES,
    "identity": np.c_[0 * POSITIONS, np.tile([0, 0, 0, 1], (len(TIMES), 1))],
    "nan": np.nan * POSES,
    "flip": np.c_[POSITIONS, FLIPPED],
    "marker swap": np.c_[POSITIONS + 0.12, ORIENTATIONS],
    "sentinel": np.c_[np.full_like(POSITIONS, 9999), ORIENTATIONS],
}


def write_table(path, rows, header="t,x,y,z,qx,qy,qz,qw"):
    np.savetxt(path, rows, delimiter=",", header=header, comments="")
    return path


def replace_rows(rows, defect):
    poses = POSES.copy()
    poses[rows] = DEFECTS[defect][rows]
    return poses


@pytest.mark.parametrize(
    "rows", [[100], [0], [200], [0, 1, 2], [198, 199, 200], [30, 32, 90, 91, 150], range(90, 105)]
)
@pytest.mark.parametrize("defect", DEFECTS)
def test_defective_rows_are_dropped_and_reported(defect, rows, tmp_path, caplog):
    recording = read_csv(write_table(tmp_path / "a.csv", np.c_[TIMES, replace_rows(rows, defect)]))
    np.testing.assert_array_equal(
        np.c_[recording.positions, recording.orientations], np.delete(POSES, rows, 0)
    )
    assert f"dropped {len(rows)} sample" in caplog.text
    assert f"(line {rows[0] + 2}" in caplog.text


@pytest.mark.parametrize("defect", DEFECTS)
def test_defective_messages_are_dropped_before_their_transform(defect, tmp_path, caplog):
    poses = replace_rows([0, 100, 101], defect)
    with open_scripted_bag(tmp_path / "bag") as bag:
        bag.write_poses("/pen", TIMES, poses[:, :3], poses[:, 3:], "camera")
        bag.write_transforms("base_link", "camera", [0], [[0, 0, 0.5]], [[0, 0, 0, 1]], "/tf_static")
    expected = np.delete(POSITIONS, [0, 100, 101], 0) + np.array([0, 0, 0.5])
    np.testing.assert_allclose(read_bag(tmp_path / "bag").positions, expected)
    assert "/pen: dropped 3 samples" in caplog.text


@pytest.mark.parametrize(
    ("defect", "rows", "cause"),
    [
        ("zeros", range(0, 200, 2), "over 25% of the 201 samples are invalid"),
        ("zeros", range(80, 120), "no pose for 0.82 s after line 81.*too much is missing"),
        ("flip", range(100, 201), "orientation jumps by 1(79|80) degrees at line 102 and does not return"),
        ("marker swap", range(100, 201), "position jumps by 0.2.? m at line 102"),
    ],
)
def test_recording_with_too_much_missing_is_refused(defect, rows, cause, tmp_path):
    with pytest.raises(DemonstrationError, match=cause):
        read_csv(write_table(tmp_path / "a.csv", np.c_[TIMES, replace_rows(rows, defect)]))


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("rate", [10, 30, 500])
@pytest.mark.parametrize(
    "motion", ["strike", "zigzag", "through the origin", "slow sensor", "noise", "stall"]
)
def test_real_motion_is_kept(motion, rate, scale, tmp_path, rng, caplog):
    times = np.arange(3 * rate + 1) / rate
    circle = 0.3 * np.c_[np.cos(2 * times), np.sin(2 * times), 0 * times]
    positions = {
        "strike": 0.4
        * (evaluate_minimum_jerk((times - 1) / 0.25) - evaluate_minimum_jerk((times - 1.3) / 0.25))[:, None],
        "zigzag": resample_linear(times, np.linspace(0, 3, 11), rng.uniform(-0.3, 0.3, (11, 3))),
        "through the origin": np.round(np.abs(times - 1.5) - 1, 9).clip(0)[:, None],
        "slow sensor": circle[np.arange(len(times)) // (rate // 10) * (rate // 10)],
        "noise": circle + rng.normal(0, 0.005, circle.shape),
        "stall": np.where((np.abs(times - 1.5) < 0.2)[:, None], circle[round(1.3 * rate)], circle),
    }[motion] * np.full(3, scale)
    recording = read_csv(write_table(tmp_path / "a.csv", np.c_[times, positions], "t,x,y,z"))
    np.testing.assert_array_equal(recording.positions, positions)
    assert not caplog.text


def test_dropped_row_without_times_is_interpolated(tmp_path):
    recording = read_csv(write_table(tmp_path / "a.csv", replace_rows([50], "zeros"), "x,y,z,qx,qy,qz,qw"))
    np.testing.assert_allclose(recording.positions, POSITIONS, atol=1e-4)


@pytest.mark.parametrize("rows", [[0, 1, 2], [100], [200]])
@pytest.mark.parametrize("origin", [300, 1.7e9])
def test_zero_stamps_are_restored(origin, rows, tmp_path, caplog):
    stamps = origin + TIMES
    stamps[rows] = 0
    times = read_csv(write_table(tmp_path / "a.csv", np.c_[stamps, POSES])).times
    np.testing.assert_allclose(times - origin, TIMES, atol=1e-5)
    assert "stamped 0" in caplog.text


def test_object_pose_is_first_valid_one(tmp_path):
    can = np.where(TIMES[:, None] < 0.1, 0, [0.6, 0.1, 0.04])
    path = write_table(tmp_path / "a.csv", np.c_[TIMES, POSITIONS, can], "t,x,y,z,can.x,can.y,can.z")
    assert read_csv(path).objects["can"].position.tolist() == [0.6, 0.1, 0.04]


@pytest.mark.parametrize("kind", ["table", "bag"])
def test_handover_drops_defects_of_either_partner(kind, tmp_path, caplog):
    hand, robot = replace_rows([50], "zeros"), replace_rows([120], "marker swap")
    if kind == "table":
        header = "t,human_x,human_y,human_z,robot_x,robot_y,robot_z"
        write_table(tmp_path / "a.csv", np.c_[TIMES, hand[:, :3], robot[:, :3]], header)
    else:
        with open_scripted_bag(tmp_path / "a") as bag:
            for topic, poses in (("/hand", hand), ("/tool_pose", robot)):
                bag.write_poses(topic, TIMES, poses[:, :3], poses[:, 3:])
    (handover,) = load_handovers(tmp_path)
    np.testing.assert_allclose(handover.at(TIMES), np.c_[POSITIONS, POSITIONS], atol=1e-4)
    assert caplog.text.count("dropped 1 sample") == 2


def test_transforms_from_the_controller_frame_are_rotated(tmp_path):
    with open_scripted_bag(tmp_path / "a") as bag:
        bag.write_transforms("base", "pen", TIMES, POSITIONS * [-1, -1, 1], ORIENTATIONS)
    np.testing.assert_allclose(load_demonstrations(tmp_path)["a"][0].positions, POSITIONS, atol=1e-12)
