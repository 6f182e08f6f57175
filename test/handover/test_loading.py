import numpy as np
import pytest
from scripted_bags import open_scripted_bag

from cvae_dmp_planner.errors import DemonstrationError
from cvae_dmp_planner.handover import Handover, load_handovers


@pytest.mark.parametrize(
    ("header", "scale", "origin"),
    [
        ("t,human_x,human_y,human_z,robot_x,robot_y,robot_z", 1, 1.8e9),
        ("Time (s),Hand X [mm],Hand Y [mm],Hand Z [mm],Tool X [mm],Tool Y [mm],Tool Z [mm]", 1000, 0),
        ("t,hand.x_cm,hand.y_cm,hand.z_cm,robot.pos.x_cm,robot.pos.y_cm,robot.pos.z_cm", 100, 100),
    ],
)
def test_columns_are_found_by_name_and_unit(held_out, write_handover, tmp_path, header, scale, origin):
    (loaded,) = load_handovers(write_handover(tmp_path / "recording.csv", held_out[0], header, scale, origin))
    for channel in ("times", "hand", "robot"):
        assert getattr(loaded, channel) == pytest.approx(getattr(held_out[0], channel), abs=1e-6)


def test_reordered_columns_and_spreadsheet_dialect_are_read(held_out, write_handover, tmp_path):
    path = write_handover(
        tmp_path / "recording.csv", held_out[0], "t,robot_x,robot_y,robot_z,human_x,human_y,human_z"
    )
    path.write_text(
        "Session 1\n" + path.read_text().replace(",", ";").replace(".", ","), encoding="utf-8-sig"
    )
    assert load_handovers(path)[0].hand == pytest.approx(held_out[0].robot)


def test_subdirectory_defines_the_pair(held_out, write_handover, tmp_path):
    for name in ("a/1.csv", "a/2.csv", "b/1.csv", "loose.csv"):
        write_handover(tmp_path / name, held_out[0])
    assert [handover.pair for handover in load_handovers(tmp_path)] == ["a", "a", "b", "loose"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"header": "t,human_x,human_y,height,robot_x,robot_y,robot_z"}, "human_z is missing"),
        ({"header": "t,human_x,hand_x,human_z,robot_x,robot_y,robot_z"}, "human_x is duplicated"),
        ({"header": "frame,human_x,human_y,human_z,robot_x,robot_y,robot_z"}, "column t is missing"),
        ({"scale": 1000}, "are the positions in metres"),
        ({"scale": float("nan")}, "line 2: column 'human_x' is 'nan'"),
    ],
)
def test_invalid_csv_error_names_the_file_and_cause(held_out, write_handover, tmp_path, options, message):
    write_handover(tmp_path / "bad.csv", held_out[0], **options)
    with pytest.raises(DemonstrationError, match=rf"bad\.csv: .*{message}"):
        load_handovers(tmp_path)


def test_recording_with_two_reaches_is_rejected(held_out):
    repeated = [np.vstack([path, path]) for path in (held_out[0].hand, held_out[0].robot)]
    with pytest.raises(DemonstrationError, match="reaches out 2 times"):
        Handover(np.arange(len(repeated[0])) / 30, *repeated)


def write_bag(path, handover, hand_times):
    """The tracker has its own rate and clock, and reports in the controller's frame."""
    tool_times = np.arange(0, handover.duration, 1 / 125)
    with open_scripted_bag(path) as bag:
        bag.write_poses(
            "/left/tool_pose", tool_times, handover.at(tool_times)[:, 3:], [[0, 0, 0, 1]] * len(tool_times)
        )
        bag.skew, hands = 1000.0, handover.at(hand_times)[:, :3] * [-1, -1, 1]
        bag.write_poses("/left/hand", hand_times, hands, [[0, 0, 0, 1]] * len(hands), frame="base")


def test_bag_tracks_are_resampled_to_common_times_in_base_link(held_out, tmp_path):
    write_bag(tmp_path / "recording", held_out[0], np.arange(0.1, 4, 1 / 50))
    (loaded,) = load_handovers(tmp_path)
    assert loaded.in_base_link
    assert np.hstack([loaded.hand, loaded.robot]) == pytest.approx(
        held_out[0].at(loaded.times + 0.1), abs=1e-4
    )


@pytest.mark.parametrize(
    ("hand_times", "message"),
    [
        ([], "no topic with poses is named hand"),
        ([0.0, 0.1, 2.1, 2.2], "no sample for 2 s"),
        ([8.0, 8.1], "same time"),
    ],
)
def test_bag_with_missing_hand_samples_is_rejected(held_out, tmp_path, hand_times, message):
    write_bag(tmp_path / "recording", held_out[0], np.array(hand_times))
    with pytest.raises(DemonstrationError, match=message):
        load_handovers(tmp_path)
