"""Scripted motions in the forms that common tools export."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scripted_bags import JOINT_NAMES, build_scripted_motion

from cvae_dmp_planner import ReadOptions, load_demonstrations, read_csv
from cvae_dmp_planner.cli import main
from cvae_dmp_planner.errors import DemonstrationError

SAMPLES = Path(__file__).with_name("samples")
LINE = np.array([[0.4, -0.1, 0.3], [0.6, 0.2, 0.2]])
JOINT_ENDS = [[0.7663, 0.1641, 0.3090], [0.6971, 0.5679, 0.2763]]
ROTATION_VECTOR = "rotvec_x,rotvec_y,rotvec_z"
TIMES, JOINTS, POSITIONS, ORIENTATIONS = build_scripted_motion()
TOOL, HALF_TURN = Rotation.from_quat(ORIENTATIONS), Rotation.from_euler("z", np.pi)
TCP = np.c_[HALF_TURN.apply(POSITIONS), (HALF_TURN * TOOL * Rotation.from_euler("z", np.pi / 2)).as_rotvec()]
POSE_FIELDS = [*(f"position/{axis}" for axis in "xyz"), *(f"orientation/{axis}" for axis in "xyzw")]


def load_sample(name, **options):
    ((recording,),) = load_demonstrations(SAMPLES / name, options=ReadOptions(**options)).values()
    return recording


def write_rows(path, titles, rows, delimiter=","):
    path.write_text("".join(delimiter.join(map(str, row)) + "\n" for row in [titles, *rows] if len(row)))
    return path


def assert_scripted_motion(path, **options):
    recording = read_csv(path, ReadOptions(**options))
    np.testing.assert_allclose(recording.times - recording.times[0], TIMES, atol=1e-6)
    np.testing.assert_allclose(recording.positions, POSITIONS, atol=1e-9)
    assert (Rotation.from_quat(recording.orientations.copy()) * TOOL.inv()).magnitude().max() < 1e-8
    return recording


@pytest.mark.parametrize(
    ("name", "has_orientation", "options"),
    [
        ("mocap_dropout_zeros.csv", False, {}),
        ("mocap_orientation_flip.csv", True, {}),
        ("ur_base_frame.csv", False, {"base_frame": "base"}),
        ("force_columns.csv", False, {}),
        ("rostopic_pose.csv", True, {}),
        ("plotjuggler_pose.csv", True, {}),
        ("prefixed_position.csv", True, {}),
        ("tum_pose.txt", True, {}),
        ("clock_time.csv", False, {}),
        ("franka_pose_and_q.csv", False, {}),
        ("excel_windows_1252.csv", True, {}),
        ("excel_utf16.txt", False, {}),
        ("ur_rotation_vector.csv", True, {"base_frame": "base", "columns": f"t,x,y,z,{ROTATION_VECTOR}"}),
        ("ros2_topic_echo_pose.csv", True, {"columns": "sec,nanosec,frame_id,x,y,z,qx,qy,qz,qw"}),
        ("dmpbbo_trajectory.txt", False, {"columns": "t,x,y,z"}),
        ("positions.npy", False, {"columns": "x,y,z"}),
        ("motive_rigid_body.csv", True, {"columns": "t=2,qx,qy,qz,qw,x,y,z"}),
        ("vicon_tracker.csv", True, {"columns": f"t[10Hz],_,{ROTATION_VECTOR},x[mm],y[mm],z[mm]"}),
        ("vicon_tracker.csv", False, {"columns": "t[10 Hz]=Frame, x=TX, y, z"}),
    ],
)
def test_sample_gives_line(name, has_orientation, options):
    recording = load_sample(name, **options)
    fractions = (recording.positions[:, :1] - LINE[0, 0]) / 0.2
    np.testing.assert_allclose(recording.positions[[0, -1]], LINE, atol=1e-6)
    np.testing.assert_allclose(recording.positions, LINE[0] + fractions * (LINE[1] - LINE[0]), atol=1e-5)
    assert recording.duration == pytest.approx(5 if name.endswith(".npy") else 2)
    assert (recording.objects, recording.orientations is not None) == ({}, has_orientation)
    if has_orientation:
        np.testing.assert_allclose(np.abs(recording.orientations[:, 0]), 1)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("joint_states_one_zero_sample.mcap", {}),
        ("sim_time_before_clock.mcap", {}),
        ("rtde_record_default.csv", {}),
        ("bagpy_joint_states.csv", {}),
        ("time_from_start.csv", {}),
        ("other_arm_six_joints.csv", {"robot": "ur10"}),
    ],
)
def test_sample_gives_joint_motion(name, options):
    recording = load_sample(name, **options)
    np.testing.assert_allclose(recording.positions[[0, -1]], JOINT_ENDS, atol=1e-4)
    assert np.linalg.norm(np.diff(recording.positions, axis=0), axis=1).max() < 0.025
    assert recording.duration == pytest.approx(2)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            "rtde_ur3e_joints_and_tcp.csv",
            "actual_TCP_pose is 0.524 m and 0 degrees off the tool pose that a UR10",
        ),
        ("other_arm_six_joints.csv", "unknown arm. Name it with robot (--robot)"),
        ("other_arm_six_joints.csv --robot ur11", "neither 'ur10' nor a parameter file"),
        ("time_in_milliseconds.csv", "name its unit, as in 'time [ms]'"),
        ("ur_rotation_vector.csv", "rotvec_x, rotvec_y, rotvec_z for a rotation vector"),
        *(
            (name, "give columns (--columns)")
            for name in (
                "ros2_topic_echo_pose.csv",
                "dmpbbo_trajectory.txt",
                "positions.npy",
                "motive_rigid_body.csv",
                "vicon_tracker.csv",
            )
        ),
        ("positions.npy --columns t,x,y,z", "does not fit an array of shape (21, 3)"),
        ("dmpbbo_trajectory.txt --columns t,x,y,height", "'height', which is no channel"),
        ("dmpbbo_trajectory.txt --columns t=20,x", "no line has numbers in all the columns"),
        ("dmpbbo_trajectory.txt --columns t,x=1", "takes one column twice"),
        (
            "rostopic_pose.csv --base-frame base",
            "in frame 'base_link', but base_frame (--base-frame) is 'base'",
        ),
        *(
            (f"{name} {option}", "does not apply to anything")
            for name, option in (
                ("clock_time.csv", "--pose-topic /pen"),
                ("clock_time.csv", "--tool-frame pen"),
                ("clock_time.csv", "--gripper-topic /jaw"),
                ("clock_time.csv", "--gripper-joint jaw"),
                ("clock_time.csv", "--gripper-range 0 1"),
                ("clock_time.csv", "--ignored-objects can"),
                ("time_from_start.csv", "--base-frame base"),
                ("sim_time_before_clock.mcap", "--columns t,x"),
                ("sim_time_before_clock.mcap", "--base-frame world"),
                ("sim_time_before_clock.mcap", "--gripper-range 0 1"),
            )
        ),
    ],
)
def test_refusal_names_cause_and_remedy(command, expected, capsys, monkeypatch):
    monkeypatch.chdir(SAMPLES)
    assert main(["inspect", *shlex.split(command)]) == 1
    assert expected in capsys.readouterr().err


def test_inspect_shows_extremes_frame_and_robot(capsys, caplog):
    assert main(["inspect", str(SAMPLES / "joint_states_one_zero_sample.mcap")]) == 0
    output = capsys.readouterr().out
    assert "peak speed 0.391 m/s, largest jump 0.0156 m and 1.1 degrees, largest gap 0.04 s" in output
    assert "frame: base_link; robot: UR10 (assumed)" in output
    assert "dropped 1 sample with all-zero joint angles (message 51)" in caplog.text
    assert "read for a UR10" in caplog.text


def test_other_arm_is_read_from_its_tcp_columns():
    recording = load_sample("rtde_ur3e_joints_and_tcp.csv", pose_topic="actual_TCP_pose")
    np.testing.assert_allclose(recording.positions[0], [0.3302, 0.1313, 0.0767], atol=1e-4)


@pytest.mark.parametrize("has_all_fields", [True, False])
def test_rtde_recording_gives_fingertips_in_base_link(has_all_fields, tmp_path):
    fields = {"actual_TCP_pose": TCP}
    if has_all_fields:
        others = (
            "target_qd target_qdd target_current target_moment actual_qd actual_current joint_control_output "
        )
        others += (
            "actual_TCP_speed actual_TCP_force target_TCP_speed joint_temperatures joint_mode tcp_offset"
        )
        fields |= dict.fromkeys(others.split(), JOINTS * 3) | {"actual_q": JOINTS, "target_q": JOINTS + 0.2}
        fields |= {
            "target_TCP_pose": TCP + 0.1,
            "actual_tool_accelerometer": POSITIONS,
            "elbow_position": POSITIONS,
        }
    titles = [f"{name}_{index}" for name, values in fields.items() for index in range(values.shape[1])]
    rows = np.column_stack([500 + TIMES, *fields.values(), TIMES % 0.1])
    path = write_rows(tmp_path / "robot_data.csv", ["timestamp", *titles, "actual_execution_time"], rows, " ")
    assert assert_scripted_motion(path).objects == {}


@pytest.mark.parametrize("tool", ["rostopic", "bagpy"])
def test_joint_arrays_may_be_shuffled_and_shared_with_a_gripper(tool, tmp_path, rng):
    def build_row(time, names, values):
        stamp = round((300 + time) * 1e9)  # of a simulation
        if tool == "rostopic":
            return [stamp + 400_000, 0, stamp, "", *names, *values, *(0 for _ in values)]
        return [stamp / 1e9, 0, *divmod(stamp, 10**9), "", f'"{names}"', *values, *(0 for _ in values)]

    rows = []
    for time, joints in zip(TIMES, JOINTS, strict=True):
        order = rng.permutation(6)
        rows.append(build_row(time, ["finger_joint"], [0.8 * (time > 0.99)]))
        rows.append(build_row(time, [JOINT_NAMES[index] for index in order], joints[order]))
    if tool == "rostopic":
        titles = ["%time", *(f"field.header.{name}" for name in ("seq", "stamp", "frame_id"))]
        titles += [f"field.{name}{index}" for name in ("name", "position", "velocity") for index in range(6)]
    else:
        titles = [
            "Time",
            *(f"header.{name}" for name in ("seq", "stamp.secs", "stamp.nsecs", "frame_id")),
            "name",
        ]
        titles += [f"{name}_{index}" for name in ("position", "velocity") for index in range(6)]
    recording = assert_scripted_motion(write_rows(tmp_path / "joint_states.csv", titles, rows[1:]))
    np.testing.assert_allclose(recording.gripper, TIMES < 0.99)


@pytest.mark.parametrize("pose_topic", ["", "/joint_states"])
def test_plotjuggler_export_of_several_topics(pose_topic, tmp_path, caplog):
    titles = [
        "__time",
        *(f"/joint_states/{joint}/{name}" for joint in JOINT_NAMES for name in ("position", "effort")),
    ]
    titles += [f"/{topic}/pose/{name}" for topic in ("tcp_pose", "objects/can") for name in POSE_FIELDS]
    rows = [[1.7e9 - 0.01, *[""] * 19, 0.5, 0.1, 0, 0, 0, 0, 1]]
    for time, joints, pose in zip(1.7e9 + TIMES, JOINTS, np.c_[POSITIONS, ORIENTATIONS], strict=True):
        rows += [[time, *np.repeat(joints, 2), *[""] * 14], [time, *[""] * 12, *pose, *[""] * 7]]
    recording = assert_scripted_motion(
        write_rows(tmp_path / "export.csv", titles, rows), pose_topic=pose_topic
    )
    assert recording.objects["can"].position.tolist() == [0.5, 0.1, 0]
    assert "dropped" not in caplog.text


@pytest.mark.parametrize(
    ("titles", "values"),
    [
        ("tcp_x tcp_y tcp_z qx qy qz qw", ORIENTATIONS),
        ("x y z tool_qx tool_qy tool_qz tool_qw", ORIENTATIONS),
        ("ee_pos_x ee_pos_y ee_pos_z ee_rot_x ee_rot_y ee_rot_z ee_rot_w", ORIENTATIONS),
        ("eePosX eePosY eePosZ eeQuatX eeQuatY eeQuatZ eeQuatW", ORIENTATIONS),
        ("pen_x pen_y pen_z pen_roll pen_pitch pen_yaw", TOOL.as_euler("xyz")),
        (
            "tcp_x tcp_y tcp_z qx qy qz qw target_tcp_x target_tcp_y target_tcp_z tcp_vel_x tcp_vel_y tcp_vel_z",
            np.c_[ORIENTATIONS, POSITIONS + 1, POSITIONS],
        ),
        ("x y z qx qy qz qw Fx Fy Fz Tx Ty Tz", np.c_[ORIENTATIONS, POSITIONS, POSITIONS]),
        ("x y z rotvec_x rotvec_y rotvec_z", TOOL.as_rotvec()),
        ("x y z euler_zyx_1 euler_zyx_2 euler_zyx_3", TOOL.as_euler("ZYX")),
        ("x y z r11 r12 r13 r21 r22 r23 r31 r32 r33", TOOL.as_matrix().reshape(-1, 9)),
    ],
)
def test_prefixes_and_rotation_forms_give_same_poses(titles, values, tmp_path):
    assert_scripted_motion(
        write_rows(tmp_path / "a.csv", ["t", *titles.split()], np.c_[TIMES, POSITIONS, values])
    )


@pytest.mark.parametrize("name", ["wrench.force", "linear_velocity", "ee_vel", "Acceleration", "F", "Kraft"])
def test_other_quantities_are_not_objects(name, tmp_path, rng):
    titles = ["t", *"xyz", *(f"{prefix}.{axis}" for prefix in (name, "a") for axis in "xyz")]
    rows = np.c_[TIMES, POSITIONS, rng.normal(size=POSITIONS.shape), np.ones_like(POSITIONS)]
    assert list(read_csv(write_rows(tmp_path / "a.csv", titles, rows)).objects) == ["a"]


@pytest.mark.parametrize("title", ["frame_id", "frame"])
def test_frame_column_applies_to_tool_and_objects(title, tmp_path):
    def write_in_frame(frame, rotation):
        poses = np.c_[TIMES, rotation.apply(POSITIONS), (rotation * TOOL).as_quat()]
        titles = ["t", "x", "y", "z", "qx", "qy", "qz", "qw", title, "can.x", "can.y", "can.z"]
        return write_rows(
            tmp_path / "a.csv", titles, [[*pose, frame, *rotation.apply([1, 2, 0])] for pose in poses]
        )

    recording = assert_scripted_motion(write_in_frame("base", HALF_TURN))
    np.testing.assert_allclose(recording.objects["can"].position, [1, 2, 0])
    with pytest.raises(DemonstrationError, match=r"frame 'link0', which is unknown.*--base-frame"):
        read_csv(path := write_in_frame("link0", Rotation.identity()))
    assert_scripted_motion(path, base_frame="link0")


def test_rows_of_several_frames_need_tool_frame(tmp_path):
    rows = [
        [time, frame, *(position + offset), *quaternion]
        for time, position, quaternion in zip(TIMES, POSITIONS, ORIENTATIONS, strict=True)
        for frame, offset in (("cup", 1), ("pen", 0))
    ]
    path = write_rows(
        tmp_path / "a.csv", ["t", "child_frame_id", "x", "y", "z", "qx", "qy", "qz", "qw"], rows
    )
    with pytest.raises(DemonstrationError, match=r"several frames: 'cup', 'pen'.*--tool-frame"):
        read_csv(path)
    assert_scripted_motion(path, tool_frame="pen")


@pytest.mark.parametrize(
    "cells",
    [
        "23:59:59.5|00:00:00|00:00:00.500",
        "12:59:59.5 PM|1:00:00 PM|1:00:00.5 PM",
        "59:59.5|00:00.0|00:00.5",
        "01.02.2024 14:03:10,0|01.02.2024 14:03:10,5|01.02.2024 14:03:11,0",
        "0 days 00:00:00|0 days 00:00:00.500000|0 days 00:00:01",
    ],
)
def test_times_of_day_give_seconds(cells, tmp_path):
    rows = [[cell, index, 0, 0] for index, cell in enumerate(cells.split("|"))]
    times = read_csv(write_rows(tmp_path / "a.csv", ["time", *"xyz"], rows, ";")).times
    np.testing.assert_allclose(times - times[0], [0, 0.5, 1])


def test_mapping_skips_titles_but_no_invalid_sample(tmp_path):
    rows = [["Rate", 50], [0, 1, 2, 3], *np.c_[TIMES, POSITIONS].tolist()]
    options = ReadOptions(columns="t,x,y,z")
    np.testing.assert_array_equal(
        read_csv(write_rows(tmp_path / "a.csv", [], rows), options).positions, POSITIONS
    )
    rows[2][1] = "#DIV/0!"
    with pytest.raises(DemonstrationError, match="line 3: column 'x' is '#DIV/0!'"):
        read_csv(write_rows(tmp_path / "a.csv", [], rows), options)


def test_tum_suffix_needs_no_header(tmp_path):
    assert_scripted_motion(write_rows(tmp_path / "a.tum", [], np.c_[TIMES, POSITIONS, ORIENTATIONS], " "))


def test_directory_reads_text_tables_and_reports_skipped_ones(tmp_path, caplog):
    for name in ("tum_pose.txt", "dmpbbo_trajectory.txt", "clock_time.csv"):
        shutil.copy(SAMPLES / name, tmp_path)
    (tmp_path / "notes.txt").write_text("x marks the start\nsecond line\n")
    assert list(load_demonstrations(tmp_path)) == ["clock_time", "tum_pose"]
    assert "dmpbbo_trajectory.txt, whose columns are unknown" in caplog.text
    assert "notes.txt" not in caplog.text
    assert len(load_demonstrations(tmp_path, options=ReadOptions(columns="t,x,y,z"))) == 3


def test_binary_file_is_not_called_a_model(tmp_path, capsys):
    (tmp_path / "a.xlsx").write_bytes(b"PK\3\4\x14\0\0\0\0\0")
    assert main(["inspect", str(tmp_path / "a.xlsx")]) == 1
    assert "export it as CSV" in capsys.readouterr().err
