"""An arm, its gripper, the obstacles and the movable objects in PyBullet."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import override

import numpy as np

from cvae_dmp_planner.backends.pybullet.embedded_objects import EmbeddedObjects
from cvae_dmp_planner.collision.scene import Scene, build_named_box
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.execution.backend import Backend, Measurement
from cvae_dmp_planner.robot.bullet_client import BulletClient, pybullet
from cvae_dmp_planner.robot.gripper import TOOL_LINK
from cvae_dmp_planner.robot.poses import pose_matrix, quaternion_of
from cvae_dmp_planner.robot.robot_loader import build_robot
from cvae_dmp_planner.settings import Settings

PHYSICS_RATE = 250.0  # Hz, at least
SOLVER_ITERATIONS = 150  # with fewer, a held object drifts between the pads
POSITION_GAIN = 0.1
PAD_FRICTION, OBJECT_FRICTION, OBSTACLE_FRICTION = 1.0, 0.5, 0.6
PAD_SPIN_FRICTION = 0.01  # m; without it, a tall object can pivot between the pads
OPENING_TOLERANCE = 0.02
STALL_DISTANCE, STALL_TIME = 0.003, 0.04  # of the stroke, and s
SUPPORT_COLOUR, OBSTACLE_COLOUR, OBJECT_COLOUR = (
    (0.87, 0.84, 0.78, 1),
    (0.85, 0.45, 0.3, 1),
    (0.1, 0.3, 0.8, 1),
)
HAND_RADIUS, HAND_COLOUR = 0.045, (0.95, 0.6, 0.2, 1)


class Simulation(Backend):
    """Only contact and friction move the objects, except when they are placed."""

    starts_enabled = True

    def __init__(self, settings: Settings, window: bool = False, include_visuals: bool = False) -> None:
        self.robot, scene = build_robot(settings.robot), Scene.from_settings(settings)
        self._gripper = self.robot.gripper
        self.bullet = bullet = BulletClient(window)
        if window:
            bullet.configureDebugVisualizer(pybullet.COV_ENABLE_GUI, 0)
            bullet.configureDebugVisualizer(
                pybullet.COV_ENABLE_RENDERING, 0
            )  # otherwise it redraws after every mesh
        bullet.setGravity(0, 0, -9.81)
        bullet.setPhysicsEngineParameter(
            numSolverIterations=SOLVER_ITERATIONS, deterministicOverlappingPairs=1
        )
        self._load_arm(include_visuals or window)
        self._hand_id: int | None = None
        self._obstacle_ids: dict[str, int] = {}
        self._embedded = EmbeddedObjects(bullet)
        self.update_obstacles(scene.obstacles)
        self._objects = scene.objects
        self._object_ids = {
            name: self._add_box(box, settings.objects[name].mass, OBJECT_FRICTION, OBJECT_COLOUR)
            for name, box in self._objects.items()
        }
        self.reset()
        if window:
            bullet.resetDebugVisualizerCamera(1.3, 30, -25, [0.5, 0, 0.25])
            bullet.configureDebugVisualizer(pybullet.COV_ENABLE_RENDERING, 1)

    def reset(self) -> None:
        """Put the arm at home with its gripper open, and the objects at their configured poses."""
        self.set_joint_positions(self.robot.home, 1.0)
        for name, box in self._objects.items():
            self.place_object(name, box.pose)

    def set_joint_positions(self, positions: Array, opening: float) -> None:
        """Teleport the arm to `positions` (joints,) in rad and the gripper to `opening`."""
        finger = opening * self._gripper.stroke / 2
        for joint, position in zip(
            self._joint_indices + self._finger_indices, [*positions, finger, finger], strict=True
        ):
            self.bullet.resetJointState(self._arm_id, joint, position)
        self._opening, self._stall_time, self._stall_travel = math.nan, 0.0, 2 * finger
        self._drive_fingers(opening)

    def place_object(self, name: str, pose: Array) -> None:
        """Teleport an object to `pose` (4, 4) in base_link."""
        if name not in self._object_ids:
            raise InvalidRequestError(
                f"there is no object {name!r}; known objects: {', '.join(self._object_ids)}"
            )
        box = build_named_box(name, self._objects[name].size, pose[:3, 3], quaternion_of(pose))
        self.bullet.resetBasePositionAndOrientation(self._object_ids[name], box.position, box.orientation)
        self._embedded.update_object(self._object_ids[name], self._obstacle_ids.values())

    def show_hand(self, position: Array) -> None:
        """Draw a sphere without a collision shape at `position` (3,) in m."""
        if self._hand_id is None:
            shape = self.bullet.createVisualShape(
                pybullet.GEOM_SPHERE, radius=HAND_RADIUS, rgbaColor=HAND_COLOUR
            )
            self._hand_id = self.bullet.createMultiBody(baseVisualShapeIndex=shape)
        self.bullet.resetBasePositionAndOrientation(self._hand_id, position.tolist(), [0, 0, 0, 1])

    def object_poses(self) -> dict[str, Array]:
        """Return each object's pose (4, 4) in base_link."""
        return {
            name: pose_matrix(*self.bullet.getBasePositionAndOrientation(body))
            for name, body in self._object_ids.items()
        }

    def tool_pose(self) -> Array:
        """Return the pose (4, 4) of the fingertip point in base_link."""
        return pose_matrix(
            *self.bullet.getLinkState(self._arm_id, self._tool_index, computeForwardKinematics=True)[4:6]
        )

    def touches_both_fingers(self, name: str) -> bool:
        """Return whether both pads press on the object."""
        return self._object_ids[name] in self._find_grasped_bodies()

    def touches_obstacle(self) -> bool:
        """Return whether a moving link is in contact with an obstacle. The base is mounted on one."""
        points = self.bullet.getContactPoints(self._arm_id)
        return any(
            point[2] in self._obstacle_ids.values() and point[3] >= 0 and point[8] <= 0 for point in points
        )

    def list_contacts(self) -> set[tuple[str, str]]:
        """Return the sorted pairs of names that press on each other: "fingers", "arm", objects and obstacles."""
        names = {body: name for name, body in (*self._obstacle_ids.items(), *self._object_ids.items())}

        def get_name(body: int, link: int) -> str:
            return names.get(body) or (
                "fingers" if link in self._finger_indices else "arm" if link >= 0 else "base"
            )

        points = (point for point in self.bullet.getContactPoints() if point[9] > 0 or point[8] < 0)
        pairs = ((get_name(point[1], point[3]), get_name(point[2], point[4])) for point in points)
        return {(min(pair), max(pair)) for pair in pairs if "base" not in pair}

    def update_obstacles(self, add: Mapping[str, Box], remove: Iterable[str] = ()) -> None:
        """Remove the static bodies named in `remove`, then add or replace those of `add`."""
        for name in {*remove, *add} & self._obstacle_ids.keys():
            self._embedded.remove_obstacle(body := self._obstacle_ids.pop(name))
            self.bullet.removeBody(body)
        for name, box in add.items():
            colour = SUPPORT_COLOUR if box.bounds[1, 2] < 0.01 else OBSTACLE_COLOUR
            self._obstacle_ids[name] = self._add_box(box, 0.0, OBSTACLE_FRICTION, colour)
        self._embedded.add_obstacles([self._obstacle_ids[name] for name in add], self._find_grasped_bodies())

    @override
    def read_state(self) -> Measurement:
        states = np.array(
            [
                state[:2]
                for state in self.bullet.getJointStates(
                    self._arm_id, self._joint_indices + self._finger_indices
                )
            ]
        )
        opening = float(states[-2:, 0].sum() / self._gripper.stroke)
        excess = opening - self._opening
        stalled = self._stall_time >= STALL_TIME
        return Measurement(
            positions=states[:-2, 0],
            velocities=states[:-2, 1],
            opening=min(max(opening, 0.0), 1.0),  # the solver penetrates the end stop by micrometres
            opening_speed=float(states[-2:, 1].sum() / self._gripper.stroke),
            fingers_moving=abs(excess) > OPENING_TOLERANCE and not stalled,
            holding=excess > OPENING_TOLERANCE and stalled and bool(self._find_grasped_bodies()),
        )

    @override
    def send_command(self, positions: Array, velocities: Array, opening: float, dt: float) -> None:
        self._drive_fingers(opening)
        steps = math.ceil(dt * PHYSICS_RATE - 1e-9)
        self.bullet.setTimeStep(dt / steps)
        for steps_left in range(steps, 0, -1):
            self.bullet.setJointMotorControlArray(
                self._arm_id,
                self._joint_indices,
                pybullet.POSITION_CONTROL,
                targetPositions=(positions - velocities * (dt * steps_left / steps)).tolist(),
                targetVelocities=velocities.tolist(),
                forces=self.robot.urdf.max_efforts.tolist(),
                positionGains=[POSITION_GAIN] * self.robot.joint_count,
            )
            self.bullet.stepSimulation()
        # Pads that press on a surface vibrate, so a stall is judged by their displacement, not by their speed.
        travel = sum(state[0] for state in self.bullet.getJointStates(self._arm_id, self._finger_indices))
        if abs(travel - self._stall_travel) < STALL_DISTANCE * self._gripper.stroke:
            self._stall_time += dt
        else:
            self._stall_travel, self._stall_time = travel, 0.0

    @override
    def set_streaming(self, streaming: bool) -> None:
        """The simulated motors hold the arm at its last command."""

    @override
    def halt(self) -> None:
        """The next command holds the arm where it is."""

    @override
    def stop_gripper(self) -> None:
        """The fingers follow the opening of every command."""

    @override
    def activate_gripper(self) -> None:
        """The simulated gripper is always active."""

    @override
    def close(self) -> None:
        self.bullet.close()

    def _load_arm(self, include_visuals: bool) -> None:
        bullet = self.bullet
        with TemporaryDirectory() as directory:
            urdf = Path(directory, "arm.urdf")
            urdf.write_text(self.robot.build_urdf(include_visuals), encoding="utf-8")
            flags = pybullet.URDF_USE_INERTIA_FROM_FILE | pybullet.URDF_USE_MATERIAL_COLORS_FROM_MTL
            self._arm_id = bullet.loadURDF(str(urdf), useFixedBase=True, flags=flags)
        indices = {
            bullet.getJointInfo(self._arm_id, i)[1].decode(): i
            for i in range(bullet.getNumJoints(self._arm_id))
        }
        self._joint_indices = [indices[name] for name in self.robot.joint_names]
        self._finger_indices = [indices[name] for name in self._gripper.finger_joints]
        self._tool_index = indices[f"{TOOL_LINK}_joint"]
        left, right = self._finger_indices
        gear = bullet.createConstraint(
            self._arm_id, left, self._arm_id, right, pybullet.JOINT_GEAR, [0, 1, 0], [0] * 3, [0] * 3
        )
        bullet.changeConstraint(gear, gearRatio=-1, erp=0.2, maxForce=10 * self._gripper.force)
        for finger in self._finger_indices:
            bullet.changeDynamics(
                self._arm_id,
                finger,
                lateralFriction=PAD_FRICTION,
                spinningFriction=PAD_SPIN_FRICTION,
                frictionAnchor=1,
            )

    def _add_box(self, box: Box, mass: float, friction: float, colour: Sequence[float]) -> int:
        half_extents = (box.size / 2).tolist()
        body = self.bullet.createMultiBody(
            mass,
            self.bullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=half_extents),
            self.bullet.createVisualShape(
                pybullet.GEOM_BOX, halfExtents=half_extents, rgbaColor=colour, specularColor=[0, 0, 0]
            ),
            box.position.tolist(),
            box.orientation.tolist(),
            # A static rigid body costs nothing per step, whereas every multibody does.
            useMaximalCoordinates=mass == 0,
        )
        self.bullet.changeDynamics(body, -1, lateralFriction=friction)
        return body

    def _drive_fingers(self, opening: float) -> None:
        if opening == self._opening:
            return
        self._opening = opening
        target = opening * self._gripper.stroke / 2
        for finger in self._finger_indices:
            if target > self.bullet.getJointState(self._arm_id, finger)[0]:
                self._clear_contact_cache(finger)
            self.bullet.setJointMotorControl2(
                self._arm_id,
                finger,
                pybullet.POSITION_CONTROL,
                targetPosition=target,
                force=self._gripper.force,
                maxVelocity=self._gripper.speed * self._gripper.stroke / 2,
                positionGain=0.5,
            )

    def _clear_contact_cache(self, link: int) -> None:
        # Parallel box edges yield contacts with arbitrary normals. Anchored, those keep the object on a
        # releasing pad. Setting a link's filter, here to Bullet's default, empties its contact cache.
        self.bullet.setCollisionFilterGroupMask(self._arm_id, link, 1, -1)

    def _find_grasped_bodies(self) -> set[int]:
        """Return the bodies that the pads squeeze. Two pads that press on one surface grasp nothing."""
        left, right = (
            [point for point in self.bullet.getContactPoints(self._arm_id, linkIndexA=finger) if point[9] > 0]
            for finger in self._finger_indices
        )
        return {a[2] for a in left for b in right if a[2] == b[2] and math.sumprod(a[7], b[7]) < 0}
