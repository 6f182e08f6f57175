import shutil
import sqlite3
import tracemalloc

import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from mcap.writer import IndexType, Writer
from scripted_bags import EPOCH, build_scripted_motion, open_scripted_bag

from cvae_dmp_planner.demonstrations.rosbag import bag_storage
from cvae_dmp_planner.demonstrations.rosbag.bag_reader import read_bag, read_task_name
from cvae_dmp_planner.demonstrations.rosbag.bag_writer import BagWriter
from cvae_dmp_planner.demonstrations.rosbag.layout import is_bag, list_storage_files
from cvae_dmp_planner.errors import DemonstrationError

TIMES, _, POSITIONS, ORIENTATIONS = build_scripted_motion()


def write_bag(path, *storage, rows=slice(None)):
    with open_scripted_bag(path, *storage) as bag:
        bag.write_poses("/tool_pose", TIMES[rows], POSITIONS[rows], ORIENTATIONS[rows])
    return path


def assert_complete(path):
    recording = read_bag(path)
    np.testing.assert_array_equal(recording.positions, POSITIONS)
    np.testing.assert_allclose(recording.times, TIMES, atol=1e-9)


@pytest.mark.parametrize(
    "storage",
    [("MCAP", mode) for mode in ("NONE", "FILE", "MESSAGE", "STORAGE")]
    + [("SQLITE3", mode) for mode in ("NONE", "FILE", "MESSAGE")],
    ids="-".join,
)
def test_every_storage_reads_as_directory_and_as_file(storage, tmp_path):
    directory = write_bag(tmp_path / "bag", *storage).rename(tmp_path / "50% #1?")
    assert_complete(directory)
    assert_complete(*list_storage_files(directory))


@pytest.mark.parametrize("compression", ["NONE", "BZ2", "LZ4"])
def test_ros1_bag_is_read(compression, tmp_path):
    assert_complete(write_bag(tmp_path / "old.bag", "ROS1", compression))


@pytest.mark.parametrize(("storage", "suffix"), [("MCAP", "mcap"), ("SQLITE3", "db3")])
def test_split_bag_is_joined_and_missing_part_is_named(storage, suffix, tmp_path):
    (directory := tmp_path / "split").mkdir()
    names = [f"split_{part}.{suffix}" for part in range(11)]
    for part, name in enumerate(names):
        source = write_bag(tmp_path / f"part{part}", storage, rows=slice(10 * part, 10 * part + 10))
        list_storage_files(source)[0].rename(directory / name)
    assert is_bag(directory)
    assert_complete(directory)
    information = {"rosbag2_bagfile_information": {"relative_file_paths": names}}
    (directory / "metadata.yaml").write_text(yaml.safe_dump(information))
    assert_complete(directory)
    (directory / names[4]).unlink()
    with pytest.raises(DemonstrationError, match=f"{names[4]}, which is missing"):
        read_bag(directory)


def test_write_ahead_log_messages_are_read(tmp_path):
    complete = list_storage_files(write_bag(tmp_path / "whole", "SQLITE3"))[0]
    live = list_storage_files(write_bag(tmp_path / "live", "SQLITE3", rows=slice(10)))[0]
    database = sqlite3.connect(live)
    database.executescript(
        f"PRAGMA journal_mode=WAL; ATTACH '{complete}' AS w; "
        "INSERT INTO messages SELECT * FROM w.messages WHERE id > 10"
    )
    killed = shutil.copytree(live.parent, tmp_path / "killed")
    database.close()
    assert_complete(killed)


def test_truncated_recording_keeps_flushed_messages(tmp_path, rng):
    writer, flushed = BagWriter(tmp_path / "recording", "pour / slowly", EPOCH), {}
    file = tmp_path / "recording" / "recording.mcap"
    for count, (time, position, quaternion) in enumerate(zip(TIMES, POSITIONS, ORIENTATIONS, strict=True), 1):
        writer.write_pose("tool_pose", EPOCH + round(time * 1e9), position, quaternion)
        if count % 10 == 0:
            writer.flush()
            flushed[file.stat().st_size] = count
    writer.close()
    assert_complete(writer.path)
    complete = file.read_bytes()
    (writer.path / "metadata.yaml").unlink()
    for size in [*flushed, *rng.integers(min(flushed), len(complete), 100)]:
        file.write_bytes(complete[:size])
        positions = read_bag(writer.path).positions
        assert len(positions) >= max(count for offset, count in flushed.items() if offset <= size)
        np.testing.assert_array_equal(positions, POSITIONS[: len(positions)])
    assert read_task_name(writer.path) == "pour / slowly"


