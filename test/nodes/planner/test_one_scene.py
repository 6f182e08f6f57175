"""The planner and the executor share the objects, through the real nodes."""

import numpy as np
import pytest
from arm_helpers import DOWN
from geometry_msgs.msg import Point, Pose, PoseStamped
from running_nodes import wait_until
from std_msgs.msg import Header

from cvae_dmp_planner import Waypoint
from cvae_dmp_planner.action import ExecuteTrajectory
from cvae_dmp_planner.msg import SceneObjects
from cvae_dmp_planner.nodes.client import ArmError
from cvae_dmp_planner.nodes.qos import LATCHED_QOS


def send_fields(client, plan, *fields):
    goal = ExecuteTrajectory.Goal(**{field: getattr(plan, field) for field in fields})
    return client.send_goal(ExecuteTrajectory, "execute_trajectory", goal).wait()


def test_named_object_is_pushed_by_a_goal_without_contacts(client):
    client.place_object("can", [0.6, 0.1, 0.03925])
    plan = client.plan("push", objects={"can": "can"}, duration=3.0)
    send_fields(client, plan, "trajectory", "gripper_trajectory")
    assert client.object_pose("can").position == pytest.approx([0.72, 0.1, 0.03925], abs=0.01)


def test_grasp_without_gripper_trajectory_is_refused(client):
    plan = client.plan("grasp")
    assert plan.message == plan.notes[0] and "can is left at its demonstrated pose" in plan.message
    with pytest.raises(ArmError, match="needs its gripper_trajectory"):
        send_fields(client, plan, "trajectory")


def test_move_to_pose_accepts_a_leading_slash_and_names_a_refusal(client):
    client.move_to_pose(Waypoint([0.6, 0.1, 0.35], gripper=0.5), frame_id="/base_link")
    assert client.tool_pose().position == pytest.approx([0.6, 0.1, 0.35], abs=0.001)
    with pytest.raises(ArmError) as error:
        client.move_to_pose([2.0, 0, 0])
    assert error.value.code == "UNREACHABLE"


def test_start_velocity_reaches_the_plan(client):
    start = Waypoint([-0.55, 0, 0.4], [0, 1, 0, 0], velocity=[0, -0.2, 0])
    plan = client.plan(
        "reach", start=start, goal=Waypoint([-0.6, -0.3, 0.3], [0, 1, 0, 0]), frame_id="base", steps=1000
    )
    step = np.diff(np.reshape(plan.tool_positions, (-1, 3))[:2], axis=0)[0]
    assert step / (plan.trajectory.points[1].time_from_start.nanosec / 1e9) == pytest.approx(
        [0, 0.2, 0], abs=0.01
    )


def test_tracked_object_becomes_an_obstacle(client):
    publisher = client.node.create_publisher(PoseStamped, "objects/mug", 1)
    message = PoseStamped(header=Header(frame_id="base"), pose=Pose(position=Point(x=-0.4, y=0.7, z=0.2)))

    def is_known():
        publisher.publish(message)
        return "mug" in client.wait_for_message(SceneObjects, "scene_objects", LATCHED_QOS).unsized

    wait_until(is_known)
    with pytest.raises(ArmError, match=r"gripper hits mug"):
        client.move_to_pose(Waypoint([0.4, -0.68, 0.2], DOWN))
