"""Retimes a motion to a constant tool speed, on the same path."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicSpline, make_interp_spline

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.motion import Motion
from cvae_dmp_planner.core.quaternions import IDENTITY
from cvae_dmp_planner.primitives.curve import DEGREE, Curve, get_uniform_phases
from cvae_dmp_planner.primitives.orientation import apply_rotation_offset
from cvae_dmp_planner.primitives.phase_map import PhaseMap
from cvae_dmp_planner.primitives.speed_profile import TimedPath, compute_speed_profile

DENSE_STEP_COUNT = 199 * 40 + 1  # Chosen via-point phases are among these samples.


def retime_to_speed(dense: Motion, speed: float, steps: int) -> Motion:
    """Return `steps` samples of the path of `dense` at `speed` in m/s. All phases refer to the new timing."""
    profile = compute_speed_profile(
        TimedPath(dense.times, dense.positions, dense.orientations, dense.gripper), speed
    )
    duration, phases = float(profile.times[-1]), get_uniform_phases(steps)
    sites, sources = profile.times / duration, profile.source_times / dense.duration
    phase_map = PhaseMap(sources, sites)
    # The via-points become interpolation sites, so that they stay exact.
    via_phases = phase_map.map_phases(dense.via_phases)
    is_kept = np.abs(sites[:, None] - via_phases).min(axis=1, initial=1.0) > 0.3 * sites[1]
    is_kept[[0, -1]] = True
    all_sites, order = np.unique(np.r_[sites[is_kept], via_phases], return_index=True)
    source_times = np.r_[sources[is_kept], dense.via_phases][order] * dense.duration

    def fit_curve(values: Array) -> Curve:
        at_rest = [(derivative, np.zeros(values.shape[1])) for derivative in (1, 2)]
        samples = CubicSpline(dense.times, values)(source_times)
        spline = make_interp_spline(all_sites, samples, DEGREE, bc_type=(at_rest, at_rest))
        return Curve(spline.t, spline.c)

    positions, velocities, accelerations = fit_curve(dense.positions).sample_derivatives(steps)
    motion = replace(
        dense,
        times=phases * duration,
        positions=positions.copy(),
        velocities=velocities / duration,
        accelerations=accelerations / duration**2,
        via_phases=via_phases,
        visits=phase_map.map_segments(dense.visits),
        grasps=phase_map.map_grasps(dense.grasps),
    )
    if dense.gripper is not None:
        gripper = np.interp(np.interp(phases, all_sites, source_times), dense.times, dense.gripper)
        motion = replace(motion, gripper=gripper)
    if dense.orientations is None:
        return motion
    offset = np.zeros((3, steps, 4))
    offset[0] = IDENTITY
    orientations, first, second = apply_rotation_offset(fit_curve(dense.orientations), offset)
    return replace(
        motion,
        orientations=orientations,
        angular_velocities=first / duration,
        angular_accelerations=second / duration**2,
    )
