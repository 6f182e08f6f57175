# What a planned trajectory does to objects. The executor applies it to a goal that has only the trajectory.
string trajectory_id
Contact[] contacts
bool needs_gripper    # it grasps or releases, so it is refused without its gripper_trajectory
