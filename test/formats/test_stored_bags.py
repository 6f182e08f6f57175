"""Bags that the BagWriter of release 0.1.0 recorded. Never regenerate them."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from rosbags.highlevel import AnyReader

from cvae_dmp_planner.demonstrations.rosbag.bag_reader import read_bag, read_task_name
from cvae_dmp_planner.demonstrations.rosbag.bag_writer import BagWriter

CLOSED_BAG, KILLED_BAG = (Path(__file__).with_name(f"bag-1-{state}") for state in ("closed", "killed"))


@pytest.mark.parametrize(("path", "row_count"), [(CLOSED_BAG, 25), (KILLED_BAG, 20)])
def test_released_bag_loads_every_flushed_message(path, row_count):
    recording, rows = read_bag(path), np.arange(row_count)
    assert read_task_name(path) == "pour / slowly"
    np.testing.assert_allclose(recording.times, rows / 10)
    np.testing.assert_allclose(recording.positions, [[0.5 + row / 100, 0.1, 0.3] for row in rows])
    np.testing.assert_allclose(recording.gripper, rows < 10)


def read_messages(path):
    with AnyReader([path]) as reader:
        return [
            (connection.topic, connection.msgtype, connection.msgdef, time, bytes(data))
            for connection, time, data in reader.messages()
        ]


def test_writer_reproduces_released_messages_and_metadata(tmp_path):
    expected = read_messages(CLOSED_BAG)
    writer = BagWriter(tmp_path / CLOSED_BAG.name, "pour / slowly", expected[0][3])
    for topic, type_name, _, time, data in expected[1:]:
        writer.write(topic.lstrip("/"), type_name, time, data)
    writer.close()
    assert read_messages(writer.path) == expected
    written, released = (
        yaml.safe_load((path / "metadata.yaml").read_text()) for path in (writer.path, CLOSED_BAG)
    )
    assert written == released
