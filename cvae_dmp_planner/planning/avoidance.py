"""Searches for a collision-free plan near a tool path."""

import heapq
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Protocol

import numpy as np

from cvae_dmp_planner.collision.checker import RETREAT_TOLERANCE
from cvae_dmp_planner.collision.result import Collision
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import CollisionError, PlannerError
from cvae_dmp_planner.planning.active_plan import LEAD_TIME
from cvae_dmp_planner.planning.arm_plan import ArmPlan
from cvae_dmp_planner.planning.detours import (
    Span,
    compute_path_distance,
    find_free_span,
    generate_offset_detours,
    generate_random_detours,
)
from cvae_dmp_planner.planning.entries import Entry
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.planning.problem import PlanningProblem
from cvae_dmp_planner.planning.tool_path import ToolPath
from cvae_dmp_planner.planning.validator import MoveValidator
from cvae_dmp_planner.robot.trajectory import JointTrajectory


class PlanBuilder(Protocol):
    """The stages of the pipeline between a tool path and its collision check."""

    def __call__(self, path: ToolPath, retreat_phase: float, lead_time: float) -> ArmPlan: ...


class ToolCollisionError(CollisionError):
    """The gripper or its payload collides where the request fixes its pose, so no other route can help."""


class BlockedTravelError(CollisionError):
    """The travel collides, and the time to search for a detour has run out."""


