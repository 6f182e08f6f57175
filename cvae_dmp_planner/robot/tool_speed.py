"""The peak speed of the fingertip point along a joint trajectory."""

import numpy as np

from cvae_dmp_planner.robot.kinematics import Kinematics
from cvae_dmp_planner.robot.trajectory import JointTrajectory

# Over this joint travel, a quartic in time approximates the tool velocity.
INTERVAL_TRAVEL = 0.3  # rad, of all joints together
MAX_INTERVALS = 200  # of one segment
KNOTS = np.linspace(0.0, 1.0, 5)
KNOTS_TO_SAMPLES = np.vander(np.linspace(0.0, 1.0, 33), 5) @ np.linalg.inv(np.vander(KNOTS))
INTERVALS_PER_CHUNK = 1024


def compute_peak_tool_speed(kinematics: Kinematics, trajectory: JointTrajectory) -> tuple[float, float]:
    """Return the peak speed in m/s, also between the points, and its approximate time in s."""
    times = trajectory.times
    travels = trajectory.extremes.speed.sum(axis=1) * np.diff(times)
    interval_counts = np.append(0, np.clip(np.ceil(travels / INTERVAL_TRAVEL), 1, MAX_INTERVALS).cumsum())
    peak = (0.0, float(times[0]))
    for begin in range(0, int(interval_counts[-1]), INTERVALS_PER_CHUNK):
        indices = np.arange(begin, min(begin + INTERVALS_PER_CHUNK, interval_counts[-1]))
        knots = np.interp(indices[:, None] + KNOTS, interval_counts, times)
        positions, velocities, _ = trajectory.sample_states(knots.ravel())
        sampled = KNOTS_TO_SAMPLES @ kinematics.compute_tool_velocities(positions, velocities).reshape(
            -1, 5, 3
        )
        speeds = np.sqrt(np.einsum("pka,pka->pk", sampled, sampled).max(axis=1))
        peak = max(peak, (float(speeds.max()), float(knots[speeds.argmax(), 0])))
    return peak
