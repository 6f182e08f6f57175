"""Finds the nearest shift of a refused request that can be planned."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from cvae_dmp_planner.collision.scene import Scene
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array, format_vector
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.errors import PlannerError
from cvae_dmp_planner.planning.arm_request import ArmRequest
from cvae_dmp_planner.planning.problem import PlanningProblem

SHIFTS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6)  # m
MAX_SINGLE_ROLES = 3


def find_remedy(
    problem: PlanningProblem,
    scene: Scene,
    plan_request: Callable[[ArmRequest, Scene], object],
    search_time: float,
) -> str:
    """Return a sentence with a change for which `plan_request` succeeded, or nothing after `search_time` s."""
    deadline, motion = time.monotonic() + search_time, problem.motion_request
    roles = list(dict.fromkeys(segment.name for segment in motion.segments))
    groups = [[role] for role in roles if 1 < len(roles) <= MAX_SINGLE_ROLES] + [roles]
    if roles and (problem.request.goal or problem.request.via_points):
        groups.insert(0, [])
    for size, group in product(SHIFTS, groups):
        centre = motion.object_poses[group[0]].position if group else motion.goal.position
        for direction in _list_directions(np.asarray(centre), may_rise=not group):
            if time.monotonic() >= deadline:
                return ""
            shift = np.round(size * direction, 3)
            with suppress(PlannerError):
                request, shifted_scene, description = _shift_request(problem, scene, group, shift)
                plan_request(request, shifted_scene)
                return f". It can be planned with {description}"
    return ""


def _list_directions(centre: Array, may_rise: bool) -> Iterator[Array]:
    angle = np.arctan2(centre[1], centre[0])
    if may_rise:
        yield np.array([0.0, 0.0, 1.0])
    for turn in (np.pi, 0.0, np.pi / 2, -np.pi / 2):
        yield np.array([np.cos(angle + turn), np.sin(angle + turn), 0.0])
    if may_rise:
        yield np.array([0.0, 0.0, -1.0])


def _shift_request(
    problem: PlanningProblem, scene: Scene, roles: list[str], shift: Array
) -> tuple[ArmRequest, Scene, str]:
    """Shift `roles` with their objects; without any, the waypoints, and the start unless it is the arm's."""
    request, motion = problem.request, problem.motion_request

    def shift_waypoint(waypoint: Waypoint) -> Waypoint:
        return replace(waypoint, position=shift + waypoint.position)

    if roles:
        objects, boxes = dict(request.objects), dict(scene.objects)
        for role in roles:
            if not isinstance(objects.get(role), str):
                objects[role] = shift_waypoint(motion.object_poses[role])
            if (filled := problem.roles.get(role)) and filled.name in boxes:
                boxes[filled.name] = Box(filled.box.size, filled.box.position + shift, filled.box.orientation)
        description = f"{' and '.join(roles)} shifted by {format_vector(shift)} m"
        return replace(request, objects=objects), scene.replace_objects(boxes), description
    start, goal = request.start, shift_waypoint(request.goal or Waypoint(motion.goal.position))
    description = f"the goal at {format_vector(goal.position)}"
    if not motion.segments and (start or problem.start.waypoint is None):
        start = shift_waypoint(start or Waypoint(motion.start.position))
        description = f"the start at {format_vector(start.position)} and {description}"
    if request.via_points:
        description += f", and the via-points shifted by {format_vector(shift)} m"
    via_points = [shift_waypoint(via) for via in request.via_points]
    return replace(request, start=start, goal=goal, via_points=via_points), scene, description
