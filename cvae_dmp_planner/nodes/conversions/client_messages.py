"""Converts between the client's waypoints and messages."""

from dataclasses import astuple
from typing import Any

from geometry_msgs.msg import Accel, PoseStamped, Twist, Vector3

from cvae_dmp_planner import msg
from cvae_dmp_planner.core.arrays import as_vector
from cvae_dmp_planner.core.waypoint import Vector, Waypoint
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.learning.fine_tuning_options import FineTuning
from cvae_dmp_planner.nodes.conversions import geometry

type WaypointLike = Waypoint | Vector


def write_waypoint(place: WaypointLike, name: str) -> Any:
    """Return `place` as a Waypoint message. `name` identifies it in an error."""
    waypoint = place if isinstance(place, Waypoint) else Waypoint(place)
    orientation = (
        []
        if waypoint.orientation is None
        else [geometry.write_quaternion(as_vector(waypoint.orientation, 4, f"{name} orientation"))]
    )
    return msg.Waypoint(
        position=geometry.write_point(as_vector(waypoint.position, 3, f"{name} position")),
        orientation=orientation,
        gripper=[] if waypoint.gripper is None else [float(waypoint.gripper)],
        phase=[] if waypoint.phase is None else [float(waypoint.phase)],
        velocity=_write_rates(Twist, waypoint.velocity, waypoint.angular_velocity, f"{name} velocity"),
        acceleration=_write_rates(
            Accel, waypoint.acceleration, waypoint.angular_acceleration, f"{name} acceleration"
        ),
    )


def _write_rates(kind: Any, linear: Vector | None, angular: Vector | None, name: str) -> list[Any]:
    fields = {
        field: Vector3(**dict(zip("xyz", as_vector(value, 3, name).tolist(), strict=True)))
        for field, value in (("linear", linear), ("angular", angular))
        if value is not None
    }
    return [kind(**fields)] if fields else []


def write_object_pose(place: WaypointLike, name: str) -> Any:
    """Return the Pose message of the object `name` at `place`."""
    pose, waypoint = PoseStamped().pose, write_waypoint(place, f"object {name!r}")
    pose.position, pose.orientation = waypoint.position, next(iter(waypoint.orientation), pose.orientation)
    return pose


def write_named_pose(place: WaypointLike | str, name: str) -> Any:
    """Return the NamedPose message of the role `name`, at `place` or filled by the object of that name."""
    if isinstance(place, str):
        if not place:
            raise InvalidRequestError(f"objects[{name!r}] is an empty name")
        return msg.NamedPose(name=name, object_name=place)
    is_position_only = not isinstance(place, Waypoint) or place.orientation is None
    return msg.NamedPose(
        name=name, pose=PoseStamped(pose=write_object_pose(place, name)), position_only=is_position_only
    )


def write_fine_tuning(options: FineTuning) -> Any:
    """Return the FineTuning message of `options`."""
    return msg.FineTuning(
        **dict(zip(("p1", "p2", "p3", "tolerance"), map(float, astuple(options)), strict=True))
    )


def read_waypoint(pose: Any) -> Waypoint:
    """Return a Pose message as a `Waypoint`."""
    return Waypoint(geometry.read_vector(pose.position), geometry.read_quaternion(pose.orientation))
