"""Adapts another planner's trajectory to the arm's current position and limits, without changing its path."""

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import StartMismatchError
from cvae_dmp_planner.planning.time_parameterization import LIMIT_FRACTION, compute_linear_joint_move
from cvae_dmp_planner.robot.limits import REST_SPEED, Limits
from cvae_dmp_planner.robot.trajectory import JointState, JointTrajectory

MAX_START_DISTANCE = 0.05  # rad; MoveIt's allowed_start_tolerance is 0.01 by default


def adapt_trajectory(trajectory: JointTrajectory, positions: Array, limits: Limits) -> JointTrajectory:
    """Prepend a lead-in from rest at `positions` (joints,) in rad, and slow the whole down to the limits.

    The result is unchecked. A trajectory that starts over MAX_START_DISTANCE away raises StartMismatchError.
    """
    first = trajectory.get_state(0)
    distances = np.abs(first.positions - positions)
    if distances.max() > MAX_START_DISTANCE:
        raise StartMismatchError(
            f"the trajectory starts with {limits.kinematics.joint_names[distances.argmax()]} {distances.max():.3g} rad "
            f"from where the arm is; at most {MAX_START_DISTANCE:g} rad are joined, so plan from the current state"
        )
    if (time_scale := limits.compute_time_scale(trajectory)) > 1:
        trajectory = trajectory.scale_time(time_scale / LIMIT_FRACTION)
    if distances.max() < 1e-6 or np.abs(first.velocities).max() > REST_SPEED:
        return trajectory
    duration = compute_linear_joint_move(positions, first.positions, limits, speed_fraction=0.3).duration
    # A time-optimal trajectory starts at full acceleration, which the lead-in reaches in a short last segment.
    ramp_time = 0.02
    states = zip(
        JointState.at_rest(positions),
        JointState.at_rest(first.positions),
        trajectory.get_state(slice(None)),
        strict=True,
    )
    times = np.r_[0.0, duration, duration + ramp_time + trajectory.times - trajectory.times[0]]
    joined = JointTrajectory(times, *map(np.vstack, states))
    return joined.scale_time(max(1.0, limits.compute_time_scale(joined)))
