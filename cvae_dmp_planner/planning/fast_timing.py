"""Retimes a trajectory for a requested duration that the demonstrated pace cannot meet within the limits."""

from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import convolve1d

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import resample_linear
from cvae_dmp_planner.planning.path_smoothing import SmoothedPath, smooth_joint_path
from cvae_dmp_planner.planning.resolution import TooFewStepsError
from cvae_dmp_planner.planning.time_optimal import (
    TimeOptimalPath,
    compute_step_durations,
    sample_path_parameter,
)
from cvae_dmp_planner.planning.time_parameterization import LIMIT_FRACTION, fit_quintic_spline
from cvae_dmp_planner.planning.tool_path import ToolPath, compute_pose_errors
from cvae_dmp_planner.primitives.offsets import interpolate_offsets
from cvae_dmp_planner.primitives.spline_fitting import find_runs
from cvae_dmp_planner.robot.limits import Limits
from cvae_dmp_planner.robot.trajectory import JointTrajectory

# Together they are below 1 mm: the tube of the path, the time filter's error, and that of the points.
SMOOTHING_TOLERANCE, RESAMPLING_TOLERANCE = 0.0007, 0.0001  # m
FILTER_STEP, FILTER_WIDTH = 0.002, 19  # s, and samples
POINT_SPACING, MAX_POINT_COUNT = 0.008, 20_000  # s
GRIPPER_DWELL = 0.06  # s at rest, in which the executor waits for the fingers
MAX_GRIPPER_TRAVEL = 0.01  # m; the arm stops for a gripper move during which it moved less
PACE_FACTORS = (1.05, 1.15, 1.3, 1.6, 2.2, 4.0)


def retime_trajectory(
    trajectory: JointTrajectory, phases: Array, path: ToolPath, limits: Limits, steps: int | None
) -> tuple[JointTrajectory, Array]:
    """Return the smoothed `trajectory`, which is at `phases` (points,) of `path`, with its new phases.

    It keeps the demonstrated pace as far as the path's duration allows, and is time-optimal if that is too short.
    """
    target = path.duration * (1 - phases[0])
    times = np.interp(
        np.linspace(0, len(phases) - 1, 8 * len(phases)), np.arange(len(phases)), trajectory.times
    )
    dense_phases, via_phases = np.interp(times, trajectory.times, phases), [v.phase for v in path.via_points]
    pieces = []
    for begin, end in pairwise([phases[0], *_list_gripper_stops(path, phases[0]), 1.0]):
        piece_phases = np.r_[begin, dense_phases[(dense_phases > begin) & (dense_phases < end)], end]
        joints = trajectory.sample_positions(np.interp(piece_phases, phases, trajectory.times))
        pinned = np.array([phase for phase in via_phases if begin < phase < end])
        pieces.append(smooth_joint_path(limits.kinematics, joints, piece_phases, pinned, SMOOTHING_TOLERANCE))
    joints, new_phases = _sample_pieces(pieces, _choose_rates(pieces, limits, path.duration, target))
    times = np.arange(len(joints)) * FILTER_STEP
    joints += _compute_via_corrections(limits, path, joints, new_phases)
    count = steps or int(np.clip(times[-1] / POINT_SPACING, 200, MAX_POINT_COUNT))
    point_times = np.linspace(0.0, times[-1], count)
    result = fit_quintic_spline(point_times, CubicSpline(times, joints)(point_times))
    compute_poses = limits.kinematics.compute_tool_poses
    errors = compute_pose_errors(compute_poses(result.sample_positions(times)), compute_poses(joints))
    if errors.max() > RESAMPLING_TOLERANCE:
        raise TooFewStepsError(f"path error {errors.max() * 1000:.3g} mm with steps={count}; increase steps")
    scale = max(limits.compute_time_scale(result) / np.sqrt(LIMIT_FRACTION), target / result.duration)
    return result.scale_time(scale), np.interp(point_times, times, new_phases)


