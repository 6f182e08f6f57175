"""The frames whose transforms are known without tf2."""

import numpy as np

from cvae_dmp_planner.core.arrays import Array

BASE_FRAME = "base_link"
CONTROLLER_FRAME = "base"
# The controller's `base`, in which the pendant shows poses, is base_link rotated by pi about z.
CONTROLLER_BASE_POSE = np.diag([-1.0, -1.0, 1.0, 1.0])
BUILTIN_FRAME_POSES = {"": np.eye(4), BASE_FRAME: np.eye(4), CONTROLLER_FRAME: CONTROLLER_BASE_POSE}


def find_builtin_frame(frame: str) -> Array | None:
    """Return the pose (4, 4) of `frame` in base_link, if it needs no tf2. ROS 1 names begin with a slash."""
    return BUILTIN_FRAME_POSES.get(frame.lstrip("/"))
