# A pose of the point between the fingertips. What it leaves out is as demonstrated.
# [<=1] means optional: a default quaternion would silently point the tool upward.
geometry_msgs/Point position
geometry_msgs/Quaternion[<=1] orientation
float64[<=1] gripper    # 0 closed to 1 open
float64[<=1] phase      # via-points only: 0..1. Absent: where it bends the motion least
geometry_msgs/Twist[<=1] velocity        # the start only: m/s and rad/s, along the axes of the request's frame
geometry_msgs/Accel[<=1] acceleration    # the start only
