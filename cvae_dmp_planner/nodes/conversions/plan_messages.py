"""The generate_trajectory service's request and response."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.core.arrays import Array, as_quaternion
from cvae_dmp_planner.core.quaternions import make_continuous
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.learning.fine_tuning_options import FineTuning
from cvae_dmp_planner.nodes.conversions.geometry import (
    read_pose,
    read_quaternion,
    read_vector,
    write_contact,
    write_payload,
)
from cvae_dmp_planner.nodes.conversions.trajectory_messages import TrajectoryWriter
from cvae_dmp_planner.nodes.transform_lookup import TransformLookup
from cvae_dmp_planner.planning.arm_plan import ArmPlan
from cvae_dmp_planner.planning.arm_request import ArmRequest
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.robot.poses import quaternion_of, transform_points
from cvae_dmp_planner.skills.motion_request import MAX_VIA_POINTS

MAX_OBJECTS = 100


def read_request(request: Any, transforms: TransformLookup) -> ArmRequest:
    """Convert a GenerateTrajectory request, with all poses transformed to base_link."""
    for name, items, limit in (
        ("via-points", request.via_points, MAX_VIA_POINTS),
        ("objects", request.objects, MAX_OBJECTS),
    ):
        if len(items) > limit:
            raise InvalidRequestError(f"too many {name}: {len(items)}, and the limit is {limit}")
    to_base = transforms.get_transform(request.frame_id)
    objects: dict[str, Waypoint | str] = {}
    for named in request.objects:
        if named.name in objects:
            raise InvalidRequestError(f"object {named.name!r} is given twice")
        if named.object_name:
            objects[named.name] = named.object_name
            continue
        header, pose = named.pose.header, named.pose.pose
        frame = transforms.get_transform(header.frame_id, header.stamp) if header.frame_id else to_base
        pose_in_base = frame @ read_pose(pose.position, pose.orientation, f"object {named.name!r}")
        objects[named.name] = Waypoint(
            pose_in_base[:3, 3], None if named.position_only else quaternion_of(pose_in_base)
        )
    return ArmRequest(
        task=request.task_id,
        start=read_waypoint(request.start[0], to_base, "start") if request.start else None,
        goal=read_waypoint(request.goal[0], to_base, "goal") if request.goal else None,
        via_points=[
            read_waypoint(via, to_base, f"via-point {n}") for n, via in enumerate(request.via_points, start=1)
        ],
        objects=objects,
        symmetries={named.name: named.symmetry for named in request.objects if named.symmetry},
        steps=request.steps or None,
        duration=request.duration or None,
        seed=next(iter(request.seed), None),
        fine_tuning=next((FineTuning(t.p1, t.p2, t.p3, t.tolerance) for t in request.fine_tuning), None),
        retarget=request.retarget,
        allow_drop=request.allow_drop,
        cycles=request.cycles or None,
        tool_speed=request.tool_speed or None,
    )


def write_move(move: Move, response: Any, writer: TrajectoryWriter) -> None:
    """Fill in the fields that the responses of GenerateTrajectory and PlanToPose share."""
    response.trajectory = writer.write_arm(move.trajectory)
    response.gripper_trajectory = writer.write_gripper(move.gripper)
    response.payloads = [write_payload(payload) for payload in move.payloads]
    response.contacts = [write_contact(contact) for contact in move.contacts]
    response.duration = move.duration


def write_response(plan: ArmPlan, response: Any, writer: TrajectoryWriter) -> None:
    """Fill in a GenerateTrajectory response."""
    write_move(plan.move, response, writer)
    response.notes, response.message = list(plan.notes), "; ".join(plan.notes)
    response.tool_positions = plan.tool_poses[:, :3, 3].ravel().tolist()
    response.tool_orientations = make_continuous(quaternion_of(plan.tool_poses)).ravel().tolist()
    response.via_times, response.via_errors = plan.via_times.tolist(), plan.via_errors.tolist()
    response.goal_error, response.goal_orientation_error = plan.goal_error, plan.goal_orientation_error


def read_waypoint(message: Any, to_base: Array, name: str) -> Waypoint:
    """Convert a Waypoint message from the frame whose pose (4, 4) is `to_base`. An error refers to it as `name`."""
    position, orientation = read_vector(message.position), None
    for rotation in message.orientation:
        quaternion = as_quaternion(read_quaternion(rotation), f"{name} orientation")
        orientation = Rotation.from_matrix(
            to_base[:3, :3] @ Rotation.from_quat(quaternion).as_matrix()
        ).as_quat()
    # A non-finite value is passed on unchanged, so that the planner's error shows it.
    position = transform_points(to_base, position) if np.isfinite(position).all() else position
    rates = {
        prefix + field: to_base[:3, :3] @ read_vector(vector)
        for field in ("velocity", "acceleration")
        for rate in getattr(message, field)
        for prefix, vector in (("", rate.linear), ("angular_", rate.angular))
    }
    gripper, phase = next(iter(message.gripper), None), next(iter(message.phase), None)
    return Waypoint(position, orientation, gripper, phase, **rates)
