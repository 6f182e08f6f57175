"""Adapts a demonstration to the current poses of its objects."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.core.arrays import Array, as_integer, as_quaternion, as_vector
from cvae_dmp_planner.core.motion import ObjectSegment
from cvae_dmp_planner.core.quaternions import IDENTITY, conjugate, multiply, normalize
from cvae_dmp_planner.core.waypoint import Vector, Waypoint
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.primitives.anchored_motion_builder import AnchoredMotionBuilder
from cvae_dmp_planner.primitives.anchored_path import AnchoredPath
from cvae_dmp_planner.primitives.cycle_detection import PeriodicPart, find_periodic_part
from cvae_dmp_planner.primitives.cycle_repetition import CycleRepetition
from cvae_dmp_planner.primitives.fitted_demonstration import FittedDemonstration
from cvae_dmp_planner.primitives.motion_builder import MotionBuilder
from cvae_dmp_planner.primitives.object_contacts import MIN_TRAVEL
from cvae_dmp_planner.primitives.object_segments import complete_pose, find_object_segments
from cvae_dmp_planner.primitives.path import Path
from cvae_dmp_planner.primitives.target import Target

MAX_SYMMETRY = 360
# Another start bends this much of a segment that begins at phase 0: a distance in m, and a fraction of its length.
_START_BLEND_DISTANCE, _MAX_START_BLEND_FRACTION = 0.1, 0.4
# Of a point-to-point motion: its length, and its travel along the chord, over the chord; and its rotation in rad.
_MAX_PATH_RATIO, _MAX_BACKTRACK_RATIO, _MAX_ROTATION = 2.5, 1.3, np.pi / 4
type Poses = dict[str, Waypoint]


class ObjectAdapter:
    """Adapts one demonstration, or the mean of several. `poses` are the demonstrated poses of its objects.

    Without `segments`, they are found in `fitted`.
    """

    def __init__(
        self,
        fitted: FittedDemonstration,
        objects: Mapping[str, Waypoint],
        segments: tuple[ObjectSegment, ...] | None = None,
        duration_ratio: float = 1.0,
    ) -> None:
        self.fitted, self.poses = fitted, {name: complete_pose(pose) for name, pose in objects.items()}
        self._segments, self.duration_ratio = segments, duration_ratio
        self._paths: dict[tuple[ObjectSegment, ...], AnchoredPath] = {}

    @cached_property
    def segments(self) -> tuple[ObjectSegment, ...]:
        """The object segments, in order of phase."""
        return find_object_segments(self.fitted, self.poses) if self._segments is None else self._segments

    @cached_property
    def periodic_part(self) -> PeriodicPart | None:
        """The repeated part, if there is one."""
        return find_periodic_part(self.fitted)

    @property
    def cycle_count(self) -> int:
        """The number of cycles of the periodic part, or 0."""
        return self.periodic_part.cycle_count if self.periodic_part else 0

    def replace_fit(self, fitted: FittedDemonstration) -> "ObjectAdapter":
        """Return an adapter of `fitted`, which has the same timing, segments and cycles."""
        adapter = ObjectAdapter(fitted, self.poses, self.segments)
        adapter.periodic_part = self.periodic_part
        return adapter

    def repeat_cycles(self, cycle_count: int) -> "ObjectAdapter":
        """Return the adapter with `cycle_count` cycles, which lasts `duration_ratio` times as long."""
        return self if cycle_count == self.cycle_count else _repeat_cycles(self, cycle_count)

    @cached_property
    def segment_names(self) -> list[str]:
        """The object name of each segment."""
        return [segment.name for segment in self.segments]

    @cached_property
    def is_point_to_point(self) -> bool:
        """Whether the motion only goes somewhere: it ends at its one contact, or hardly turns back or rotates."""
        if self.segments:
            return not self.explicit_goal_segments and self.segments[0].approach > 0
        fitted = self.fitted
        chord, steps = fitted.path.goal - fitted.path.start, np.diff(fitted.path.curve.controls, axis=0)
        length = np.linalg.norm(chord)
        is_direct = np.linalg.norm(steps, axis=1).sum() < _MAX_PATH_RATIO * length and (
            np.abs(steps @ chord).sum() < _MAX_BACKTRACK_RATIO * length**2
        )
        rotations = normalize(fitted.orientation.controls) if fitted.orientation else IDENTITY[None]
        is_level = np.abs(rotations @ rotations[0]).min() > np.cos(_MAX_ROTATION / 2)
        return bool(is_direct and is_level and len(fitted.gripper_moves) <= 1 and not fitted.grasps)

    @cached_property
    def explicit_goal_segments(self) -> tuple[ObjectSegment, ...]:
        """The segments under an explicit goal, which deforms the path after the last contact.

        If the motion ends at that contact, the goal replaces it.
        """
        if not self.segments or self.segments[-1].leave < 1:
            return self.segments
        *earlier, last = self.segments
        evaluate_path = self.fitted.path.curve.evaluate
        phases = np.linspace(last.contact, last.contact_end, 101)
        nearest = phases[
            np.linalg.norm(evaluate_path(phases) - self.poses[last.name].position, axis=1).argmin()
        ]
        for leave in (last.contact_end, float(nearest)):
            if np.linalg.norm(np.ptp(evaluate_path(np.linspace(leave, 1.0, 101)), axis=0)) > MIN_TRAVEL:
                return (*earlier, replace(last, contact_end=leave, leave=leave))
        return tuple(earlier)

    def get_explicit_goal_path(self) -> Path:
        """Return the path for an explicit goal, with every object at its demonstrated pose."""
        segments = self._free_start(self.explicit_goal_segments)
        return self._get_anchored_path(segments) if segments else self.fitted.path

    def get_segments(self, has_explicit_goal: bool) -> tuple[ObjectSegment, ...]:
        """Return the segments of a motion from its default start."""
        return self.explicit_goal_segments if has_explicit_goal else self.segments

    def compute_start(self, poses: Poses) -> Target:
        """Return the demonstrated start, moved with the first object if the motion starts at it."""
        if not self.segments or self.segments[0].approach > 0:
            return self.fitted.start
        return self._move_target(self.fitted.start, self.segments[:1], poses)

    def compute_goal(self, poses: Poses) -> Target:
        """Return the demonstrated goal, moved with the last object unless the motion returns to its start."""
        if not self.segments or self.segments[-1].leave < 1:
            return self.fitted.goal
        return self._move_target(self.fitted.goal, self.segments[-1:], poses)

    def create_builder(
        self, start: Target, goal: Target, has_explicit_goal: bool, duration: float, poses: Poses
    ) -> MotionBuilder:
        """Return a builder for the motion of `duration` s with the objects at `poses`."""
        segments = self.get_segments(has_explicit_goal)
        if not segments:
            return MotionBuilder(self.fitted, start, goal, duration)
        if segments[0].approach == 0 and not _has_same_pose(start, self.compute_start(poses)):
            segments = self._free_start(segments)
        quaternions, rotations, translations = self._compute_displacements(segments, poses)
        fitted = copy(self.fitted)
        fitted.path = self._get_anchored_path(segments).transform_segments(rotations, translations)
        segment_poses = {
            segment.name: complete_pose(poses.get(segment.name, self.poses[segment.name]))
            for segment in segments
        }
        return AnchoredMotionBuilder(
            fitted,
            start,
            goal if has_explicit_goal else self.compute_goal(poses),
            duration,
            segments,
            quaternions,
            segment_poses,
        )

    def resolve_poses(
        self, objects: Mapping[str, Waypoint | Vector] | None, symmetries: Mapping[str, int] | None
    ) -> Poses:
        """Validate the arguments, and return the pose of every object: the requested or the demonstrated one.

        A symmetric object gets the equivalent orientation that is nearest to the demonstrated one.
        """
        poses = dict(self.poses)
        for name, value in self._validate_names(objects, "objects").items():
            pose = value if isinstance(value, Waypoint) else Waypoint(value)
            position = as_vector(pose.position, len(self.fitted.start.position), f"object {name!r} position")
            if name not in self.segment_names and np.abs(position - poses[name].position).max() > MIN_TRAVEL:
                raise InvalidRequestError(
                    f"the demonstration never stops near {name!r}, so the motion cannot follow it; omit it from "
                    "objects, or give it a part with `cvae-dmp segment`"
                )
            orientation = np.asarray(poses[name].orientation)
            if pose.orientation is not None:
                if len(position) != 3:
                    raise InvalidRequestError(
                        f"object {name!r} has an orientation, which needs a task in 3 dimensions"
                    )
                orientation = as_quaternion(pose.orientation, f"object {name!r} orientation")
            poses[name] = Waypoint(position, orientation)
        for name, value in self._validate_names(symmetries, "symmetries").items():
            count = as_integer(value, 1, MAX_SYMMETRY, f"the symmetry of {name!r}")
            half_angles = np.pi * np.arange(count) / count
            symmetry_rotations = np.c_[np.zeros((count, 2)), np.sin(half_angles), np.cos(half_angles)]
            equivalents = multiply(np.asarray(poses[name].orientation), symmetry_rotations)
            poses[name] = Waypoint(
                poses[name].position,
                equivalents[np.abs(equivalents @ np.asarray(self.poses[name].orientation)).argmax()],
            )
        return poses

    def _move_target(self, target: Target, segments: tuple[ObjectSegment, ...], poses: Poses) -> Target:
        (quaternion,), (rotation,), (translation,) = self._compute_displacements(segments, poses)
        orientation = None if target.orientation is None else multiply(quaternion, target.orientation)
        return replace(target, position=rotation @ target.position + translation, orientation=orientation)

    def _free_start(self, segments: tuple[ObjectSegment, ...]) -> tuple[ObjectSegment, ...]:
        """Shorten a segment that begins at phase 0, so that there is travel to absorb another start."""
        if not segments or segments[0].approach > 0:
            return segments
        first = segments[0]
        phases = np.linspace(0.0, first.leave, 201)
        traveled = np.linalg.norm(np.diff(self.fitted.path.curve.evaluate(phases), axis=0), axis=1).cumsum()
        length = min(_START_BLEND_DISTANCE, _MAX_START_BLEND_FRACTION * traveled[-1])
        phase = min(
            [float(phases[max(np.searchsorted(traveled, length), 10)]), *(g[0] for g in first.grasps)]
        )
        contact, contact_end = max(first.contact, phase), max(first.contact_end, phase)
        return (replace(first, approach=phase, contact=contact, contact_end=contact_end), *segments[1:])

    def _validate_names(self, value: Any, parameter_name: str) -> Mapping[str, Any]:
        if value is not None and not isinstance(value, Mapping):
            raise InvalidRequestError(
                f"{parameter_name} must be a dictionary by object name, not {type(value).__name__}"
            )
        for name in value or ():
            if name not in self.poses:
                known = ", ".join(self.poses) or "none"
                raise InvalidRequestError(
                    f"this task has no object {name!r}; its demonstrated objects: {known}"
                )
        return value or {}

    def _get_anchored_path(self, segments: tuple[ObjectSegment, ...]) -> AnchoredPath:
        if segments not in self._paths:
            self._paths[segments] = AnchoredPath(self.fitted.path, segments)
        return self._paths[segments]

    def _compute_displacements(
        self, segments: tuple[ObjectSegment, ...], poses: Poses
    ) -> tuple[Array, Array, Array]:
        """Return each segment's quaternion, matrix and translation from the demonstrated pose to `poses`."""
        old_poses = [self.poses[segment.name] for segment in segments]
        new_poses = [poses.get(segment.name, self.poses[segment.name]) for segment in segments]
        quaternions = multiply(
            np.array([pose.orientation for pose in new_poses]),
            conjugate(np.array([pose.orientation for pose in old_poses])),
        )
        dimensions = len(self.fitted.start.position)
        rotations = (
            Rotation.from_quat(quaternions).as_matrix()
            if dimensions == 3
            else np.array([np.eye(dimensions)] * len(old_poses))
        )
        translations = [
            new.position - rotation @ old.position
            for old, new, rotation in zip(old_poses, new_poses, rotations, strict=True)
        ]
        return quaternions, rotations, np.array(translations)


@lru_cache(maxsize=16)
def _repeat_cycles(adapter: ObjectAdapter, cycle_count: int) -> ObjectAdapter:
    assert adapter.periodic_part is not None
    repetition = CycleRepetition(adapter.periodic_part, cycle_count)
    segments = repetition.phase_map.map_segments(adapter.segments)
    return ObjectAdapter(
        repetition.repeat_fit(adapter.fitted), adapter.poses, segments, repetition.duration_ratio
    )


def _has_same_pose(first: Target, second: Target) -> bool:
    if first.rates is not None or np.abs(first.position - second.position).max() > 1e-12:
        return False
    return (
        first.orientation is None
        or abs(np.dot(first.orientation, np.asarray(second.orientation))) > 1 - 1e-12
    )
