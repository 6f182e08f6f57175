"""A motion as tool poses at uniform phases, with named points for error messages."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from cvae_dmp_planner.core.arrays import Array, format_vector
from cvae_dmp_planner.core.motion import Grasps, Motion, ObjectSegment
from cvae_dmp_planner.planning.arm_request import ArmRequest
from cvae_dmp_planner.robot.poses import pose_matrix

APPROACH_DISTANCE = 0.1  # m
MAX_ENTRY_PHASE, ENTRY_GRID = 0.97, 199
# Weights for the columns of a pose difference: a rotation counts by the displacement of the gripper's edge.
POSE_ERROR_WEIGHTS = np.array([0.05, 0.05, 0.05, 1.0])


def compute_pose_errors(first: Array, second: Array) -> Array:
    """Return the distances (n,) in m between tool poses (n, 4, 4), including their rotations."""
    errors = (first - second)[:, :3] * POSE_ERROR_WEIGHTS
    return np.sqrt(np.einsum("nij,nij->n", errors, errors))


class Landmark(NamedTuple):
    """A named point of a path, with its position (3,) in m."""

    phase: float
    name: str
    position: Array

    def __str__(self) -> str:
        return f"{self.name} at {format_vector(self.position)}"


@dataclass(frozen=True, eq=False)
class ToolPath:
    """`poses` (n, 4, 4) and gripper `openings` (n,) over `duration` in s.

    `waypoints` are the start, the via-points and the goal. With `is_all_work`, no part may make a detour.
    `route` is 0, or 1 or 2 for the short or the long way round the base.
    """

    poses: Array
    openings: Array | None
    duration: float
    waypoints: list[Landmark]
    object_segments: tuple[ObjectSegment, ...]
    object_poses: dict[str, Array]
    grasps: Grasps
    is_all_work: bool = False
    route: int = 0

    @classmethod
    def from_motion(
        cls, motion: Motion, request: ArmRequest, default_orientation: Array, is_all_work: bool = False
    ) -> Self:
        """Convert `motion`. One without orientations keeps the xyzw `default_orientation` throughout."""
        orientations = default_orientation if motion.orientations is None else motion.orientations
        vias = enumerate(zip(motion.via_phases.tolist(), request.via_points, strict=True), start=1)
        goal = (
            motion.positions[-1] if request.goal is None else np.asarray(request.goal.position, dtype=float)
        )
        waypoints = [
            Landmark(0.0, "the start", motion.positions[0]),
            *(
                Landmark(phase, f"via-point {n}", np.asarray(via.position, dtype=float))
                for n, (phase, via) in vias
            ),
            Landmark(1.0, "the goal", goal),
        ]
        object_poses = {
            name: pose_matrix(pose.position, np.asarray(pose.orientation))
            for name, pose in motion.objects.items()
        }
        poses = pose_matrix(motion.positions, orientations)
        return cls(
            poses,
            motion.gripper,
            motion.duration,
            waypoints,
            motion.visits,
            object_poses,
            motion.grasps,
            is_all_work,
        )

    @property
    def phases(self) -> Array:
        """The phase (n,) of each pose."""
        return np.linspace(0.0, 1.0, len(self.poses))

    @property
    def via_points(self) -> list[Landmark]:
        """The waypoints between the start and the goal."""
        return self.waypoints[1:-1]

    @property
    def landmarks(self) -> list[Landmark]:
        """The waypoints, then the contact point of each object segment."""
        return self.waypoints + [
            Landmark(segment.contact, f"the contact with {segment.name}", self.get_position(segment.contact))
            for segment in self.object_segments
        ]

    @property
    def constrained_spans(self) -> list[tuple[float, float]]:
        """The sorted phase intervals over which the request determines the tool pose."""
        spans = [(waypoint.phase, waypoint.phase) for waypoint in self.waypoints] + [
            (0.0, 1.0)
        ] * self.is_all_work
        return sorted(spans + [(segment.approach, segment.leave) for segment in self.object_segments])

    def find_entry_phase(self) -> float:
        """Return the last phase of the initial travel: at a via-point, a segment, or else the final approach."""
        phase = next(begin for begin, _ in self.constrained_spans if begin > 0)
        if phase == 1:
            remaining = np.linalg.norm(np.diff(self.poses[::-1, :3, 3], axis=0), axis=1).cumsum()
            phase = 1 - self.phases[np.searchsorted(remaining, min(APPROACH_DISTANCE, remaining[-1] / 2))]
        # Rounded down to a sample at every default resolution.
        return float(np.floor(min(phase, MAX_ENTRY_PHASE) * ENTRY_GRID + 1e-9) / ENTRY_GRID)

    def get_index(self, phase: float) -> int:
        """Return the index of the pose nearest to `phase`."""
        return round(max(phase, 0.0) * (len(self.poses) - 1))

    def get_position(self, phase: float) -> Array:
        """Return the position (3,) in m of the pose nearest to `phase`."""
        return self.poses[self.get_index(phase), :3, 3]

    def describe_location(self, phase: float) -> str:
        """Return a phrase that locates `phase` between two landmarks."""
        landmarks = sorted(self.landmarks, key=lambda landmark: landmark.phase)
        index = next(
            (i for i, landmark in enumerate(landmarks) if landmark.phase > max(phase, 0.0)),
            len(landmarks) - 1,
        )
        return (
            f"the path between {landmarks[index - 1].name} and {landmarks[index].name}, "
            f"at {format_vector(self.get_position(phase))},"
        )
