string name
geometry_msgs/Pose pose       # of the centre
geometry_msgs/Vector3 size    # full edge lengths, m
