"""The real nodes, driven by Joy messages alone."""

import os
import pty
import signal
import termios
import time
from pathlib import Path

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from running_nodes import start_nodes, wait_until
from scripted_operator import Operator
from std_msgs.msg import String
from std_srvs.srv import Trigger

from cvae_dmp_planner import Planner, load_demonstrations
from cvae_dmp_planner.nodes.bringup.node_group import NodeGroup
from cvae_dmp_planner.nodes.qos import LATCHED_QOS
from cvae_dmp_planner.srv import LearnTask, MarkObject, StartRecording
from cvae_dmp_planner.teaching.recording_store import DATA_DIRECTORY_TOPIC, RecordingStore

NODES = ("executor", "planner", "recorder", "teleop")
HOME = np.array([0.55, 0.0, 0.4])
TASK = "move the can / 50%"


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def teaching(bundled_planner, data_directory):
    # A loaded machine may stall for longer than the default timeout.
    parameters = {
        "data_folder": str(data_directory),
        "task": TASK,
        "joy_timeout": 0.6,
        "heartbeat_timeout": 0.6,
        "workspace_max": [1.3, 1.3, 0.5],
    }
    with start_nodes(NODES, parameters=parameters) as (nodes, client), Operator(client) as operator:
        operator.teleop_process = nodes.processes["teleop"]
        yield operator


@pytest.fixture
def operator(teaching):
    teaching.plugged_in = True
    teaching.release_controls()
    teaching.client.trigger("reset_scene")
    wait_until(lambda: np.abs(teaching.position - HOME).max() < 1e-3)
    return teaching


def is_stationary(operator):
    before = operator.position
    time.sleep(0.5)
    return operator.state == "idle" and np.abs(operator.position - before).max() < 1e-3


def test_recorded_task_is_learned_and_runs_to_new_goal(operator, data_directory, bundled_planner):
    client = operator.client
    client.place_object("can", (0.7, 0.1, 0.03925))
    operator.hold_until(lambda: operator.recording, "record")
    bag = Path(operator.recording)
    for point in ((0.7, 0.1, 0.18), (0.7, 0.1, 0.04)):
        operator.move_to(point)
    operator.press_gripper_button("close")
    for point in ((0.7, 0.1, 0.15), (0.7, -0.1, 0.15), (0.7, -0.1, 0.043)):
        operator.move_to(point)
    operator.press_gripper_button("open")
    operator.hold_until(lambda: not operator.recording, "stop")
    operator.release_controls()

    assert TASK not in client.tasks
    wait_until(lambda: client.plan("reach").success and not time.sleep(0.3) and TASK in client.tasks, 300)

    client.trigger("reset_scene")
    client.place_object("can", (0.8, 0.2, 0.03925))
    client.run(TASK, objects={"can": client.object_pose("can")}, goal=(0.6, -0.25, 0.043))
    np.testing.assert_allclose(client.object_pose("can").position, (0.6, -0.25, 0.039), atol=0.01)

    taught = Planner.load(data_directory / "skills.safetensors")
    for task in bundled_planner.tasks:
        np.testing.assert_array_equal(
            taught.generate(task).positions, bundled_planner.generate(task).positions
        )
    assert len(taught.generate(TASK).grasps) == 1
    assert taught.demonstrations(TASK)[0].holding.max() == 1
    assert list(load_demonstrations(data_directory / "recordings")) == [TASK]
    with AnyReader([bag]) as reader:
        topics = {c.topic for c, _, data in reader.messages() if reader.deserialize(data, c.msgtype)}
    assert topics == {"/task", "/tool_pose", "/joint_states", "/gripper", "/holding", "/joy", "/objects/can"}

    refused = client.call(LearnTask, "learn_task", LearnTask.Request(recordings=["/no/such.bag"]))
    assert (refused.success, refused.message) == (False, "/no/such.bag does not exist")
    mapped = client.call(LearnTask, "learn_task", LearnTask.Request(recordings=[str(bag)], columns="t,x,y,z"))
    assert not mapped.success and "columns" in mapped.message
    assert TASK in client.tasks
    addresses = []
    client.node.create_subscription(String, DATA_DIRECTORY_TOPIC, addresses.append, LATCHED_QOS)
    assert (
        RecordingStore.from_address(wait_until(lambda: addresses)[0].data).root
        == data_directory / "recordings"
    )


def test_unplugged_joystick_stops_arm_until_deadman_is_pressed_again(operator):
    operator.hold_until(lambda: operator.position[1] > 0.01, "deadman", left=0.4)
    operator.plugged_in = False
    wait_until(lambda: operator.state == "idle")
    operator.plugged_in = True
    assert is_stationary(operator)
    stopped_at = operator.position[1]
    operator.hold_until(lambda: operator.position[1] > stopped_at + 0.01, "deadman", left=0.4)


