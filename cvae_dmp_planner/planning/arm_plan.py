"""The result of arm planning: a tool path with its timed joint trajectory."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from cvae_dmp_planner.collision.object_timeline import ObjectInterval
from cvae_dmp_planner.collision.payload import Payload
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.motion import ObjectSegment
from cvae_dmp_planner.planning.entries import Entry
from cvae_dmp_planner.planning.move import Move, attach_until_release
from cvae_dmp_planner.planning.resolution import TooFewStepsError
from cvae_dmp_planner.planning.roles import Role
from cvae_dmp_planner.planning.tool_path import ToolPath
from cvae_dmp_planner.robot.kinematics import Kinematics
from cvae_dmp_planner.robot.poses import compute_rotation_angle, invert_pose
from cvae_dmp_planner.robot.trajectory import GripperTrajectory, JointTrajectory

GRASP_OVERTRAVEL = 0.1  # of the stroke
MAX_GRASP_DISTANCE = 0.15  # m
STANDOFF_PHASE = -0.2  # where the last line of the travel to a path's start begins


@dataclass(frozen=True, eq=False)
class ArmPlan:
    """A joint `trajectory` within the limits. `move` adds the gripper trajectory, the payloads and the contacts.

    `phases` (points,) locates each point of the trajectory on `path`. The arm travels in joint space up to the
    `entry`, if there is one; travel to the path's own start has negative phases. `roles` gives the object of each
    segment. `initial_payloads` are held at the start, at the opening `grasp_opening`. `notes` say what was assumed
    or changed.
    """

    kinematics: Kinematics = field(repr=False)
    path: ToolPath = field(repr=False)
    trajectory: JointTrajectory
    phases: Array = field(repr=False)
    roles: Mapping[str, Role]
    initial_payloads: tuple[Payload, ...] = ()
    grasp_opening: float | None = None
    entry: Entry | None = None
    is_smoothed: bool = False
    initial_opening: float | None = None
    notes: tuple[str, ...] = ()

    def add_notes(self, notes: Iterable[str]) -> Self:
        """Return a copy with `notes`, which keeps what has been computed."""
        plan = copy(self)
        vars(plan)["notes"] = (*self.notes, *notes)
        return plan

    def get_time(self, phase: float) -> float:
        """Return the time in s at which the trajectory reaches `phase`."""
        return float(np.interp(phase, self.phases, self.trajectory.times))

    def get_phase(self, time: float) -> float:
        """Return the phase of the path at `time` in s."""
        return float(np.interp(time, self.trajectory.times, self.phases))

    @cached_property
    def move(self) -> Move:
        """The command for the executor."""
        gripper = self._build_gripper_trajectory()
        initial = attach_until_release(self.initial_payloads, gripper, self.grasp_opening)
        return Move(
            self.trajectory, gripper, (*initial, *self._list_grasped_payloads()), tuple(self._list_contacts())
        )

    @cached_property
    def tool_poses(self) -> Array:
        """The tool pose (points, 4, 4) at each point of the trajectory."""
        return self.kinematics.compute_tool_poses(self.trajectory.positions)

    @cached_property
    def via_times(self) -> Array:
        """The time (via-points,) in s of each via-point; NaN for one that a retargeted motion has passed."""
        phases = [via.phase for via in self.path.via_points]
        if not phases:
            return np.zeros(0)
        # Where the time scaling varies, time is not linear in phase between two points. One Newton step corrects it.
        times, step = np.interp(phases, self.phases, self.trajectory.times), 1e-6
        positions = self._sample_tool_positions(times)
        velocities = (self._sample_tool_positions(times + step) - positions) / step
        errors = [via.position for via in self.path.via_points] - positions
        corrections = np.sum(errors * velocities, axis=1) / (np.sum(velocities**2, axis=1) + 1e-4)
        return np.where(np.array(phases) < self.phases[0], np.nan, times + corrections)

    @property
    def via_errors(self) -> Array:
        """The distance (via-points,) in m from each via-point to the tool at its time."""
        targets = np.reshape([via.position for via in self.path.via_points], (-1, 3))
        reached = self._sample_tool_positions(np.nan_to_num(self.via_times))
        return np.where(np.isnan(self.via_times), np.nan, np.linalg.norm(reached - targets, axis=1))

    @property
    def goal_error(self) -> float:
        """The distance in m from the goal to the tool at the last point."""
        return float(np.linalg.norm(self.tool_poses[-1, :3, 3] - self.path.waypoints[-1].position))

    @property
    def goal_orientation_error(self) -> float:
        """The angle in rad from the goal orientation to the tool's at the last point."""
        return float(compute_rotation_angle(self.tool_poses[-1], self.path.poses[-1]))

    def check_via_points(self, tolerance: float) -> None:
        """Raise TooFewStepsError if a via-point is missed by more than `tolerance` in m."""
        for via, error in zip(self.path.via_points, self.via_errors, strict=True):
            if error > tolerance:
                raise TooFewStepsError(
                    f"{via} is missed by {error * 1000:.2g} mm with steps={len(self.phases)}; "
                    "increase steps, or give it a later phase"
                )

    def _sample_tool_positions(self, times: Array) -> Array:
        return self.kinematics.compute_tool_poses(self.trajectory.sample_positions(times))[:, :3, 3]

    def _build_gripper_trajectory(self) -> GripperTrajectory | None:
        path = self.path
        if path.openings is None:
            return None
        # The path's samples are denser than the trajectory's points, which keeps a fast closing sharp.
        known, values = path.phases, path.openings
        if self.phases[0] < 0 and self.initial_opening is not None:  # the fingers are set during the travel
            known, values = (
                np.r_[self.phases[0], self.phases[0] / 2, known],
                np.r_[self.initial_opening, values[0], values],
            )
        phases = np.append(self.phases[0], known[known > self.phases[0] + 1e-9])
        times, unique = np.unique(
            np.interp(phases, self.phases, self.trajectory.times).round(6), return_index=True
        )
        phases, grips = phases[unique], np.zeros(len(unique), dtype=bool)
        for grasp_phase, release_phase in path.grasps:
            grips |= (phases >= grasp_phase) & (phases < release_phase)
        # Replaying a measured width would apply no force.
        openings = np.maximum(np.interp(phases, known, values) - GRASP_OVERTRAVEL * grips, 0.0)
        return GripperTrajectory(times, openings, grips).remove_redundant_points()

    def _list_grasped_payloads(self) -> list[Payload]:
        path, payloads = self.path, []
        attached: dict[str, Box] = {}
        for segment in path.object_segments:
            for grasp_phase, release_phase in segment.grasps:
                role, tool_pose = self.roles[segment.name], path.poses[path.get_index(grasp_phase)]
                if role.name not in attached:  # its pose is known only before the first grasp
                    if role.box.compute_distances(tool_pose[:3, 3]) > MAX_GRASP_DISTANCE:
                        continue  # a via-point has moved the grasp
                    attached[role.name] = Box.from_pose(role.box.size, invert_pose(tool_pose) @ role.box.pose)
                if release_phase > self.phases[0]:
                    end_time = self.get_time(release_phase) if release_phase <= 1 else np.inf
                    payloads.append(
                        Payload(role.name, attached[role.name], self.get_time(grasp_phase), end_time)
                    )
        return payloads

    def _list_contacts(self) -> Iterator[ObjectInterval]:
        for segment in self.path.object_segments:
            if (role := self.roles.get(segment.name)) and segment.leave >= self.phases[0]:
                phase = (
                    self._find_closing_phase(segment)
                    if role.is_exact and segment.grasps
                    else segment.approach
                )
                times = self.get_time(phase or STANDOFF_PHASE), self.get_time(segment.leave)
                yield ObjectInterval(role.name, role.box, *times)

    def _find_closing_phase(self, segment: ObjectSegment) -> float:
        """Return where the fingers begin to close, or the contact if other work on the object precedes that."""
        path = self.path
        contact, closed = path.get_index(segment.contact), path.get_index(segment.grasps[0][0])
        if (
            path.openings is None
            or np.ptp(path.poses[min(contact, closed) : closed + 1, :3, 3], axis=0).max() > 0.02
        ):
            return segment.contact
        first = path.get_index(segment.approach)
        openings = path.openings[first : closed + 1]
        return float(path.phases[first + np.flatnonzero(openings >= openings.max() - 0.02)[-1]])
