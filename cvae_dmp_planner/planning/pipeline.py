"""The stages from a tool path to a plan that keeps the limits. `search.py` chooses the path."""

from dataclasses import replace

import numpy as np

from cvae_dmp_planner.planning.active_plan import LEAD_TIME
from cvae_dmp_planner.planning.arm_plan import STANDOFF_PHASE, ArmPlan
from cvae_dmp_planner.planning.entries import Entry
from cvae_dmp_planner.planning.fast_timing import retime_trajectory
from cvae_dmp_planner.planning.inverse_kinematics import compute_start_state, solve_joint_path
from cvae_dmp_planner.planning.problem import PlanningProblem
from cvae_dmp_planner.planning.resolution import TARGET_PATH_ERROR, Resolution
from cvae_dmp_planner.planning.splicing import splice_plan
from cvae_dmp_planner.planning.time_parameterization import ease_into_path, parameterize_joint_path
from cvae_dmp_planner.planning.tool_path import ToolPath
from cvae_dmp_planner.planning.tool_speed_timing import ToolSpeedTiming
from cvae_dmp_planner.planning.travel import (
    STANDOFF_DISTANCE,
    TravelSearch,
    build_travel_legs,
    find_standoff,
    join_legs,
)
from cvae_dmp_planner.robot.trajectory import JointTrajectory

# Between points closer than this in s, a message's rounding to nanoseconds would appear as acceleration.
MIN_UNROUNDED_STEP = 1e-3
DURATION_TOLERANCE = 1.02
ARRIVAL_TOLERANCE = 1e-5  # rad


def generate_tool_path(problem: PlanningProblem, resolution: Resolution, seed: int | None) -> ToolPath:
    """Run the decoder, the DMP and the via-point adaptation. A `seed` samples a variant."""
    motion = problem.planner.sample_motion(problem.motion_request, resolution.sample_count, seed)
    if problem.start.keeps_grasp:
        motion = replace(motion, gripper=None)
    return ToolPath.from_motion(motion, problem.request, problem.start.orientation, problem.is_all_work)


def build_plan(
    problem: PlanningProblem,
    resolution: Resolution,
    entry: Entry | None,
    is_fast: bool,
    path: ToolPath,
    retreat_phase: float = 0.0,
    lead_time: float = LEAD_TIME,
) -> ArmPlan:
    """Plan `path` from its start, or from rest at `entry`. With `is_fast`, approach a too short duration."""
    robot, state = problem.robot, problem.state
    phases, joints, duration = path.phases, solve_joint_path(problem, path, entry), path.duration
    if len(joints) < len(phases):
        phases, joints, duration = ease_into_path(joints, phases, duration)
    retreat_count = int(np.searchsorted(phases, retreat_phase)) + 2 if retreat_phase else 0
    trajectory = parameterize_joint_path(robot, duration, joints, resolution, retreat_count)
    phases = phases[:: (len(phases) - 1) // (resolution.step_count - 1)]
    steps = problem.request.steps and resolution.step_count
    if is_smoothed := is_fast and trajectory.duration > DURATION_TOLERANCE * duration:
        trajectory, phases = retime_trajectory(trajectory, phases, path, robot.limits, steps)
    if tool_speed := problem.request.tool_speed:
        timing = ToolSpeedTiming(trajectory, phases, path, robot.limits, retreat_phase)
        trajectory, phases = timing.retime_trajectory(tool_speed, steps)
    held = (state.payloads, state.grasp_opening) if state else ((), None)
    plan = ArmPlan(robot.kinematics, path, trajectory, phases, problem.roles, *held, entry, is_smoothed)
    if entry is None or problem.request.start:
        plan = splice_with_current_motion(problem, plan, lead_time)
    return finalize_plan(problem, plan)


def prepend_travel(problem: PlanningProblem, plan: ArmPlan, deadline: float, search_time: float) -> ArmPlan:
    """Return the checked `plan` with the travel from the arm's position to its entry.

    Work that begins at once is approached along the tool's axis.
    """
    validator, start, goal = problem.validator, problem.start.joints, plan.trajectory.positions[0]
    entry_phase, positions = (
        plan.phases[0],
        problem.robot.kinematics.compute_tool_poses(np.array([start, goal]))[:, :3, 3],
    )
    if np.abs(goal - start).max() > ARRIVAL_TOLERANCE:
        is_near = (
            np.linalg.norm(positions[1] - positions[0]) < STANDOFF_DISTANCE
            and np.abs(goal - start).max() < 0.5
        )
        standoff = None if entry_phase or is_near else find_standoff(validator, goal)
        waypoints = [start, goal]
        if entry_phase or not is_near:
            search = TravelSearch(
                validator, plan.initial_payloads, start, goal if standoff is None else standoff
            )
            waypoints = search.find_waypoints(deadline, search_time) + [goal] * (standoff is not None)
        speed_fraction = 0.9 if plan.is_smoothed else 0.5
        legs = build_travel_legs(validator, waypoints, problem.travel_point_count, speed_fraction)
        travel = join_legs(legs)
        times, edges = [0.0, travel.duration], [0.0, entry_phase]
        if not entry_phase:
            times, edges = (
                [0.0, travel.duration - legs[-1].duration, travel.duration],
                [-1.0, STANDOFF_PHASE, 0.0],
            )
        phases = np.append(np.interp(travel.times[:-1], times, edges), plan.phases)
        opening = problem.state.commanded_opening if problem.state else None
        plan = replace(
            plan, trajectory=travel.concatenate(plan.trajectory), phases=phases, initial_opening=opening
        )
    plan = finalize_plan(problem, splice_with_current_motion(problem, plan, LEAD_TIME))
    validator.check_move(plan.move)
    return plan


def splice_with_current_motion(problem: PlanningProblem, plan: ArmPlan, lead_time: float) -> ArmPlan:
    """Make a plan continuous with a moving arm or start. An active plan continues for `lead_time` s."""
    request, state, limits = problem.request, problem.state, problem.robot.limits
    if request.start is not None:
        moving = compute_start_state(problem.robot, plan.trajectory.positions[0], request.start)
        return splice_plan(plan, limits, moving) if moving else plan
    if problem.active_plan:
        return problem.active_plan.splice_into(plan, limits, request.retarget, lead_time)
    if state and state.joints.is_moving:
        return splice_plan(plan, limits, state.joints)
    return plan


def finalize_plan(problem: PlanningProblem, plan: ArmPlan) -> ArmPlan:
    """Round the times as a message will, and raise unless the plan meets its via-points and the limits."""
    if np.diff(plan.trajectory.times).min() < MIN_UNROUNDED_STEP:
        times = plan.trajectory.times.round(9)
        plan = replace(plan, trajectory=JointTrajectory(times, *plan.trajectory.sample_states(times)))
    if problem.request.via_points and problem.request.fine_tuning is None:
        plan.check_via_points(TARGET_PATH_ERROR)
    problem.robot.limits.check_trajectory(plan.trajectory)
    return plan
