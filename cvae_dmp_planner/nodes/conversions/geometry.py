"""Conversions of points, poses, boxes and payloads. Lengths are in m, and quaternions are xyzw."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3

from cvae_dmp_planner import msg
from cvae_dmp_planner.collision.object_timeline import ObjectInterval
from cvae_dmp_planner.collision.payload import Payload
from cvae_dmp_planner.collision.scene import Scene, build_named_box
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array, as_quaternion, format_vector
from cvae_dmp_planner.errors import InvalidRequestError, PlannerError
from cvae_dmp_planner.robot.poses import pose_matrix, quaternion_of


def read_vector(message: Any) -> Array:
    """Return the array (3,) of a Point or Vector3."""
    return np.array([message.x, message.y, message.z])


def read_quaternion(message: Any) -> Array:
    """Return the array (4,) of a Quaternion, unchecked."""
    return np.array([message.x, message.y, message.z, message.w])


def read_pose(position: Any, orientation: Any, name: str) -> Array:
    """Return the matrix (4, 4) of a Point or Vector3 and a Quaternion. An error refers to it as `name`."""
    point, quaternion = read_vector(position), read_quaternion(orientation)
    if not np.isfinite(point).all():
        raise PlannerError(
            f"the position of {name} is {format_vector(point)}; it must not contain NaN or infinity"
        )
    return pose_matrix(point, as_quaternion(quaternion, f"the orientation of {name}"))


def write_point(position: Array) -> Point:
    """Return the Point of `position` (3,)."""
    x, y, z = map(float, position)
    return Point(x=x, y=y, z=z)


def write_quaternion(quaternion: Array) -> Quaternion:
    """Return the Quaternion of `quaternion` (4,)."""
    x, y, z, w = map(float, quaternion)
    return Quaternion(x=x, y=y, z=z, w=w)


def write_pose(pose: Array) -> Pose:
    """Return the Pose of the matrix `pose` (4, 4)."""
    return Pose(position=write_point(pose[:3, 3]), orientation=write_quaternion(quaternion_of(pose)))


def read_box(message: Any) -> Box:
    """Return the shape of a Box message."""
    pose = message.pose
    return build_named_box(
        message.name, read_vector(message.size), read_vector(pose.position), read_quaternion(pose.orientation)
    )


def read_boxes(messages: Iterable[Any]) -> dict[str, Box]:
    """Return the shapes of Box messages by name."""
    boxes = {}
    for message in messages:
        if message.name in boxes:
            raise InvalidRequestError(f"box {message.name!r} is given twice; each box needs its own name")
        boxes[message.name] = read_box(message)
    return boxes


def write_box(name: str, box: Box) -> Any:
    """Return the Box message of a shape."""
    x, y, z = box.size.tolist()
    pose = Pose(position=write_point(box.position), orientation=write_quaternion(box.orientation))
    return msg.Box(name=name, pose=pose, size=Vector3(x=x, y=y, z=z))


def write_boxes(boxes: Mapping[str, Box]) -> list[Any]:
    """Return the Box messages of shapes by name."""
    return [write_box(name, box) for name, box in boxes.items()]


def read_payload(message: Any) -> Payload:
    """Return the value of a Payload message."""
    return Payload(message.box.name, read_box(message.box), message.start_time, message.end_time)


def write_payload(payload: Payload) -> Any:
    """Return the Payload message of a value."""
    box = write_box(payload.name, payload.box)
    return msg.Payload(box=box, start_time=float(payload.start_time), end_time=float(payload.end_time))


def read_contact(message: Any) -> ObjectInterval:
    """Return the value of a Contact message."""
    return ObjectInterval(message.box.name, read_box(message.box), message.start_time, message.end_time)


def write_contact(contact: ObjectInterval) -> Any:
    """Return the Contact message of a value."""
    box = write_box(contact.name, contact.box)
    return msg.Contact(box=box, start_time=float(contact.start_time), end_time=float(contact.end_time))


def read_scene_objects(message: Any, scene: Scene) -> Scene:
    """Return `scene` with the objects of a SceneObjects message."""
    return scene.replace_objects(read_boxes(message.objects), message.tracked, message.unsized)


def write_scene_objects(scene: Scene) -> Any:
    """Return the SceneObjects message of `scene`."""
    return msg.SceneObjects(
        objects=write_boxes(scene.objects), tracked=sorted(scene.tracked), unsized=sorted(scene.unsized)
    )
