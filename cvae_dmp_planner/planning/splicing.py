"""Splices a plan onto an arm that is already moving, with continuous velocity and acceleration."""

from dataclasses import replace

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import LimitError
from cvae_dmp_planner.planning.arm_plan import ArmPlan
from cvae_dmp_planner.robot.limits import Limits
from cvae_dmp_planner.robot.trajectory import JointState, JointTrajectory

BLEND_DURATIONS = (0.4, 0.8, 1.6, 3.2)  # s, tried in order
TIME_SCALES = 1.3 ** np.arange(14)
MIN_BLEND_PHASE = 0.02
SPLICE_LIMIT_FRACTION = 0.99


def splice_plan(
    plan: ArmPlan,
    limits: Limits,
    state: JointState,
    lead: JointTrajectory | None = None,
    lead_phases: Array | None = None,
) -> ArmPlan:
    """Return `lead`, if given, followed by a blend from its end `state` into `plan`, slowed as the limits require.

    With `lead_phases` (lead points,), the plan is entered at the lead's last phase, and the blend lasts until the
    next waypoint or object segment. Otherwise the plan is entered at its start.
    """
    trajectory, phase = plan.trajectory, float(plan.phases[0] if lead_phases is None else lead_phases[-1])
    # Near the end of the plan, the entry moves back as far as the offset needs in order to decay.
    offset = np.abs(state.positions - trajectory.sample_positions(plan.get_time(phase)))
    latest_entry = trajectory.duration - 5 * np.sqrt((offset / limits.max_accelerations).max())
    entry_time = min(plan.get_time(phase), max(latest_entry, trajectory.times[-min(len(plan.phases), 20)]))
    remainder = trajectory.trim_before(entry_time)
    phases = np.maximum(np.interp(remainder.times, trajectory.times, plan.phases), phase)
    deadline = plan.get_time(_find_next_constraint(plan, phase))
    last_index = max(int(np.searchsorted(remainder.times, deadline, side="right")) - 1, 1)
    remainder = replace(remainder, times=remainder.times - remainder.times[0])
    for time_scale in TIME_SCALES:
        target = remainder.scale_time(time_scale)
        end_indices = np.searchsorted(target.times, BLEND_DURATIONS if lead_phases is None else [])
        for end_index in [*end_indices[end_indices < last_index], last_index]:
            blended = _blend_from_state(target, state, target.times[end_index])
            if limits.compute_time_scale(blended) > SPLICE_LIMIT_FRACTION:
                continue
            if lead is None:
                return replace(plan, trajectory=blended, phases=phases)
            first_phases = np.full(len(lead.times), phase) if lead_phases is None else lead_phases
            return replace(
                plan,
                trajectory=lead.concatenate(blended),
                phases=np.append(first_phases[:-1], phases),
            )
    raise LimitError("the arm is moving too fast to join this motion within its limits; stop it first")


def _find_next_constraint(plan: ArmPlan, phase: float) -> float:
    # Every later via-point must be met. A segment boundary within MIN_BLEND_PHASE leaves no time to blend.
    boundaries = [
        boundary
        for segment in plan.path.object_segments
        for boundary in (segment.approach, segment.contact)
        if boundary > phase + MIN_BLEND_PHASE
    ]
    return min([1.0, *boundaries, *(point.phase for point in plan.path.waypoints if point.phase > phase)])


def _blend_from_state(target: JointTrajectory, state: JointState, duration: float) -> JointTrajectory:
    offset = JointState(*map(np.subtract, state, target.get_state(0)))
    offsets = JointTrajectory.from_decaying_offset(offset, duration).sample_states(target.times)
    return JointTrajectory(target.times, *map(np.add, target.get_state(slice(None)), offsets))
