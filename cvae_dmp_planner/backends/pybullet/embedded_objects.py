"""Keeps simulated objects still while they overlap an obstacle, which would otherwise throw them."""

from collections.abc import Collection

from cvae_dmp_planner.robot.bullet_client import BulletClient, pybullet

MAX_PENETRATION = 0.002  # m; the solver resolves a smaller one gently


class EmbeddedObjects:
    """An embedded object passes through that obstacle, and is fixed unless the gripper holds it."""

    def __init__(self, bullet: BulletClient) -> None:
        self._bullet = bullet
        self._obstacles: dict[int, set[int]] = {}
        self._constraints: dict[int, int] = {}

    def add_obstacles(self, obstacle_ids: Collection[int], held_ids: Collection[int]) -> None:
        """Embed the objects that the new obstacles overlap."""
        for body in self._obstacles:
            self._embed_object(body, obstacle_ids, is_held=body in held_ids)

    def remove_obstacle(self, obstacle_id: int) -> None:
        """Free the objects in an obstacle that is about to be removed."""
        for body, obstacles in self._obstacles.items():
            if obstacle_id in obstacles:
                self._free_object(body, [obstacle_id])

    def update_object(self, body: int, obstacle_ids: Collection[int]) -> None:
        """Free a movable object that was teleported, and embed it where it now overlaps an obstacle."""
        if self._bullet.getDynamicsInfo(body, -1)[0] > 0:
            self._free_object(body, list(self._obstacles.setdefault(body, set())))
            self._embed_object(body, obstacle_ids, is_held=False)

    def _embed_object(self, body: int, obstacle_ids: Collection[int], is_held: bool) -> None:
        bullet = self._bullet
        for obstacle in obstacle_ids:
            if any(point[8] < -MAX_PENETRATION for point in bullet.getClosestPoints(body, obstacle, 0.0)):
                bullet.setCollisionFilterPair(body, obstacle, -1, -1, 0)
                self._obstacles[body].add(obstacle)
        if self._obstacles[body] and not is_held and body not in self._constraints:
            position, orientation = bullet.getBasePositionAndOrientation(body)
            self._constraints[body] = bullet.createConstraint(
                body,
                -1,
                -1,
                -1,
                pybullet.JOINT_FIXED,
                [0, 0, 1],
                [0, 0, 0],
                position,
                [0, 0, 0, 1],
                orientation,
            )

    def _free_object(self, body: int, obstacle_ids: list[int]) -> None:
        for obstacle in obstacle_ids:
            self._bullet.setCollisionFilterPair(body, obstacle, -1, -1, 1)
            self._obstacles[body].remove(obstacle)
        if not self._obstacles[body] and body in self._constraints:
            self._bullet.removeConstraint(self._constraints.pop(body))
