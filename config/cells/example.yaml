# A cell to copy and measure against your own. The dry run uses it as it stands.
# Positions are of a box's centre in base_link, whose x and y are opposite to the pendant's. Sizes are full edges.
/**:
  ros__parameters:
    real_cell: true
    tool_offset: 0.16
    # gripper_yaw: 0.0    # only if the fingers open along tool0's y, unlike on the standard coupling
    # calibration: /path/to/robot_calibration.yaml
    # payload_mass: 0.925
    obstacles:
      bench:
        size: [2.4, 1.8, 0.1]
        position: [0.4, 0.0, -0.05]
      wall:
        size: [0.1, 3.0, 2.0]
        position: [-0.9, 0.0, 1.0]
    objects:
      can:
        size: [0.0966, 0.0526, 0.0785]
        position: [0.93, 0.1, 0.03925]
        symmetry: 2
