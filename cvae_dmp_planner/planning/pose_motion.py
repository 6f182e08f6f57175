"""A collision-free move of the fingertips to a pose, without a learned task."""

import time

import numpy as np

from cvae_dmp_planner.core.arrays import as_number, as_quaternion, as_vector, format_vector
from cvae_dmp_planner.core.waypoint import Waypoint, is_moving
from cvae_dmp_planner.errors import BusyError, CollisionError, InvalidRequestError, LimitError, PlannerError
from cvae_dmp_planner.planning.arm_request import RobotState
from cvae_dmp_planner.planning.entries import list_entry_joints
from cvae_dmp_planner.planning.inverse_kinematics import build_unreachable_error
from cvae_dmp_planner.planning.move import Move, attach_until_release
from cvae_dmp_planner.planning.travel import TravelSearch, build_travel_legs, join_legs
from cvae_dmp_planner.planning.validator import MoveValidator
from cvae_dmp_planner.robot.poses import pose_matrix, quaternion_of
from cvae_dmp_planner.robot.trajectory import GripperTrajectory, JointTrajectory

POINT_COUNT = 50


def plan_pose_motion(validator: MoveValidator, state: RobotState, goal: Waypoint, search_time: float) -> Move:
    """Plan from rest on the nearest inverse-kinematics branch that works. The gripper moves after the arrival."""
    robot, start, deadline = validator.robot, state.joints.positions, time.monotonic() + search_time
    if state.joints.is_moving:
        raise BusyError("the arm is moving; a move to a pose starts at rest")
    if goal.phase is not None or is_moving(goal):
        raise InvalidRequestError("the goal of a move to a pose has no phase, velocity or acceleration")
    position = as_vector(goal.position, 3, "goal position")
    opening = None if goal.gripper is None else as_number(goal.gripper, 0, 1, "goal gripper")
    current = quaternion_of(robot.compute_tool_pose(start))
    orientation = current if goal.orientation is None else as_quaternion(goal.orientation, "goal orientation")
    poses, location = pose_matrix([position], orientation), f"the goal at {format_vector(position)}"
    errors: list[PlannerError] = []
    for _, joints in list_entry_joints(robot, poses, start):
        stationary = Move(JointTrajectory.from_line(joints, joints), payloads=state.payloads)
        try:
            if collision := validator.check_collisions(stationary, None).collision:
                raise CollisionError(f"{location} collides: {collision}")
            waypoints = TravelSearch(validator, state.payloads, start, joints).find_waypoints(
                deadline, search_time
            )
            trajectory, gripper = join_legs(build_travel_legs(validator, waypoints, POINT_COUNT)), None
            if opening is not None:
                times = trajectory.duration + np.array([0.0, 0.01])
                gripper = GripperTrajectory(
                    times, np.array([validator.opening, opening]), np.zeros(2, dtype=bool)
                )
            move = Move(
                trajectory, gripper, attach_until_release(state.payloads, gripper, state.grasp_opening)
            )
            validator.check_move(move)
        except (CollisionError, LimitError) as error:
            errors.append(error)
        else:
            return move
    solution = robot.kinematics.solve_ik(poses, start)
    if not errors and solution.reached[0]:
        raise LimitError(f"{location} is outside the joint limits")
    raise errors[0] if errors else build_unreachable_error(robot, location, solution, 0)
