"""Divides the demonstrations of a task into routes, and chooses the route of a request."""

from collections.abc import Collection, Hashable, Sequence
from copy import copy

import numpy as np

from cvae_dmp_planner.learning.augmentation import find_medoid_index
from cvae_dmp_planner.learning.route_grouping import group_routes
from cvae_dmp_planner.primitives.object_contacts import MIN_GRASP_STROKE
from cvae_dmp_planner.skills.object_adaptation import ObjectAdapter
from cvae_dmp_planner.skills.route import Route, align_adapters, learn_route, match_cycles
from cvae_dmp_planner.skills.skill_model import Skill


class TaskRoutes:
    """The `routes` of one skill. The `default` has the most demonstrations; of equals, it has the medoid.

    `outliers` are the indices of the demonstrations that agree with no other, while most do agree.
    """

    def __init__(self, skill: Skill) -> None:
        self._skill, self.first_label = skill, skill.first_label
        self.durations = [demonstration.duration for demonstration in skill.demonstrations]
        self.adapters = [
            ObjectAdapter(fitted, demonstration.objects)
            for fitted, demonstration in zip(skill.fits, skill.demonstrations, strict=True)
        ]
        self.routes = [
            learn_route(self.adapters, group, self._choose_reference(group))
            for group in self._group_demonstrations()
        ]
        self.default = self.find_route(())
        singles = [
            route.reference_index
            for route in self.routes
            if route.decoder is None and route.adapter.poses.keys() <= self.default.adapter.poses.keys()
        ]
        self.outliers = sorted(singles) if len(singles) < len(self.default.indices) else []
        self.routes_by_index = {index: route for route in self.routes for index in route.indices}
        self._variant_indices = sorted(self.routes_by_index.keys() - self.outliers)

    def find_route(self, objects: Collection[str]) -> Route:
        """Return the default among the routes that have the most of `objects`."""
        if len(self.routes) == 1:
            return self.routes[0]
        medoid_index = self._skill.find_medoid_for_objects(objects)
        return max(
            self.routes,
            key=lambda route: (
                sum(name in route.adapter.poses for name in objects),
                len(route.indices),
                medoid_index in route.indices,
                route.indices[-1],
            ),
        )

    def sample_route(self, requested: Route, rng: np.random.Generator) -> Route:
        """Return the route of a random demonstration, or `requested` if that has other segments or no cycles."""
        route = self.routes_by_index[self._variant_indices[int(rng.random() * len(self._variant_indices))]]
        has_same_segments = route.adapter.segment_names == requested.adapter.segment_names
        return (
            route
            if has_same_segments and (route.adapter.cycle_count or not requested.adapter.cycle_count)
            else requested
        )

    def _group_demonstrations(self) -> list[list[int]]:
        if len(self.adapters) == 1:
            return [[0]]
        # The detected segments are compared, so that correcting one demonstration cannot take it off its route.
        detected = [_remove_correction(adapter) for adapter in self.adapters]
        by_structure: dict[Hashable, list[int]] = {}
        for index, adapter in enumerate(detected):
            by_structure.setdefault(_describe_structure(adapter), []).append(index)
        groups = []
        for indices in by_structure.values():
            if len(indices) == 1:
                groups.append(indices)
                continue
            reference = detected[self._find_medoid(indices)]
            members = [match_cycles(detected[index], reference) for index in indices]
            chords = [member.fitted.path.goal - member.fitted.path.start for member in members]
            rows = group_routes(align_adapters(reference, members), np.linalg.norm(chords, axis=1))
            groups += [[indices[row] for row in group] for group in rows]
        return groups

    def _choose_reference(self, indices: list[int]) -> int:
        """Return the medoid, or else a demonstration whose segments the user has corrected."""
        medoid_index = self._find_medoid(indices)
        corrected = [index for index in indices if self._skill.fits[index].object_spans is not None]
        return corrected[-1] if corrected and medoid_index not in corrected else medoid_index

    def _find_medoid(self, indices: Sequence[int]) -> int:
        if len(indices) == len(self.adapters):
            return self._skill.medoid_index
        return indices[find_medoid_index([self._skill.fits[index].path for index in indices])]


def _remove_correction(adapter: ObjectAdapter) -> ObjectAdapter:
    if adapter.fitted.object_spans is None:
        return adapter
    fitted = copy(adapter.fitted)
    fitted.object_spans = None
    return ObjectAdapter(fitted, adapter.poses)


def _describe_structure(adapter: ObjectAdapter) -> Hashable:
    """Return what demonstrations must share to be averaged: their objects, contacts and gripper actions."""
    fitted, directions = adapter.fitted, []
    if fitted.gripper:
        changes = np.diff(fitted.gripper.evaluate(fitted.gripper_moves), axis=1)[:, 0]
        signs = np.sign(changes[np.abs(changes) > MIN_GRASP_STROKE])
        directions = signs[np.diff(signs, prepend=0.0) != 0].tolist()
    return frozenset(adapter.poses), tuple(adapter.segment_names), tuple(directions)
