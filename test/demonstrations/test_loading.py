"""CSV files with angles or implausible units, and directories that mix CSV files and bags."""

import shutil

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scripted_bags import EPOCH, JOINT_NAMES, build_scripted_motion, open_scripted_bag

from cvae_dmp_planner import ReadOptions, load_demonstrations, read_csv
from cvae_dmp_planner.cli import main
from cvae_dmp_planner.demonstrations.csv import csv_reader
from cvae_dmp_planner.demonstrations.rosbag.bag_writer import BagWriter
from cvae_dmp_planner.errors import DemonstrationError
from cvae_dmp_planner.handover import TrainingOptions, load_handovers, train_handover

TIMES, JOINTS, POSITIONS, ORIENTATIONS = build_scripted_motion()
ANGLES = Rotation.from_quat(ORIENTATIONS).as_euler("xyz")
FORMS = {
    "x,y,z,roll,pitch,yaw": np.c_[POSITIONS, ANGLES],
    "Yaw (deg),Pitch_DEG,Roll [°],x,y,z": np.c_[np.degrees(ANGLES[:, ::-1]), POSITIONS],
    ",".join(sorted(JOINT_NAMES)): JOINTS[:, np.argsort(JOINT_NAMES)],
    "ur_shoulder_pan,Shoulder Lift,Elbow,Wrist1,wrist 2,wrist_3": JOINTS,
    "q1,q2,q3,q4,q5,q6": JOINTS,
    ",".join(f"actual_q_{index}" for index in range(6)): JOINTS,
    ",".join(f"Joint {index} [deg]" for index in range(1, 7)): np.degrees(JOINTS),
    "j1,j2,j3,j4,j5,j6,x,y,z,qx,qy,qz,qw": np.c_[JOINTS + 1, POSITIONS, ORIENTATIONS],
}


def write_table(path, header, rows):
    path.parent.mkdir(exist_ok=True)
    np.savetxt(path, rows, delimiter=",", header=header, comments="", encoding="utf-8")
    return path


@pytest.mark.parametrize("header", FORMS)
def test_angle_columns_give_same_poses(header, tmp_path):
    demonstration = read_csv(
        write_table(tmp_path / "recording.csv", header, FORMS[header]), ReadOptions(robot="ur10")
    )
    np.testing.assert_allclose(demonstration.positions, POSITIONS, atol=1e-12)
    np.testing.assert_allclose(
        np.abs(np.sum(demonstration.orientations * ORIENTATIONS, axis=1)), 1, atol=1e-12
    )


def test_seven_joints_give_seven_dimensions(tmp_path):
    demonstration = read_csv(
        write_table(tmp_path / "recording.csv", "q1,q2,q3,q4,q5,q6,q7", np.c_[JOINTS, TIMES])
    )
    np.testing.assert_array_equal(demonstration.positions, np.c_[JOINTS, TIMES])


def test_millimeters_are_rejected_only_with_robot(tmp_path, capsys):
    spatial_path = str(write_table(tmp_path / "space.csv", "x,y,z", 1000 * POSITIONS))
    assert main(["inspect", spatial_path]) == 1
    assert "space.csv: the path spans" in capsys.readouterr().err
    assert main(["inspect", spatial_path, "--no-robot"]) == 0
    assert main(["inspect", str(write_table(tmp_path / "flat.csv", "x,y", 1000 * POSITIONS[:, :2]))]) == 0
    assert list(load_demonstrations(spatial_path)) == ["space"]


def test_line_count_above_limit_is_rejected_before_parsing(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_reader, "MAX_SAMPLES", 10)
    (tmp_path / "recording.csv").write_text("x\n" + "junk\n" * 200)
    with pytest.raises(DemonstrationError, match="201 lines are over the limit of 10 samples"):
        read_csv(tmp_path / "recording.csv")


def test_task_name_prefers_subdirectory_then_recorded_name_then_file_name(tmp_path, capsys):
    for directory in ("a%2Fb/first", "moved/second", "third", ".discarded/fourth"):
        writer = BagWriter(tmp_path / directory, "a/b", EPOCH)
        for time, position, quaternion in zip(TIMES, POSITIONS, ORIENTATIONS, strict=True):
            writer.write_pose("tool_pose", EPOCH + round(1e9 * time), position, quaternion)
        writer.close()
    for name, storage in (("wipe.v2", "SQLITE3"), ("old.bag", "ROS1")):
        with open_scripted_bag(tmp_path / name, storage) as bag:
            bag.write_joints(TIMES, JOINTS)
    write_table(tmp_path / "moved" / "more.csv", "x,y,z", POSITIONS)
    counts = {task: len(demonstrations) for task, demonstrations in load_demonstrations(tmp_path).items()}
    assert counts == {"a/b": 2, "moved": 2, "wipe.v2": 1, "old": 1}
    assert main(["inspect", str(tmp_path / "old.bag"), "--plot", str(tmp_path / "old.png")]) == 0
    assert "101 samples in 2 s: 3-D position, orientation" in capsys.readouterr().out
    assert (tmp_path / "old.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("other", ["2.csv", "third"])
def test_recording_named_after_task_hides_no_other(other, tmp_path):
    with open_scripted_bag(tmp_path / "bag") as bag:
        bag.write_joints(TIMES, JOINTS)
    (directory := tmp_path / "demos" / "pour").mkdir(parents=True)
    shutil.copy(tmp_path / "bag" / "bag.mcap", directory / "pour.mcap")
    if other == "third":
        shutil.copytree(tmp_path / "bag", directory / other)
    else:
        write_table(directory / other, "x,y,z", POSITIONS)
    assert {
        task: len(demonstrations) for task, demonstrations in load_demonstrations(directory.parent).items()
    } == {"pour": 2}


def test_object_in_millimeters_is_rejected(tmp_path, capsys):
    rows = 1000 * np.c_[POSITIONS, POSITIONS]
    assert (
        main(["inspect", str(write_table(tmp_path / "a.csv", "x_mm,y_mm,z_mm,can.x,can.y,can.z", rows))]) == 1
    )
    assert "as in 'can.x [mm]'" in capsys.readouterr().err


def test_inspect_distinguishes_tables_handovers_and_models(tmp_path, capsys):
    assert main(["inspect", str(write_table(tmp_path / "a.txt", "t,x,y,z", np.c_[TIMES, POSITIONS]))]) == 0
    assert "101 samples in 2 s" in capsys.readouterr().out
    header = "t,human_x,human_y,human_z,robot_x,robot_y,robot_z"
    table = write_table(tmp_path / "give.csv", header, np.c_[TIMES, POSITIONS[::-1] + 0.1, POSITIONS])
    assert main(["inspect", str(table)]) == 0
    assert "give.csv holds 1 handover" in capsys.readouterr().out
    policy = train_handover(load_handovers(table), seed=0, options=TrainingOptions(steps=1))
    policy.save(model := tmp_path / "give.safetensors")
    assert main(["inspect", str(model)]) == 0
    assert "give.safetensors is a handover model" in capsys.readouterr().out
