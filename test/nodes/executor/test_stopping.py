"""The arm stops when told, and a goal that was given up never runs."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from builtin_interfaces.msg import Duration
from rclpy.action import ActionClient, ActionServer, GoalResponse
from running_nodes import start_nodes, wait_until
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from cvae_dmp_planner import Box
from cvae_dmp_planner.action import ExecuteTrajectory, MoveToJoints
from cvae_dmp_planner.msg import Setpoint
from cvae_dmp_planner.nodes.client import ArmClient, ArmError
from cvae_dmp_planner.nodes.conversions.geometry import write_box
from cvae_dmp_planner.nodes.executor.goal_gate import RETRANSMISSION_TIME
from cvae_dmp_planner.srv import SetObstacles

SWING = np.array([1.0, 0, 0, 0, 0, 0])
SENDER = """
import select, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits SIG_IGN.
from cvae_dmp_planner.action import MoveToJoints
from cvae_dmp_planner.nodes.client import ArmClient
if sys.argv[2] == "rclpy":
    import rclpy
    rclpy.init()
arm = ArmClient(sys.argv[1])
arm.send_goal(MoveToJoints, "move_to_joints", MoveToJoints.Goal(positions={positions}))
print("moving", flush=True)
while True:
    try:
        # Python handles a signal that arrives just before a blocking call only once that call returns.
        if select.select([sys.stdin], [], [], 0.5)[0]:
            break
    except KeyboardInterrupt:
        pass