def _list_gripper_stops(path: ToolPath, first_phase: float) -> list[float]:
    if path.openings is None:
        return []
    stops = [
        float(path.phases[last])
        for first, last in find_runs(np.abs(np.diff(path.openings)) > 1e-4)
        if abs(path.openings[last] - path.openings[first]) > 0.05
        and np.linalg.norm(np.ptp(path.poses[first : last + 1, :3, 3], axis=0)) < MAX_GRIPPER_TRAVEL
    ]
    return [phase for phase in stops if first_phase < phase < 1]


def _choose_rates(pieces: list[SmoothedPath], limits: Limits, duration: float, target: float) -> list[Array]:
    """Return each piece's rates for the lowest multiple of the demonstrated pace that takes at most `target` s."""
    paths = [TimeOptimalPath(piece.joints, limits, LIMIT_FRACTION) for piece in pieces]
    paces = [1 / (duration * np.gradient(piece.phases) + 1e-12) for piece in pieces]

    def compute_rates(factor: float) -> tuple[list[Array], bool]:
        rates = [path.compute_rates(factor * pace) for path, pace in zip(paths, paces, strict=True)]
        total = sum(compute_step_durations(piece_rates).sum() + GRIPPER_DWELL for piece_rates in rates)
        return rates, bool(total <= target)

    fastest, is_possible = compute_rates(np.inf)
    for factor in PACE_FACTORS if is_possible else ():
        rates, is_fast_enough = compute_rates(factor)
        if is_fast_enough:
            return rates
    return fastest


def _sample_pieces(pieces: list[SmoothedPath], piece_rates: list[Array]) -> tuple[Array, Array]:
    """Return joints and phases at FILTER_STEP. The filter makes the acceleration continuous, and keeps its bounds."""
    rows = []
    for index, (piece, rates) in enumerate(zip(pieces, piece_rates, strict=True)):
        # The dwell follows each gripper move, and the filter needs half its width at rest at both ends.
        lead = GRIPPER_DWELL if index else FILTER_STEP * FILTER_WIDTH / 2
        tail = FILTER_STEP * (FILTER_WIDTH / 2 + 1 if index == len(pieces) - 1 else 1)
        times = np.arange(-lead, compute_step_durations(rates).sum() + tail, FILTER_STEP)
        parameters, grid = sample_path_parameter(rates, times), np.arange(len(rates), dtype=float)
        rows.append(
            np.c_[CubicSpline(grid, piece.joints)(parameters), np.interp(parameters, grid, piece.phases)]
        )
    samples, window = np.vstack(rows), np.hanning(FILTER_WIDTH + 2)[1:-1]
    joints = convolve1d(samples[:, :-1], window / window.sum(), axis=0, mode="nearest")
    first, last = samples[[0, -1], -1]
    # A small slope keeps the phases strictly increasing through each dwell.
    return joints, (1 - 1e-9) * samples[:, -1] + 1e-9 * np.linspace(first, last, len(samples))


def _compute_via_corrections(limits: Limits, path: ToolPath, joints: Array, phases: Array) -> Array:
    """Return joint offsets (n, joints) that restore the via-points, which the filter has moved slightly."""
    vias = [via for via in path.via_points if phases[0] < via.phase < phases[-1]]
    fractions, offsets = np.linspace(0.0, 1.0, len(joints)), np.zeros((len(vias) + 2, joints.shape[1]))
    anchors = np.interp([via.phase for via in vias], phases, fractions)
    for row, (via, point) in enumerate(
        zip(vias, resample_linear(anchors, fractions, joints), strict=True), 1
    ):
        poses = limits.kinematics.compute_tool_poses(point[None])
        poses[0, :3, 3] = via.position
        offsets[row] = limits.kinematics.solve_ik(poses, point).joints[0] - point
    return interpolate_offsets(np.r_[0.0, anchors, 1.0], offsets, fractions)[0]
