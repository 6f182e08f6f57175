"""The immutable description of an arm with its gripper."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cvae_dmp_planner.core.arrays import Array, as_vector, copy_read_only
from cvae_dmp_planner.robot.gripper import Gripper
from cvae_dmp_planner.robot.kinematics import Kinematics
from cvae_dmp_planner.robot.limits import Limits
from cvae_dmp_planner.robot.urdf import LinkShape, Urdf


@dataclass(frozen=True, eq=False)
class Robot:
    """An arm with its gripper; see `load_robot`. `home` (joints,) is in rad.

    `kinematics` includes the calibration, if there is one; `nominal_kinematics` matches the URDF.
    """

    name: str
    home: Array
    gripper: Gripper = field(repr=False)
    limits: Limits = field(repr=False)
    nominal_kinematics: Kinematics = field(repr=False)
    urdf: Urdf = field(repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "home", copy_read_only(self.home))

    @property
    def kinematics(self) -> Kinematics:
        """The kinematics that all motions are planned and checked with."""
        return self.limits.kinematics

    @property
    def joint_names(self) -> tuple[str, ...]:
        """From the base outward. Every array of joint values has this order."""
        return self.kinematics.joint_names

    @property
    def joint_count(self) -> int:
        """The number of arm joints, without the gripper's."""
        return len(self.joint_names)

    @property
    def position_limits(self) -> Array:
        """The lower and upper limit (joints, 2) of each joint, in rad."""
        return np.column_stack([self.limits.min_positions, self.limits.max_positions])

    @property
    def max_velocities(self) -> Array:
        """(joints,), in rad/s."""
        return self.limits.max_velocities

    @property
    def max_accelerations(self) -> Array:
        """(joints,), in rad/s^2."""
        return self.limits.max_accelerations

    @cached_property
    def link_shapes(self) -> tuple[LinkShape, ...]:
        """The convex collision shapes of the arm and the gripper."""
        shapes = self.gripper.compute_collision_shapes()
        gripper_shapes = [LinkShape("gripper", self.joint_count, vertices) for vertices in shapes]
        return (*self.urdf.load_link_shapes(self.nominal_kinematics), *gripper_shapes)

    @cached_property
    def branch_seeds(self) -> list[Array]:
        """Joint positions (joints,) on each inverse-kinematics branch."""
        samples = np.random.default_rng(0).uniform(-np.pi, np.pi, (100, self.joint_count))
        return list({self.kinematics.get_branch(joints): joints for joints in samples}.values())

    @cached_property
    def geometry_signature(self) -> Array:
        """Tool poses at fixed joint positions, flattened, by which two nodes compare their models."""
        joints = np.linspace(-2.0, 2.0, 3 * self.joint_count).reshape(-1, 3).T
        return self.kinematics.compute_tool_poses(joints)[:, :3].ravel()

    def compute_tool_pose(self, joint_positions: ArrayLike) -> Array:
        """Return the pose (4, 4) of the fingertip point in base_link for `joint_positions` (joints,) in rad."""
        return self.kinematics.compute_tool_pose(
            as_vector(joint_positions, self.joint_count, "joint_positions")
        )

    def build_urdf(self, include_visuals: bool = True) -> str:
        """Return the arm and the gripper as one URDF that names its meshes by absolute path."""
        return self.urdf.serialize(self.gripper.build_urdf_elements(), include_visuals)

    def replace_limits(self, **changes: Any) -> Self:
        """Return a copy with other values for fields of `Limits`, such as `max_tool_speed=0.25` in m/s."""
        return replace(self, limits=replace(self.limits, **changes))