"""


@pytest.fixture(scope="module")
def executor():
    """Slow joints, so that a move outlasts any delay of a loaded machine."""
    parameters = {"max_velocities": [0.05] * 6, "heartbeat_timeout": 1.0}
    with start_nodes(["executor"], parameters=parameters) as (nodes, client):
        yield nodes.processes["executor"], client


@pytest.fixture
def client(executor):
    client = executor[1]
    client.trigger("disable")
    wait_until(lambda: not get_setpoint(client).running)
    for service in ("reset_scene", "enable", "reset_scene"):
        client.trigger(service)
    return client


def get_setpoint(client):
    return client.wait_for_message(Setpoint, "setpoint")


def send_swing(client, robot, **fields):
    goal = MoveToJoints.Goal(positions=robot.home + SWING, **fields)
    return client.send_goal(MoveToJoints, "move_to_joints", goal)


def build_goal(robot, point_count, **fields):
    points = [
        JointTrajectoryPoint(
            positions=robot.home + SWING * index / point_count,
            time_from_start=Duration(sec=sec, nanosec=nanosec),
        )
        for index in range(point_count)
        for sec, nanosec in [divmod(index * 10**11 // point_count, 10**9)]
    ]
    return ExecuteTrajectory.Goal(
        trajectory=JointTrajectory(joint_names=robot.joint_names, points=points), **fields
    )


def assert_stops_early(client, robot):
    wait_until(lambda: not get_setpoint(client).running)
    assert get_setpoint(client).positions[0] < robot.home[0] + 0.5


def assert_stays_at_home(client, robot):
    time.sleep(1.0)
    assert get_setpoint(client).positions == pytest.approx(robot.home, abs=1e-4)


@contextmanager
def suspend(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("command", ["cancel", "disable"])
def test_stop_overtakes_long_goal_of_same_action(client, robot, command):
    long_goal = build_goal(robot, 100_000, replace=True)
    long_goal.trajectory.points[-1].positions[0] = np.nan
    running = client.send_goal(ExecuteTrajectory, "execute_trajectory", build_goal(robot, 2))
    other = ActionClient(client.node, ExecuteTrajectory, "execute_trajectory")
    wait_until(other.server_is_ready)
    accepted = other.send_goal_async(long_goal)
    time.sleep(0.5)
    running.cancel_async() if command == "cancel" else client.trigger("disable")
    wait_until(lambda: not get_setpoint(client).running)
    assert not accepted.done()  # the node is still deserializing it
    with pytest.raises(ArmError) as error:
        running.wait()
    assert error.value.code == {"cancel": "CANCELED", "disable": "DISABLED"}[command]


def test_goal_queued_before_disable_does_not_run_after_enable(client, robot):
    other = ActionClient(client.node, ExecuteTrajectory, "execute_trajectory")
    wait_until(other.server_is_ready)
    accepted = other.send_goal_async(build_goal(robot, 50_000))
    time.sleep(0.3)
    client.trigger("disable")
    client.trigger("enable")
    wait_until(accepted.done)
    result = accepted.result().get_result_async()
    wait_until(result.done)
    assert result.result().result.error_code == ExecuteTrajectory.Result.DISABLED
    assert_stays_at_home(client, robot)


def test_goal_that_timed_out_never_runs(executor, client, robot):
    with ArmClient(client.node.get_namespace()) as hasty:
        hasty.move_to_joints()
        hasty._timeout = 0.3
        with suspend(executor[0]), pytest.raises(ArmError) as error:
            hasty.move_to_joints(robot.home + SWING)
        assert error.value.code == "NO_NODE"
        assert_stays_at_home(client, robot)


def test_node_stall_brakes_arm_and_refuses_queued_goal(executor, client, robot):
    running, other = send_swing(client, robot), ActionClient(client.node, MoveToJoints, "move_to_joints")
    wait_until(other.server_is_ready)
    with suspend(executor[0]):
        accepted = other.send_goal_async(MoveToJoints.Goal())
        time.sleep(5.0)
    with pytest.raises(ArmError, match="unresponsive for 2 s"):
        running.wait()
    wait_until(accepted.done)
    result = accepted.result().get_result_async()
    wait_until(result.done)
    assert "may be outdated" in result.result().result.message
    time.sleep(RETRANSMISSION_TIME)


def test_hold_to_run_goal_needs_continuous_heartbeat(client, robot):
    publisher = client.node.create_publisher(String, "heartbeat", 1)
    timer = client.node.create_timer(0.02, lambda: publisher.publish(String(data="home")))
    running = send_swing(client, robot, heartbeat_id="home", hold_to_run=True)
    wait_until(lambda: get_setpoint(client).clock > 2.0)
    timer.cancel()
    with pytest.raises(ArmError, match="no heartbeat"):
        running.wait()
    assert_stops_early(client, robot)


def test_exception_in_feedback_callback_does_not_prevent_cancel(client, robot):
    with ArmClient(client.node.get_namespace()) as other:
        other.send_goal(
            MoveToJoints, "move_to_joints", MoveToJoints.Goal(positions=robot.home + SWING), lambda _: 1 / 0
        )
    assert not get_setpoint(client).running


def test_cancel_during_planning_prevents_the_goal(client, monkeypatch):
    monkeypatch.setattr(client, "plan", lambda _: client.request_cancel())
    with pytest.raises(ArmError, match="before it was sent"):
        client.run("reach")


def test_leaving_with_block_cancels_goal(client, robot):
    with ArmClient(client.node.get_namespace()) as other:
        send_swing(other, robot)
    assert not get_setpoint(client).running


@pytest.mark.parametrize(
    ("number", "mode"),
    [(signal.SIGINT, "plain"), (signal.SIGTERM, "plain"), (signal.SIGTERM, "rclpy"), (None, "plain")],
)
def test_signal_or_exit_of_sender_cancels_goal(client, robot, number, mode):
    code = SENDER.format(positions=(robot.home + SWING).tolist())
    command = [sys.executable, "-c", code, client.node.get_namespace(), mode]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sender:
        assert sender.stdout.readline() == b"moving\n"
        os.kill(sender.pid, number) if number else sender.stdin.close()
        assert_stops_early(client, robot)
    assert sender.returncode == (-signal.SIGTERM if (number, mode) == (signal.SIGTERM, "plain") else 0)


@pytest.mark.parametrize(
    ("age", "cause"),
    [(3600, "360.* s in the past"), (time.time() + 100_000, "negative")],
    ids=["old", "negative"],
)
def test_trajectory_with_old_stamp_is_rejected(client, robot, age, cause):
    goal = build_goal(robot, 2)
    goal.trajectory.header.stamp.sec = int(time.time() - age)
    with pytest.raises(ArmError, match=cause):
        client.send_goal(ExecuteTrajectory, "execute_trajectory", goal).wait()


def test_set_obstacles_rejects_repeated_name_and_wrong_unit(client):
    boxes = [write_box("wall", Box([0.1] * 3, [x, 1, 1])) for x in (0, 1)]
    assert (
        "'wall' is given twice"
        in client.call(SetObstacles, "set_obstacles", SetObstacles.Request(add=boxes)).message
    )
    boxes[0].pose.position.x = 600.0
    assert (
        "millimetres"
        in client.call(SetObstacles, "set_obstacles", SetObstacles.Request(add=boxes[:1])).message
    )


@pytest.mark.parametrize(("behaviour", "code"), [("reject", "REFUSED"), ("abort", "ABORTED")])
def test_wait_raises_for_goal_that_did_not_succeed(client, behaviour, code):
    def abort_goal(handle):
        handle.abort()
        return MoveToJoints.Result(success=True)  # as a result without that field reads

    response = GoalResponse.REJECT if behaviour == "reject" else GoalResponse.ACCEPT
    ActionServer(client.node, MoveToJoints, behaviour, abort_goal, goal_callback=lambda _: response)
    with pytest.raises(ArmError) as error:
        client.send_goal(MoveToJoints, behaviour, MoveToJoints.Goal()).wait()
    assert error.value.code == code


def test_error_codes_have_one_meaning():
    from cvae_dmp_planner.srv import GenerateTrajectory

    types = (GenerateTrajectory.Response, ExecuteTrajectory.Result)
    codes = {
        name: getattr(kind, name)
        for kind in types
        for name in dir(type(kind))
        if name.isupper() and name[0] != "_"
    }
    assert len(set(codes.values())) == len(codes) > 20
