# With real_cell, these replace the defaults, and scene.yaml is not read.
/**:
  ros__parameters:
    # Robotiq's standard coupling for UR arms: the fingers open along tool0's x axis.
    gripper_yaw: -1.5707963267948966
