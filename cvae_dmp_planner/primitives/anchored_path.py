"""A path whose object segments move rigidly with their objects, while the free segments absorb the change.

Each free segment is adapted as `Path` adapts a whole motion. Near an object segment its direction rotates
with the object and the adaptation fades out, so the velocity stays continuous. The result is linear in fixed
features.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Self, override

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.core.motion import ObjectSegment
from cvae_dmp_planner.primitives.curve import (
    DEGREE,
    MAX_REFINED_SPAN,
    Curve,
    interpolate_curve,
    subdivide_knots,
)
from cvae_dmp_planner.primitives.path import MAX_STRETCH, Path

_MIN_FREE_SPAN, _SHORT_FREE_SPAN = 0.001, 0.14
# The fraction of a free segment's duration over which an adjacent object segment fades out.
_FADE_FRACTION = 0.25
_COMMON_MOTION_TOLERANCE = 0.05  # m


class AnchoredPath(Path):
    """The demonstrated path until `transform_segments` moves it.

    A segment from the start or to the end sets the start or the goal.
    """

    has_axis_features = False

    def __init__(self, path: Path, segments: Sequence[ObjectSegment]) -> None:
        edges = [phase for segment in segments for phase in (segment.approach, segment.leave)]
        super().__init__(_refine_knots(path.curve, np.reshape([0.0, *edges, 1.0], (-1, 2))), path.clock)
        controls, knots = self.curve.controls, self.curve.knots
        steps = np.diff(controls, axis=0, prepend=controls[:1])
        step_phases = sliding_window_view(knots[:-1], DEGREE + 1)[: len(controls)].mean(axis=1)
        # Steps alternate between free segments (even) and object segments (odd).
        part_indices, bounds = np.searchsorted(edges, step_phases), np.reshape([0.0, *edges, 1.0], (-1, 2))
        lengths = np.linalg.norm(steps, axis=1)
        segment_weights = np.array(
            [part_indices == 2 * index + 1 for index in range(len(segments))], dtype=float
        )
        distributions, limits, travel_weights = [], [], []
        for index in range(len(segments) + 1):
            is_free = part_indices == 2 * index
            fractions = (step_phases - bounds[index, 0]) / max(np.ptp(bounds[index]), 1e-9)
            free_weights = is_free.astype(float)
            for neighbor, distance in ((index - 1, fractions), (index, 1 - fractions)):
                if 0 <= neighbor < len(segments):
                    fade = evaluate_minimum_jerk(distance / _FADE_FRACTION)
                    segment_weights[neighbor] += is_free * (1 - fade)
                    free_weights *= fade
            free_steps: Array = np.c_[np.abs(steps), lengths] * free_weights[:, None]
            travel = free_steps.cumsum(axis=0)
            travel_weights.append(is_free)
            distributions.append(travel / np.maximum(travel[-1], 1e-300))
            limits.append(MAX_STRETCH * travel[-1, :-1])
        shapes = [
            np.cumsum(steps * weights[:, None], axis=0)
            for weights in (*(travel_weights * (1 - segment_weights.sum(axis=0))), *segment_weights)
        ]
        self.features = Curve(knots, np.hstack([*shapes, *distributions, np.ones((len(controls), 1))]))
        # Each free segment must reach the first control of the next object segment, or the last control.
        self._arrival_indices = [
            *(int((part_indices == 2 * index + 1).argmax()) for index in range(len(segments))),
            -1,
        ]
        self._spans, self._segment_weights = np.reshape(edges, (-1, 2)), segment_weights
        self._stretch_limits = np.array(limits)
        self._rotations = np.tile(self._identity, (len(segments), 1, 1))
        self._translations = np.zeros((len(segments), len(self.start)))

    def transform_segments(self, rotations: Array, translations: Array) -> Self:
        """Return a copy with each object segment moved to `rotation @ point + translation`.

        `rotations` is (segments, dimensions, dimensions), and `translations` (segments, dimensions) in m.
        """
        path = copy(self)
        path._rotations, path._translations, path.variation = rotations, translations, self.variation
        return path

    @override
    def compute_weights(self, start: Array, goal: Array) -> Array:
        dimensions = len(self.start)
        rotation_rows = np.vstack(
            [rotation.T for rotation in (*self._list_travel_rotations(), *self._rotations)]
        )
        arrivals = self.curve.controls[self._arrival_indices[:-1]]
        targets = np.einsum("vij,vj->vi", self._rotations, arrivals) + self._translations
        unadapted = self.features.controls[self._arrival_indices, : len(rotation_rows)] @ rotation_rows
        batch = np.broadcast_shapes(start.shape, goal.shape)[:-1]
        # Each free segment absorbs the change of offset between its two ends.
        offsets = np.empty((*batch, len(self._arrival_indices) + 1, dimensions))
        offsets[..., 0, :] = start
        offsets[..., 1:-1, :] = targets - unadapted[:-1]
        offsets[..., -1, :] = goal - unadapted[-1]
        changes = np.diff(offsets, axis=-2)
        axis_changes = np.clip(changes, -self._stretch_limits, self._stretch_limits)
        distributions = np.concatenate(
            [axis_changes[..., None] * self._identity, (changes - axis_changes)[..., None, :]], axis=-2
        )
        rows = [
            np.broadcast_to(rotation_rows, (*batch, *rotation_rows.shape)),
            distributions.reshape(*batch, -1, dimensions),
            offsets[..., :1, :],
        ]
        return np.concatenate(rows, axis=-2)

    def _list_travel_rotations(self) -> list[Array]:
        """Return each free segment's rotation. One between two objects that moved together turns with them."""
        matrices = [self._identity] * (len(self._rotations) + 1)
        for index in range(1, len(self._rotations) if len(self.start) == 3 else 0):
            pair, arrival = slice(index - 1, index + 1), self.curve.controls[self._arrival_indices[index]]
            moved = self._rotations[pair] @ arrival + self._translations[pair]
            mismatch = np.linalg.norm(moved[1] - moved[0]) + np.ptp(self._rotations[pair], axis=0).max() / 10
            if (weight := 1 - float(evaluate_minimum_jerk(mismatch / _COMMON_MOTION_TOLERANCE))) > 0:
                rotation_vector = Rotation.from_matrix(self._rotations[index]).as_rotvec()
                matrices[index] = Rotation.from_rotvec(weight * rotation_vector).as_matrix()
        return matrices

    @override
    def compute_control_mask(self, via_phases: Array) -> Array:
        """Return (controls,) weights that fix each object segment, unless a via-point lies within it."""
        has_via_point = ((via_phases >= self._spans[:, :1]) & (via_phases <= self._spans[:, 1:])).any(axis=1)
        return 1 - self._segment_weights[~has_via_point].sum(axis=0)

    @cached_property
    @override
    def variation(self) -> Curve:
        """The response to each weight of the force, which is zero within the object segments."""
        return Curve(
            self.curve.knots,
            self._compute_force_response() * self.compute_control_mask(np.zeros(0))[:, None],
        )


def _refine_knots(curve: Curve, free_bounds: Array) -> Curve:
    """Insert knots, so that the controls of an object segment barely influence the rest of the curve."""
    knots = subdivide_knots(curve.knots)
    # A short free segment fades in quickly, so it needs more for its influence on an object segment to vanish.
    for begin, end in free_bounds.tolist():
        if _MIN_FREE_SPAN < end - begin < _SHORT_FREE_SPAN:
            fine = np.linspace(begin, end, round(_SHORT_FREE_SPAN / MAX_REFINED_SPAN) * 2)
            fine = np.r_[2 * begin - fine[DEGREE:0:-1], fine, 2 * end - fine[-2 : -DEGREE - 2 : -1]]
            fine = fine[(fine > 0) & (fine < 1)]
            knots = np.sort(
                np.r_[knots, fine[np.abs(fine[:, None] - knots).min(axis=1) > np.diff(fine).min() / 4]]
            )
    return interpolate_curve(knots, curve.evaluate, curve)
