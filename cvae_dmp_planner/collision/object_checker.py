"""Checks the arm against movable objects. Unlike obstacles, the gripper must get close to them.

In travel the gripper counts at every opening. Near the ends of a trajectory and near a contact, its fingers
count where they are, so that they can go around an object and between its neighbours.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvae_dmp_planner.collision.broad_phase import BroadPhase, CandidatePair, SweptSpheres
from cvae_dmp_planner.collision.convex_hull import ConvexHull, NarrowPhase
from cvae_dmp_planner.collision.object_timeline import ObjectInterval, ObjectTimeline
from cvae_dmp_planner.collision.payload import Payload
from cvae_dmp_planner.collision.result import SUPPORT_PENETRATION, Collision
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.robot.gripper import Gripper

WORK_RADIUS = 0.15  # m around an end or a contact
TOUCH_TOLERANCE = 0.0005  # m of penetration, or by which an initial one may deepen


@dataclass(frozen=True)
class _Sweep:
    """The samples of one trajectory: `times` (n,) in s and `tool_poses` (n, 4, 4)."""

    times: Array
    tool_poses: Array
    timeline: ObjectTimeline
    may_start_in_contact: bool

    @cached_property
    def is_at_work(self) -> np.ndarray:
        """Whether each sample is in a contact, or near an end, a contact or a release."""
        times, timeline, positions = self.times, self.timeline, self.tool_poses[:, :3, 3]
        anchors = [time for contact in timeline.contacts for time in (contact.start_time, contact.end_time)]
        anchors += [resting.start_time for resting in timeline.resting if resting.start_time > times[0]]
        anchors += [times[0]] * self.may_start_in_contact + [times[-1]] * timeline.may_end_in_contact
        centres = positions[np.searchsorted(times, anchors).clip(max=len(times) - 1)]
        is_near = (np.linalg.norm(positions - centres[:, None], axis=2) < WORK_RADIUS).any(axis=0)
        return is_near | _contain_times(timeline.contacts, times)

    def list_contact_samples(
        self, is_present: np.ndarray, contacts: Sequence[ObjectInterval], end_depth: float | None
    ) -> tuple[int, dict[int, float]]:
        """Return the first sample of an object, and the allowed depth in m at each where it may be touched.

        Those are the first, and unless `end_depth` is None, the last and the bounds of `contacts`.
        """
        first, last = int(is_present.argmax()), len(is_present) - 1 - int(is_present[::-1].argmax())
        depths = {first: TOUCH_TOLERANCE} if self.may_start_in_contact or first else {}
        if end_depth is not None:
            for contact in contacts:
                bounds = np.flatnonzero(contact.contains_times(self.times)).tolist()
                depths |= dict.fromkeys(bounds[:1] + bounds[-1:], TOUCH_TOLERANCE)
            if self.timeline.may_end_in_contact and not _contain_times(contacts, self.times)[last]:
                depths[last] = end_depth
        return first if self.may_start_in_contact or first else -1, depths


class ObjectChecker:
    """`arm` holds the links and, in the frame `tool_index`, the gripper at every opening."""

    def __init__(self, arm: BroadPhase, tool_index: int, gripper: Gripper, narrow_phase: NarrowPhase) -> None:
        self._arm, self._tool_index = arm, tool_index
        self._stroke, self._narrow_phase = gripper.stroke, narrow_phase
        body, finger, tip = gripper.compute_part_shapes()
        # The parts' frames are the base's, the tool's and each finger's.
        sides = ((2, [1, 1, 1]), (3, [1, -1, 1]))
        self._tips = [ConvexHull("gripper", frame, tip * mirror) for frame, mirror in sides]
        parts = [
            *(ConvexHull("gripper", 1, vertices) for vertices in body),
            *(ConvexHull("gripper", frame, finger * mirror) for frame, mirror in sides),
            *self._tips,
        ]
        self._parts = BroadPhase(parts, parts, 4)

    def find_collisions(
        self,
        times: Array,
        spheres: SweptSpheres,
        timeline: ObjectTimeline,
        payloads: Sequence[tuple[Payload, ConvexHull]],
        may_start_in_contact: bool,
    ) -> Iterator[Collision]:
        """Yield the first collision of each pair, for the arm's `spheres` at `times` in s."""
        sweep, near_gripper = _Sweep(times, spheres.frames[-1], timeline, may_start_in_contact), []
        boxes = [resting.box for resting in timeline.resting]
        for index, pair in self._arm.find_box_candidates(spheres, boxes, timeline.contact_distance):
            resting = timeline.resting[index]
            is_present = is_checked = resting.contains_times(times)
            if pair.moving.frame_index == self._tool_index:
                is_checked = is_present & ~sweep.is_at_work
                near_gripper += [resting] * (resting not in near_gripper)
            first, depths = sweep.list_contact_samples(is_present, (), None)
            yield from self._check_pair(pair, resting.name, sweep, is_checked, first, depths)
        if near_gripper:
            yield from self._check_parts(near_gripper, sweep)
        for payload, hull in payloads:
            yield from self._check_payload(payload, hull, spheres.frames, sweep)

    def _check_parts(self, objects: Sequence[ObjectInterval], sweep: _Sweep) -> Iterator[Collision]:
        times, timeline = sweep.times, sweep.timeline
        frames = np.repeat(sweep.tool_poses[None], 4, axis=0)
        offsets = np.outer(
            [0.5, -0.5], self._stroke * timeline.sample_openings(np.append(times[:-1], np.inf))
        )
        frames[2:, ..., 3] += offsets[..., None] * sweep.tool_poses[..., 1]
        spheres, boxes = self._parts.sweep_spheres(frames), [resting.box for resting in objects]
        for index, pair in self._parts.find_box_candidates(spheres, boxes, timeline.contact_distance):
            resting = objects[index]
            contacts = [contact for contact in timeline.contacts if contact.name == resting.name]
            is_present = resting.contains_times(times)
            is_checked = is_present & sweep.is_at_work & ~_contain_times(contacts, times)
            first, depths = sweep.list_contact_samples(is_present, contacts, SUPPORT_PENETRATION)
            yield from self._check_pair(pair, resting.name, sweep, is_checked, first, depths)

    def _check_payload(
        self, payload: Payload, hull: ConvexHull, frames: Array, sweep: _Sweep
    ) -> Iterator[Collision]:
        times, timeline = sweep.times, sweep.timeline
        is_attached = (times >= payload.start_time) & (times <= payload.end_time)
        boxes = [resting.box for resting in timeline.resting]
        broad_phase = BroadPhase([hull], [hull], len(frames))
        for index, pair in broad_phase.find_box_candidates(
            broad_phase.sweep_spheres(frames), boxes, timeline.contact_distance
        ):
            resting = timeline.resting[index]
            is_present = is_attached & resting.contains_times(times)
            if resting.name == payload.name or not is_present.any():
                continue
            # Only a support may be pressed on. A neighbour that is overlapped at all would be hit from above.
            centres = sweep.tool_poses[is_present][[0, -1], :3] @ np.append(payload.box.position, 1.0)
            is_support = any(resting.box.compute_height_above(centre) < np.inf for centre in centres)
            contacts = [contact for contact in timeline.payload_contacts if contact.name == resting.name]
            first, depths = sweep.list_contact_samples(is_present, contacts, TOUCH_TOLERANCE)
            depths = dict.fromkeys(depths, SUPPORT_PENETRATION) if is_support else depths
            is_checked = is_present & ~_contain_times(contacts, times)
            yield from self._check_pair(pair, resting.name, sweep, is_checked, first, depths)

    def _check_pair(
        self,
        pair: CandidatePair,
        name: str,
        sweep: _Sweep,
        is_checked: np.ndarray,
        first: int,
        depths: dict[int, float],
    ) -> Iterator[Collision]:
        """Keep the margin. If a sample of `depths` is inside it, only limit the penetration to that depth in m.

        A penetration at the sample `first` may persist, but not deepen.
        """
        checked, threshold = pair.select_samples(is_checked[pair.samples]), sweep.timeline.margin
        if not len(checked.samples):
            return
        in_contact = pair.select_samples(np.isin(pair.samples, list(depths)))
        if distances := dict(
            in_contact.find_close_samples(self._narrow_phase, sweep.timeline.contact_distance)
        ):
            if pair.moving in self._tips:
                return  # A goal is a fingertip point, which ignores how far the closed tips extend.
            threshold = min(
                distances.get(first, 0.0) - TOUCH_TOLERANCE, *(-depths[sample] for sample in distances)
            )
        for sample, distance in checked.find_close_samples(self._narrow_phase, threshold):
            yield Collision(pair.moving.name, name, float(sweep.times[sample]), distance)
            break


def _contain_times(intervals: Sequence[ObjectInterval], times: Array) -> np.ndarray:
    is_inside = np.zeros(len(times), dtype=bool)
    for interval in intervals:
        is_inside |= interval.contains_times(times)
    return is_inside
