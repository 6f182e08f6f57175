"""What the nodes add where tf2_ros and control_msgs are installed, as they are with a ROS 2 from apt."""

import numpy as np
import pytest
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import TransformStamped
from running_nodes import wait_until
from scipy.spatial.transform import Rotation
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from cvae_dmp_planner import Waypoint
from cvae_dmp_planner.nodes.client import ArmError
from cvae_dmp_planner.nodes.qos import LATCHED_QOS
from cvae_dmp_planner.robot.ur.ur_kinematics import JOINT_NAMES


def test_object_pose_is_transformed_from_camera_frame(client):
    pytest.importorskip("tf2_ros")
    transforms = pytest.importorskip("tf2_msgs.msg").TFMessage
    camera = TransformStamped(child_frame_id="ceiling_camera")
    camera.header.frame_id = "base_link"
    camera.transform.translation.x, camera.transform.translation.z = 0.5, 2.0
    camera.transform.rotation.x, camera.transform.rotation.w = 1.0, 0.0
    client.node.create_publisher(transforms, "tf_static", LATCHED_QOS).publish(
        transforms(transforms=[camera])
    )
    turn = Rotation.from_euler("z", 0.5)
    observed = Waypoint([0.1, 0.2, 1.96], (Rotation.from_quat([1, 0, 0, 0]) * turn).as_quat())

    def try_plan():
        try:
            return client.plan("grasp", objects={"can": observed}, frame_id="ceiling_camera")
        except ArmError as error:
            assert error.code == "UNKNOWN_FRAME"

    direct = client.plan("grasp", objects={"can": Waypoint([0.6, -0.2, 0.04], turn.as_quat())})
    assert wait_until(try_plan).trajectory.points[-1].positions == pytest.approx(
        direct.trajectory.points[-1].positions
    )


def test_follow_joint_trajectory_runs_valid_and_rejects_invalid_goal(client, robot):
    action = pytest.importorskip("control_msgs.action").FollowJointTrajectory
    goal, feedback = robot.home + np.array([0.3, 0, 0, 0, 0, 0]), []
    points = [
        JointTrajectoryPoint(positions=q, velocities=[0.0] * 6, time_from_start=Duration(sec=t))
        for t, q in enumerate((robot.home, goal))
    ]
    request = action.Goal(trajectory=JointTrajectory(joint_names=JOINT_NAMES, points=points))
    result = client.send_goal(action, "follow_joint_trajectory", request, feedback.append).wait()
    assert result.error_code == action.Result.SUCCESSFUL
    with pytest.raises(ArmError, match="plan from the current state") as error:
        client.send_goal(action, "follow_joint_trajectory", request).wait()
    assert error.value.code == "START_MISMATCH"
    assert robot.home[0] < feedback[-1].actual.positions[0] < goal[0] + 0.001
