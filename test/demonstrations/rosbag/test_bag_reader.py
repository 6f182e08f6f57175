import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scripted_bags import JOINT_NAMES, build_scripted_motion, open_scripted_bag

from cvae_dmp_planner.demonstrations.read_options import ReadOptions
from cvae_dmp_planner.demonstrations.rosbag.bag_reader import read_bag, read_tracks
from cvae_dmp_planner.errors import DemonstrationError

TIMES, JOINTS, POSITIONS, ORIENTATIONS = build_scripted_motion()
TOOL = Rotation.from_quat(ORIENTATIONS)
FLANGE = TOOL * Rotation.from_euler("z", np.pi / 2)  # of a real arm, whose fingers open along its x axis
IDENTITY_ROWS = [[0.0, 0.0, 0.0, 1.0]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recording"


def assert_scripted_motion(path, **options):
    recording = read_bag(path, ReadOptions(**options))
    np.testing.assert_allclose(recording.times, TIMES, atol=1e-8)
    np.testing.assert_allclose(recording.positions, POSITIONS, atol=1e-9)
    assert (Rotation.from_quat(recording.orientations.copy()) * TOOL.inv()).magnitude().max() < 1e-8
    return recording


def express_in_frame(position, rotation):
    return rotation.inv().apply(POSITIONS - position), (rotation.inv() * TOOL).as_quat()


@pytest.mark.parametrize(("name", "storage"), [("a", "MCAP"), ("a.bag", "ROS1")])
def test_shuffled_joints_and_separate_gripper_messages_are_read(name, storage, tmp_path, rng):
    with open_scripted_bag(tmp_path / name, storage) as bag:
        for time, row in zip(TIMES, JOINTS, strict=True):
            order = rng.permutation(len(JOINT_NAMES))
            bag.write_joints([time], [row[order]], [f"ur_{JOINT_NAMES[index]}" for index in order])
        bag.write_joints([0, 1, 2], [[0.0], [0.0], [0.8]], ["finger_joint"])
    np.testing.assert_allclose(
        assert_scripted_motion(tmp_path / name).gripper, np.minimum(1, 2 - TIMES), atol=1e-8
    )


@pytest.mark.parametrize(("name", "storage"), [("a", "SQLITE3"), ("a.bag", "ROS1")])
def test_flange_transforms_give_tool_poses(name, storage, tmp_path):
    mount, rotation = [0.1, 0.2, 0.7], Rotation.from_euler("z", 0.6)
    flange = rotation.apply(POSITIONS - TOOL.apply([0, 0, 0.16])) + mount
    with open_scripted_bag(tmp_path / name, storage) as bag:
        bag.write_transforms("/world", "base_link", [0], [mount], [rotation.as_quat()], "/tf_static")
        bag.write_transforms("world", "/tool0", TIMES, flange, (rotation * FLANGE).as_quat())
    assert_scripted_motion(tmp_path / name)


def test_controller_base_poses_are_transformed(path):
    with open_scripted_bag(path) as bag:
        bag.write_poses(
            "/tcp_pose_broadcaster/pose", TIMES, *express_in_frame(0, Rotation.from_euler("z", np.pi)), "base"
        )
        bag.write_joints(TIMES, JOINTS)
    assert_scripted_motion(path)


@pytest.mark.parametrize("source", ["/joint_states", "/tf"])
def test_tcp_at_flange_is_rejected(source, path):
    flange = POSITIONS - TOOL.apply([0, 0, 0.16])
    with open_scripted_bag(path) as bag:
        bag.write_poses("/tcp_pose_broadcaster/pose", TIMES, flange, ORIENTATIONS)
        if source == "/tf":
            bag.write_transforms("base_link", "tool0", TIMES, flange, FLANGE.as_quat())
        else:
            bag.write_joints(TIMES, JOINTS)
    with pytest.raises(
        DemonstrationError, match=rf"is 0\.160 m and 0 degrees off .* {source}; .*--pose-topic"
    ):
        read_bag(path)
    assert_scripted_motion(path, pose_topic=source)
    np.testing.assert_array_equal(read_bag(path, ReadOptions(pose_topic="pose")).positions, flange)


def test_object_in_unknown_frame_needs_base_frame_or_ignoring(path):
    with open_scripted_bag(path) as bag:
        bag.write_poses("/tool_pose", TIMES, POSITIONS, ORIENTATIONS)
        bag.write_poses("/objects/can", [0], [[1, 2, 3]], IDENTITY_ROWS, "world")
    with pytest.raises(DemonstrationError, match=r"object can: .*frame 'world'.*--ignored-objects"):
        read_bag(path)
    assert assert_scripted_motion(path, ignored_objects=("can",)).objects == {}
    assert assert_scripted_motion(path, base_frame="world").objects["can"].position.tolist() == [1, 2, 3]


def test_own_recording_ignores_object_in_unknown_frame(path):
    with open_scripted_bag(path) as bag:
        bag.write("/task", 0, bag.build_message("std_msgs/String", "pour"))
        bag.write_poses("/tool_pose", TIMES, POSITIONS, ORIENTATIONS)
        bag.write_poses("/objects/can", [0], [[1, 2, 3]], IDENTITY_ROWS, "camera")
    assert assert_scripted_motion(path).objects == {}


def test_camera_frame_poses_use_bag_transforms(path):
    camera, rotation = [1.0, 0.5, 0.9], Rotation.from_euler("xyz", [2.0, 0.3, 1.0])
    with open_scripted_bag(path) as bag:
        bag.write_poses("/pen", TIMES, *express_in_frame(camera, rotation), "camera")
        bag.write_transforms("base_link", "camera", [0], [camera], [rotation.as_quat()], "/tf_static")
    assert_scripted_motion(path)


@pytest.mark.parametrize("frame", ["link0", "world"])
def test_unlinked_frame_needs_base_frame(frame, path):
    with open_scripted_bag(path) as bag:
        bag.write_poses("/pen", TIMES, POSITIONS, ORIENTATIONS, frame)
    with pytest.raises(DemonstrationError, match=rf"frame '{frame}'.*--base-frame"):
        read_bag(path)
    assert_scripted_motion(path, base_frame=frame)


def test_ambiguous_topics_error_lists_candidates(path):
    with open_scripted_bag(path) as bag:
        bag.write_poses("/marker", TIMES, POSITIONS + 1, ORIENTATIONS)
        bag.write_poses("/pen", TIMES, POSITIONS, ORIENTATIONS)
        bag.write_joints(TIMES, JOINTS)
    with pytest.raises(DemonstrationError, match=r"/marker, /pen, /joint_states; .*--pose-topic"):
        read_bag(path)
    assert_scripted_motion(path, pose_topic="pen")
    assert_scripted_motion(path, pose_topic="/joint_states")
    with pytest.raises(
        DemonstrationError, match=r"no topic with poses is named /pencil; there are: .*/marker"
    ):
        read_bag(path, ReadOptions(pose_topic="/pencil"))


def test_ambiguous_frames_error_lists_candidates(path):
    with open_scripted_bag(path) as bag:
        bag.write_transforms("base_link", "pen", TIMES, POSITIONS, ORIENTATIONS)
        bag.write_transforms("base_link", "cup", TIMES, POSITIONS + 1, ORIENTATIONS)
    with pytest.raises(DemonstrationError, match=r"--tool-frame.*: cup, pen"):
        read_bag(path)
    assert_scripted_motion(path, tool_frame="pen")


def test_stamps_give_intervals_and_arrivals_align_clocks(path, rng):
    with open_scripted_bag(path) as bag:
        bag.write_numbers("/gripper_command", [0.0, 1.01], [1.0, 0.2])
        bag.skew = 3600.0
        bag.write_poses(
            "/tool_pose", TIMES, POSITIONS, ORIENTATIONS, arrivals=TIMES + rng.uniform(0, 0.01, len(TIMES))
        )
        bag.skew = -77.0
        bag.write_poses("/left/hand", TIMES[50:], POSITIONS[50:], np.zeros((51, 4)))
    np.testing.assert_array_equal(assert_scripted_motion(path).gripper, np.where(TIMES > 1.01, 0.2, 1.0))
    hand, tool = read_tracks(path, ["hand", "tool_pose"])
    np.testing.assert_allclose(hand.times, tool.times[50:], atol=0.01)
    assert hand.orientations is None


def test_constant_stamps_fall_back_to_arrivals(path):
    with open_scripted_bag(path) as bag:
        bag.write_poses("/tool_pose", 0 * TIMES, POSITIONS, ORIENTATIONS, arrivals=TIMES)
    assert_scripted_motion(path)


def test_unknown_gripper_needs_range_and_gets_preload(path):
    with open_scripted_bag(path) as bag:
        bag.write_joints(TIMES, np.c_[JOINTS, 0.04 - 0.01 * TIMES], [*JOINT_NAMES, "jaw"])
    with pytest.raises(
        DemonstrationError, match=r"jaw on /joint_states runs from 0.02 to 0.04.*--gripper-range"
    ):
        read_bag(path)
    assert assert_scripted_motion(path, gripper_range=(0, 0.04)).gripper[[0, -1]] == pytest.approx(
        [1.0, 0.45]
    )
    assert assert_scripted_motion(path, gripper_topic="none").gripper is None


@pytest.mark.parametrize(("object_distance", "expected"), [(0.0, 0.5), (1.0, 0.45)])
def test_measured_grasp_is_preloaded_only_if_planning_will_not_close_it(object_distance, expected, path):
    times = np.arange(201) / 50
    with open_scripted_bag(path) as bag:
        joints = np.r_[JOINTS, [JOINTS[-1]] * 100]
        bag.write_joints(
            times, np.c_[joints, np.interp(times, [2.5, 3], [0, 0.4])], [*JOINT_NAMES, "finger_joint"]
        )
        bag.write_poses("/objects/can", [0], [POSITIONS[-1] + object_distance], IDENTITY_ROWS)
    assert read_bag(path).gripper[[0, -1]] == pytest.approx([1.0, expected])


def test_driver_pose_with_flange_axes_is_rotated_to_the_fingers(path):
    with open_scripted_bag(path) as bag:
        bag.write_poses("/tcp_pose_broadcaster/pose", TIMES, POSITIONS, FLANGE.as_quat())
        bag.write_joints(TIMES, JOINTS)
    assert_scripted_motion(path)


def test_tool_pose_of_the_simulator_keeps_its_axes(path):
    with open_scripted_bag(path) as bag:
        bag.write_poses("/tool_pose", TIMES, POSITIONS, FLANGE.as_quat())
        bag.write_joints(TIMES, JOINTS)
    np.testing.assert_allclose(np.abs(read_bag(path).orientations), np.abs(FLANGE.as_quat()), atol=1e-9)


def test_object_pose_is_last_mark_or_first_sample(path):
    with open_scripted_bag(path) as bag:
        bag.write_poses("/tool_pose", TIMES, POSITIONS, ORIENTATIONS)
        for topic, x in (("/objects/can", 1), ("/objects/cup", 2), ("/marks/cup", 3)):
            bag.write_poses(topic, [0, 1], [[x, 0, 0], [x, 1, 0]], IDENTITY_ROWS * 2)
        bag.write_poses("/objects/same_cup", [0], [[3, 1, 0.03]], IDENTITY_ROWS)
    objects = assert_scripted_motion(path).objects
    assert {name: pose.position.tolist() for name, pose in objects.items()} == {
        "can": [1, 0, 0],
        "cup": [3, 1, 0],
    }


@pytest.mark.parametrize(
    ("stamps", "positions", "cause"),
    [
        (TIMES % 1.5, POSITIONS, "time runs backwards by 1.48 s at message 76"),
        (TIMES, np.where(TIMES[:, None] >= 1, np.nan, POSITIONS), r"with no position \(message 51"),
        (TIMES[:1], POSITIONS[:1], "needs 2 to"),
        (TIMES, 0 * POSITIONS, "no motion"),
        (TIMES + 5 * (TIMES > 1), POSITIONS + (TIMES > 1)[:, None], "no pose for 5.02 s after message 51"),
    ],
)
def test_invalid_motion_error_names_message(stamps, positions, cause, path):
    with open_scripted_bag(path) as bag:
        bag.write_poses(
            "/tool_pose", stamps, positions, IDENTITY_ROWS * len(stamps), arrivals=TIMES[: len(stamps)]
        )
    with pytest.raises(DemonstrationError, match=f"recording: .*{cause}"):
        read_bag(path)


def test_bag_without_motion_error_lists_topics(path):
    with open_scripted_bag(path) as bag:
        bag.write_image(0, np.zeros(9, dtype=np.uint8))
    with pytest.raises(DemonstrationError, match="it holds /camera/image"):
        read_bag(path)
