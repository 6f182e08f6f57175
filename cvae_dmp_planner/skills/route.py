"""One way of doing a task: the mean of the demonstrations that took it, and the decoder of their differences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import dist

import numpy as np
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.motion import Motion
from cvae_dmp_planner.learning.aligned_motions import AlignedMotions, align_to_reference, compute_mean_fit
from cvae_dmp_planner.learning.alignment import SAMPLE_COUNT
from cvae_dmp_planner.learning.route_decoder import RouteDecoder
from cvae_dmp_planner.primitives.curve import get_uniform_phases
from cvae_dmp_planner.primitives.motion_builder import MotionBuilder
from cvae_dmp_planner.primitives.phase_map import PhaseMap
from cvae_dmp_planner.skills.object_adaptation import ObjectAdapter, Poses

MAX_DECODED_DEMONSTRATIONS = 40  # the newest; the mean takes all
_RESIDUAL_STRIDE = 5
_OBJECT_AXIS_LENGTH = 0.1  # m, by which an object's rotation counts in a condition


@dataclass(frozen=True, eq=False)
class Route:
    """The demonstrations `indices`. `adapter` adapts their mean, which has the timing of `reference_index`.

    A route of one demonstration has no `decoder`.
    """

    indices: tuple[int, ...]
    reference_index: int
    adapter: ObjectAdapter
    decoder: RouteDecoder | None = None

    def decode_force(
        self, start: Array, goal: Array, poses: Poses, rng: np.random.Generator | None = None
    ) -> Array:
        """Return the force (BASIS_COUNT, dimensions) of the conditional mean, or of a sample from `rng`."""
        assert self.decoder is not None
        return self.decoder.decode_force(_build_condition(self.adapter, start, goal, poses), rng)


def learn_route(adapters: Sequence[ObjectAdapter], indices: Sequence[int], reference_index: int) -> Route:
    """Learn the route of the demonstrations `indices` among `adapters`."""
    reference = adapters[reference_index]
    if len(indices) == 1:
        return Route(tuple(indices), reference_index, reference)
    members = [match_cycles(adapters[index], reference) for index in indices]
    aligned, uniform = align_adapters(reference, members), get_uniform_phases(SAMPLE_COUNT)
    if reference.segments:
        # The reference's segments, which the user may have corrected, determine what is averaged in which frame.
        members = [
            ObjectAdapter(
                member.fitted, member.poses, PhaseMap(uniform, phases).map_segments(reference.segments)
            )
            for member, phases in zip(members, aligned.phases, strict=True)
        ]
        aligned = align_adapters(reference, members)
    mean = reference.replace_fit(compute_mean_fit(reference.fitted, aligned))
    newest = slice(-MAX_DECODED_DEMONSTRATIONS, None)
    return Route(
        tuple(indices), reference_index, mean, _train_decoder(mean, members[newest], aligned.phases[newest])
    )


def match_cycles(adapter: ObjectAdapter, reference: ObjectAdapter) -> ObjectAdapter:
    """Return `adapter` with as many cycles as `reference`, if both are periodic."""
    return (
        adapter.repeat_cycles(reference.cycle_count)
        if reference.cycle_count and adapter.cycle_count
        else adapter
    )


def align_adapters(reference: ObjectAdapter, members: Sequence[ObjectAdapter]) -> AlignedMotions:
    """Adapt each of `members` to the ends and objects of `reference`, and align them with it."""

    def sample_motion(adapter: ObjectAdapter) -> Motion:
        return _adapt_to(adapter, reference).sample(SAMPLE_COUNT, [], np.zeros(0))

    return align_to_reference(sample_motion(reference), [sample_motion(member) for member in members])


def _adapt_to(adapter: ObjectAdapter, other: ObjectAdapter) -> MotionBuilder:
    """Adapt to the objects of `other`, and to its end positions where no object determines them."""
    segments, poses = adapter.segments, other.poses
    start, goal = adapter.compute_start(poses), adapter.compute_goal(poses)
    if not segments or segments[0].approach > 0:
        start = replace(start, position=other.fitted.start.position)
    if has_free_goal := not segments or segments[-1].leave < 1:
        goal = replace(goal, position=other.fitted.goal.position)
    return adapter.create_builder(start, goal, has_free_goal, 1.0, poses)


def _build_condition(adapter: ObjectAdapter, start: Array, goal: Array, poses: Poses) -> Array:
    """Return the start, the objects' positions and the goal; the distances between them; and the objects' axes."""
    if not adapter.segments:
        return np.concatenate([start, goal, (dist(start.tolist(), goal.tolist()),)])
    visited = [poses.get(name, adapter.poses[name]) for name in adapter.segment_names]
    points = [start, *(np.asarray(pose.position) for pose in visited), goal]
    axes = Rotation.from_quat([pose.orientation for pose in visited]).as_matrix()
    return np.concatenate(
        [*points, [dist(*pair) for pair in pairwise(points)], _OBJECT_AXIS_LENGTH * axes.ravel()]
    )


def _train_decoder(
    mean: ObjectAdapter, members: Sequence[ObjectAdapter], member_phases: Array
) -> RouteDecoder:
    phases, conditions, residuals = get_uniform_phases(SAMPLE_COUNT)[::_RESIDUAL_STRIDE], [], []
    for member, matched in zip(members, member_phases[:, ::_RESIDUAL_STRIDE], strict=True):
        builder = _adapt_to(mean, member)
        conditions.append(_build_condition(mean, builder.start.position, builder.goal.position, member.poses))
        residuals.append(member.fitted.path.curve.evaluate(matched) - builder.sample_positions(phases))
    path, point_count = mean.fitted.path, len(mean.segments) + 2
    # Object segments are rigid, so what differs in them is not for the decoder to explain.
    is_free = np.ones((len(phases), 1))
    for segment in mean.segments:
        is_free[(phases > segment.approach) & (phases <= segment.leave)] = 0.0
    response = path.variation.evaluate(phases) * is_free
    return RouteDecoder(
        np.array(conditions),
        residuals * is_free,
        point_count,
        response,
        path.compute_clock(phases),
        max(path.size, 1e-3),
    )
