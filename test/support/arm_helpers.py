"""Small builders and recorders for tests of the arm."""

import numpy as np
from scipy.spatial import KDTree

from cvae_dmp_planner.planning.time_parameterization import compute_linear_joint_move
from cvae_dmp_planner.robot.poses import compute_rotation_angle, pose_matrix
from cvae_dmp_planner.robot.trajectory import JointState, JointTrajectory

DOWN = (1.0, 0.0, 0.0, 0.0)


def solve_joints(robot, position, orientation=DOWN):
    return robot.kinematics.solve_ik(pose_matrix([position], orientation), robot.home).joints[0]


def build_line_to(robot, position, start=None, speed_fraction=0.5):
    return compute_linear_joint_move(
        robot.home if start is None else start, solve_joints(robot, position), robot.limits, speed_fraction
    )


def build_stationary_trajectory(joints):
    return JointTrajectory.from_end_states(JointState.at_rest(joints), JointState.at_rest(joints), 1.0)


def record_commands(arm):
    """A list that grows by the joint targets of each tick."""
    commands = [arm.loop.get_snapshot().setpoint.positions]
    send = arm.simulation.send_command
    arm.simulation.send_command = lambda positions, *rest: (
        commands.append(positions),
        send(positions, *rest),
    )
    return commands


def assert_within_limits(arm, commands):
    limits = arm.robot.limits
    assert (np.abs(np.diff(commands, axis=0)) / arm.period <= limits.max_velocities * 1.001).all()
    assert (np.abs(np.diff(commands, 2, axis=0)) / arm.period**2 / limits.max_accelerations).max() <= 1.001


def measure_path_error(poses, plan):
    """The largest distance in m and angle in degrees from `poses` (n, 4, 4) to the nearest that `plan` passes."""
    times = np.linspace(0, plan.trajectory.duration, 30_000)
    passed, weights = (
        plan.kinematics.compute_tool_poses(plan.trajectory.sample_positions(times)),
        [0.1, 0.1, 0.1, 1],
    )
    nearest = passed[
        KDTree((passed[:, :3] * weights).reshape(-1, 12)).query((poses[:, :3] * weights).reshape(-1, 12))[1]
    ]
    return np.linalg.norm((nearest - poses)[:, :3, 3], axis=1).max(), np.degrees(
        compute_rotation_angle(nearest, poses).max()
    )
