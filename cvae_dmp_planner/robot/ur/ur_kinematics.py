"""Forward and closed-form inverse kinematics of a UR arm, vectorized over a path."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.robot.kinematics import IkSolution, Kinematics
from cvae_dmp_planner.robot.poses import pose_from_rpy

JOINT_NAMES = (
    "shoulder_pan_joint",
    "shoulder_lift_joint",
    "elbow_joint",
    "wrist_1_joint",
    "wrist_2_joint",
    "wrist_3_joint",
)
TWIST_SINES = np.array([1.0, 0, 0, 1, -1, 0])[:, None]
TWIST_COSINES = np.array([0.0, 1, 1, 0, 0, 1])[:, None]


@dataclass(frozen=True)
class UrKinematics(Kinematics):
    """UR's Denavit-Hartenberg lengths in m, and the gripper's mounting in m and rad."""

    d1: float
    a2: float
    a3: float
    d4: float
    d5: float
    d6: float
    gripper_length: float
    gripper_yaw: float

    joint_names = JOINT_NAMES

    @property
    @override
    def tool_offset(self) -> float:
        return self.gripper_length

    @property
    @override
    def flange_to_tool(self) -> Array:
        return pose_from_rpy([0, 0, self.gripper_length], [0, 0, self.gripper_yaw])

    @cached_property
    def _joint_offsets(self) -> Array:
        # UR's Denavit-Hartenberg table starts in the controller's `base`, which is base_link rotated by pi about z.
        return np.array([np.pi, 0, 0, 0, 0, self.gripper_yaw])

    @property
    @override
    def max_reach(self) -> float:
        return abs(self.a2) + abs(self.a3) + self.d5 + self.d6 + self.tool_offset

    @override
    def compute_frames(self, joints: Array) -> Array:
        angles = (joints + self._joint_offsets).T
        sines, cosines = np.sin(angles), np.cos(angles)
        lengths = np.array([0, self.a2, self.a3, 0, 0, 0])[:, None]
        frames = np.zeros((7, len(joints), 4, 4))
        frames[0] = np.eye(4)
        links = frames[1:]
        links[..., 0, 0], links[..., 1, 0] = cosines, sines
        links[..., 0, 1], links[..., 1, 1] = -sines * TWIST_COSINES, cosines * TWIST_COSINES
        links[..., 0, 2], links[..., 1, 2] = sines * TWIST_SINES, -cosines * TWIST_SINES
        links[..., 0, 3], links[..., 1, 3] = cosines * lengths, sines * lengths
        links[..., 2, 1], links[..., 2, 2], links[..., 3, 3] = TWIST_SINES, TWIST_COSINES, 1.0
        links[..., 2, 3] = np.array([self.d1, 0, 0, self.d4, self.d5, self.d6 + self.tool_offset])[:, None]
        for link in range(2, 7):
            frames[link] = frames[link - 1] @ frames[link]
        return frames

    @override
    def get_branch(self, joints: Array) -> tuple[float, float, float]:
        """Return +1 or -1 for each of the shoulder, elbow and wrist solutions."""
        lift, elbow, wrist = np.cumsum(joints[1:4])
        forward = self.a2 * np.cos(lift) + self.a3 * np.cos(elbow) + self.d5 * np.sin(wrist)
        shoulder_sign, elbow_sign, wrist_sign = np.copysign(1.0, [-forward, *np.sin(joints[[2, 4]])])
        return shoulder_sign, elbow_sign, wrist_sign

    @override
    def solve_ik(self, poses: Array, seed: Array) -> IkSolution:
        shoulder_sign, elbow_sign, wrist_sign = self.get_branch(seed)
        x, y, z, position = poses[:, :3].T
        wrist = position - (self.d6 + self.tool_offset) * z
        radius = np.hypot(wrist[0], wrist[1])
        pan_offset = np.arccos(self.d4 / np.maximum(radius, self.d4))
        pan = np.arctan2(wrist[1], wrist[0]) + np.pi / 2 + shoulder_sign * pan_offset
        sine, cosine = np.sin(pan), np.cos(pan)
        # The components of the tool's axes along the three parallel joint axes.
        along_x, along_y, along_z = (axis[0] * sine - axis[1] * cosine for axis in (x, y, z))
        wrist_2 = np.arctan2(wrist_sign * np.hypot(along_x, along_y), along_z)
        wrist_3 = np.arctan2(-wrist_sign * along_y, wrist_sign * along_x)
        axis_5 = -np.sin(wrist_3) * x - np.cos(wrist_3) * y
        # The remaining problem is a planar two-link arm.
        end = wrist - self.d5 * axis_5
        forward, up = end[0] * cosine + end[1] * sine, end[2] - self.d1
        distance = np.hypot(forward, up)
        max_distance, min_distance = abs(self.a2 + self.a3), abs(self.a2 - self.a3)
        elbow_cosine = (np.minimum(distance, max_distance) ** 2 - self.a2**2 - self.a3**2) / (
            2 * self.a2 * self.a3
        )
        elbow = elbow_sign * np.arccos(np.clip(elbow_cosine, -1.0, 1.0))
        lift = np.arctan2(up, forward) - np.arctan2(
            self.a3 * np.sin(elbow), self.a2 + self.a3 * np.cos(elbow)
        )
        wrist_1 = np.arctan2(axis_5[0] * cosine + axis_5[1] * sine, -axis_5[2]) - lift - elbow
        joints = np.stack([pan, lift, elbow, wrist_1, wrist_2, wrist_3], axis=1) - self._joint_offsets
        revolutions = np.round(np.diff(joints, axis=0, prepend=seed[None]) / (2 * np.pi)).cumsum(axis=0)
        return IkSolution(
            joints - 2 * np.pi * revolutions,
            distance - max_distance,
            np.maximum(self.d4 - radius, min_distance - distance),
        )

    @override
    def compute_lever_arms(self, tool_points: Array) -> Array:
        hand = np.linalg.norm(tool_points + np.array([0, 0, self.d6 + self.tool_offset]), axis=1).max()
        wrist, elbow, shoulder = np.cumsum([hand + self.d5, abs(self.a3), abs(self.a2)])
        return np.array(
            [
                np.hypot(shoulder, self.d4 + hand),
                shoulder,
                elbow,
                wrist,
                hand,
                np.hypot(*tool_points.T[:2]).max(),
            ]
        )
