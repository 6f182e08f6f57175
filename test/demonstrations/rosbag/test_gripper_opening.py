import numpy as np
import pytest
from scripted_bags import build_scripted_motion, open_scripted_bag

from cvae_dmp_planner.demonstrations.preprocessing.cleaning import preprocess_demonstration
from cvae_dmp_planner.demonstrations.read_options import ReadOptions
from cvae_dmp_planner.demonstrations.rosbag.bag_reader import read_bag
from cvae_dmp_planner.errors import DemonstrationError

TIMES, _, POSITIONS, ORIENTATIONS = build_scripted_motion(4.0)
GRASP = np.where((TIMES > 1.49) & (TIMES < 3.19), 0.0, 1.0)


def write_gripper_bag(directory, topic, times, values, joint=None, arrivals=None):
    with open_scripted_bag(directory / "recording") as bag:
        bag.write_poses("/tool_pose", TIMES, POSITIONS, ORIENTATIONS, arrivals=arrivals)
        bag.write_numbers(topic, times, values)
        if joint is not None:
            bag.write_joints(TIMES, 0.8 * (1 - joint[:, None]), ["finger_joint"])
    return directory / "recording"


def test_alternating_commands_imply_open_start(tmp_path):
    path = write_gripper_bag(tmp_path, "/gripper_command", [1.49, 3.19], [0.0, 1.0])
    np.testing.assert_array_equal(read_bag(path).gripper, GRASP)


def test_joint_gives_opening_before_first_command(tmp_path):
    path = write_gripper_bag(tmp_path, "/gripper", [1.49], [0.0], joint=0.7 * GRASP)
    np.testing.assert_allclose(read_bag(path).gripper, np.where(TIMES < 1.49, 0.7, 0.0))


@pytest.mark.parametrize("commands", [[0.0], [1.0, 0.0], [0.0, 0.0, 1.0]])
def test_late_commands_with_unknown_start_are_rejected(commands, tmp_path):
    path = write_gripper_bag(tmp_path, "/gripper_command", 1.5 + 0.5 * np.arange(len(commands)), commands)
    with pytest.raises(DemonstrationError, match=r"/gripper_command begins 1\.5 s after the motion"):
        read_bag(path)


@pytest.mark.parametrize("topic", ["/gripper/current", "/gripper/width"])
def test_ambiguous_gripper_error_lists_topic_and_joint(topic, tmp_path):
    path = write_gripper_bag(tmp_path, topic, TIMES, 0.6 * (1 - GRASP), joint=GRASP)
    with pytest.raises(DemonstrationError, match=f"{topic}; finger_joint on /joint_states"):
        read_bag(path)
    np.testing.assert_allclose(read_bag(path, ReadOptions(gripper_joint="finger_joint")).gripper, GRASP)


def test_motor_current_is_rejected_as_opening(tmp_path):
    with pytest.raises(DemonstrationError, match="does not seem to be the gripper's opening"):
        read_bag(write_gripper_bag(tmp_path, "/gripper/current", TIMES, 0.6 * (1 - GRASP)))


def test_width_in_meters_needs_gripper_range(tmp_path):
    path = write_gripper_bag(tmp_path, "/gripper/width", TIMES, 0.085 * GRASP)
    with pytest.raises(DemonstrationError, match=r"from 0 to 0\.085.*--gripper-range"):
        read_bag(path)
    np.testing.assert_array_equal(read_bag(path, ReadOptions(gripper_range=(0, 0.085))).gripper, GRASP)


@pytest.mark.parametrize(
    "arrivals", [2 * TIMES, TIMES / 3, TIMES + TIMES**2], ids=["slow", "fast", "slowing"]
)
def test_commands_align_with_simulated_time(arrivals, tmp_path):
    path = write_gripper_bag(tmp_path, "/gripper", arrivals - 1e-3, GRASP, arrivals=arrivals)
    np.testing.assert_array_equal(read_bag(path).gripper, GRASP)


def test_holding_is_read_and_survives_trimming(tmp_path):
    times = np.arange(400) / 50
    with open_scripted_bag(tmp_path / "recording") as bag:
        bag.write_poses(
            "/tool_pose", times, POSITIONS[np.minimum(np.arange(400), 200)], ORIENTATIONS[[0] * 400]
        )
        bag.write_numbers("/gripper", [0, 4.01], [1.0, 0.0])
        for time, is_holding in ((0, False), (5.51, True)):
            bag.write("/holding", time, bag.build_message("std_msgs/Bool", is_holding))
    np.testing.assert_array_equal((demonstration := read_bag(tmp_path / "recording")).holding, times > 5.51)
    assert preprocess_demonstration(demonstration).holding[-1] == 1
    assert read_bag(tmp_path / "recording", ReadOptions(gripper_topic="none")).holding is None
