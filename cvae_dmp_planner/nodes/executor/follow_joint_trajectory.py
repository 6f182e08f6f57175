"""control_msgs' FollowJointTrajectory, through which MoveIt drives the executor. Importing it needs control_msgs."""

from collections.abc import Callable
from typing import Any, override

from control_msgs.action import FollowJointTrajectory

from cvae_dmp_planner.errors import PlannerError
from cvae_dmp_planner.execution.executor import Executor
from cvae_dmp_planner.execution.snapshot import Snapshot
from cvae_dmp_planner.nodes.conversions.trajectory_messages import write_duration
from cvae_dmp_planner.nodes.executor.action_adapter import ActionAdapter
from cvae_dmp_planner.planning.move import Move


class FollowJointTrajectoryAdapter(ActionAdapter):
    """A trajectory is joined and slowed to fit. The executor's own tolerances apply, not the goal's."""

    def __init__(self, arm: Executor, build_move: Callable[[Any], Move]) -> None:
        super().__init__(FollowJointTrajectory, arm, build_move)

    @override
    def build_result(self, error: PlannerError | None, snapshot: Snapshot) -> Any:
        result = FollowJointTrajectory.Result()
        if error:
            result.error_string = f"{error.code}: {error}"
            result.error_code = (
                result.PATH_TOLERANCE_VIOLATED if error is snapshot.outcome else result.INVALID_GOAL
            )
        return result

    @override
    def build_feedback(self, snapshot: Snapshot, duration: float) -> Any:
        feedback = FollowJointTrajectory.Feedback(joint_names=list(self.arm.robot.joint_names))
        setpoint, measured = snapshot.setpoint, snapshot.measured
        for point, positions, velocities in (
            (feedback.desired, setpoint.positions, setpoint.velocities),
            (feedback.actual, measured.positions, measured.velocities),
            (
                feedback.error,
                setpoint.positions - measured.positions,
                setpoint.velocities - measured.velocities,
            ),
        ):
            point.positions, point.velocities = positions.tolist(), velocities.tolist()
            point.time_from_start = write_duration(max(snapshot.clock, 0.0))
        return feedback
