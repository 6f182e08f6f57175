"""Validates a request once, and combines it with everything that the pipeline's stages read."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from cvae_dmp_planner.core.arrays import as_quaternion
from cvae_dmp_planner.core.motion import Motion
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.errors import InvalidRequestError, NoRobotStateError
from cvae_dmp_planner.planning.active_plan import ActivePlan
from cvae_dmp_planner.planning.arm_request import ArmRequest, RobotState, StartState
from cvae_dmp_planner.planning.resolution import TARGET_PATH_ERROR, Resolution, list_resolutions
from cvae_dmp_planner.planning.roles import (
    Role,
    adapt_to_sizes,
    add_requested_objects,
    assign_roles,
    look_up_poses,
)
from cvae_dmp_planner.planning.validator import MoveValidator
from cvae_dmp_planner.robot.model import Robot
from cvae_dmp_planner.robot.poses import pose_matrix, quaternion_of
from cvae_dmp_planner.skills.motion_request import MotionRequest, validate_tool_speed

if TYPE_CHECKING:
    from cvae_dmp_planner.skills.planner import Planner, TaskDescription

RELEASE_OPENING = 0.1  # of the stroke; a smaller increase is noise
TRAVEL_POINT_COUNT = 40


@dataclass(frozen=True)
class PlanningProblem:
    """A validated request. `state` is None only if the request has a start."""

    planner: "Planner"
    validator: MoveValidator
    request: ArmRequest
    motion_request: MotionRequest
    resolutions: tuple[Resolution, ...]
    start: StartState
    state: RobotState | None
    active_plan: ActivePlan | None
    roles: dict[str, Role]

    @property
    def robot(self) -> Robot:
        """The robot to plan for."""
        return self.validator.robot

    @property
    def is_all_work(self) -> bool:
        """Whether the whole path must be followed as demonstrated, since no object shows which part is travel."""
        motion = self.motion_request
        return self.start.waypoint is None and not motion.segments and not motion.is_point_to_point

    @cached_property
    def starts_at_arm(self) -> bool:
        """Whether the motion starts where the arm is."""
        if self.state is None or (self.request.start is None and self.start.waypoint):
            return self.state is not None
        start = self.motion_request.start
        pose = pose_matrix(
            start.position, self.start.orientation if start.orientation is None else start.orientation
        )
        error = self.robot.compute_tool_pose(self.state.joints.positions) - pose
        return bool(np.abs(error).max() < TARGET_PATH_ERROR)

    @property
    def travel_point_count(self) -> int:
        """The number of trajectory points that are reserved for the travel to an entry."""
        return TRAVEL_POINT_COUNT if self.request.steps is None else self.resolutions[0].step_count // 6

    def list_resolutions(self, has_travel: bool) -> tuple[Resolution, ...]:
        """Return the resolutions of the path itself, so that the whole trajectory has the requested `steps`."""
        is_there = self.start.waypoint is None and self.starts_at_arm and not self.motion_request.segments
        if self.request.steps is None or not has_travel or self.request.start or is_there:
            return self.resolutions
        return (
            replace(self.resolutions[0], step_count=self.resolutions[0].step_count - self.travel_point_count),
        )

    def generate_demonstrated_motion(self) -> Motion:
        """Return the motion that the request adapts."""
        return self.planner.as_shown(self.request.task, self.request.objects, self.request.cycles)


def build_problem(
    planner: "Planner",
    validator: MoveValidator,
    request: ArmRequest,
    state: RobotState | None,
    active_plan: ActivePlan | None,
) -> PlanningProblem:
    """Validate `request`, and complete it from the robot state or, for a retarget, from the active plan."""
    task = planner.describe(request.task)
    if task.dimensions != 3:
        raise InvalidRequestError(f"task {task.name!r} has {task.dimensions} dimensions; the arm needs 3")
    if request.retarget:
        if active_plan is None:
            raise InvalidRequestError(
                "there is nothing to retarget: no trajectory of this planner is running"
            )
        request, start = active_plan.complete_request(request), active_plan.record.start
    elif request.start is not None:
        start = _resolve_explicit_start(validator.robot, task, request.start, state)
    elif state is not None:
        start = _resolve_current_start(validator.robot, task, state)
    else:
        raise NoRobotStateError(
            "no recent joint_states or setpoint message; start the executor, or give a start"
        )
    scene, (poses, symmetries) = validator.scene, look_up_poses(request, validator.scene)
    validate_request = partial(
        planner.validate_request,
        request.task,
        goal=request.goal,
        via_points=request.via_points,
        objects=poses,
        duration=request.duration,
        fine_tuning=request.fine_tuning,
        symmetries=symmetries,
        cycles=request.cycles,
    )
    motion = validate_request(start=start.waypoint)
    resolutions = list_resolutions(request.steps, len(request.via_points), motion.cycles or task.cycle_count)
    if request.tool_speed is not None:
        validate_tool_speed(request.tool_speed, request.duration, request.start)
    if request.start is None and not request.retarget and _begins_with_work(request, motion):
        start, motion = replace(start, waypoint=None), validate_request()
    roles = assign_roles(request, motion, scene, validator.robot.gripper.stroke)
    if active_plan and request.retarget:
        contacted = active_plan.list_contacted_roles()
        roles |= {name: role for name, role in active_plan.record.plan.roles.items() if name in contacted}
    if (adapted := adapt_to_sizes(planner, request, motion, roles, scene)) is not None:
        motion = validate_request(start=start.waypoint, objects=adapted)
    validator = replace(validator, scene=add_requested_objects(request, motion, roles, scene))
    problem = PlanningProblem(
        planner, validator, request, motion, resolutions, start, state, active_plan, roles
    )
    if start.keeps_grasp and not request.retarget and _needs_gripper(problem):
        raise InvalidRequestError(
            f"task {task.name!r} starts with an open gripper, which would drop the object that it holds"
        )
    return problem


def _begins_with_work(request: ArmRequest, motion: MotionRequest) -> bool:
    """Return whether the motion's start matters, so that the arm must travel there instead of adapting it."""
    if motion.segments:
        return motion.segments[0].approach == 0
    return not (motion.is_point_to_point and (request.goal or request.via_points))


