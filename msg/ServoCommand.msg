# Moves the tool for the next 100 ms. After that much silence the arm brakes.
geometry_msgs/Twist twist    # of the fingertip point, along the axes of base_link
float64[<=1] gripper         # 0 closed to 1 open. Absent: unchanged
string source                # names the sender. While one source moves the arm, others are refused
