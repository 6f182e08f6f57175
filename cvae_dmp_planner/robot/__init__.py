"""The immutable `Robot`: its kinematics, gripper and limits, and trajectories of its joints."""
