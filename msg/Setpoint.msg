# What the executor commands now. Derivatives are on the trajectory's clock, before speed scaling.
std_msgs/Header header
float64[6] positions
float64[6] velocities
float64[6] accelerations
float64 gripper         # commanded opening, 0 closed to 1 open
float64 opening         # measured opening
bool holding            # the fingers are closed on an object
string trajectory_id    # of the running trajectory, or the last one
bool running
float64 clock           # s into that trajectory