class CollisionAvoidance:
    """The search for one problem, starting from its default `path`, which is followed from `entry` if given."""

    def __init__(
        self, problem: PlanningProblem, path: ToolPath, build_plan: PlanBuilder, entry: Entry | None
    ) -> None:
        self._problem, self._path, self._build_plan = problem, path, build_plan
        self._robot, self._validator = problem.robot, problem.validator
        # Only an arm that really is inside the margin may retreat from it.
        is_at_arm = problem.starts_at_arm and not (entry and entry.phase)
        self._retreat_tolerance = RETREAT_TOLERANCE if is_at_arm else None

    def find_free_plan(self, variants: Iterable[ToolPath], deadline: float, search_time: float) -> ArmPlan:
        """Return the default path's plan if it is free, or else the nearest free one that is found by `deadline`."""
        plan, collision = self._evaluate_path(self._path)
        if collision is None:
            return plan
        self._check_landmarks(plan)
        if spliced_later := self._try_extended_leads():
            return spliced_later
        # Each iteration clears one span between two constraints.
        while span := find_free_span(plan.path, first_phase := plan.get_phase(collision.time)):
            message = _describe_collision(plan, collision)
            timeout = BlockedTravelError(
                f"{message}; no collision-free path within search_time={search_time:g} s"
            )
            if time.monotonic() >= deadline:
                raise timeout
            span = (
                max(span[0], min(plan.phases[0], span[1] - 0.05)),
                span[1],
            )  # a spliced plan starts mid-path
            blocked = (first_phase, max(first_phase, self._find_last_blocked_phase(plan, span)))
            probes = [sum(blocked) / 2]
            for path in self._generate_candidates(plan, span, blocked, variants):
                if time.monotonic() >= deadline:
                    raise timeout
                if any(self._is_invalid_at(path, phase, plan) for phase in probes):
                    continue
                try:
                    candidate, next_collision = self._evaluate_path(path)
                except PlannerError:
                    continue
                if next_collision is None:
                    return candidate
                if candidate.get_phase(next_collision.time) > span[1]:
                    plan, collision, variants = candidate, next_collision, ()
                    break
                probes = [candidate.get_phase(next_collision.time), probes[-1]]  # where the next may fail too
        raise self._build_error(_describe_collision(plan, collision), collision)

    def _try_extended_leads(self) -> ArmPlan | None:
        active_plan = self._problem.active_plan
        if active_plan and self._problem.request.retarget:
            for lead_time in active_plan.list_extended_lead_times():
                with suppress(PlannerError):
                    plan, collision = self._evaluate_path(self._path, lead_time)
                    if collision is None:
                        return plan
        return None

    def _evaluate_path(
        self, path: ToolPath, lead_time: float = LEAD_TIME
    ) -> tuple[ArmPlan, Collision | None]:
        plan = self._build_plan(path, 0.0, lead_time)
        result = self._validator.check_collisions(plan.move, self._retreat_tolerance)
        if result.collision is None and result.retreat_end_time is not None:
            # The second check samples other points, so the retreat speed is kept slightly longer.
            plan = self._build_plan(
                path, min(1.0, 1.2 * plan.get_phase(result.retreat_end_time) + 0.005), lead_time
            )
            result = self._validator.check_collisions(plan.move, self._retreat_tolerance)
            if result.retreat_end_time is not None:
                self._robot.limits.check_retreat(plan.trajectory, result.retreat_end_time)
        return plan, result.collision

    def _build_error(self, message: str, collision: Collision) -> CollisionError:
        links = {shape[0] for shape in self._robot.link_shapes} - {"gripper"}
        is_tool = not {collision.link, collision.other} & links
        return ToolCollisionError(message) if is_tool else CollisionError(message)

    @cached_property
    def _bystander_validator(self) -> MoveValidator:
        """The validator without the objects that the task or the gripper may have displaced."""
        state, scene = self._problem.state, self._validator.scene
        handled = {role.name for role in self._problem.roles.values()}
        handled |= {payload.name for payload in (state.payloads if state else ())}
        objects = {name: box for name, box in scene.objects.items() if name not in handled}
        return replace(self._validator, scene=scene.replace_objects(objects))

    def _is_invalid_at(self, path: ToolPath, phase: float, reference: ArmPlan) -> bool:
        """Test a single pose, which is ten times faster than the full check."""
        kinematics, joints = (
            self._robot.kinematics,
            reference.trajectory.sample_positions(reference.get_time(phase)),
        )
        pose = kinematics.compute_tool_poses(joints[None])
        pose[0, :3, 3] += path.get_position(phase) - reference.path.get_position(phase)
        solution = kinematics.solve_ik(pose, joints)
        payloads = reference.move.get_attached_payloads(reference.get_time(phase))
        move = Move(JointTrajectory.from_line(solution.joints[0], solution.joints[0]), payloads=payloads)
        return (
            not solution.reached[0]
            or self._bystander_validator.check_collisions(move, None).collision is not None
        )

    def _check_configuration(self, joints: Array, opening: float) -> Collision | None:
        validator = replace(self._bystander_validator, opening=opening)
        return validator.check_collisions(Move(JointTrajectory.from_line(joints, joints)), None).collision

    def _generate_candidates(
        self, plan: ArmPlan, span: Span, blocked: Span, variants: Iterable[ToolPath]
    ) -> Iterator[ToolPath]:
        distance = partial(compute_path_distance, plan.path)
        nearest_first = heapq.merge(
            sorted(variants, key=distance), generate_offset_detours(plan.path, span, blocked), key=distance
        )
        return chain(nearest_first, generate_random_detours(plan.path, span))

    def _find_last_blocked_phase(self, plan: ArmPlan, span: Span) -> float:
        forward = plan.trajectory.truncate_points(max(2, int(np.searchsorted(plan.phases, span[1]))))
        positions, velocities, accelerations = forward.get_state(slice(None, None, -1))
        backward = JointTrajectory(
            forward.duration - forward.times[::-1], positions, -velocities, accelerations
        )
        collision = self._bystander_validator.check_collisions(
            Move(backward, payloads=plan.move.get_attached_payloads(forward.duration))
        ).collision
        return plan.get_phase(forward.duration - collision.time) if collision else span[0]

    def _check_landmarks(self, plan: ArmPlan) -> None:
        handled = self._validator.predict_manipulation(plan.move).handled_names
        for landmark in plan.path.landmarks:
            if landmark.phase < plan.phases[0] or (
                landmark.phase == 0 and self._retreat_tolerance is not None
            ):
                continue
            clock, gripper = plan.get_time(landmark.phase), plan.move.gripper
            opening = gripper.sample_opening(clock) if gripper else self._validator.opening
            collision = self._check_configuration(plan.trajectory.sample_positions(clock), opening)
            if collision and collision.other not in handled:
                raise self._build_error(f"{landmark} collides: {collision}", collision)


def _describe_collision(plan: ArmPlan, collision: Collision) -> str:
    return f"{plan.path.describe_location(plan.get_phase(collision.time))} collides: {collision}"
