"""Learn a scripted pour with orientation and gripper, then replan to a new goal in mid-motion."""

import numpy as np
from scipy.spatial.transform import Rotation

from cvae_dmp_planner import Demonstration, Waypoint, train

times = np.linspace(0, 4, 400)
progress = (1 - np.cos(np.pi * times / 4)) / 2
pour = Demonstration(
    positions=np.c_[0.4 + 0.2 * progress, 0.3 * progress, 0.2 + 0.1 * np.sin(np.pi * progress)],
    times=times,
    orientations=Rotation.from_rotvec(np.outer(progress**3, [2, 0, 0])).as_quat(),
    gripper=np.full(400, 0.4),
)
planner = train({"pour": [pour]})
first = planner.generate("pour")

row = 40
current_state = Waypoint(
    first.positions[row],
    first.orientations[row],
    first.gripper[row],
    velocity=first.velocities[row],
    acceleration=first.accelerations[row],
    angular_velocity=first.angular_velocities[row],
    angular_acceleration=first.angular_accelerations[row],
)
second = planner.generate("pour", start=current_state, goal=[0.5, 0.4, 0.2])
print("velocity jumps by", np.abs(second.velocities[0] - first.velocities[row]).max().round(9))
