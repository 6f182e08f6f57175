from copy import deepcopy

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration
from running_nodes import wait_until
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from cvae_dmp_planner import Waypoint
from cvae_dmp_planner.action import ExecuteTrajectory
from cvae_dmp_planner.msg import ExecutorStatus, ServoCommand, Setpoint
from cvae_dmp_planner.nodes.client import ArmError
from cvae_dmp_planner.nodes.qos import DORMANT_PERIOD, LATCHED_QOS
from cvae_dmp_planner.robot.ur.ur_kinematics import JOINT_NAMES

GOAL = [0.35, -0.4, 0.08]


def send(client, trajectory, on_feedback=None, **rest):
    goal = ExecuteTrajectory.Goal(trajectory=trajectory, **rest)
    return client.send_goal(ExecuteTrajectory, "execute_trajectory", goal, on_feedback)


def get_state(client):
    return client.wait_for_message(ExecutorStatus, "status", LATCHED_QOS).state


def wait_for_clock(client, seconds):
    wait_until(
        lambda: (
            (setpoint := client.wait_for_message(Setpoint, "setpoint")).running and setpoint.clock > seconds
        )
    )


def test_planned_reach_executes_with_feedback(client, robot):
    plan, feedback = client.plan("reach", goal=GOAL, duration=2.0), []
    result = send(client, plan.trajectory, feedback.append, gripper_trajectory=plan.gripper_trajectory).wait()
    assert np.linalg.norm(client.tool_pose().position - GOAL) < 0.001
    assert result.tool_pose.position.z == pytest.approx(GOAL[2], abs=0.001)
    progress = [message.progress for message in feedback]
    assert len(progress) > 2 and progress == sorted(progress) and progress[-1] <= 1
    joints = client.wait_for_message(JointState, "joint_states")
    assert joints.position[:6] == pytest.approx(plan.trajectory.points[-1].positions, abs=0.001)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("task", ["reach", "push", "grasp"])
def test_bundled_task_succeeds_from_object_pose(client, task, seed):
    random = np.random.default_rng(seed)
    start = np.array([random.uniform(0.5, 0.7), random.uniform(-0.45, 0.45), 0.03925])
    yaw = random.uniform(-3, 3) if task == "grasp" else 0.0
    client.place_object("can", Waypoint(start, Rotation.from_euler("z", yaw).as_quat()))
    result = client.run(task, objects={"can": client.object_pose("can")}, duration=3.5)
    travel = {"reach": [0, 0, 0], "push": [0.12, 0, 0], "grasp": [0, 0, 0.12]}[task]
    assert client.object_pose("can").position - start == pytest.approx(
        travel, abs=0.001 if task == "reach" else 0.004
    )
    assert result.holding == (task == "grasp")
    if task == "reach":
        assert np.linalg.norm(client.tool_pose().position - start - [0, 0, 0.03925]) < 0.002


def test_missed_grasp_is_reported_without_payloads(client):
    plan = client.plan("grasp", objects={"can": [0.6, 0.0, 0.03925]}, duration=2.0)
    with pytest.raises(ArmError) as failure:
        send(client, plan.trajectory, gripper_trajectory=plan.gripper_trajectory).wait()
    assert failure.value.code == "GRASP_MISSED"


def test_second_goal_is_busy_and_cancel_stops_first(client):
    plan = client.plan("reach", goal=GOAL, duration=20.0)
    running = client.send(plan)
    wait_for_clock(client, 0.5)
    with pytest.raises(ArmError, match="a trajectory is running") as error:
        client.execute(plan)
    assert error.value.code == "BUSY"
    running.cancel()
    with pytest.raises(ArmError) as error:
        running.wait()
    assert (error.value.code, running.status) == ("CANCELED", GoalStatus.STATUS_CANCELED)
    wait_until(lambda: get_state(client) == "idle")
    assert np.linalg.norm(client.tool_pose().position - GOAL) > 0.1


def test_idle_executor_ticks_at_full_rate_only_for_subscriber_of_measurements(client):
    def get_min_setpoint_interval():
        stamps = []
        subscription = client.node.create_subscription(
            Setpoint,
            "setpoint",
            lambda m: stamps.append(m.header.stamp.sec + m.header.stamp.nanosec / 1e9),
            10,
        )
        wait_until(lambda: len(stamps) > 5)
        client.node.executor.create_task(client.node.destroy_subscription, subscription)
        return np.diff(stamps[:]).min()

    wait_until(lambda: get_min_setpoint_interval() > DORMANT_PERIOD / 2)
    subscription = client.node.create_subscription(JointState, "joint_states", lambda _: None, 1)
    wait_until(lambda: get_min_setpoint_interval() < DORMANT_PERIOD / 5)
    client.node.executor.create_task(client.node.destroy_subscription, subscription)


