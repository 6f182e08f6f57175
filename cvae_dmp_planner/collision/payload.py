"""Objects that are attached to the gripper."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from cvae_dmp_planner.collision.scene import Scene
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.robot.poses import invert_pose, pose_from_rpy, transform_points

MIN_ESTIMATED_WIDTH, MAX_ESTIMATED_HEIGHT = 0.02, 0.15  # m
# Points between the pads, in the tool frame, and how far from one of them a grasped object may be.
GRASP_POINTS = np.array([[0.0, y, z] for y in (-0.015, 0.0, 0.015) for z in (-0.006, -0.02, -0.04)])
GRASP_TOLERANCE, WIDTH_TOLERANCE = 0.003, 0.03  # m


@dataclass(frozen=True)
class Payload:
    """A box in the tool frame, attached between two times in s of a trajectory's clock."""

    name: str
    box: Box
    start_time: float = 0.0
    end_time: float = np.inf

    def __post_init__(self) -> None:
        if not self.name:
            raise InvalidRequestError("a payload's box needs a name")
        if not self.start_time <= self.end_time:
            raise InvalidRequestError(
                f"payload {self.name!r} is carried from {self.start_time:g} s to {self.end_time:g} s"
            )


def identify_payload(tool_pose: Array, opening: float, stroke: float, scene: Scene) -> Payload:
    """Return the scene's object that was just grasped at `tool_pose` (4, 4), or else an estimate."""
    name = find_object_between_fingers(tool_pose, scene.objects, 0.0, stroke)
    if name is None or name in scene.unsized:
        return replace(
            estimate_payload(tool_pose, opening, stroke, scene.obstacles.values()), name=name or "object"
        )
    box = scene.objects[name]
    return Payload(name, Box.from_pose(box.size, invert_pose(tool_pose) @ box.pose))


def estimate_payload(tool_pose: Array, opening: float, stroke: float, obstacles: Iterable[Box]) -> Payload:
    """Estimate an undeclared object that was just grasped at `tool_pose` (4, 4), with `stroke` in m.

    The box is upright, as wide as the grasp, and stands on the obstacle below the fingertips.
    """
    width, fingertips = max(opening * stroke, MIN_ESTIMATED_WIDTH), tool_pose[:3, 3]
    height = min((box.compute_height_above(fingertips) for box in obstacles), default=np.inf)
    below, above = height if height <= MAX_ESTIMATED_HEIGHT else stroke / 2, width / 2
    yaw = np.arctan2(-tool_pose[0, 1], tool_pose[1, 1])
    pose = pose_from_rpy(fingertips + np.array([0, 0, (above - below) / 2]), [0, 0, yaw])
    return Payload("object", Box.from_pose([width, width, above + below], invert_pose(tool_pose) @ pose))


def find_object_between_fingers(
    tool_pose: Array, objects: Mapping[str, Box], opening_width: float, stroke: float
) -> str | None:
    """Return the object that the fingers grasp when they close to `opening_width` in m at `tool_pose` (4, 4)."""
    points = transform_points(tool_pose, GRASP_POINTS)
    candidates = [
        (float(distances.mean()), name)
        for name, box in objects.items()
        if (distances := box.compute_distances(points)).min() < GRASP_TOLERANCE
        and opening_width - GRASP_TOLERANCE < box.compute_width(tool_pose[:3, 1]) < stroke + WIDTH_TOLERANCE
    ]
    return min(candidates)[1] if candidates else None
