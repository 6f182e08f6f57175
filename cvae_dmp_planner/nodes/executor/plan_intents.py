"""Remembers what the planner's recent trajectories do to objects."""

from dataclasses import replace
from typing import Any

from rclpy.node import Node

from cvae_dmp_planner.errors import InvalidTrajectoryError
from cvae_dmp_planner.execution.executor import MISSING_GRIPPER_MESSAGE
from cvae_dmp_planner.msg import PlanIntent
from cvae_dmp_planner.nodes.conversions.geometry import read_contact
from cvae_dmp_planner.nodes.qos import INTENT_QOS
from cvae_dmp_planner.planning.move import Move

MAX_INTENTS = 1000


class PlanIntents:
    """A goal may consist of a plan's joint trajectory alone, as every FollowJointTrajectory goal does."""

    def __init__(self, node: Node) -> None:
        self._intents: dict[str, Any] = {}
        node.create_subscription(PlanIntent, "plan_intents", self._handle_intent, INTENT_QOS)

    def complete_move(self, move: Move) -> Move:
        """Return `move` with its plan's contacts, or raise if it lacks the gripper trajectory that the plan needs."""
        intent = self._intents.get(move.trajectory.digest)
        if intent is None or move.contacts:
            return move
        if intent.needs_gripper and move.gripper is None:
            raise InvalidTrajectoryError(MISSING_GRIPPER_MESSAGE)
        return replace(move, contacts=tuple(map(read_contact, intent.contacts)))

    def _handle_intent(self, intent: Any) -> None:
        self._intents[intent.trajectory_id] = intent
        if len(self._intents) > MAX_INTENTS:
            del self._intents[next(iter(self._intents))]
