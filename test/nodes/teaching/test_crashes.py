"""The recorder is killed, or cannot write, during a recording."""

import resource
import time
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from running_nodes import start_nodes, wait_until
from std_msgs.msg import String
from std_srvs.srv import Trigger

from cvae_dmp_planner import load_demonstrations
from cvae_dmp_planner.demonstrations.rosbag.bag_reader import read_bag, read_tracks
from cvae_dmp_planner.demonstrations.rosbag.bag_storage import open_bag
from cvae_dmp_planner.errors import DemonstrationError
from cvae_dmp_planner.nodes.qos import LATCHED_QOS
from cvae_dmp_planner.srv import ListTasks, MarkObject, StartRecording
from cvae_dmp_planner.teaching.recording_store import DATA_DIRECTORY_TOPIC, RecordingStore


class Tool:
    """Publishes a tool and a hand that advance 1 mm with each message."""

    def __init__(self, client):
        self.client, self.sent = client, 0
        self._publishers = [
            client.node.create_publisher(PoseStamped, topic, 100) for topic in ("hand", "tool_pose")
        ]
        wait_until(lambda: all(publisher.get_subscription_count() for publisher in self._publishers))

    def advance(self):
        self.sent += 1
        message = PoseStamped()
        message.header.stamp = self.client.node.get_clock().now().to_msg()
        message.pose.position.x = self.sent / 1000
        for publisher in self._publishers:
            publisher.publish(message)

    def start(self, task="slide"):
        def path():
            self.advance()
            return self.client.call(
                StartRecording, "start_recording", StartRecording.Request(task_id=task)
            ).path

        return Path(wait_until(path))

    def advance_until_on_disk(self, bag, count):
        wait_until(lambda: self.advance() or len(read_stored_indices(bag)) >= count)


def read_stored_indices(bag):
    try:
        return np.round(1000 * read_bag(bag).positions[:, 0]).astype(int).tolist()
    except DemonstrationError:
        return []


@pytest.mark.parametrize("fault", ["SIGKILL", "SIGTERM", "no space"])
def test_crash_preserves_finished_and_open_recordings(fault, tmp_path):
    parameters = {"data_folder": str(tmp_path), "learn_on_stop": False}
    with start_nodes(["recorder"], parameters=parameters) as (nodes, client):
        tool, recorder = Tool(client), nodes.processes["recorder"]
        tool.advance_until_on_disk(finished := tool.start(), 10)
        client.trigger("stop_recording")
        before = {file: file.read_bytes() for file in finished.iterdir()}

        tool.advance_until_on_disk(interrupted := tool.start(), 20)
        # All that was sent reaches the disk without a further message, a stop or a full buffer.
        wait_until(lambda: read_stored_indices(interrupted)[-1] == tool.sent)
        flushed = read_stored_indices(interrupted)
        if fault == "no space":
            size = next(interrupted.glob("*.mcap")).stat().st_size + 100
            resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (size, size))
        for _ in range(5):
            tool.advance()
            time.sleep(0.01)
        if fault == "no space":
            response = client.call(Trigger, "stop_recording", Trigger.Request())
            assert not response.success
            assert f"File too large. {interrupted} holds it" in response.message
            nodes.check_processes()
        else:
            recorder.kill() if fault == "SIGKILL" else recorder.terminate()
            recorder.wait()

    assert {file: file.read_bytes() for file in finished.iterdir()} == before
    assert read_stored_indices(interrupted)[: len(flushed)] == flushed
    assert (interrupted / "metadata.yaml").exists() == (fault == "SIGTERM")
    assert len(load_demonstrations(tmp_path / "recordings")["slide"]) == 2
    assert read_tracks(interrupted, ["hand"])[0].positions[-1, 0] > flushed[-3] / 1000


def test_simulated_time_does_not_enter_the_arrival_times(tmp_path):
    parameters = {"data_folder": str(tmp_path), "learn_on_stop": False, "use_sim_time": True}
    with start_nodes(["recorder"], parameters=parameters) as (_, client):
        tool, earliest = Tool(client), time.time_ns()
        tool.advance_until_on_disk(bag := tool.start(), 10)
        assert client.call(MarkObject, "mark_object", MarkObject.Request(name="cup")).success
        client.trigger("stop_recording")
    with open_bag(bag) as opened:
        assert min(arrival for _, arrival, _ in opened.read_messages(opened.types)) >= earliest


def test_unnamed_recording_uses_planner_directory_and_unused_name(tmp_path):
    requests = []

    def list_tasks(_, response):
        requests.append(True)
        response.task_ids = ["skill_1", "skill_2"]
        return response

    with start_nodes(["recorder"], parameters={"data_folder": str(tmp_path)}) as (_, client):
        client.node.create_service(ListTasks, "list_tasks", list_tasks)
        planner_store = RecordingStore(tmp_path / "planner")
        (publisher := client.node.create_publisher(String, DATA_DIRECTORY_TOPIC, LATCHED_QOS)).publish(
            String(data=planner_store.address)
        )
        wait_until(publisher.get_subscription_count)
        wait_until(lambda: len(requests) > 1)
        assert Tool(client).start(task="").parent == planner_store.root / "skill_3"
