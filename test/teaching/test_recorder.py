import errno
from types import SimpleNamespace

import numpy as np
import pytest
from scripted_bags import EPOCH

from cvae_dmp_planner.demonstrations.rosbag.bag_reader import read_bag
from cvae_dmp_planner.demonstrations.rosbag.bag_writer import BagWriter
from cvae_dmp_planner.errors import DemonstrationError, InvalidRequestError, PlannerError
from cvae_dmp_planner.robot.poses import pose_from_rpy
from cvae_dmp_planner.settings import load_settings
from cvae_dmp_planner.teaching.recorder import MAX_DURATION, Recorder, RecorderState
from cvae_dmp_planner.teaching.teaching_settings import RecorderSettings

TOOL = pose_from_rpy([0.5, 0.0, 0.2], [np.pi, 0.0, 0.3])


@pytest.fixture
def observed():
    return SimpleNamespace(paths=[], now=0.0)


@pytest.fixture
def recorder(tmp_path, observed):
    settings = load_settings({"data_folder": str(tmp_path), "marked_objects": "cup, plate"})
    return Recorder(
        settings.get_section(RecorderSettings), settings.robot, observed.paths.append, lambda: observed.now
    )


def write_motion(recorder, distance=0.2):
    for index in range(101):
        stamp = EPOCH + index * 20_000_000
        recorder.write_pose(
            "tool_pose", stamp, pose_from_rpy([0.5 + distance * index / 100, 0, 0.2], [np.pi, 0, 0])
        )
        recorder.write_gripper(stamp, float(index < 50), index > 60)


def record_motion(recorder, task=""):
    recorder.start(task, EPOCH, list)
    write_motion(recorder)
    return recorder.stop()


def test_only_messages_between_start_and_stop_are_recorded(recorder, observed):
    write_motion(recorder, distance=0.4)
    recording = record_motion(recorder)
    assert (observed.paths, recorder.state) == ([recording.path, None], RecorderState.IDLE)
    demonstration = read_bag(recording.path)
    assert (recording.duration, np.ptp(demonstration.positions[:, 0])) == pytest.approx((2.0, 0.2))
    assert (demonstration.gripper.sum(), demonstration.holding.sum()) == (50, 40)


def test_transition_from_the_wrong_state_is_rejected(recorder):
    for transition in (recorder.stop, recorder.discard):
        with pytest.raises(InvalidRequestError, match="nothing is being recorded"):
            transition()
    recorder.start("", EPOCH, list)
    with pytest.raises(InvalidRequestError, match="already recording"):
        recorder.start("", EPOCH, list)
    assert recorder.state is RecorderState.RECORDING


def test_task_name_is_new_until_one_is_given(recorder):
    names = [record_motion(recorder, task).path.parent.name for task in ("", "", "pour", "")]
    assert names == ["skill_1", "skill_2", "pour", "pour"]


def test_marks_survive_a_discard_and_apply_to_one_recording(recorder):
    assert [recorder.mark_object("", TOOL, EPOCH)[0] for _ in range(3)] == ["cup", "plate", "cup"]
    recorder.start("", EPOCH, list)
    assert recorder.discard().parent.name == ".discarded"
    objects = read_bag(record_motion(recorder).path).objects
    assert sorted(objects) == ["cup", "plate"]
    assert np.abs(objects["cup"].orientation) == pytest.approx([0, 0, np.sin(0.15), np.cos(0.15)])
    assert read_bag(record_motion(recorder).path).objects == {}


def test_motionless_recording_is_set_aside(recorder):
    _, path = recorder.start("", EPOCH, list)
    for index in range(50):
        recorder.write_pose("tool_pose", EPOCH + index * 20_000_000, TOOL)
    with pytest.raises(DemonstrationError, match=r"no motion.*set aside as .*\.discarded"):
        recorder.stop()
    assert (path.exists(), recorder.state) == (False, RecorderState.IDLE)


def test_recording_is_overlong_after_max_duration(recorder, observed):
    recorder.start("", EPOCH, list)
    observed.now = MAX_DURATION - 0.1
    assert not recorder.is_overlong
    observed.now = MAX_DURATION + 0.1
    assert recorder.is_overlong


def test_write_error_ends_the_recording_and_keeps_the_flushed_part(recorder, observed, monkeypatch):
    def fail_with_enospc(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    _, path = recorder.start("", EPOCH, list)
    write_motion(recorder)
    recorder.flush()
    monkeypatch.setattr(BagWriter, "flush", fail_with_enospc)
    with pytest.raises(PlannerError, match="the recording has ended: No space"):
        recorder.flush()
    assert (observed.paths, len(read_bag(path).positions)) == ([path, None], 101)
    with pytest.raises(PlannerError, match=f"the recording has ended: No space.*{path.name} holds it"):
        recorder.stop()
    with pytest.raises(InvalidRequestError, match="nothing is being recorded"):
        recorder.stop()


@pytest.mark.parametrize("lost", [range(100, 350), range(100, 401), range(250), range(0)])
def test_stall_is_an_error_only_if_poses_were_lost(lost, recorder, observed):
    recorder.start("", EPOCH, list)
    for index in sorted(set(range(401)) - set(lost)):
        # During the stall, the tool goes out and returns. Queued messages are handled when it ends.
        observed.now = max(index / 50, 7 * (index >= 100))
        x = np.interp(index, [0, 100, 225, 350, 400], [0.4, 0.5, 0.7, 0.5, 0.4])
        recorder.write_pose(
            "tool_pose", EPOCH + index * 20_000_000, pose_from_rpy([x, 0, 0.2], [np.pi, 0, 0])
        )
    observed.now = 8.0
    if lost:
        with pytest.raises(DemonstrationError, match=r"[56].0 s of tool_pose are missing.*set aside as"):
            recorder.stop()
    else:
        assert recorder.stop().duration == pytest.approx(8)
