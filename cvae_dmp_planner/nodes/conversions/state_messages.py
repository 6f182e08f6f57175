"""Conversions of the robot state and of the executor's status."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cvae_dmp_planner.action import ExecuteTrajectory
from cvae_dmp_planner.collision.payload import Payload
from cvae_dmp_planner.execution.snapshot import Snapshot
from cvae_dmp_planner.msg import ExecutorStatus, Setpoint
from cvae_dmp_planner.nodes.configured_node import get_error_code
from cvae_dmp_planner.nodes.conversions.geometry import write_box
from cvae_dmp_planner.planning.arm_request import RobotState
from cvae_dmp_planner.robot.limits import JOINT_LIMIT_FIELDS, REST_SPEED
from cvae_dmp_planner.robot.model import Robot
from cvae_dmp_planner.robot.trajectory import JointState

LIMIT_FIELDS = (*JOINT_LIMIT_FIELDS, "max_tool_speed")  # of both Limits and ExecutorStatus


def write_setpoint(state: RobotState, header: Any) -> Any:
    """Return the Setpoint message of `state`. The payloads are published in ExecutorStatus."""
    return Setpoint(
        header=header,
        **state.joints._asdict(),
        gripper=float(state.commanded_opening or 0.0),
        opening=float(state.measured_opening or 0.0),
        holding=state.is_holding,
        trajectory_id=state.trajectory_id,
        running=state.is_executing,
        clock=float(state.clock),
    )


def read_setpoint(message: Any, payloads: tuple[Payload, ...]) -> RobotState:
    """Return the state of a Setpoint message."""
    return RobotState(
        JointState(message.positions, message.velocities, message.accelerations),
        commanded_opening=message.gripper,
        measured_opening=message.opening,
        is_holding=message.holding,
        trajectory_id=message.trajectory_id,
        is_executing=message.running,
        clock=message.clock,
        payloads=payloads,
    )


def read_joint_state(message: Any, joint_names: Sequence[str]) -> RobotState | None:
    """Return the state of a JointState message that has all `joint_names`, or None if it is not finite."""
    order = [message.name.index(name) for name in joint_names]
    state = JointState.at_rest(np.array(message.position)[order])
    if not np.isfinite(state.positions).all():
        return None
    if len(message.velocity) == len(message.name):
        velocities = np.array(message.velocity)[order]
        if np.abs(velocities).max() > REST_SPEED:  # encoders never read exactly zero
            state = state._replace(velocities=velocities)
    return RobotState(state)


def write_status(
    snapshot: Snapshot, robot: Robot, collision_margin: float, obstacles: list[Any], is_simulated: bool
) -> Any:
    """Return the ExecutorStatus message. `collision_margin` is in m, and `obstacles` are Box messages."""
    return ExecutorStatus(
        state=snapshot.state.value,
        message=str(snapshot.fault or ""),
        error_code=get_error_code(snapshot.fault, ExecuteTrajectory.Result) if snapshot.fault else 0,
        simulated=is_simulated,
        **{name: getattr(robot.limits, name) for name in LIMIT_FIELDS},
        collision_margin=collision_margin,
        geometry=robot.geometry_signature.tolist(),
        obstacles=obstacles,
        carried=[write_box(payload.name, payload.box) for payload in snapshot.payloads],
    )
