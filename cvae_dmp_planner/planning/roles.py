"""Fills a task's roles, the objects of its demonstration, with the objects of the scene."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from cvae_dmp_planner.collision.payload import WIDTH_TOLERANCE
from cvae_dmp_planner.collision.scene import Scene
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.motion import ObjectSegment
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.planning.arm_request import ArmRequest
from cvae_dmp_planner.planning.manipulation import SAME_OBJECT_DISTANCE
from cvae_dmp_planner.robot.poses import invert_pose, pose_matrix, transform_points
from cvae_dmp_planner.skills.motion_request import MotionRequest

if TYPE_CHECKING:
    from cvae_dmp_planner.skills.planner import Planner

OTHER_OBJECT_DISTANCE = (
    0.015  # m from a role's pose to an object of another name, as of a mark on its surface
)
SURFACE_TOLERANCE = 0.005  # m


@dataclass(frozen=True)
class Role:
    """The object that a role's segments work on. Unless it `is_sized`, its `box` is a cube of the stroke.

    With `is_exact`, the box is its shape, so the open fingers must pass it. Otherwise it may have a handle.
    """

    name: str
    box: Box
    is_sized: bool
    is_exact: bool


def look_up_poses(request: ArmRequest, scene: Scene) -> tuple[dict[str, Waypoint], dict[str, int]]:
    """Return the pose and the symmetry of each object of `request`. The scene's object gives those of a name."""
    poses, symmetries = {}, {}
    for role, value in request.objects.items():
        if not isinstance(value, str):
            poses[role] = value
        elif box := scene.objects.get(value):
            poses[role] = Waypoint(box.position, box.orientation)
        else:
            known = ", ".join(scene.objects) or "none"
            raise InvalidRequestError(
                f"objects[{role!r}] is {value!r}, which is not in the scene; its objects: {known}"
            )
        if symmetry := scene.symmetries.get(value if isinstance(value, str) else role):
            symmetries[role] = symmetry
    return poses, {**symmetries, **request.symmetries}


def assign_roles(request: ArmRequest, motion: MotionRequest, scene: Scene, stroke: float) -> dict[str, Role]:
    """Return the object of each role that has a segment. A role that is only a location has none."""
    roles = {}
    releases = [released for segment in motion.segments for _, released in segment.grasps]
    for role in dict.fromkeys(segment.name for segment in motion.segments):
        segments = [segment for segment in motion.segments if segment.name == role]
        is_grasped = any(segment.grasps for segment in segments)
        is_target = not is_grasped and any(
            s.approach <= phase <= s.leave for s in segments for phase in releases
        )
        pose, value, reference = motion.object_poses[role], request.objects.get(role), scene.objects.get(role)
        name = (
            value
            if isinstance(value, str)
            else _match_object(role, pose, scene, is_grasped, is_target, stroke)
        )
        if name and (name != role or name in scene.tracked or not isinstance(value, Waypoint)):
            box = scene.objects[name]
        elif reference or is_grasped:
            size = reference.size if reference else np.full(3, stroke)
            name, box = role, Box(size, pose.position, np.asarray(pose.orientation))
        else:
            continue
        is_sized = name in scene.objects and name not in scene.unsized
        is_substitute = isinstance(value, str) and not (
            reference and np.array_equal(reference.size, box.size)
        )
        roles[role] = Role(
            name, box, is_sized, is_sized and (is_substitute or float(box.size[:2].max()) < 2 * stroke)
        )
    return roles


def _match_object(
    role: str, pose: Waypoint, scene: Scene, is_grasped: bool, is_target: bool, stroke: float
) -> str | None:
    """Return the scene's object at `pose`. Another object where something is put down is in the way."""
    position, candidates = np.asarray(pose.position), []
    for name, box in scene.objects.items():
        offset, distance = float(np.linalg.norm(box.position - position)), box.compute_distances(position)
        is_plausible = offset < OTHER_OBJECT_DISTANCE or (
            position[2] > box.bounds[0, 2] + SURFACE_TOLERANCE
            and not (is_grasped and np.median(box.size) > stroke + WIDTH_TOLERANCE)
        )
        is_other = distance < OTHER_OBJECT_DISTANCE and is_plausible and not is_target
        if distance < SAME_OBJECT_DISTANCE if name == role else is_other:
            candidates.append((offset, name))
    return min(candidates)[1] if candidates else None


def add_requested_objects(
    request: ArmRequest, motion: MotionRequest, roles: Mapping[str, Role], scene: Scene
) -> Scene:
    """Return the scene in which only a requested pose replaces that of an object, and every one is an obstacle."""
    requested = {
        f"{name} (as requested)": Box(box.size, pose.position, np.asarray(pose.orientation))
        for name, value in request.objects.items()
        if name not in roles and not isinstance(value, str) and (box := scene.objects.get(name))
        if box.compute_distances(np.asarray((pose := motion.object_poses[name]).position)) > 0
    }
    unnamed = roles.keys() - request.objects.keys() - scene.tracked
    if not requested and not unnamed:
        return scene
    return scene.replace_objects({**scene.objects, **requested}, scene.tracked | unnamed)


def adapt_to_sizes(
    planner: "Planner", request: ArmRequest, motion: MotionRequest, roles: Mapping[str, Role], scene: Scene
) -> dict[str, Waypoint] | None:
    """Return poses that move the work to the surface of each substitute whose size differs from the role's own.

    The result is None if no size differs.
    """
    poses = {}
    for segment in {segment.name: segment for segment in motion.segments[::-1]}.values():
        role, reference = roles.get(segment.name), scene.objects.get(segment.name)
        is_named = isinstance(request.objects.get(segment.name), str)
        if not (role and role.is_sized and reference and is_named) or segment.grasps:
            continue
        if (growth := (role.box.size - reference.size) / 2).any():
            contact, pose = _locate_contact(planner, request, segment), motion.object_poses[segment.name]
            clearances = np.abs(contact) - reference.size / 2
            is_outside = clearances >= min(max(clearances.max(), -SURFACE_TOLERANCE), 0.0)
            position = transform_points(_convert_to_matrix(pose), np.sign(contact) * growth * is_outside)
            poses[segment.name] = replace(pose, position=position)
    return {name: motion.object_poses[name] for name in request.objects} | poses if poses else None


def _locate_contact(planner: "Planner", request: ArmRequest, segment: ObjectSegment) -> Array:
    """Return the demonstrated tool position (3,) at the contact, in the object's frame."""
    motion = planner.as_shown(request.task, request.objects, request.cycles)
    position = motion.positions[round(segment.contact * (len(motion.times) - 1))]
    return transform_points(invert_pose(_convert_to_matrix(motion.objects[segment.name])), position)


def _convert_to_matrix(pose: Waypoint) -> Array:
    return pose_matrix(pose.position, np.asarray(pose.orientation))
