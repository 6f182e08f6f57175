"""Builds a motion with object segments. Waypoints and variants deform only the free segments between them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import override

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.motion import Motion, ObjectSegment
from cvae_dmp_planner.core.quaternions import make_continuous
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.primitives.fitted_demonstration import FittedDemonstration
from cvae_dmp_planner.primitives.motion_builder import MotionBuilder
from cvae_dmp_planner.primitives.target import Target
from cvae_dmp_planner.primitives.via_timing import MIN_PHASE_GAP

# Scales the phase available inside an object segment, so that via-points are preferably timed outside.
_SEGMENT_PHASE_FACTOR = 0.3


class AnchoredMotionBuilder(MotionBuilder):
    """A builder whose `fitted.path` is a transformed AnchoredPath.

    `rotations` (segments, 4) are the quaternions by which the objects have rotated. A via-point inside an
    object segment deforms its approach or departure; one inside the contact moves the contact.
    """

    def __init__(
        self,
        fitted: FittedDemonstration,
        start: Target,
        goal: Target,
        duration: float,
        segments: Sequence[ObjectSegment],
        rotations: Array,
        objects: dict[str, Waypoint],
    ) -> None:
        super().__init__(fitted, start, goal, duration)
        self._segments, self._rotations, self._objects = tuple(segments), rotations, objects

    @override
    def sample(
        self, steps: int, via_points: list[Target], via_phases: Array, apply_via_offsets: bool = True
    ) -> Motion:
        motion = super().sample(steps, via_points, via_phases, apply_via_offsets)
        grasps = dict([*motion.grasps, *(grasp for segment in self._segments for grasp in segment.grasps)])
        return replace(
            motion, visits=self._segments, objects=self._objects, grasps=tuple(sorted(grasps.items()))
        )

    @override
    def _compute_free_phase(self, via_points: list[Target], phases: Array) -> Array:
        free_phase = super()._compute_free_phase(via_points, phases)
        # Only a via-point that sets the gripper is meant to replace the contact.
        in_contact = np.array([MIN_PHASE_GAP if via.gripper is None else 1.0 for via in via_points])[:, None]
        for segment in self._segments:
            to_segment = np.maximum(segment.approach - phases, phases - segment.leave)
            to_contact = np.maximum(segment.contact - phases, phases - segment.contact_end)
            in_segment = np.where(to_contact > 0, _SEGMENT_PHASE_FACTOR * to_contact, in_contact)
            free_phase = np.minimum(free_phase, np.where(to_segment > 0, to_segment, in_segment))
        return free_phase

    @override
    def _add_fixed_anchors(self, anchors: Array, offsets: Array, is_rotation: bool) -> tuple[Array, Array]:
        via_phases, phases, values = anchors[1:-1], [anchors], [offsets]
        for segment, rotation in zip(self._segments, self._rotations, strict=True):
            edges = np.array([segment.approach, segment.leave])
            value = rotation if is_rotation else np.zeros(offsets.shape[1])
            if np.any((via_phases >= segment.approach) & (via_phases <= segment.leave)):
                edges = np.array([segment.contact, segment.contact_end])
            via_indices = np.flatnonzero((via_phases >= edges[0]) & (via_phases <= edges[1]))
            for edge, nearest in zip(
                edges, via_indices[[0, -1]] if len(via_indices) else (None, None), strict=True
            ):
                if np.abs(np.concatenate(phases) - edge).min() >= MIN_PHASE_GAP:
                    phases.append(np.array([edge]))
                    values.append((value if nearest is None else offsets[nearest + 1])[None])
        order = np.argsort(np.concatenate(phases))
        sorted_offsets = np.concatenate(values)[order]
        return np.concatenate(phases)[order], make_continuous(
            sorted_offsets
        ) if is_rotation else sorted_offsets
