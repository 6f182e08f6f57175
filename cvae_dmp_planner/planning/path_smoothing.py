"""Removes an operator's jerks from a joint path, within a tube around the tool's path."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import resample_linear
from cvae_dmp_planner.planning.tool_path import POSE_ERROR_WEIGHTS
from cvae_dmp_planner.robot.kinematics import Kinematics

SPACING = 0.001  # rad of joint travel between samples
SAMPLE_COUNT_RANGE = (8, 12_000)
SMOOTHING_LENGTH = 0.06  # rad; the weights shorten it wherever the tube would be left
MAX_ITERATIONS = 40
MAX_SHIFT = 10  # samples along the path, by which a small overshoot and its correction may be removed
PINNED_WEIGHT = 1e3


@dataclass(frozen=True)
class SmoothedPath:
    """`joints` (n, joints) in rad at uniform steps of the original's length, and the original's `phases` (n,)."""

    joints: Array
    phases: Array


def smooth_joint_path(
    kinematics: Kinematics, joints: Array, phases: Array, pinned_phases: Array, tolerance: float
) -> SmoothedPath:
    """Return a path of little curvature whose tool stays within `tolerance` in m of that of `joints` (n, joints).

    It is a Whittaker smoother over the arc length. A sample's weight grows until it is inside the tube. The ends
    and the samples at `pinned_phases` stay.
    """
    lengths = np.append(0.0, np.linalg.norm(np.diff(joints, axis=0), axis=1).cumsum() + 1e-12 * phases[1:])
    count = int(np.clip(lengths[-1] / SPACING, *SAMPLE_COUNT_RANGE))
    grid = np.linspace(0.0, lengths[-1], count)
    original, grid_phases = resample_linear(grid, lengths, joints), np.interp(grid, lengths, phases)
    grid_phases[[0, -1]] = phases[[0, -1]]
    points = _compute_tool_points(kinematics, original)
    weights = np.full(count, min((grid[1] / SMOOTHING_LENGTH) ** 4 + 1e-9, 1.0))
    weights[np.searchsorted(grid_phases, [phases[0], *pinned_phases, phases[-1]]).clip(max=count - 1)] = (
        PINNED_WEIGHT
    )
    rows = np.ones(count - 2)  # of the second-difference matrix D; `bands` is D'D
    bands = np.array(
        [np.pad(rows, (2, 0)), np.pad(np.convolve(rows, [-2, -2]), (1, 0)), np.convolve(rows, [1, 4, 1])]
    )
    smoothed = original
    for _ in range(MAX_ITERATIONS):
        system = bands + np.outer([0, 0, 1], weights)
        candidate = original[0] + solveh_banded(
            system, weights[:, None] * (original - original[0]), check_finite=False
        )
        ratios = _measure_deviations(_compute_tool_points(kinematics, candidate), points) / tolerance
        if ratios.max() <= 1:
            smoothed = candidate
            break
        weights *= np.clip(ratios / 0.85, 1.0, 3.0) ** 3
    smoothed[[0, -1]] = joints[[0, -1]]
    return SmoothedPath(smoothed, grid_phases)


def _compute_tool_points(kinematics: Kinematics, joints: Array) -> Array:
    """Return the tool poses as points (n, 12), whose distances are in m."""
    return (kinematics.compute_tool_poses(joints)[:, :3] * POSE_ERROR_WEIGHTS).reshape(len(joints), -1)


def _measure_deviations(candidate: Array, original: Array) -> Array:
    """Bound the distance (n,) from each original point to the candidate's curve, near the same index."""
    indices, errors, tangents = np.arange(len(original)), original - candidate, np.gradient(candidate, axis=0)
    shifts = np.einsum("nd,nd->n", errors, tangents) / (np.einsum("nd,nd->n", tangents, tangents) + 1e-18)
    nearest = resample_linear(indices + shifts.clip(-MAX_SHIFT, MAX_SHIFT), indices.astype(float), candidate)
    return np.minimum(np.linalg.norm(errors, axis=1), np.linalg.norm(original - nearest, axis=1))