@pytest.mark.parametrize(("name", "storage"), [("a", "MCAP"), ("a", "SQLITE3"), ("a.bag", "ROS1")])
def test_camera_topics_are_not_held_in_memory(name, storage, tmp_path):
    with open_scripted_bag(tmp_path / name, storage) as bag:
        for row, time in enumerate(TIMES):
            bag.write_image(time, np.zeros(400_000, dtype=np.uint8))
            bag.write_poses("/tool_pose", [time], POSITIONS[[row]], ORIENTATIONS[[row]])
    tracemalloc.start()
    assert_complete(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6  # of 40 MB


@pytest.mark.parametrize("name", ["x.mcap", "x.db3", "x.bag", "x.mcap.zstd"])
@pytest.mark.parametrize("content", [b"", b"not a bag at all" * 100])
def test_invalid_file_error_names_file(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DemonstrationError, match=name):
        read_bag(tmp_path / name)


def test_message_count_above_limit_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(bag_storage, "MAX_MESSAGES", 100)
    with pytest.raises(DemonstrationError, match="/tool_pose has 101 messages, over the limit of 100"):
        read_bag(write_bag(tmp_path / "bag"))


def test_truncated_copy_is_rejected_but_killed_or_reindexed_bag_loads(tmp_path, caplog):
    writer = BagWriter(tmp_path / "recording", "pour", EPOCH)
    for time, position, quaternion in zip(TIMES, POSITIONS, ORIENTATIONS, strict=True):
        writer.write_pose("tool_pose", EPOCH + round(time * 1e9), position, quaternion)
        if time == 1:
            writer.flush()
            size = (file := writer.path / "recording.mcap").stat().st_size
    writer.close()
    file.write_bytes(file.read_bytes()[:size])
    for path in (writer.path, file):
        with pytest.raises(DemonstrationError, match="cut short: it holds 52 of the 102 messages"):
            read_bag(path)
    reindexed = {"relative_file_paths": [file.name], "message_count": 52}
    (writer.path / "metadata.yaml").write_text(yaml.safe_dump({"rosbag2_bagfile_information": reindexed}))
    np.testing.assert_array_equal(read_bag(writer.path).positions, POSITIONS[:51])
    (writer.path / "metadata.yaml").unlink()
    np.testing.assert_array_equal(read_bag(file).positions, POSITIONS[:51])
    assert caplog.text.count("was never closed, or is cut short") == 1


@pytest.mark.parametrize("storage", [("SQLITE3", "NONE"), ("MCAP", "FILE"), ("ROS1", "NONE")], ids="-".join)
def test_truncated_sqlite_zstd_and_ros1_bags_are_rejected(storage, tmp_path):
    path = write_bag(tmp_path / ("a.bag" if storage[0] == "ROS1" else "a"), *storage)
    file = list_storage_files(path)[0] if path.is_dir() else path
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    with pytest.raises(DemonstrationError, match=r"damaged|cut short"):
        read_bag(path)


def test_unclosed_third_party_bag_is_rejected(tmp_path):
    file = list_storage_files(write_bag(tmp_path / "bag"))[0].rename(tmp_path / "copy.mcap")
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(DemonstrationError, match=r"copy\.mcap: the bag was never closed, or is cut short"):
        read_bag(file)


@pytest.mark.parametrize(
    "options",
    [
        {"use_chunking": False},
        {"use_statistics": False},
        {"index_types": IndexType.NONE},
        {"repeat_channels": False, "repeat_schemas": False},
    ],
    ids=str,
)
def test_mcap_without_optional_sections_is_read(options, tmp_path):
    with list_storage_files(write_bag(tmp_path / "bag"))[0].open("rb") as source:
        messages = list(make_reader(source).iter_messages())
    schema, channel, _ = messages[0]
    writer = Writer(str(tmp_path / "copy.mcap"), **options)
    writer.start("ros2")
    schema_id = writer.register_schema(schema.name, schema.encoding, schema.data)
    channel_id = writer.register_channel(channel.topic, "cdr", schema_id)
    for _, _, message in messages:
        writer.add_message(channel_id, message.log_time, message.data, message.publish_time)
    writer.finish()
    assert_complete(tmp_path / "copy.mcap")
