"""A real UR arm through ur_rtde, with a Robotiq gripper."""
