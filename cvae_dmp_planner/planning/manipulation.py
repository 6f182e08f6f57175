"""Predicts what a move does to the scene's objects: which it grasps, pushes and puts down, and where."""

from functools import partial
from itertools import chain

import numpy as np

from cvae_dmp_planner.collision.object_timeline import ObjectInterval, ObjectTimeline
from cvae_dmp_planner.collision.payload import Payload, find_object_between_fingers
from cvae_dmp_planner.collision.scene import Scene
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array, format_vector
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.primitives.spline_fitting import find_runs
from cvae_dmp_planner.robot.model import Robot
from cvae_dmp_planner.robot.poses import invert_pose

MIN_CLOSING = 0.002  # of the stroke
SAME_OBJECT_DISTANCE = 0.03  # m from a requested position to the box of the tracked object
MIN_GRIPPER_MOVE = 0.05  # of the stroke
PUSH_SAMPLE_COUNT = 100
MIN_PUSH_DEPTH, MAX_PUSH_DEVIATION = 0.005, 0.01  # m below the top, and from a horizontal line
MIN_CONTAINER_RATIO = 2.0  # of the volumes


class Manipulation:
    """The effects of `move` on `scene`, from the gripper's initial `opening`.

    `payloads` adds to the declared ones each object that the fingers close on, and each that they push.
    """

    def __init__(self, robot: Robot, scene: Scene, move: Move, opening: float) -> None:
        self._robot, self._scene, self._move = robot, scene, move
        gripper = move.gripper
        self._gripper_times = np.append(-1e-9, gripper.times if gripper else [])
        self._openings = np.append(opening, gripper.openings if gripper else [])
        self._contacts, self._grasps = list(move.contacts), list(move.payloads)
        self._boxes = dict(scene.objects)
        for contact in {contact.name: contact for contact in move.contacts[::-1]}.values():
            self._locate_object(contact)
        self._add_undeclared_grasps()
        pushes = (self._find_push(contact) for contact in move.contacts)
        self.payloads = (*self._grasps, *filter(None, pushes))

    @property
    def handled_names(self) -> set[str]:
        """The objects that the move may displace."""
        return {contact.name for contact in self._contacts} | {payload.name for payload in self.payloads}

    def build_timeline(self, margin: float, may_end_in_contact: bool = True) -> ObjectTimeline:
        """Return the timeline, in which the arm keeps `margin` in m from the resting objects."""
        names = dict.fromkeys([*self._boxes, *(payload.name for payload in self.payloads)])
        # One time for each tenth of the stroke that the fingers travel.
        travel = np.floor(10 * np.abs(np.diff(self._openings)).cumsum())
        return ObjectTimeline(
            tuple(chain.from_iterable(map(self._list_resting_intervals, names))),
            tuple(self._contacts),
            tuple(filter(self._is_open_to_payloads, self._contacts)),
            self._sample_openings,
            self._gripper_times[1:][np.diff(travel, prepend=0) > 0],
            margin,
            self._scene.collision_margin,
            may_end_in_contact,
        )

    def get_released_box(self, payload: Payload) -> Box:
        """Return the box in base_link at which `payload` is let go."""
        return Box.from_pose(payload.box.size, self._compute_tool_pose(payload.end_time) @ payload.box.pose)

    def _locate_object(self, contact: ObjectInterval) -> None:
        """The move's pose replaces that of an untracked object. A tracked one that is elsewhere is a bystander."""
        name, start_time = contact.name, self._move.trajectory.times[0]
        if name in self._scene.tracked and (box := self._boxes.get(name)):
            has_begun = contact.start_time <= start_time or any(
                payload.name == name for payload in self._move.get_attached_payloads(start_time)
            )
            if has_begun or box.compute_distances(contact.box.position) < SAME_OBJECT_DISTANCE:
                return
            self._boxes[f"{name} at {format_vector(box.position)}"] = box
        self._boxes[name] = contact.box

    def _compute_tool_pose(self, time: float) -> Array:
        return self._robot.kinematics.compute_tool_pose(self._move.trajectory.sample_positions(time))

    def _attach_box(self, name: str, start_time: float, end_time: float) -> Payload:
        box, to_tool = self._boxes[name], invert_pose(self._compute_tool_pose(start_time))
        return Payload(name, Box.from_pose(box.size, to_tool @ box.pose), start_time, end_time)

    def _add_undeclared_grasps(self) -> None:
        times, openings, stroke = self._gripper_times, self._openings, self._robot.gripper.stroke
        for first, last in find_runs(np.diff(openings) < 0) if self._boxes else ():
            if times[last] < self._move.trajectory.times[0] or openings[first] - openings[last] < MIN_CLOSING:
                continue
            pose = self._compute_tool_pose(times[last])
            name = find_object_between_fingers(pose, self._boxes, openings[last] * stroke, stroke)
            if name is None:
                continue
            opened = np.flatnonzero(openings[last:] > openings[last] + MIN_GRIPPER_MOVE)
            end_time = float(times[last + opened[0] - 1]) if len(opened) else np.inf
            run = slice(first, last + 1)
            begin = float(np.interp(MIN_GRIPPER_MOVE / 2 - openings[first], -openings[run], times[run]))
            self._contacts.append(ObjectInterval(name, self._boxes[name], begin, float(times[last])))
            if not any(p.name == name and p.start_time <= end_time for p in self._grasps):
                self._grasps.append(self._attach_box(name, float(times[last]), end_time))

    def _find_push(self, contact: ObjectInterval) -> Payload | None:
        """Return the object as a payload if the fingertips enter its side and continue on a horizontal line."""
        name, trajectory = contact.name, self._move.trajectory
        if (
            name in self._scene.unsized
            or name not in self._boxes
            or any(p.name == name for p in self._grasps)
        ):
            return None
        box, bounds = self._boxes[name], [contact.start_time, contact.end_time]
        begin, end = np.clip(bounds, trajectory.times[0], trajectory.duration).tolist()
        times = np.linspace(begin, end, PUSH_SAMPLE_COUNT)
        poses = self._robot.kinematics.compute_tool_poses(trajectory.sample_positions(times))
        tips = self._robot.gripper.compute_fingertip_points(self._sample_openings(times))
        points = np.einsum("nij,nkj->nki", poses[:, :3, :3], tips) + poses[:, None, :3, 3]
        is_inside = (box.compute_distances(points) == 0) & (
            points[..., 2] < box.bounds[1, 2] - MIN_PUSH_DEPTH
        )
        if not (first := int(is_inside.any(axis=1).argmax())):
            return None
        offsets = poses[first - 1 :, :3, 3] - poses[first - 1, :3, 3]
        stroke = offsets[: np.linalg.norm(offsets[:, :2], axis=1).argmax() + 1]
        direction = np.append(stroke[-1, :2], 0.0) / max(np.linalg.norm(stroke[-1, :2]), 1e-9)
        deviations = np.linalg.norm(stroke - np.outer(stroke @ direction, direction), axis=1)
        if deviations.max() > MAX_PUSH_DEVIATION or np.linalg.norm(offsets[1, :2]) < abs(offsets[1, 2]):
            return None
        return self._attach_box(name, float(times[first]), float(times[max(first, first + len(stroke) - 2)]))

    def _list_resting_intervals(self, name: str) -> list[ObjectInterval]:
        trajectory, intervals = self._move.trajectory, []
        box, start_time = self._boxes.get(name), float(trajectory.times[0])
        payloads = sorted((p for p in self.payloads if p.name == name), key=lambda p: p.start_time)
        # A guessed box says nothing about where the work on its object may go.
        is_guessed = name in self._scene.unsized or name not in self._scene.objects
        end_time = min(
            (c.start_time for c in self._contacts if is_guessed and c.name == name), default=np.inf
        )
        for payload in payloads:
            if box and start_time < (until := min(payload.start_time, end_time)):
                intervals.append(ObjectInterval(name, box, start_time, until))
            box = self.get_released_box(payload) if payload.end_time < trajectory.duration else None
            start_time, end_time = payload.end_time, np.inf
        if box and start_time < end_time:
            intervals.append(ObjectInterval(name, box, start_time, end_time))
        return intervals

    def _is_open_to_payloads(self, contact: ObjectInterval) -> bool:
        """A carried tool works on the object. What is put down there must rest on it, or fit inside."""
        box = self._boxes.get(contact.name, contact.box)
        return all(
            box.compute_distances(self.get_released_box(payload).position) == 0
            and box.size.prod() > MIN_CONTAINER_RATIO * payload.box.size.prod()
            for payload in self._grasps
            if payload.name != contact.name
            and contact.start_time <= payload.end_time <= contact.end_time < np.inf
        )

    def _sample_openings(self, times: Array) -> Array:
        """The fingers stay at the width of what they grasp, until they next close."""
        openings = np.interp(times, self._gripper_times, self._openings)
        closing_times = self._gripper_times[:-1][np.diff(self._openings) < 0]
        for payload in self._grasps:
            width = min(2 * np.abs(payload.box.corners[:, 1]).max() / self._robot.gripper.stroke, 1.0)
            until = closing_times[closing_times >= payload.end_time].min(initial=np.inf)
            openings = np.maximum(openings, width * ((times >= payload.start_time) & (times <= until)))
        return openings


def build_servo_timeline(scene: Scene) -> ObjectTimeline:
    """Return the timeline for a servo stream, whose operator may touch any object, but only with the tool."""
    intervals = tuple(
        ObjectInterval(name, box) for name, box in scene.objects.items() if name not in scene.unsized
    )
    return ObjectTimeline(
        intervals, intervals, intervals, partial(np.full_like, fill_value=1.0), np.zeros(0), 0.0, 0.0
    )