def test_held_stick_is_ignored_during_and_after_trajectory(operator):
    running = operator.client.send(operator.client.plan("reach", goal=(0.7, 0.0, 0.3), duration=3.0))
    wait_until(lambda: operator.state == "executing")
    operator.hold("deadman", up=1.0)
    running.wait()
    wait_until(lambda: operator.state == "idle")
    assert is_stationary(operator)
    np.testing.assert_allclose(operator.position, (0.7, 0.0, 0.3), atol=1e-3)


def test_tool_stays_in_workspace_and_goes_home(operator):
    operator.hold_until(lambda: operator.position[2] > 0.49, "deadman", up=0.6)
    time.sleep(0.5)
    assert operator.position[2] < 0.505
    operator.hold_until(lambda: np.abs(operator.position - HOME).max() < 1e-3, "deadman", "home")


def test_releasing_deadman_cancels_going_home(operator):
    operator.client.move_to_joints(np.array(operator.setpoint.positions) + np.eye(6)[0] * 3)
    operator.hold_until(lambda: operator.state == "executing", "deadman", "home")
    operator.release_controls()
    assert np.linalg.norm(operator.position - HOME) > 0.05


def test_stalled_teleop_node_stops_going_home(operator):
    operator.client.move_to_joints(np.array(operator.setpoint.positions) + np.eye(6)[0] * 3)
    operator.hold_until(lambda: operator.state == "executing", "deadman", "home")
    operator.teleop_process.send_signal(signal.SIGSTOP)
    try:
        wait_until(lambda: operator.state == "idle")
        assert np.linalg.norm(operator.position - HOME) > 0.5
    finally:
        operator.release_controls()
        operator.teleop_process.send_signal(signal.SIGCONT)
    assert is_stationary(operator)


def test_stick_preempts_going_home(operator):
    operator.client.move_to_joints(np.array(operator.setpoint.positions) + np.eye(6)[0] * 3)
    operator.hold_until(lambda: operator.state == "executing", "deadman", "home")
    operator.hold("deadman", up=0.3)
    wait_until(lambda: operator.state == "servoing", timeout=20)
    operator.release_controls()
    assert np.linalg.norm(operator.position[:2] - HOME[:2]) > 0.05


def test_mark_discard_and_motionless_recording(operator, data_directory):
    client = operator.client
    mark = client.call(MarkObject, "mark_object", MarkObject.Request(name="cup")).object.pose.pose
    assert (mark.position.z, abs(mark.orientation.w)) == pytest.approx((0.4, 1), abs=1e-3)
    assert client.marked_pose("cup").position[2] == mark.position.z
    assert (
        "starting with a letter"
        in client.call(MarkObject, "mark_object", MarkObject.Request(name="a b")).message
    )

    first = client.call(StartRecording, "start_recording", StartRecording.Request(task_id="../spare")).path
    assert Path(first).resolve().is_relative_to(data_directory / "recordings")
    assert (
        "already recording"
        in client.call(StartRecording, "start_recording", StartRecording.Request()).message
    )
    operator.move_to((0.55, 0.03, 0.4))
    kept = client.call(Trigger, "discard_recording", Trigger.Request()).message.partition(" kept as ")[2]
    np.testing.assert_allclose(
        load_demonstrations(kept)["../spare"][0].objects["cup"].position, HOME, atol=1e-3
    )

    client.call(StartRecording, "start_recording", StartRecording.Request())
    time.sleep(0.5)
    assert "set aside" in client.call(Trigger, "stop_recording", Trigger.Request()).message
    assert not Path(first).parent.exists()


def test_keys_move_arm_and_terminal_is_restored(operator):
    operator.plugged_in = False
    keys, terminal = pty.openpty()
    modes = termios.tcgetattr(terminal)
    options = {
        "parameters": {"keyboard_device": os.ttyname(terminal)},
        "namespace": operator.client.node.get_namespace(),
    }
    with NodeGroup(["keyboard"], **options):
        wait_until(lambda: termios.tcgetattr(terminal) != modes)
        wait_until(lambda: os.write(keys, b"a") and not time.sleep(0.3) and operator.position[1] > 0.02)
        time.sleep(0.3)
        wait_until(lambda: is_stationary(operator))
        for ignored_input in (b"\x1b[A\x1b[D", b"pasted words\n"):
            os.write(keys, ignored_input)
            assert is_stationary(operator)
    assert termios.tcgetattr(terminal) == modes
