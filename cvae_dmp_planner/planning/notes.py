"""Says what a plan assumes, and where it differs from the request."""

from collections.abc import Iterator

from cvae_dmp_planner.core.arrays import format_vector
from cvae_dmp_planner.planning.arm_plan import ArmPlan
from cvae_dmp_planner.planning.detours import compute_path_distance
from cvae_dmp_planner.planning.problem import PlanningProblem
from cvae_dmp_planner.planning.tool_path import ToolPath

MIN_REPORTED_SLOWDOWN = 1.01


def list_notes(problem: PlanningProblem, default_path: ToolPath, plan: ArmPlan) -> Iterator[str]:
    """Yield one sentence for each assumption or change. `default_path` is the path before any detour."""
    request, motion, kinematics = problem.request, problem.motion_request, problem.robot.kinematics
    for name in dict.fromkeys(segment.name for segment in motion.segments):
        role = problem.roles.get(name)
        if name not in request.objects:
            yield f"{name} is left at its demonstrated pose {format_vector(motion.object_poses[name].position)}"
        if role and role.name != name and not isinstance(request.objects.get(name), str):
            yield f"{name} is taken to be {role.name}, which is at its pose"
        if role and not role.is_sized:
            yield f"{role.name} has no configured size, so it is taken for a cube of {role.box.size[0]:g} m"
    entry_phase = plan.entry.phase if plan.entry else 0.0
    travel_time = plan.get_time(entry_phase) if plan.entry and request.start is None else 0.0
    if travel_time:
        position = format_vector(plan.path.get_position(entry_phase))
        yield f"the arm first travels for {travel_time:.1f} s in joint space, to {position}"
    if plan.entry and kinematics.get_branch(plan.entry.joints) != kinematics.get_branch(problem.start.joints):
        yield "the task runs on another inverse-kinematics branch than the arm's present one"
    if plan.path is not default_path and (distance := compute_path_distance(default_path, plan.path)):
        yield f"the path makes a detour of up to {distance * 1000:.0f} mm"
    if plan.is_smoothed:
        yield "the path is smoothed within 1 mm, and its pauses are shortened, to approach the requested duration"
    duration, expected = plan.trajectory.duration - travel_time, motion.duration * (1 - entry_phase)
    if duration > MIN_REPORTED_SLOWDOWN * expected and not (request.retarget or request.tool_speed):
        yield f"the task takes {duration:.3g} s instead of {expected:.3g} s, to keep the arm's limits"
