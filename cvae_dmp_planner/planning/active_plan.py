"""The cache of recent plans, from which the one that is executing can be retargeted."""

from collections import OrderedDict
from dataclasses import dataclass, replace

import numpy as np

from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.planning.arm_plan import ArmPlan
from cvae_dmp_planner.planning.arm_request import ArmRequest, RobotState, StartState
from cvae_dmp_planner.planning.splicing import MIN_BLEND_PHASE, splice_plan
from cvae_dmp_planner.planning.tool_path import POSE_ERROR_WEIGHTS
from cvae_dmp_planner.robot.limits import Limits

OBJECT_MOTION_THRESHOLD = 1e-3  # m
MAX_CACHED_POSES = 200_000
# A new trajectory repeats the active one for this long in s, which is its time budget to reach the executor.
LEAD_TIME = 0.2
# Where an early splice collides, these fractions of the time to the next constraint are tried as lead times.
EXTENDED_LEAD_FRACTIONS = (0.15, 0.3, 0.5, 0.8)


@dataclass(frozen=True)
class PlanRecord:
    """A plan with the inputs that a retarget reuses."""

    request: ArmRequest
    start: StartState
    object_poses: dict[str, Waypoint]
    plan: ArmPlan


@dataclass(frozen=True)
class ActivePlan:
    """A cached plan that has been executing for `clock` s."""

    record: PlanRecord
    clock: float

    def complete_request(self, request: ArmRequest) -> ArmRequest:
        """Return the retarget `request` with its omitted fields copied from the active one."""
        active, path = self.record.request, self.record.plan.path
        if request.task != active.task or request.start is not None:
            raise InvalidRequestError(f"a retarget takes the running task, {active.task!r}, and no start")
        # A repeated via-point keeps its phase, so that it is passed exactly once.
        via_points = list(request.via_points or active.via_points)
        for index, (via, planned) in enumerate(zip(via_points, path.via_points, strict=False)):
            if via.phase is None and np.array_equal(via.position, planned.position):
                via_points[index] = replace(via, phase=planned.phase)
        if request.cycles not in (None, active.cycles):
            raise InvalidRequestError(f"a retarget cannot change cycles to {request.cycles!r}; omit it")
        poses = self.record.object_poses
        return replace(
            request,
            goal=request.goal or active.goal,
            via_points=via_points,
            seed=active.seed if request.seed is None else request.seed,
            duration=request.duration or (None if request.tool_speed else active.duration),
            tool_speed=request.tool_speed or (None if request.duration else active.tool_speed),
            cycles=active.cycles,
            steps=request.steps or active.steps,
            fine_tuning=request.fine_tuning or active.fine_tuning,
            allow_drop=request.allow_drop or active.allow_drop,
            objects={
                **active.objects,
                **request.objects,
                **{name: poses[name] for name in self.list_contacted_roles()},
            },
            symmetries={**active.symmetries, **request.symmetries},
        )

    def list_contacted_roles(self) -> list[str]:
        """Return the roles that keep their pose and object: after contact, the tool itself causes any change."""
        plan = self.record.plan
        return [
            segment.name
            for segment in plan.path.object_segments
            if segment.contact <= plan.get_phase(self.clock)
        ]

    def list_extended_lead_times(self) -> list[float]:
        """Return lead times in s above LEAD_TIME that end before the next constraint."""
        plan = self.record.plan
        phase = plan.get_phase(self.clock)
        remaining = (
            min(plan.get_time(begin) for begin, end in plan.path.constrained_spans if end >= phase)
            - self.clock
        )
        return [
            fraction * remaining for fraction in EXTENDED_LEAD_FRACTIONS if fraction * remaining > LEAD_TIME
        ]

    def splice_into(self, plan: ArmPlan, limits: Limits, retarget: bool, lead_time: float) -> ArmPlan:
        """Continue for `lead_time` s, then blend into `plan`: at the same phase if `retarget`, else at its start."""
        active = self.record.plan
        remainder = active.trajectory.trim_before(self.clock)
        lead = remainder.truncate_points(
            int(np.searchsorted(remainder.times, remainder.times[0] + lead_time)) + 1
        )
        if not retarget:
            return splice_plan(plan, limits, lead.get_state(-1), lead)
        lead_phases = np.interp(lead.times, active.trajectory.times, active.phases)
        self._check_constraints_are_ahead(plan, lead_phases[-1])
        return splice_plan(plan, limits, lead.get_state(-1), lead, lead_phases)

    def _check_constraints_are_ahead(self, plan: ArmPlan, splice_phase: float) -> None:
        active = self.record.plan
        passed = [via.position for via in active.path.via_points if via.phase <= splice_phase]
        for via in plan.path.via_points:
            if via.phase <= splice_phase and not any(
                np.allclose(via.position, position) for position in passed
            ):
                raise InvalidRequestError(f"{via} lies at phase {via.phase:.2f}, which the motion has passed")
        for segment in plan.path.object_segments:
            change = plan.path.object_poses[segment.name] - active.path.object_poses.get(segment.name, 0.0)
            is_imminent = active.get_phase(self.clock) < segment.contact <= splice_phase + MIN_BLEND_PHASE
            if is_imminent and (np.abs(change)[:3] * POSE_ERROR_WEIGHTS).max() > OBJECT_MOTION_THRESHOLD:
                raise InvalidRequestError(
                    f"it is too late to follow {segment.name}: the tool is about to reach it"
                )


class PlanCache:
    """The most recently used plans, keyed by the digest of their trajectory."""

    def __init__(self) -> None:
        self._records: OrderedDict[str, PlanRecord] = OrderedDict()
        self._pose_count = 0

    def add_record(self, record: PlanRecord) -> None:
        """Add `record`, and evict the least recently used ones beyond MAX_CACHED_POSES."""
        digest = record.plan.trajectory.digest
        if previous := self._records.pop(digest, None):
            self._pose_count -= len(previous.plan.path.poses)
        self._records[digest] = record
        self._pose_count += len(record.plan.path.poses)
        while self._pose_count > MAX_CACHED_POSES and len(self._records) > 2:
            self._pose_count -= len(self._records.popitem(last=False)[1].plan.path.poses)

    def find_active_plan(self, state: RobotState) -> ActivePlan | None:
        """Return the executing trajectory's plan, if it is in the cache."""
        if not state.is_executing or state.trajectory_id not in self._records:
            return None
        self._records.move_to_end(state.trajectory_id)
        return ActivePlan(self._records[state.trajectory_id], state.clock)
