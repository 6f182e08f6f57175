"""Point-to-point motions in joint space."""

from numpy.typing import ArrayLike

from cvae_dmp_planner.core.arrays import Array, as_vector, format_vector
from cvae_dmp_planner.errors import LimitError
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.planning.time_parameterization import compute_linear_joint_move
from cvae_dmp_planner.planning.validator import MoveValidator
from cvae_dmp_planner.robot.model import Robot

RETREAT_TIME_FACTOR = 1.05  # the slowed trajectory is sampled at other points when it is checked


def validate_joint_positions(robot: Robot, positions: ArrayLike, name: str) -> Array:
    """Return `positions` as an array (joints,) in rad, or raise unless they are within the position limits."""
    joints = as_vector(positions, robot.joint_count, name)
    if not robot.limits.contains_positions(joints):
        raise LimitError(f"{name} {format_vector(joints)} are outside the joint limits")
    return joints


def build_joint_move(
    validator: MoveValidator, start: Array, goal: Array, speed_fraction: float = 0.5
) -> Move:
    """Return the line from `start` to `goal` (joints,), slowed if it starts inside the margin. It is unchecked."""
    limits = validator.robot.limits
    line = compute_linear_joint_move(start, goal, limits, speed_fraction)
    if (end_time := validator.check_collisions(Move(line)).retreat_end_time) is not None:
        line = line.scale_time(
            max(1.0, RETREAT_TIME_FACTOR * limits.compute_retreat_time_scale(line, end_time))
        )
    return Move(line)
