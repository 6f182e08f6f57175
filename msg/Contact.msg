# Part of a trajectory during which the gripper may touch an object.
Box box               # in base_link. Its pose counts only if the object is not tracked
float64 start_time    # s on the trajectory's clock
float64 end_time