def test_retarget_replaces_running_goal(client):
    first = client.send(client.plan("reach", goal=GOAL, duration=8.0))
    wait_for_clock(client, 1.0)
    client.execute(client.plan("reach", goal=[0.7, 0.2, 0.2], retarget=True, duration=3.0), replace=True)
    with pytest.raises(ArmError) as error:
        first.wait()
    assert error.value.code == "REPLACED"
    assert client.tool_pose().position == pytest.approx([0.7, 0.2, 0.2], abs=0.001)


def corrupt_trajectory(trajectory, defect):
    points = trajectory.points
    if defect == "start":
        for point in points:
            point.positions[0] += 0.05
    elif defect == "spike":
        points[100].positions[2] += 0.05
    elif defect == "nan":
        points[50].velocities[1] = np.nan
    elif defect == "short":
        points[7].positions.pop()
    elif defect == "time":
        points[9].time_from_start = points[8].time_from_start
    elif defect == "names":
        trajectory.joint_names[5] = "wrist_4_joint"
    elif defect == "later":
        trajectory.header.stamp.sec = 2**31 - 1
    elif defect == "cut":
        del points[40:]
    elif defect == "empty":
        points.clear()
    return trajectory


@pytest.mark.parametrize(
    ("defect", "code", "cause"),
    [
        ("start", "START_MISMATCH", "shoulder_pan_joint 0.05 rad from where the arm is"),
        ("spike", "LIMIT_EXCEEDED", "elbow_joint reaches"),
        ("cut", "LIMIT_EXCEEDED", "must end at rest"),
        ("nan", "INVALID_REQUEST", "nan at point 51"),
        ("short", "INVALID_REQUEST", "point 8 .* 5 positions"),
        ("time", "INVALID_REQUEST", "time must increase"),
        ("names", "INVALID_REQUEST", "wrist_4_joint"),
        ("later", "INVALID_REQUEST", "stamp"),
        ("empty", "INVALID_REQUEST", "0 points"),
    ],
)
def test_invalid_trajectory_is_rejected_before_motion(client, robot, defect, code, cause):
    with pytest.raises(ArmError, match=cause) as error:
        send(client, corrupt_trajectory(deepcopy(client.plan("reach", goal=GOAL).trajectory), defect)).wait()
    assert error.value.code == code
    assert client.wait_for_message(Setpoint, "setpoint").positions == pytest.approx(robot.home, abs=1e-12)


def test_positions_in_any_joint_order_are_checked_and_executed(client, robot):
    def send_line(joints, seconds):
        points = [
            JointTrajectoryPoint(positions=q[::-1], time_from_start=Duration(sec=t))
            for q, t in ((robot.home, 0), (joints, seconds))
        ]
        return send(client, JointTrajectory(joint_names=JOINT_NAMES[::-1], points=points))

    with pytest.raises(ArmError, match="table"):
        send_line(robot.home + np.array([0, 1.0, 0, 0, 0, 0]), 3).wait()
    goal = robot.home + np.array([0.3, 0, 0, 0, 0, -0.1])
    send_line(goal, 1).wait()
    assert client.wait_for_message(JointState, "joint_states").position[:6] == pytest.approx(goal, abs=0.001)
    client.move_to_joints()
    assert client.tool_pose().position == pytest.approx([0.55, 0, 0.4], abs=0.001)


def test_disabled_arm_rejects_goal(client):
    client.trigger("disable")
    with pytest.raises(ArmError) as error:
        client.move_gripper(0.0)
    assert (error.value.code, get_state(client)) == ("DISABLED", "disabled")


def test_servo_stream_moves_arm_until_timeout(client):
    publisher, command = client.node.create_publisher(ServoCommand, "servo_command", 1), ServoCommand()
    command.twist.linear.z, heights = 0.1, []
    watcher = client.node.create_subscription(
        Setpoint, "setpoint", lambda m: heights.append(m.positions[1]), 1
    )
    wait_until(lambda: publisher.publish(command) or (heights and np.ptp(heights) > 0.002))
    wait_until(lambda: get_state(client) == "idle")
    assert watcher and 0.401 < client.tool_pose().position[2] < 0.6
