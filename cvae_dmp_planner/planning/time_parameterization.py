"""Assigns times to a joint path: the demonstrated ones where the limits allow, and longer ones elsewhere."""

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator, make_interp_spline
from scipy.ndimage import convolve1d, minimum_filter1d

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.planning.resolution import Resolution, TooFewStepsError
from cvae_dmp_planner.planning.tool_path import compute_pose_errors
from cvae_dmp_planner.robot.limits import RETREAT_SPEED_FRACTION, Limits
from cvae_dmp_planner.robot.model import Robot
from cvae_dmp_planner.robot.trajectory import JointTrajectory

# Plans use this fraction of each limit, which leaves a reserve for splicing and braking.
LIMIT_FRACTION = 0.95
# The fraction of an acceleration limit that is reserved for changes of the time scaling.
RATE_CHANGE_FRACTION = 0.25
# The time scaling is smoothed over this fraction of the path.
SMOOTHING_WINDOW = 0.06
EASING_TIME = 0.4  # s


def parameterize_joint_path(
    robot: Robot, duration: float, joints: Array, resolution: Resolution, retreat_count: int = 0
) -> JointTrajectory:
    """Return a trajectory through `joints` (samples, joints), which are uniform over `duration` in s.

    The first `retreat_count` samples keep the retreat speed. Raise TooFewStepsError if the path error exceeds
    the resolution's tolerance.
    """
    stride = (len(joints) - 1) // (resolution.step_count - 1)
    times = parameterize_time(np.linspace(0.0, duration, len(joints)), joints, robot.limits, retreat_count)
    trajectory = fit_quintic_spline(times[::stride], joints[::stride])
    between = slice(1, None, 2 if stride == 2 else 1)
    reached = robot.kinematics.compute_tool_poses(trajectory.sample_positions(times[between]))
    errors = compute_pose_errors(reached, robot.kinematics.compute_tool_poses(joints[between]))
    if (time_scale := robot.limits.compute_time_scale(trajectory) / np.sqrt(LIMIT_FRACTION)) > 1:
        trajectory = trajectory.scale_time(time_scale)
    if (error := errors.max()) > resolution.path_tolerance:
        raise TooFewStepsError(
            f"path error {error * 1000:.3g} mm exceeds {resolution.path_tolerance * 1000:.1f} mm "
            f"with steps={resolution.step_count}; increase steps"
        )
    return trajectory


def ease_into_path(joints: Array, phases: Array, duration: float) -> tuple[Array, Array, float]:
    """Start from rest at the first of `joints`, which belong to the last `phases` of a motion of `duration` s.

    Return as many phases and joints as `phases` has, uniform in time, and their duration.
    """
    known = phases[-len(joints) :]
    remaining = (1 - known[0]) * duration
    ramp = min(EASING_TIME, remaining / 2)
    times = np.linspace(0.0, remaining + ramp / 2, len(phases))
    eased = np.where(times < ramp, times**3 / ramp**2 * (1 - times / (2 * ramp)), times - ramp / 2)
    new_phases = np.append(known[0] + eased[:-1] / duration, 1.0)
    return new_phases, CubicSpline(known, joints)(new_phases), float(times[-1])


def fit_quintic_spline(times: Array, positions: Array) -> JointTrajectory:
    """Return the rest-to-rest trajectory of minimum jerk through `positions` (n, joints) at `times` (n,) in s."""
    at_rest = [(order, np.zeros(positions.shape[1])) for order in (1, 2)]
    spline = make_interp_spline(
        times, positions - positions[0], k=5, bc_type=(at_rest, at_rest), check_finite=False
    )
    velocities, accelerations = spline(times, 1), spline(times, 2)
    velocities[[0, -1]] = accelerations[[0, -1]] = 0.0
    return JointTrajectory(times, positions, velocities, accelerations)


def parameterize_time(times: Array, positions: Array, limits: Limits, retreat_count: int = 0) -> Array:
    """Return new times (n,) in s for `positions` (n, joints) at uniform `times`, longer only near a violation.

    With x the square of the playback rate, a joint moves at q' sqrt(x) and accelerates at q'' x + q' x' / 2,
    which bounds x and its slope. The first `retreat_count` samples keep the retreat speed.
    """
    step = times[1] - times[0]
    velocities = np.gradient(positions, step, axis=0)
    speed_ratios = (np.abs(velocities) / limits.max_velocities).max(axis=1) / LIMIT_FRACTION
    speed_ratios[:retreat_count] /= RETREAT_SPEED_FRACTION * LIMIT_FRACTION
    speed_ratios = np.maximum(
        speed_ratios, limits.compute_tool_speed_ratios(positions, velocities) / LIMIT_FRACTION
    )
    accelerations = np.gradient(velocities, step, axis=0)
    acceleration_ratios = (np.abs(accelerations) / limits.max_accelerations).max(axis=1) / LIMIT_FRACTION
    if max(speed_ratios.max(), acceleration_ratios.max()) <= 1:
        return times
    squared_rates = 1 / np.maximum(
        1.0, np.maximum(speed_ratios**2, acceleration_ratios / (1 - RATE_CHANGE_FRACTION))
    )
    # The forward and backward passes that bound the slope are running minima.
    stopping_times = (np.abs(velocities) / limits.max_accelerations).max(axis=1)
    max_change = np.cumsum(
        np.minimum(
            2 * RATE_CHANGE_FRACTION * LIMIT_FRACTION * step / (stopping_times + 1e-12), 4 * squared_rates
        )
    )
    squared_rates = np.minimum.accumulate(squared_rates - max_change) + max_change
    squared_rates = np.minimum.accumulate((squared_rates + max_change)[::-1])[::-1] - max_change
    # A minimum filter before the smoothing keeps the smoothed rate under the bound.
    width = 2 * max(1, round(SMOOTHING_WINDOW * len(times) / 2)) + 1
    window = np.hanning(width + 2)[1:-1]
    log_rates = minimum_filter1d(np.log(np.maximum(squared_rates, 1e-12)) / 2, width, mode="nearest")
    time_scales = np.exp(-convolve1d(log_rates, window / window.sum(), mode="nearest"))
    return np.append(0.0, np.cumsum(time_scales[1:] + time_scales[:-1]) * step / 2)


def compute_linear_joint_move(
    start: Array, end: Array, limits: Limits, speed_fraction: float = 0.5, min_duration: float = 0.1
) -> JointTrajectory:
    """Return the rest-to-rest line between positions (joints,), at `speed_fraction` of the fastest allowed."""
    line = JointTrajectory.from_line(start, end)
    return line.scale_time(max(limits.compute_time_scale(line) / speed_fraction, min_duration))


def estimate_velocities(times: Array, positions: Array) -> Array:
    """Estimate rest-to-rest velocities (n, joints) for `positions`. A joint stops where it reverses."""
    velocities = PchipInterpolator(times, positions)(times, 1)
    velocities[[0, -1]] = 0.0
    return velocities


def estimate_accelerations(times: Array, velocities: Array) -> Array:
    """Estimate accelerations (n, joints) for `velocities` at `times` (n,) in s."""
    accelerations = np.gradient(velocities, times, axis=0)
    # A quintic segment is constant only if both of its ends have zero acceleration too.
    is_pause = (velocities[1:] == 0) & (velocities[:-1] == 0)
    accelerations[1:][is_pause] = accelerations[:-1][is_pause] = 0.0
    return accelerations
