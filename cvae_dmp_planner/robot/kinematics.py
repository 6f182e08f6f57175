"""The `Kinematics` protocol, which is all that planning and execution know of an arm's geometry."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cvae_dmp_planner.core.arrays import Array

_NEXT_AXIS, _PREVIOUS_AXIS = np.array([1, 2, 0]), np.array([2, 0, 1])


@dataclass(frozen=True)
class IkSolution:
    """Joint positions (n, joints) in rad for n poses.

    `outer_excess` and `inner_excess` (n,) are the distances in m by which a pose lies beyond the outer and
    inside the inner boundary of the workspace.
    """

    joints: Array
    outer_excess: Array
    inner_excess: Array

    @property
    def reached(self) -> np.ndarray:
        """For each pose, whether `joints` attains it."""
        return (self.outer_excess <= 1e-9) & (self.inner_excess <= 1e-9)


class Kinematics(Protocol):
    """A serial chain of revolute joints. Poses are of the fingertip point, in base_link.

    An implementation subclasses this protocol to inherit the methods that derive from `compute_frames`.
    """

    @property
    def joint_names(self) -> tuple[str, ...]:
        """From the base outward."""

    @property
    def tool_offset(self) -> float:
        """The distance in m from the flange to the fingertip point, along the flange's z axis."""

    @property
    def flange_to_tool(self) -> Array:
        """The pose (4, 4) of the tool frame in the flange's. The fingers open along the tool's y axis."""

    @property
    def max_reach(self) -> float:
        """An upper bound in m on the distance from the shoulder to the fingertip point."""

    def compute_frames(self, joints: Array) -> Array:
        """Return poses (joints + 1, n, 4, 4) for joint positions (n, joints) in rad.

        Joint i rotates about the z axis of frame i. Frame 0 is fixed to the base, and the last is the tool's.
        """

    def solve_ik(self, poses: Array, seed: Array) -> IkSolution:
        """Solve a path of poses (n, 4, 4) on the branch of `seed` (joints,), starting nearest to it."""

    def get_branch(self, joints: Array) -> Hashable:
        """Identify the inverse-kinematics branch of joint positions (joints,)."""

    def compute_lever_arms(self, tool_points: Array) -> Array:
        """Bound the distance (joints,) in m from each joint axis to the arm and `tool_points` (n, 3)."""

    def compute_tool_poses(self, joints: Array) -> Array:
        """Return tool poses (n, 4, 4) for joint positions (n, joints) in rad."""
        return self.compute_frames(joints)[-1]

    def compute_tool_pose(self, joints: Array) -> Array:
        """Return the tool pose (4, 4) for joint positions (joints,) in rad."""
        return self.compute_frames(joints[None])[-1, 0]

    def compute_tool_velocities(self, joints: Array, velocities: Array) -> Array:
        """Return linear tool velocities (n, 3) in m/s for joint positions and velocities (n, joints)."""
        frames = self.compute_frames(joints)[:, :, :3]
        columns = _compute_cross_product(frames[:-1, ..., 2], frames[-1, ..., 3] - frames[:-1, ..., 3])
        return np.einsum("jna,nj->na", columns, velocities)

    def compute_jacobian(self, joints: Array) -> Array:
        """Return the matrix (6, joints) from joint velocities to the tool's linear, then angular velocity."""
        frames = self.compute_frames(joints[None])[:, 0]
        axes, origins = frames[:-1, :3, 2], frames[:-1, :3, 3]
        return np.vstack([_compute_cross_product(axes, frames[-1, :3, 3] - origins).T, axes.T])


def _compute_cross_product(first: Array, second: Array) -> Array:
    # np.cross spends most of its time on argument checks.
    return (
        first[..., _NEXT_AXIS] * second[..., _PREVIOUS_AXIS]
        - first[..., _PREVIOUS_AXIS] * second[..., _NEXT_AXIS]
    )
