"""The checks that a move must pass. The planner and the executor both use them."""

from dataclasses import dataclass
from typing import Self

from cvae_dmp_planner.collision.checker import RETREAT_TOLERANCE, CollisionChecker
from cvae_dmp_planner.collision.result import CollisionResult
from cvae_dmp_planner.collision.scene import Scene
from cvae_dmp_planner.core.arrays import format_vector
from cvae_dmp_planner.errors import CollisionError, InvalidTrajectoryError
from cvae_dmp_planner.planning.manipulation import Manipulation
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.robot.model import Robot


@dataclass(frozen=True)
class MoveValidator:
    """A robot in a scene. `dataclasses.replace` changes the scene or the limits and reuses the `checker`.

    A move begins with the gripper at `opening`, and keeps `object_margin_fraction` of the margin from objects.
    """

    robot: Robot
    scene: Scene
    checker: CollisionChecker
    opening: float = 1.0
    object_margin_fraction: float = 1.0

    @classmethod
    def from_scene(cls, robot: Robot, scene: Scene) -> Self:
        """Build a validator with a collision checker of its own."""
        return cls(robot, scene, CollisionChecker(robot))

    def predict_manipulation(self, move: Move) -> Manipulation:
        """Return what `move` does to the scene's objects."""
        return Manipulation(self.robot, self.scene, move, self.opening)

    def check_collisions(
        self, move: Move, retreat_tolerance: float | None = RETREAT_TOLERANCE, may_end_in_contact: bool = True
    ) -> CollisionResult:
        """Return the result of `CollisionChecker.check_trajectory` for the scene's obstacles and objects."""
        manipulation = self.predict_manipulation(move)
        timeline = manipulation.build_timeline(
            self.object_margin_fraction * self.scene.collision_margin, may_end_in_contact
        )
        return self.checker.check_trajectory(
            move.trajectory, self.scene, manipulation.payloads, retreat_tolerance, timeline
        )

    def check_move(self, move: Move) -> None:
        """Raise LimitError or CollisionError unless the robot may execute `move`."""
        robot, trajectory = self.robot, move.trajectory
        if (joint_count := trajectory.positions.shape[1]) != robot.joint_count:
            raise InvalidTrajectoryError(f"the trajectory has {joint_count} joints, not {robot.joint_count}")
        robot.limits.check_trajectory(trajectory)
        result = self.check_collisions(move)
        if collision := result.collision:
            position = robot.compute_tool_pose(trajectory.sample_positions(collision.time))[:3, 3]
            raise CollisionError(
                f"{collision} after {collision.time:.2f} s, with the tool at {format_vector(position)}"
            )
        if result.retreat_end_time is not None:
            robot.limits.check_retreat(trajectory, result.retreat_end_time)
