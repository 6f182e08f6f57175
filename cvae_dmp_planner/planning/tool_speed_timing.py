"""Retimes a trajectory to a requested tool speed, or says where the arm cannot hold it."""

import math

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.quaternions import make_continuous
from cvae_dmp_planner.errors import LimitError
from cvae_dmp_planner.planning.resolution import MAX_PATH_ERROR, TooFewStepsError
from cvae_dmp_planner.planning.time_parameterization import fit_quintic_spline
from cvae_dmp_planner.planning.tool_path import ToolPath, compute_pose_errors
from cvae_dmp_planner.primitives.constant_speed import DENSE_STEP_COUNT
from cvae_dmp_planner.primitives.speed_profile import SpeedProfile, TimedPath, compute_speed_profile
from cvae_dmp_planner.robot.limits import Limits
from cvae_dmp_planner.robot.poses import quaternion_of
from cvae_dmp_planner.robot.trajectory import JointTrajectory

RAMP_FACTORS = (1.0, 2.0, 4.0)
LIMIT_FRACTION = 0.995
MAX_SLOWDOWN, SPEED_TOLERANCE = 1.01, 0.02
MAX_SPEED_REDUCTIONS = 12


class ToolSpeedError(LimitError):
    """The arm cannot hold the requested tool speed on the task's path."""


class ToolSpeedTiming:
    """Retimes `trajectory`, which is at `phases` (points,) of `path`, and keeps its pace up to `retreat_phase`."""

    def __init__(
        self, trajectory: JointTrajectory, phases: Array, path: ToolPath, limits: Limits, retreat_phase: float
    ) -> None:
        self._source, self._phases, self._path, self._limits = trajectory, phases, path, limits
        times = np.linspace(0.0, trajectory.duration, max(DENSE_STEP_COUNT, len(phases)))
        poses = limits.kinematics.compute_tool_poses(trajectory.sample_positions(times))
        openings = (
            None if path.openings is None else np.interp(self._get_phases(times), path.phases, path.openings)
        )
        slow_until = float(np.interp(retreat_phase, phases, trajectory.times))
        self._timed_path = TimedPath(
            times, poses[:, :3, 3], make_continuous(quaternion_of(poses)), openings, slow_until
        )

    def retime_trajectory(self, speed: float, step_count: int | None) -> tuple[JointTrajectory, Array]:
        """Return the trajectory at `speed` in m/s and its phases, or raise a ToolSpeedError."""
        profile, trajectory, time_scale = self._fit_trajectory(speed)
        if time_scale > MAX_SLOWDOWN:
            raise self._build_error(speed, profile, trajectory, time_scale)
        if step_count:
            trajectory = self._resample_trajectory(profile, trajectory, step_count)
            time_scale = self._limits.compute_time_scale(trajectory) / LIMIT_FRACTION
            if time_scale > MAX_SLOWDOWN:
                raise TooFewStepsError(
                    f"steps={step_count} cannot hold tool_speed within the limits; increase steps"
                )
        phases = self._get_phases(np.interp(trajectory.times, profile.times, profile.source_times))
        # A small slope keeps the phases strictly increasing.
        phases = (1 - 1e-9) * phases + 1e-9 * np.linspace(phases[0], phases[-1], len(phases))
        return trajectory.scale_time(max(time_scale, 1.0)), phases

    def _get_phases(self, source_times: Array) -> Array:
        return np.interp(source_times, self._source.times, self._phases)

    def _fit_trajectory(self, speed: float) -> tuple[SpeedProfile, JointTrajectory, float]:
        """Return the result with the shortest ramps that keep the limits, and the time scale that it still needs."""
        for ramp_factor in RAMP_FACTORS:
            profile = compute_speed_profile(self._timed_path, speed, ramp_factor)
            trajectory = fit_quintic_spline(
                profile.times, self._source.sample_positions(profile.source_times)
            )
            if (time_scale := self._limits.compute_time_scale(trajectory) / LIMIT_FRACTION) <= MAX_SLOWDOWN:
                break
        return profile, trajectory, time_scale

    def _resample_trajectory(
        self, profile: SpeedProfile, fine: JointTrajectory, step_count: int
    ) -> JointTrajectory:
        times, kinematics = np.linspace(0.0, fine.duration, step_count), self._limits.kinematics
        coarse = fit_quintic_spline(times, fine.sample_positions(times))
        states = coarse.sample_states(fine.times)
        errors = compute_pose_errors(*map(kinematics.compute_tool_poses, (states.positions, fine.positions)))
        actual, expected = (
            np.linalg.norm(kinematics.compute_tool_velocities(joints.positions, joints.velocities), axis=1)
            for joints in (states, fine)
        )
        is_off = np.abs(actual - expected) > (SPEED_TOLERANCE - (MAX_SLOWDOWN - 1)) * expected
        if errors.max() > MAX_PATH_ERROR or (is_off & profile.is_cruising).any():
            raise TooFewStepsError(
                f"steps={step_count} cannot hold tool_speed on the path; increase or omit steps"
            )
        return coarse

    def _build_error(
        self, speed: float, profile: SpeedProfile, trajectory: JointTrajectory, time_scale: float
    ) -> ToolSpeedError:
        limits, extremes = self._limits, trajectory.extremes
        tool_ratios = limits.compute_tool_speed_ratios(trajectory.positions, trajectory.velocities)[:-1]
        ratios = np.c_[
            extremes.speed / limits.max_velocities,
            np.sqrt(extremes.acceleration / limits.max_accelerations),
            tool_ratios,
        ]
        row, column = np.unravel_index(ratios.argmax(), ratios.shape)
        names = [
            f"the {kind} limit of {name}"
            for kind in ("speed", "acceleration")
            for name in limits.kinematics.joint_names
        ]
        location = self._path.describe_location(float(self._get_phases(profile.source_times)[row]))
        possible = self._find_possible_speed(speed, time_scale)
        return ToolSpeedError(
            f"tool_speed={speed:g} m/s cannot be held: {location} exceeds {[*names, 'max_tool_speed'][column]}"
            + (f"; {possible:g} m/s is possible" if possible else "")
        )

    def _find_possible_speed(self, speed: float, time_scale: float) -> float | None:
        """Return a speed of two digits that keeps the limits. The ramps depend on it, so each one is tried."""
        for _ in range(MAX_SPEED_REDUCTIONS):
            speed *= MAX_SLOWDOWN / time_scale
            unit = 10.0 ** (math.floor(math.log10(speed)) - 1)
            speed = float(f"{math.floor(speed / unit) * unit:.2g}")
            if (time_scale := self._fit_trajectory(speed)[2]) <= MAX_SLOWDOWN:
                return speed
        return None
