import numpy as np
import pytest

from cvae_dmp_planner import Demonstration, Waypoint, load_demonstrations, read_csv, write_csv
from cvae_dmp_planner.demonstrations.read_options import ReadOptions
from cvae_dmp_planner.errors import DemonstrationError

CLEAN = "t,x,y\n0,0.1,-0.2\n0.5,0.3,0.4\n1,1.5,0.6\n"
EQUIVALENT_FILES = {
    "byte-order mark, CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons, decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 't,x,y\n0,"0,1","-0,2"\n"0,5","0,3","0,4"\n1,"1,5","0,6"',
    "tabs": CLEAN.replace(",", "\t"),
    "numpy.savetxt": "# " + CLEAN.replace(",", " "),
    "padding": CLEAN.replace(",", " , "),
    "title and blank rows": "Reach, take 2\n\n" + CLEAN.replace("\n", "\n,,\n") + "# end\n",
    "pandas index": ",t,x,y\n0,0,0.1,-0.2\n1,0.5,0.3,0.4\n2,1,1.5,0.6",
    "order, case, extra column": "Y,note,Time,pos_x\n-0.2,go,0,0.1\n0.4,,0.5,0.3\n0.6,stop,1,1.5",
    "units in titles": "time (ms),x [mm],y_cm\n0,100,-20\n500,300,40\n1000,1500,60",
    "units row": "t,x,y\nms,mm,m\n0,100,-0.2\n500,300,0.4\n1000,1500,0.6",
    "numbered axes": "t,x10,x9\n0,-0.2,0.1\n0.5,0.4,0.3\n1,0.6,1.5",
    "epoch in ns": "%time,x,y\n1700000000000000000,0.1,-0.2\n1700000000500000000,0.3,0.4\n1700000001000000000,1.5,0.6",
    "epoch in ms": "t,x,y\n1700000000000,0.1,-0.2\n1700000000500,0.3,0.4\n1700000001000,1.5,0.6",
    "sec and nanosec": "sec,nanosec,x,y\n7,600000000,0.1,-0.2\n8,100000000,0.3,0.4\n8,600000000,1.5,0.6",
    "header.stamp": CLEAN.replace("t,x,y", "header.stamp,pose.position.x,pose.position.y"),
    "header.stamp in parts": "header.stamp.sec,header.stamp.nanosec,x,y\n7,0,0.1,-0.2\n7,5e8,0.3,0.4\n8,0,1.5,0.6",
    "a comment below the header": CLEAN.replace("y\n", "y\n# columns: t, x, y in metres\n"),
    "elapsed": CLEAN.replace("t,", "Elapsed Time (s),"),
    "millis": "millis,x,y\n0,0.1,-0.2\n500,0.3,0.4\n1000,1.5,0.6",
    "elapsed_us": "elapsed_us,x,y\n0,0.1,-0.2\n5e5,0.3,0.4\n1e6,1.5,0.6",
    "a second clock": "millis,t,x,y\n7,0,0.1,-0.2\n8,0.5,0.3,0.4\n99,1,1.5,0.6",
    "dates": "t,x,y\n2025-01-01 23:59:59.5,0.1,-0.2\n2025-01-02 00:00:00,0.3,0.4\n2025-01-02 00:00:00.5,1.5,0.6",
}
INVALID_FILES = {
    "": "no header",
    "0,1\n2,3\n": "no header",
    "x,y\n": "no samples",
    "x,y\n1,2\n": "needs 2 to",
    "x,y\n1,2\n1,2\n": "no motion",
    "x,y\n1,2\n\nnan,3\n": "line 4: column 'x' is 'nan'",
    "x,y\n1,2\n#N/A,3\n2,2\n": "line 3: column 'x' is '#N/A'",
    "x,y\n1,2\n3\n": "line 3: column 'y' is empty",
    "x,y\n0,1,0,2\n": "line 2 has 4 values",
    'x,y\n999.5,0\n"1,000",0\n': "line 3: column 'x' is '1,000'",
    "t,x\n0,1\n\n2,2\n1,3\n": "time runs backwards at line 5",
    "t,x\n0,1\n5e9,2\n": "in seconds",
    "x,z\n0,1\n1,2\n": "column y is missing",
    "x,X\n0,1\n1,2\n": "mean the same",
    "x [in],y\n0,1\n1,2\n": "known units",
    "x,qx,qy,qz\n0,1,0,0\n1,1,0,0\n": "column qw is missing",
    "x,qx,qy,qz,qw\n0,1,0,0,0\n1,0,0,0,0\n": r"zero or missing quaternion \(line 3\)",
    "x,y,z,rx,ry,rz\n0,0,0,0,0,0\n1,1,1,1,1,1\n": "'rx', 'ry', 'rz'",
    "x,y,z,roll,pitch,yaw\n0,0,0,0,0,0\n1,1,1,1,90,1\n": "line 3: column 'pitch' is 90, above 2 pi",
    "x,y,z,roll [deg],pitch,yaw\n0,0,0,0,0,0\n1,1,1,1,1,1\n": "'pitch' names no unit",
    "x,y,z,yaw\n0,0,0,0\n1,1,1,1\n": "column roll, pitch is missing",
    "shoulder_pan,shoulder_lift,elbow\n0,0,0\n1,1,1\n": "column wrist_1_joint, wrist_2_joint",
    "x,gripper\n0,0.085\n1,0.03\n": "from 0.03 to 0.085, like a width in metres",
    "x,camera.time\n0,0\n1,1\n": "cannot identify column 'camera.time'",
    "t,x\n2025-01-01 00:00:00,0\n2025-01-01 00:00:01,1\noops,2\n": "line 4: column 't' is 'oops'",
    "UR10 and UR5\nx z\n0 1\n1 2\n": "line 2: column y is missing",
    'millis,x\n"12,040",0\n"15,560",1\n': "'12,040', which may hold thousands or decimals",
    "elapsed,x\n0,0\n8,1\n16,2\n": "column 'elapsed' counts in whole numbers",
    "uptick,x\n0,0\n20,1\n40,2\n": "column 'uptick' increases like one",
    ",x\n0.0,0\n0.02,1\n0.04,2\n": "column 1 increases like one",
    "frame,x\n0.0,0\n0.02,1\n0.04,2\n": "column 'frame' increases like one",
    "when,x,y\n12:00:01,0,0\n12:00:02,1,1\n": "column 'when' increases like one",
    "x,finger_width\n0,0.085\n1,0.085\n": "column 'finger_width' seems to be the gripper",
    "x,jaw\n0,0\n1,1\n": "column 'jaw' seems to be the gripper, and runs from 0 to 1.*--gripper-range",
    "x,left_finger,right_finger\n0,0,0\n1,1,1\n": "several columns may be the gripper",
    "x,gripper,holding\n0,1,0\n1,0,2\n": "holding: line 3 is 2, not 0 or 1",
    "x,gripper\n0,0\n1,255\n": "line 3 is 255",
}


