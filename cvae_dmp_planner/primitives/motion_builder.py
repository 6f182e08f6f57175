"""Composes one motion from the adapted demonstration, a variant's force, a moving start and the via-points."""

from functools import cached_property

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.motion import Grasps, Motion
from cvae_dmp_planner.core.quaternions import conjugate, make_continuous, multiply, normalize
from cvae_dmp_planner.primitives.curve import MAX_CACHED_STEPS, Curve, get_uniform_phases
from cvae_dmp_planner.primitives.fitted_demonstration import FittedDemonstration
from cvae_dmp_planner.primitives.gripper_profile import adapt_gripper, truncate_grasps
from cvae_dmp_planner.primitives.offsets import compute_settling_offset, interpolate_offsets
from cvae_dmp_planner.primitives.orientation import (
    apply_rotation_offset,
    compute_end_rotations,
    compute_settling_rotation,
)
from cvae_dmp_planner.primitives.target import Target
from cvae_dmp_planner.primitives.via_timing import add_pause_anchors, choose_via_phases


class MotionBuilder:
    """A demonstration between a new start and goal, as a function of phase. `duration` is in s.

    Before via-points, its position is the adapted path, plus `curve @ weights` for each of `terms`, plus the
    settling offset.
    """

    def __init__(self, fitted: FittedDemonstration, start: Target, goal: Target, duration: float) -> None:
        self.fitted, self.start, self.goal, self.duration = fitted, start, goal, duration
        self.terms: list[tuple[Curve, Array]] = []

    @cached_property
    def path_term(self) -> tuple[Curve, Array]:
        """The adapted path, as a curve and its weights."""
        path = self.fitted.path
        return path.features, path.compute_weights(self.start.position, self.goal.position)

    def sample_positions(self, phases: Array) -> Array:
        """Return the positions (n, dimensions) at `phases` (n,), without the via-point offsets."""
        curve, weights = self.path_term
        positions = curve.evaluate(phases) @ weights
        for curve, weights in self.terms:
            positions += curve.evaluate(phases) @ weights
        if self.start.rates is not None:
            positions += compute_settling_offset(self.start.rates, self.duration, phases)[0]
        return positions

    def resolve_via_phases(self, via_points: list[Target]) -> Array:
        """Return the phase of each via-point: the requested one, or the one that deforms the motion least."""
        requested_phases = [via.phase for via in via_points]
        if None not in requested_phases:
            return np.array(requested_phases)
        return choose_via_phases(
            requested_phases,
            lambda phases: (
                self._compute_via_offsets(via_points, phases),
                self._compute_free_phase(via_points, phases),
            ),
            self.fitted.pauses,
        )

    def sample(
        self, steps: int, via_points: list[Target], via_phases: Array, apply_via_offsets: bool = True
    ) -> Motion:
        """Sample the motion at `steps` uniform times.

        `apply_via_offsets` is false if `terms` meet the via-points.
        """
        phases, duration = get_uniform_phases(steps), self.duration
        path, position_targets = self.fitted.path, via_points if apply_via_offsets else []
        has_offsets = self.terms or position_targets or self.start.rates is not None
        if path.has_axis_features and not has_offsets and steps <= MAX_CACHED_STEPS:
            states = path.sample_states(self.start.position, self.goal.position, steps, duration)
        else:
            states = self._sample_states(steps, position_targets, via_phases)
        orientations = angular_velocities = angular_accelerations = gripper = None
        if self.fitted.orientation is not None:
            offset = self._compute_orientation_offset(self.fitted.orientation, steps, via_points, via_phases)
            orientations, first_derivatives, second_derivatives = apply_rotation_offset(
                self.fitted.orientation, offset
            )
            angular_velocities = first_derivatives / duration
            angular_accelerations = second_derivatives / duration**2
        grasps: Grasps = ()
        if self.fitted.gripper is not None:
            gripper = self._sample_gripper(self.fitted.gripper, steps, via_points, via_phases)
            if self.fitted.grasps:
                grasps = truncate_grasps(self.fitted.grasps, self.fitted.gripper, gripper)
        return Motion(
            phases * duration,
            states[0],
            states[1],
            states[2],
            via_phases,
            orientations,
            angular_velocities,
            angular_accelerations,
            gripper,
            grasps=grasps,
        )

    def _sample_states(self, steps: int, via_points: list[Target], via_phases: Array) -> Array:
        """Return the positions, velocities and accelerations (3, steps, dimensions), with every term and offset."""
        (curve, weights), phases = self.path_term, get_uniform_phases(steps)
        derivatives = curve.sample_derivatives(steps) @ weights
        for curve, weights in self.terms:
            derivatives += curve.sample_derivatives(steps) @ weights
        if self.start.rates is not None:
            derivatives += compute_settling_offset(self.start.rates, self.duration, phases)
        if via_points:
            offsets = np.zeros((len(via_points) + 2, derivatives.shape[2]))
            offsets[1:-1] = [via.position for via in via_points]
            offsets[1:-1] -= self.sample_positions(via_phases)
            derivatives += self._interpolate_offsets(via_phases, offsets, phases)
        derivatives[1] *= 1 / self.duration
        derivatives[2] *= 1 / self.duration**2
        return derivatives

    def _compute_free_phase(self, via_points: list[Target], phases: Array) -> Array:
        """Return the phase distance (via-points, phases) to the nearest fixed segment. This class has none."""
        return np.full((len(via_points), len(phases)), np.inf)

    def _add_fixed_anchors(self, anchors: Array, offsets: Array, is_rotation: bool) -> tuple[Array, Array]:
        """Add the anchors that keep fixed segments in place. This class has none."""
        return anchors, offsets

    def _interpolate_offsets(
        self, via_phases: Array, offsets: Array, phases: Array, is_rotation: bool = False
    ) -> Array:
        anchors, offsets = self._add_fixed_anchors(
            np.array([0.0, *via_phases.tolist(), 1.0]), offsets, is_rotation
        )
        if len(self.fitted.pauses):
            anchors, offsets = add_pause_anchors(anchors, offsets, self.fitted.pauses)
        return interpolate_offsets(anchors, offsets, phases)

    def _compute_via_offsets(self, via_points: list[Target], phases: Array) -> Array:
        """Return the offsets (via-points, phases, axes) from the motion.

        One radian counts as half the path's size.
        """
        offsets = np.array([via.position for via in via_points])[:, None] - self.sample_positions(phases)
        curve = self.fitted.orientation
        oriented_indices = [index for index, via in enumerate(via_points) if via.orientation is not None]
        if curve is None or not oriented_indices:
            return offsets
        first, last = self._compute_end_rotations(curve)
        current = multiply(first + phases[:, None] * (last - first), curve.evaluate(phases))
        targets = np.array([via_points[index].orientation for index in oriented_indices])[:, None]
        remaining = normalize(multiply(targets, conjugate(current)))
        rotation_offsets = np.zeros((*offsets.shape[:2], 3))
        rotation_offsets[oriented_indices] = (
            np.copysign(max(self.fitted.path.size, 1e-3), remaining[..., 3:]) * remaining[..., :3]
        )
        return np.concatenate([offsets, rotation_offsets], axis=2)

    def _compute_end_rotations(self, curve: Curve) -> Array:
        assert self.start.orientation is not None and self.goal.orientation is not None
        return compute_end_rotations(curve, self.start.orientation, self.goal.orientation)

    def _compute_orientation_offset(
        self, curve: Curve, steps: int, via_points: list[Target], via_phases: Array
    ) -> Array:
        offsets, phases = self._compute_end_rotations(curve), get_uniform_phases(steps)
        rates = self.start.angular_rates
        oriented_indices = [index for index, via in enumerate(via_points) if via.orientation is not None]
        anchors = via_phases[oriented_indices]
        if oriented_indices:
            targets = np.array([via_points[index].orientation for index in oriented_indices])
            via_rotations = normalize(multiply(targets, conjugate(curve.evaluate(anchors))))
            offsets = make_continuous(np.vstack([offsets[0], via_rotations, offsets[1]]))
            if rates is not None:
                offsets[1:-1] -= compute_settling_rotation(rates, offsets[0], self.duration, anchors)[0]
        derivatives = self._interpolate_offsets(anchors, offsets, phases, is_rotation=True)
        if rates is None:
            return derivatives
        return derivatives + compute_settling_rotation(rates, offsets[0], self.duration, phases)

    def _sample_gripper(self, curve: Curve, steps: int, via_points: list[Target], via_phases: Array) -> Array:
        waypoints = zip([0.0, *via_phases, 1.0], [self.start, *via_points, self.goal], strict=True)
        targets = {phase: target.gripper for phase, target in waypoints if target.gripper is not None}
        return adapt_gripper(curve, self.fitted.gripper_moves, list(targets), list(targets.values()), steps)
