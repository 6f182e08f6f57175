# What the gripper carries during part of a trajectory.
Box box               # in the fingertip frame
float64 start_time    # s on the trajectory's clock
float64 end_time