def write_text_file(directory, text, name="recording.csv"):
    (directory / name).parent.mkdir(exist_ok=True)
    (directory / name).write_bytes(text.encode())
    return directory / name


@pytest.mark.parametrize("form", EQUIVALENT_FILES)
def test_format_variants_give_same_demonstration(tmp_path, form):
    demonstration = read_csv(write_text_file(tmp_path, EQUIVALENT_FILES[form]))
    np.testing.assert_allclose(demonstration.positions, [[0.1, -0.2], [0.3, 0.4], [1.5, 0.6]])
    np.testing.assert_allclose(demonstration.times - demonstration.times[0], [0, 0.5, 1])


@pytest.mark.parametrize(("text", "cause"), INVALID_FILES.items())
def test_invalid_file_error_names_file_and_cause(tmp_path, text, cause):
    with pytest.raises(DemonstrationError, match=f"recording.csv: .*{cause}"):
        read_csv(write_text_file(tmp_path, text))


@pytest.mark.parametrize(
    ("title", "cells", "gripper_range"),
    [
        ("opening", "1 0.5 0", None),
        ("finger_width", "0.08 0.04 0", (0, 0.08)),
        ("Jaw [deg]", "0 20 40", (40, 0)),
        ("gripper (mm)", "80 40 0", (0, 80)),
        ("gripper.data", "1 0.5 0", (0, 1)),
    ],
)
def test_gripper_is_read_under_other_names(title, cells, gripper_range, tmp_path):
    rows = "".join(f"{x},{cell},3,{x == 2}\n" for x, cell in enumerate(cells.split()))
    demonstration = read_csv(
        write_text_file(tmp_path, f"x,{title},finger_force,holding\n{rows}"),
        options=ReadOptions(gripper_range=gripper_range),
    )
    assert (demonstration.gripper.tolist(), demonstration.holding.tolist()) == ([1, 0.5, 0], [0, 0, 1])


@pytest.mark.parametrize("title", ["door.opening", "door_opening", "grasp_success", "clamped", "fingerX"])
def test_unrelated_columns_are_not_gripper(title, tmp_path):
    assert read_csv(write_text_file(tmp_path, f"x,{title}\n0,0\n1,1\n")).gripper is None


def test_gripper_topic_none_omits_gripper(tmp_path):
    demonstration = read_csv(
        write_text_file(tmp_path, "x,width\n0,7\n1,7\n"), options=ReadOptions(gripper_topic="none")
    )
    assert demonstration.gripper is None


