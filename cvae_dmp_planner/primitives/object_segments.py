"""Extends each contact with an object to a segment: the approach, the work with its grasps, and the departure."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cvae_dmp_planner.core.motion import ObjectSegment
from cvae_dmp_planner.core.quaternions import IDENTITY
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.primitives.fitted_demonstration import FittedDemonstration
from cvae_dmp_planner.primitives.object_contacts import (
    GRASP_RADIUS,
    MIN_TRAVEL,
    SAMPLE_COUNT,
    SEGMENT_RADIUS,
    ContactRun,
    SampledDemonstration,
    find_contacts,
    find_enclosing_run,
)

# In m. A nearer stop is part of the contact, and a start that is no farther from the object is at it.
_MIN_APPROACH = 0.05
# The maximum fraction of the path from the start, and between two objects, that a segment covers.
_MAX_FIRST_FRACTION, _MAX_FRACTION = 0.6, 0.35


def find_object_segments(
    fitted: FittedDemonstration, objects: Mapping[str, Waypoint]
) -> tuple[ObjectSegment, ...]:
    """Return the object segments in order of phase: those of `fitted.object_spans`, or else the detected ones."""
    if not objects:
        return ()
    demonstration = SampledDemonstration(
        fitted, {name: complete_pose(pose) for name, pose in objects.items()}
    )
    contacts = find_contacts(demonstration)
    if fitted.object_spans is None:
        segments = _extend_contacts(demonstration, contacts)
    else:
        segments = [_fill_span(demonstration, contacts, *span) for span in fitted.object_spans]
    return tuple(_add_grasps(demonstration, segment) for segment in segments)


def complete_pose(pose: Waypoint) -> Waypoint:
    """Copy `pose`. An omitted orientation becomes the identity."""
    return Waypoint(
        np.array(pose.position), np.array(IDENTITY if pose.orientation is None else pose.orientation)
    )


def _extend_contacts(demonstration: SampledDemonstration, contacts: list[ContactRun]) -> list[ObjectSegment]:
    traveled, names, segments = demonstration.traveled, list(demonstration.objects), []
    contacts = [_trim_contact(demonstration, contact) for contact in contacts]
    for number, contact in enumerate(contacts):
        (begin, end, index), (first, last) = contact, _find_surroundings(demonstration, contact)
        previous, fraction = (
            (traveled[contacts[number - 1].last], _MAX_FRACTION) if number else (0.0, _MAX_FIRST_FRACTION)
        )
        first = max(
            first, int(np.searchsorted(traveled, (1 - fraction) * traveled[begin] + fraction * previous))
        )
        approach_length = min(
            traveled[begin], demonstration.distances[0, index] - demonstration.closest[index]
        )
        if not number and approach_length < _MIN_APPROACH:
            first = begin = 0  # it starts at the object
        if number + 1 < len(contacts):
            max_travel = _MAX_FRACTION * (traveled[contacts[number + 1].first] - traveled[end])
            last = min(last, int(np.searchsorted(traveled, traveled[end] + max_travel)))
        elif demonstration.is_near[-1, index] or not demonstration.returns or last == SAMPLE_COUNT - 1:
            last = SAMPLE_COUNT - 1
        edges = demonstration.phases[[min(first, begin), begin, end, max(last, end)]]
        segments.append(ObjectSegment(names[index], *edges.tolist()))
    return segments


def _trim_contact(demonstration: SampledDemonstration, contact: ContactRun) -> ContactRun:
    """Remove the deceleration into the first stop."""
    if not demonstration.is_stopped[contact.first] or contact.first == 0:
        return contact
    stop_end = min(find_enclosing_run(demonstration.is_stopped, contact.first)[1], contact.last)
    distances = demonstration.distances[contact.first : stop_end + 1, contact.object_index]
    if demonstration.traveled[stop_end] - demonstration.traveled[contact.first] > SEGMENT_RADIUS:
        return contact  # slow work, not a stop
    return contact._replace(
        first=contact.first + int((distances < distances.min() + MIN_TRAVEL / 4).argmax())
    )


def _find_surroundings(demonstration: SampledDemonstration, contact: ContactRun) -> tuple[int, int]:
    """Return the first sample of the approach and the last of the departure. Beyond a stop, the motion is free."""
    begin, end, index = contact
    from_begin, from_end = map(demonstration.compute_distances_from, (begin, end))
    is_near = demonstration.is_near[:, index]
    first = find_enclosing_run(is_near | (from_begin < SEGMENT_RADIUS), begin)[0]
    last = find_enclosing_run(is_near | (from_end < SEGMENT_RADIUS), end)[1]
    stops = [stop for stop in demonstration.stops if demonstration.traveled[stop[1]] > MIN_TRAVEL]
    earlier = [a for a, b in stops if first <= b < begin and from_begin[b] > _MIN_APPROACH]
    later = [b for a, b in stops if end < a <= last and from_end[a] > _MIN_APPROACH]
    return min(earlier, default=first), max(later, default=last)


def _fill_span(
    demonstration: SampledDemonstration, contacts: list[ContactRun], name: str, approach: float, leave: float
) -> ObjectSegment:
    """Build the segment of a span that the user gave, around the contacts in it or else its closest approach."""
    first, last = demonstration.get_index(approach), demonstration.get_index(leave)
    distances = demonstration.distances[first : last + 1, list(demonstration.objects).index(name)]
    indices = [
        index
        for contact in contacts
        if contact.first <= last and contact.last >= first
        for index in contact[:2]
    ] or [first + int(distances.argmin())]
    contact, contact_end = demonstration.phases[[min(indices), max(indices)]].clip(approach, leave).tolist()
    return ObjectSegment(name, approach, contact, contact_end, leave)


def _add_grasps(demonstration: SampledDemonstration, segment: ObjectSegment) -> ObjectSegment:
    distances = demonstration.distances[:, list(demonstration.objects).index(segment.name)]
    first, last = demonstration.get_index(segment.contact), demonstration.get_index(segment.contact_end)
    in_grasp_range = distances < distances[first : last + 1].min() + GRASP_RADIUS
    grasps: list[tuple[float, float]] = []
    for closed, released in demonstration.list_closings():
        at_object = (
            segment.approach <= closed <= segment.leave and in_grasp_range[demonstration.get_index(closed)]
        )
        if at_object and not (grasps and grasps[-1][1] > closed):
            grasps.append((closed, released))
    if (measured := demonstration.fitted.grasps) is not None:  # Closed fingers may only push.
        grasps = [grasp for grasp in measured if any(begin <= grasp[0] < end for begin, end in grasps)]
    return replace(segment, grasps=tuple(grasps))
