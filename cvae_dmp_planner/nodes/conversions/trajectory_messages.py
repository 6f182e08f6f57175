"""Conversions of arm and gripper trajectories to and from trajectory_msgs."""

from collections.abc import Sequence
from itertools import batched
from typing import Any

import numpy as np
from trajectory_msgs import msg

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import InvalidTrajectoryError
from cvae_dmp_planner.planning.time_parameterization import estimate_accelerations, estimate_velocities
from cvae_dmp_planner.robot.model import Robot
from cvae_dmp_planner.robot.trajectory import GripperTrajectory, JointTrajectory, check_times, check_values

GRIPPER_JOINT = "gripper"
POINT_POOL_SIZE = 4096
POINTS_PER_CHUNK = 1000  # a longer call into C would keep the GIL from the thread that handles a stop


def read_trajectory(message: Any, joint_names: Sequence[str]) -> JointTrajectory:
    """Return the trajectory in the order of `joint_names`. Derivatives are estimated if no point has them."""
    names = list(message.joint_names)
    if sorted(names) != sorted(joint_names):
        raise InvalidTrajectoryError(
            f"the trajectory names the joints {', '.join(names[:12]) or '(none)'}; it needs {', '.join(joint_names)}"
        )
    order = [names.index(name) for name in joint_names]

    def read_field(field: str) -> Array:
        return _read_point_field(message, field, len(order), "the trajectory")[:, order]

    times, positions = _read_times(message, "the trajectory", min_count=2), read_field("positions")
    has_velocities = any(point.velocities for point in message.points)
    velocities = read_field("velocities") if has_velocities else estimate_velocities(times, positions)
    has_accelerations = any(point.accelerations for point in message.points)
    accelerations = (
        read_field("accelerations") if has_accelerations else estimate_accelerations(times, velocities)
    )
    return JointTrajectory(times, positions, velocities, accelerations)


def read_gripper_trajectory(message: Any) -> GripperTrajectory | None:
    """Return the trajectory, or None if the message has no points. A positive effort requires a grasp."""
    if not message.points:
        return None
    if list(message.joint_names) not in ([], [GRIPPER_JOINT]):
        raise InvalidTrajectoryError(
            f"the gripper trajectory names {', '.join(message.joint_names[:12])}; its one joint is {GRIPPER_JOINT}"
        )
    name = "the gripper trajectory"
    grips = np.array([any(effort > 0 for effort in point.effort) for point in message.points])
    return GripperTrajectory(
        _read_times(message, name, min_count=1), _read_point_field(message, "positions", 1, name)[:, 0], grips
    )


class TrajectoryWriter:
    """Reuses point messages, because constructing one costs three times as much as filling it.

    A returned message is therefore valid only until the next call of the same method.
    """

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._arm_pool: list[Any] = []
        self._gripper_pool: list[Any] = []

    def write_arm(self, trajectory: JointTrajectory) -> Any:
        """Return the JointTrajectory message of the arm."""
        points = _allocate_points(self._arm_pool, trajectory.times)
        columns = (trajectory.positions, trajectory.velocities, trajectory.accelerations)
        for point, *rows in zip(points, *(column.tolist() for column in columns), strict=True):
            point.positions, point.velocities, point.accelerations = rows
        return msg.JointTrajectory(joint_names=list(self._robot.joint_names), points=points)

    def write_gripper(self, trajectory: GripperTrajectory | None) -> Any:
        """Return the JointTrajectory message of the gripper, which is empty for None."""
        if trajectory is None:
            return msg.JointTrajectory()
        points = _allocate_points(self._gripper_pool, trajectory.times)
        columns = (trajectory.openings, self._robot.gripper.force * trajectory.grips)
        for point, *rows in zip(points, *(column[:, None].tolist() for column in columns), strict=True):
            point.positions, point.effort = rows
        return msg.JointTrajectory(joint_names=[GRIPPER_JOINT], points=points)


def release_points(message: Any) -> None:
    """Free the points of a JointTrajectory message in chunks."""
    while message.points:
        del message.points[-POINTS_PER_CHUNK:]


def write_duration(seconds: float) -> Any:
    """Return the Duration message of `seconds`."""
    return _allocate_points([], np.array([seconds]))[0].time_from_start


def _allocate_points(pool: list[Any], times: Array) -> list[Any]:
    points = pool[: len(times)]
    points += [msg.JointTrajectoryPoint() for _ in range(len(times) - len(points))]
    pool += points[len(pool) : POINT_POOL_SIZE]
    seconds, nanoseconds = np.divmod(np.round(times * 1e9).astype(np.int64), 1_000_000_000)
    for point, sec, nanosec in zip(points, seconds.tolist(), nanoseconds.tolist(), strict=True):
        time = point.time_from_start
        time.sec, time.nanosec = sec, nanosec
    return points


def _read_times(message: Any, name: str, min_count: int) -> Array:
    times = (
        np.array([p.time_from_start.sec * 1_000_000_000 + p.time_from_start.nanosec for p in message.points])
        / 1e9
    )
    check_times(times, name, min_count)
    return times


def _read_point_field(message: Any, field: str, width: int, name: str) -> Array:
    rows = [getattr(point, field) for point in message.points]
    for number, row in enumerate(rows, start=1):
        if len(row) != width:
            raise InvalidTrajectoryError(f"point {number} of {name} has {len(row)} {field}, not {width}")
    values = np.concatenate([np.array(chunk) for chunk in batched(rows, POINTS_PER_CHUNK)])
    check_values(values, values.shape, f"the {field} of {name}")
    return values
