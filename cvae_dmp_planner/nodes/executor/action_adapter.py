"""The conversion of one action's goal, feedback and result."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cvae_dmp_planner.action import ExecuteTrajectory
from cvae_dmp_planner.errors import PlannerError
from cvae_dmp_planner.execution.executor import Executor
from cvae_dmp_planner.execution.snapshot import Snapshot
from cvae_dmp_planner.nodes.configured_node import fill_response
from cvae_dmp_planner.nodes.conversions.geometry import write_pose
from cvae_dmp_planner.planning.move import Move


class ActionAdapter:
    """One of the package's own actions, which share their result and feedback fields.

    `build_move` converts a goal message. It neither checks nor starts the move.
    """

    def __init__(self, action_type: Any, arm: Executor, build_move: Callable[[Any], Move]) -> None:
        self.action_type, self.arm, self.build_move = action_type, arm, build_move

    def build_result(self, error: PlannerError | None, snapshot: Snapshot) -> Any:
        """Return the result message. `error` is None for success."""
        pose = write_pose(self.arm.robot.kinematics.compute_tool_pose(snapshot.measured.positions))
        result = self.action_type.Result(tool_pose=pose, holding=snapshot.measured.holding)
        return fill_response(result, error, codes=ExecuteTrajectory.Result)

    def build_feedback(self, snapshot: Snapshot, duration: float) -> Any:
        """Return the feedback message for a move of `duration` s."""
        elapsed = min(max(snapshot.clock, 0.0), duration)
        tracking_error = float(np.abs(snapshot.measured.positions - snapshot.setpoint.positions).max())
        return self.action_type.Feedback(
            progress=elapsed / duration, time_from_start=elapsed, tracking_error=tracking_error
        )
