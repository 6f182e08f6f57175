"""Finds where a demonstration works on each object. It knows the objects' poses, but not their sizes.

The evidence is a gripper action, a stop, a stroke along a surface, or a tilt forth and back. No rule depends on
the name of a task or an object.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.primitives.curve import compute_extent, get_uniform_phases
from cvae_dmp_planner.primitives.fitted_demonstration import FittedDemonstration
from cvae_dmp_planner.primitives.gripper_profile import find_release_phase
from cvae_dmp_planner.primitives.peaks import find_peaks
from cvae_dmp_planner.primitives.spline_fitting import find_runs, is_in_intervals

SAMPLE_COUNT = 1001
# Distances are in m.
MIN_TRAVEL = 0.02
SEGMENT_RADIUS = 0.15  # of the approach and the departure
GRASP_RADIUS = 0.03  # beyond the closest approach; closing farther out is preshaping
RETURN_DISTANCE = 0.08  # a motion that ends this near its start returns there, wherever its objects are
MIN_GRASP_STROKE = 0.15  # of the stroke
_STOP_SPEED = 0.1  # of the peak speed
_MAX_OBJECT_DISTANCE = 0.25  # of a stop; a stroke may be as far from its object as it is long
_TOUCH_DISTANCE = 0.08
_SURFACE_TOLERANCE, _MIN_LIFT, _MIN_STROKE = 0.004, 0.008, 0.03
_LEVEL_TOLERANCE, _MIN_TILT = 0.05, 0.5  # rad
_MAX_PASSING_COSINE = 0.7


class ContactRun(NamedTuple):
    """The first and last sample of work on one object."""

    first: int
    last: int
    object_index: int


class SampledDemonstration:
    """A demonstration at SAMPLE_COUNT uniform phases. `distances` (samples, objects) are in m."""

    def __init__(self, fitted: FittedDemonstration, objects: Mapping[str, Waypoint]) -> None:
        self.fitted, self.objects = fitted, objects
        self.phases = get_uniform_phases(SAMPLE_COUNT)
        self.positions = fitted.path.curve.evaluate(self.phases)
        self.steps = np.diff(self.positions, axis=0, prepend=self.positions[:1])
        step_lengths = np.linalg.norm(self.steps, axis=1)
        self.traveled = np.cumsum(step_lengths)
        origins = np.array([pose.position for pose in objects.values()])
        self.distances = np.linalg.norm(self.positions[:, None] - origins, axis=2)
        self.closest = self.distances.min(axis=0)
        self.is_near = (self.distances < self.closest + SEGMENT_RADIUS) & (
            self.closest < _MAX_OBJECT_DISTANCE
        )
        self.is_stopped = (step_lengths < _STOP_SPEED * step_lengths.max()) | is_in_intervals(
            self.phases, fitted.gripper_moves
        )
        self.stops = [(int(begin), int(end) - 1) for begin, end in find_runs(self.is_stopped)]
        self.returns = bool(np.linalg.norm(self.positions[-1] - self.positions[0]) <= RETURN_DISTANCE)

    def get_index(self, phase: float) -> int:
        """Return the sample nearest to `phase`, or the last one for a phase above 1."""
        return round(min(phase, 1.0) * (SAMPLE_COUNT - 1))

    def compute_distances_from(self, index: int) -> Array:
        """Return the distance (samples,) in m of the tool from where it is at sample `index`."""
        return np.linalg.norm(self.positions - self.positions[index], axis=1)

    def list_closings(self) -> list[tuple[float, float]]:
        """Return the (closed, released) phases of each closing that is large enough for a grasp."""
        gripper, moves = self.fitted.gripper, self.fitted.gripper_moves
        if gripper is None:
            return []
        changes = np.diff(gripper.evaluate(moves), axis=1)[:, 0]
        return [
            (closed, find_release_phase(gripper, moves, closed))
            for closed in moves[changes < -MIN_GRASP_STROKE, 1].tolist()
        ]


def find_contacts(demonstration: SampledDemonstration) -> list[ContactRun]:
    """Return the contacts in order. Consecutive ones on the same object are merged, with all between them."""
    distances, grasps = _exclude_carried_objects(demonstration)
    stops = sorted(_assign_stops(demonstration, distances))
    actions = np.array(
        [demonstration.get_index(phase) for phase in demonstration.fitted.gripper_moves.mean(axis=1)]
    )
    anchors = [
        stop
        for distance, stop in stops
        if distance < demonstration.closest[stop.object_index] + GRASP_RADIUS
        and (distance < _TOUCH_DISTANCE or _contains_any(stop, actions))
    ]
    strokes = list(_assign_strokes(demonstration, distances, anchors, actions))
    contacts = strokes + [stop for stop in anchors if not any(_overlaps(stop, other) for other in strokes)]
    for _, stop in stops:
        if not any(_belongs_to(demonstration, stop, other) for other in contacts):
            contacts.append(stop)
    # A release that is near no object, as of an opened lid, belongs to what was carried.
    for grasp in grasps:
        release = ContactRun(grasp.last, grasp.last, grasp.object_index)
        has_travel_after = demonstration.returns or any(other.first > grasp.last for other in contacts)
        if (
            has_travel_after
            and grasp.last < SAMPLE_COUNT - 1
            and demonstration.compute_distances_from(0)[grasp.last] > RETURN_DISTANCE
            and not any(_belongs_to(demonstration, release, other) for other in contacts)
        ):
            contacts.append(release)
    merged: list[ContactRun] = []
    for contact in sorted(contacts):
        if merged and merged[-1].object_index == contact.object_index:
            merged[-1] = merged[-1]._replace(last=max(merged[-1].last, contact.last))
        elif not merged or demonstration.traveled[contact.first] > (
            demonstration.traveled[merged[-1].last] + MIN_TRAVEL
        ):
            merged.append(contact)
    return merged


def _exclude_carried_objects(demonstration: SampledDemonstration) -> tuple[Array, list[ContactRun]]:
    """Return the distances, infinite from where an object was while it is carried away, and the grasps."""
    distances, grasps = demonstration.distances.copy(), []
    for closed, released in demonstration.list_closings():
        first, last = demonstration.get_index(closed), demonstration.get_index(released)
        index = int(distances[first].argmin())
        is_in_range = distances[:, index] < demonstration.closest[index] + GRASP_RADIUS
        if is_in_range[first] and demonstration.is_near[first, index]:
            distances[first : last + 1, index][~is_in_range[first : last + 1]] = np.inf
            grasps.append(ContactRun(first, last, index))
    return distances, grasps


def _assign_stops(
    demonstration: SampledDemonstration, distances: Array
) -> Iterator[tuple[float, ContactRun]]:
    """Yield each stop near an object, with its distance in m."""
    near_distances = np.where(demonstration.is_near, distances, np.inf)
    for first, last in demonstration.stops:
        nearest = near_distances[first : last + 1].min(axis=0)
        distance = float(nearest.min())
        is_incidental = demonstration.traveled[last] <= MIN_TRAVEL or _is_passing(demonstration, first, last)
        if distance < (_TOUCH_DISTANCE if is_incidental else np.inf):
            yield distance, ContactRun(first, last, int(nearest.argmin()))


def _is_passing(demonstration: SampledDemonstration, first: int, last: int) -> bool:
    """Return whether the tool only pauses on its way, and continues in the same direction."""
    traveled, positions, moves = (
        demonstration.traveled,
        demonstration.positions,
        demonstration.fitted.gripper_moves,
    )
    before, after = np.searchsorted(traveled, traveled[[first, last]] + [-_TOUCH_DISTANCE, _TOUCH_DISTANCE])
    if after >= SAMPLE_COUNT or is_in_intervals(demonstration.phases[first : last + 1], moves).any():
        return False
    arrival, departure = positions[first] - positions[before], positions[after] - positions[last]
    lengths = np.linalg.norm(arrival) * np.linalg.norm(departure)
    return bool(arrival @ departure > _MAX_PASSING_COSINE * lengths)


def _assign_strokes(
    demonstration: SampledDemonstration, distances: Array, anchors: list[ContactRun], actions: np.ndarray
) -> Iterator[ContactRun]:
    """Yield each stroke or tilt with the object that it stops at, or else that is nearest on average."""
    for first, last in _find_strokes(demonstration):
        rows, traveled = slice(first, last + 1), demonstration.traveled
        stroke = ContactRun(first, last, int(distances[rows].mean(axis=0).argmin()))
        anchored = {anchor.object_index for anchor in anchors if _overlaps(anchor, stroke)}
        if len(anchored) > 1 or _contains_any(stroke, actions):
            continue  # a transfer between objects
        index = anchored.pop() if anchored else stroke.object_index
        nearest = first + int(distances[rows, index].argmin())
        is_approach = first == 0 and traveled[nearest] > 0.75 * traveled[last]
        limit = max(_MAX_OBJECT_DISTANCE, compute_extent(demonstration.positions[rows]))
        if distances[nearest, index] < limit and not is_approach:
            yield ContactRun(first, last, index)


def _find_strokes(demonstration: SampledDemonstration) -> Iterator[tuple[int, int]]:
    """Yield the runs at a constant, locally maximal depth along the tool or into an object, and the tilts."""
    if demonstration.positions.shape[1] != 3:
        return
    orientations = np.array([pose.orientation for pose in demonstration.objects.values()])
    axes = list(np.unique(Rotation.from_quat(orientations).apply([0, 0, -1]).round(3), axis=0))
    if curve := demonstration.fitted.orientation:
        rotations = Rotation.from_quat(curve.evaluate(demonstration.phases)).as_matrix()
        axes.append(rotations[:, :, 2])
        tilts = np.arccos(np.clip(rotations[:, 2] @ rotations[0, 2], -1.0, 1.0))
        for first, last in _find_plateaus(-tilts, _LEVEL_TOLERANCE, _MIN_TILT, between=True):
            yield first, last
    for axis in axes:
        depths = np.cumsum(np.sum(demonstration.steps * axis, axis=1))
        for first, last in _find_plateaus(depths, _SURFACE_TOLERANCE, _MIN_LIFT):
            if compute_extent(demonstration.positions[first : last + 1]) > _MIN_STROKE:
                yield first, last


def _find_plateaus(
    values: Array, tolerance: float, prominence: float, between: bool = False
) -> list[tuple[int, int]]:
    """Return the runs within `tolerance` of each maximum of that `prominence`, or the runs `between` them."""
    peaks = find_peaks(values, prominence)
    plateaus = sorted({find_enclosing_run(values > values[peak] - tolerance, peak) for peak in peaks})
    if between:
        return [(before[1], after[0]) for before, after in pairwise(plateaus) if before[1] < after[0]]
    return plateaus


def find_enclosing_run(flags: np.ndarray, index: int) -> tuple[int, int]:
    """Return the first and last index of the run of true `flags` that contains `index`."""
    runs = find_runs(flags)
    first, end = runs[np.searchsorted(runs[:, 1], index, side="right")]
    return int(first), int(end) - 1


def _belongs_to(demonstration: SampledDemonstration, stop: ContactRun, contact: ContactRun) -> bool:
    """Return whether `stop` lies in `contact`, or in its approach or departure."""
    if _overlaps(stop, contact):
        return True
    edge, index = (contact.first, stop.last) if stop.last < contact.first else (contact.last, stop.first)
    between = slice(min(edge, index), max(edge, index) + 1)
    is_near = demonstration.compute_distances_from(edge)[between] < SEGMENT_RADIUS
    if stop.object_index == contact.object_index:
        is_near |= demonstration.is_near[between, contact.object_index]
    return bool(is_near.all())


def _overlaps(first: ContactRun, second: ContactRun) -> bool:
    return first.first <= second.last and second.first <= first.last


def _contains_any(contact: ContactRun, indices: np.ndarray) -> bool:
    return bool(((indices >= contact.first) & (indices <= contact.last)).any())