def test_milliseconds_may_have_three_decimals(tmp_path):
    assert read_csv(write_text_file(tmp_path, "t [ms],x\n8.000,0\n508.000,1\n")).duration == pytest.approx(
        0.5
    )


def test_counters_and_stages_are_not_time(tmp_path):
    rows = "".join(f"{row + (row > 4)},{5 * row},{row + 1},{row // 10},{row},\n" for row in range(30))
    demonstration = read_csv(write_text_file(tmp_path, f",frame,counter,stage,x,\n{rows}"))
    assert (demonstration.times, demonstration.positions[:, 0].tolist()) == (None, list(range(30)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_names_survive_any_encoding(encoding, tmp_path):
    (tmp_path / "recording.csv").write_text("x,Gießkanne €.x\n0,1\n1,1\n", encoding=encoding)
    assert list(read_csv(tmp_path / "recording.csv").objects) == ["Gießkanne €"]


def test_slow_recording_is_written_with_its_time_unit(tmp_path):
    write_csv(Demonstration([[0], [1], [2]], [0, 100, 200]), tmp_path / "recording.csv")
    assert read_csv(tmp_path / "recording.csv").duration == 200


def test_quaternions_are_ordered_by_name_and_objects_use_first_row(tmp_path):
    demonstration = read_csv(
        write_text_file(tmp_path, "qw,qx,qy,qz,x,can.x\n0.8,0.6,0,0,0,7\n0.8,0.6,0,0,1,\n")
    )
    assert demonstration.orientations.tolist() == [[0.6, 0, 0, 0.8]] * 2
    assert demonstration.objects["can"].position.tolist() == [7]


@pytest.mark.parametrize("dimensions", [1, 3, 12])
def test_write_csv_round_trips_exactly(tmp_path, dimensions, rng):
    names = [
        "=cmd()",
        "Blue can; 2.0, tall",
        "position",
        "'quoted",
        "force",
        "q",
        "a/pose",
        "pick_point",
        "F",
    ]
    objects = {name: Waypoint(rng.normal(size=dimensions), [0, 1, 0, 0]) for name in names}
    times = 1.7e9 + np.arange(9) / 60
    demonstration = Demonstration(
        rng.normal(size=(9, dimensions)),
        times,
        rng.normal(size=(9, 4)),
        rng.random(9),
        objects,
        rng.random(9) < 0.5,
    )
    write_csv(demonstration, tmp_path / "recording.csv")
    assert ",=cmd" not in (tmp_path / "recording.csv").read_text()
    loaded = read_csv(tmp_path / "recording.csv")
    for channel in ("positions", "times", "orientations", "gripper", "holding"):
        np.testing.assert_array_equal(getattr(loaded, channel), getattr(demonstration, channel))
    assert list(loaded.objects) == names
    for name in names:
        np.testing.assert_array_equal(loaded.objects[name].position, objects[name].position)


def test_files_and_subdirectories_name_tasks(tmp_path):
    for name, end in (("reach.CSV", 1), ("push.v2/10.csv", 10), ("push.v2/2.csv", 2)):
        write_text_file(tmp_path, f"x\n0\n{end}\n", name)
    for name in ("notes.txt", "push.v2/._2.csv"):
        write_text_file(tmp_path, "not a recording", name)
    ends = {
        task: [demonstration.positions[-1, 0] for demonstration in demonstrations]
        for task, demonstrations in load_demonstrations(tmp_path).items()
    }
    assert ends == {"push.v2": [2, 10], "reach": [1]}


def test_missing_or_empty_directory_is_rejected(tmp_path):
    with pytest.raises(DemonstrationError, match="holds no CSV"):
        load_demonstrations(tmp_path)
    with pytest.raises(DemonstrationError, match="nowhere does not exist"):
        load_demonstrations(tmp_path / "nowhere")


@pytest.mark.parametrize("delimiter", ", ;")
@pytest.mark.parametrize(
    "title",
    [
        "Take 1 of 3",
        "Subject 3 trial 2",
        "# recorded at 125 Hz for 4 s",
        "# tool position x y z in metres",
        "# columns: t, x, y, z in metres",
        "Trial,3,2024",
        "UR10 and UR5",
        "2024",
        "UR10 and UR5\nTrial,3,2024\nRate;125;Hz",
    ],
)
def test_title_line_is_not_header(title, delimiter, tmp_path, caplog):
    demonstration = read_csv(write_text_file(tmp_path, f"{title}\n{CLEAN.replace(',', delimiter)}"))
    assert demonstration.positions.tolist() == [[0.1, -0.2], [0.3, 0.4], [1.5, 0.6]]
    assert demonstration.times.tolist() == [0, 0.5, 1]
    assert not caplog.text
