import numpy as np

from cvae_dmp_planner.nodes.conversions.trajectory_messages import (
    POINT_POOL_SIZE,
    TrajectoryWriter,
    read_gripper_trajectory,
    read_trajectory,
)
from cvae_dmp_planner.robot.trajectory import GripperTrajectory, JointTrajectory


def test_pooled_points_keep_no_stale_values(robot, rng):
    writer = TrajectoryWriter(robot)
    for count in (50, 7, POINT_POOL_SIZE + 9, 300):
        times = np.r_[0, rng.uniform(0.01, 0.1, count - 1).cumsum()].round(9)
        arm = JointTrajectory(times, *rng.normal(size=(3, count, 6)))
        gripper = GripperTrajectory(times, rng.random(count), rng.random(count) < 0.5)
        arm_message, gripper_message = writer.write_arm(arm), writer.write_gripper(gripper)
        for name in ("times", "positions", "velocities", "accelerations"):
            np.testing.assert_allclose(
                getattr(read_trajectory(arm_message, robot.joint_names), name), getattr(arm, name)
            )
        for name in ("times", "openings", "grips"):
            np.testing.assert_allclose(
                getattr(read_gripper_trajectory(gripper_message), name), getattr(gripper, name)
            )