def _resolve_explicit_start(
    robot: Robot, task: "TaskDescription", start: Waypoint, state: RobotState | None
) -> StartState:
    seed = robot.home if state is None else state.joints.positions
    # The path starts at rest, and the trajectory is then spliced onto the moving start.
    start = Waypoint(start.position, start.orientation, start.gripper, start.phase)
    if not task.has_orientation and start.orientation is not None:
        return StartState(
            seed, replace(start, orientation=None), as_quaternion(start.orientation, "start orientation")
        )
    return StartState(seed, start, quaternion_of(robot.kinematics.compute_tool_pose(seed)))


def _resolve_current_start(robot: Robot, task: "TaskDescription", state: RobotState) -> StartState:
    pose = robot.kinematics.compute_tool_pose(state.joints.positions)
    orientation = quaternion_of(pose)
    waypoint = Waypoint(
        pose[:3, 3],
        orientation if task.has_orientation else None,
        state.commanded_opening if task.has_gripper else None,
    )
    keeps_grasp = state.grasp_opening is not None and (task.start.gripper or 0.0) > state.grasp_opening
    return StartState(state.joints.positions, waypoint, orientation, keeps_grasp)


def _needs_gripper(problem: PlanningProblem) -> bool:
    """Return whether the motion grasps or releases, as opposed to only closing its fingers in free space."""
    motion, request = problem.generate_demonstrated_motion(), problem.request
    opens = (
        motion.gripper is not None
        and (motion.gripper - np.minimum.accumulate(motion.gripper)).max() > RELEASE_OPENING
    )
    is_requested = any(point.gripper is not None for point in (*request.via_points, request.goal) if point)
    return opens or is_requested or bool(motion.grasps)
