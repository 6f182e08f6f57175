"""Demonstrations on the phase of a reference, and their mean."""

from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import resample_linear
from cvae_dmp_planner.core.motion import Motion
from cvae_dmp_planner.core.quaternions import conjugate, multiply, normalize
from cvae_dmp_planner.learning.alignment import SAMPLE_COUNT, align_motions, smooth_rows
from cvae_dmp_planner.primitives.curve import Curve, compute_control_phases, get_uniform_phases, refine_knots
from cvae_dmp_planner.primitives.fitted_demonstration import FittedDemonstration
from cvae_dmp_planner.primitives.path import Path

_SMOOTHING = 0.012  # of the time in motion
_SLOW_SPEED = 0.3  # of the mean speed
_ROTATION_RADIUS = 0.1  # of the path's size


@dataclass(frozen=True, eq=False)
class AlignedMotions:
    """Motions at the SAMPLE_COUNT uniform phases of `reference`. Every array starts with (motions, samples).

    `phases` are each motion's own. `rotations` are rotation vectors in rad from the reference's orientation.
    """

    reference: Motion
    phases: Array
    positions: Array
    rotations: Array | None
    openings: Array | None


def align_to_reference(reference: Motion, motions: list[Motion]) -> AlignedMotions:
    """Align `motions`, which have SAMPLE_COUNT steps, the channels of `reference`, and its ends and objects."""
    phases, uniform = align_motions(reference, motions), get_uniform_phases(SAMPLE_COUNT)

    def resample_channel(name: str) -> Array:
        channels = (getattr(motion, name).reshape(SAMPLE_COUNT, -1) for motion in motions)
        return np.array(
            [resample_linear(row, uniform, values) for row, values in zip(phases, channels, strict=True)]
        )

    rotations = None
    if reference.orientations is not None:
        relative = normalize(multiply(resample_channel("orientations"), conjugate(reference.orientations)))
        relative *= np.copysign(1.0, relative[:, :1, 3:])
        # Unlike SciPy's, these angles continue beyond a half turn.
        sines = np.linalg.norm(relative[..., :3], axis=2, keepdims=True) + 1e-300
        rotations = relative[..., :3] * (2 * np.arctan2(sines, relative[..., 3:]) / sines)
    openings = None if reference.gripper is None else resample_channel("gripper")[..., 0]
    return AlignedMotions(reference, phases, resample_channel("positions"), rotations, openings)


def compute_mean_fit(fitted: FittedDemonstration, aligned: AlignedMotions) -> FittedDemonstration:
    """Return the mean of `aligned`, whose reference is `fitted`. It has the reference's timing and pauses."""
    reference, mean = aligned.reference, copy(fitted)
    speeds = np.linalg.norm(reference.velocities, axis=1)
    position = refine_knots(fitted.path.curve)
    offsets = _smooth_offsets(aligned.positions.mean(axis=0) - reference.positions, speeds, position)
    mean.path = Path(Curve(position.knots, position.controls + offsets))
    if fitted.orientation and aligned.rotations is not None and reference.angular_velocities is not None:
        radius, orientation = _ROTATION_RADIUS * fitted.path.size + 1e-6, refine_knots(fitted.orientation)
        speeds = np.hypot(speeds, radius * np.linalg.norm(reference.angular_velocities, axis=1))
        vectors = _smooth_offsets(aligned.rotations.mean(axis=0), speeds, orientation)
        half_angles = np.linalg.norm(vectors, axis=1, keepdims=True) / 2
        quaternions = np.c_[vectors * np.sinc(half_angles / np.pi) / 2, np.cos(half_angles)]
        mean.orientation = Curve(orientation.knots, multiply(quaternions, orientation.controls))
    if fitted.gripper and aligned.openings is not None:
        mean.gripper = _compute_mean_gripper(fitted.gripper, fitted.gripper_moves, aligned.openings)
    mean.start, mean.goal = mean.build_end_targets()
    return mean


def _smooth_offsets(offsets: Array, speeds: Array, curve: Curve) -> Array:
    """Return smoothed `offsets` (SAMPLE_COUNT, k) at the controls of `curve`. They are constant at zero `speeds`."""
    rates = speeds**2 / (speeds**2 + (_SLOW_SPEED * speeds.mean()) ** 2 + 1e-300) + 1e-12
    clock, uniform = np.r_[0.0, np.cumsum(rates[1:] + rates[:-1])], get_uniform_phases(SAMPLE_COUNT)
    clock /= clock[-1]
    smoothed = smooth_rows(resample_linear(uniform, clock, offsets), _SMOOTHING * SAMPLE_COUNT)
    control_clock = np.interp(compute_control_phases(curve.knots), uniform, clock)
    control_clock[:3], control_clock[-3:] = 0.0, 1.0
    return CubicSpline(uniform, smoothed)(control_clock)


def _compute_mean_gripper(curve: Curve, moves: Array, openings: Array) -> Curve:
    """Average the levels between `moves`, not the moves themselves, which would blur them."""
    uniform, phases = get_uniform_phases(SAMPLE_COUNT), compute_control_phases(curve.knots)
    differences = openings - curve.evaluate(uniform)
    edges = np.rint(np.r_[0.0, moves.ravel(), 1.0] * (SAMPLE_COUNT - 1)).astype(int).reshape(-1, 2)
    levels = [np.median(differences[:, min(span) : max(span) + 1], axis=1).mean() for span in edges]
    controls = curve.controls + levels[0]
    for (begin, end), change in zip(moves, np.diff(levels), strict=True):
        before, after = curve.evaluate([begin, end])
        fractions = np.clip((curve.controls - before) / (after - before), 0.0, 1.0)
        controls += change * np.where(phases < begin, 0.0, np.where(phases > end, 1.0, fractions))
    return Curve(curve.knots, np.clip(controls, 0.0, 1.0))
