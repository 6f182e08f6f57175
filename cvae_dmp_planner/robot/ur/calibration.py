"""Kinematics of one particular UR arm, from its factory calibration."""

from dataclasses import astuple, dataclass, field
from typing import Self, override

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.frames import CONTROLLER_BASE_POSE
from cvae_dmp_planner.robot.kinematics import IkSolution
from cvae_dmp_planner.robot.poses import invert_pose
from cvae_dmp_planner.robot.ur.ur_kinematics import UrKinematics

IK_TOLERANCE = 1e-9  # m and rad
MAX_IK_ITERATIONS = 30


@dataclass(frozen=True)
class CalibratedKinematics(UrKinematics):
    """The lengths stay nominal. `links` (7, 4, 4) is each frame's calibrated pose in the previous one."""

    links: Array = field(compare=False)

    @classmethod
    def from_axes(cls, nominal: UrKinematics, axes: Array, flange: Array) -> Self:
        """Build from poses in `base` with all joints at zero: `axes` (6, 4, 4) and `flange` (4, 4).

        A calibration may put a joint's origin hundreds of metres along its axis. Each nominal frame is therefore
        projected onto the calibrated axis, which also keeps the collision shapes on their links.
        """
        frames = nominal.compute_frames(np.zeros((1, 6)))[:, 0]
        for frame, axis in zip(frames, CONTROLLER_BASE_POSE @ axes, strict=False):
            z, origin = axis[:3, 2], axis[:3, 3]
            x = frame[:3, 0] - z * (z @ frame[:3, 0])
            x /= np.linalg.norm(x) or 1.0
            frame[:3] = np.column_stack([x, np.cross(z, x), z, origin + z * (z @ (frame[:3, 3] - origin))])
        frames[6] = CONTROLLER_BASE_POSE @ flange @ nominal.flange_to_tool
        links = np.concatenate([frames[:1], invert_pose(frames[:-1]) @ frames[1:]])
        return cls(*astuple(nominal), links)  # type: ignore[call-arg]

    @override
    def compute_frames(self, joints: Array) -> Array:
        sines, cosines = np.sin(joints.T)[..., None], np.cos(joints.T)[..., None]
        frames = np.repeat(self.links[:, None], len(joints), axis=1)
        x, y = self.links[1:, None, 0], self.links[1:, None, 1]
        frames[1:, :, 0], frames[1:, :, 1] = cosines * x - sines * y, sines * x + cosines * y
        for link in range(1, 7):
            frames[link] = frames[link - 1] @ frames[link]
        return frames

    @override
    def solve_ik(self, poses: Array, seed: Array) -> IkSolution:
        """Iterate the nominal closed form, with its targets corrected by the calibrated residual."""
        targets = poses
        for _ in range(MAX_IK_ITERATIONS):
            solution = super().solve_ik(targets, seed)
            reached = self.compute_tool_poses(solution.joints)
            residuals = np.abs(reached - poses).max(axis=(1, 2))
            if residuals.max() < IK_TOLERANCE:
                return solution
            targets = super().compute_frames(solution.joints)[6] @ invert_pose(reached) @ poses
        # The iteration diverges only at the workspace boundary or near a singularity.
        diverged = (residuals > IK_TOLERANCE) & solution.reached
        return IkSolution(
            solution.joints, np.where(diverged, residuals, solution.outer_excess), solution.inner_excess
        )
