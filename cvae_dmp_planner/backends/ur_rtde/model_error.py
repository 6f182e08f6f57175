"""The largest distance between our kinematic model and the controller's, over the whole workspace."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.robot.kinematics import Kinematics
from cvae_dmp_planner.robot.poses import invert_pose

SAMPLE_COUNT, REFINED_COUNT, REFINEMENT_ROUNDS = 2000, 20, 12
PROBE_ANGLE = np.pi / 2


def measure_model_error(kinematics: Kinematics, query_tool_pose: Callable[[Array], Array]) -> float:
    """Return the maximum position error in m of the fingertips and the flange, over all joint positions.

    `query_tool_pose` is the controller's forward kinematics (4, 4). A query takes several control periods, so one
    per joint identifies that joint's axis, and the product of exponentials then gives every other pose.
    """
    joint_count = len(kinematics.joint_names)
    zero_pose = query_tool_pose(np.zeros(joint_count))
    axes = [
        _find_axis(query_tool_pose(joints) @ invert_pose(zero_pose))
        for joints in PROBE_ANGLE * np.eye(joint_count)
    ]
    points = np.array([[0, 0, 0, 1], [0, 0, -kinematics.tool_offset, 1]]).T

    def compute_errors(joints: Array) -> Array:
        positions = np.broadcast_to((zero_pose @ points)[:3], (len(joints), 3, 2))
        for (direction, origin), angles in zip(axes[::-1], joints.T[::-1], strict=True):
            rotations = Rotation.from_rotvec(np.outer(angles, direction)).as_matrix()
            positions = rotations @ (positions - origin[:, None]) + origin[:, None]
        model_positions = (kinematics.compute_tool_poses(joints) @ points)[:, :3]
        return np.linalg.norm(positions - model_positions, axis=1).max(axis=1)

    rng = np.random.default_rng(0)
    joints = rng.uniform(-np.pi, np.pi, (SAMPLE_COUNT, joint_count))
    for radius in 0.7 ** np.arange(REFINEMENT_ROUNDS):
        worst = joints[np.argsort(compute_errors(joints))[-REFINED_COUNT:]]
        joints = np.vstack([worst, rng.normal(np.repeat(worst, 20, axis=0), radius / 2)])
    return float(compute_errors(joints).max())


def _find_axis(displacement: Array) -> tuple[Array, Array]:
    """Return the direction of, and a point on, the axis of the rotation `displacement` (4, 4) by PROBE_ANGLE."""
    rotation, translation = displacement[:3, :3], displacement[:3, 3]
    direction = Rotation.from_matrix(rotation).as_rotvec() / PROBE_ANGLE
    return direction, np.linalg.lstsq(np.eye(3) - rotation, translation, rcond=1e-6)[0]
