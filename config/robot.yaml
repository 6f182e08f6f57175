# The arm, for both nodes. `ros2 param describe` explains each parameter.
/**:
  ros__parameters:
    urdf: ""
    calibration: ""
    real_cell: false
    tool_offset: 0.16
    # For the simulation. overlays/real_cell.yaml has the default for hardware.
    gripper_yaw: 0.0
    # The tool points down at (0.55, 0, 0.40), with the elbow up.
    home: [-0.302675, -1.833918, 1.949564, -1.686442, -1.570796, -1.873471]
    # UR's own speed limits. It publishes none for acceleration.
    max_velocities: [2.094, 2.094, 3.141, 3.141, 3.141, 3.141]
    max_accelerations: [4.0, 4.0, 6.0, 8.0, 8.0, 8.0]
    max_tool_speed: 0.0
    collision_margin: 0.005
