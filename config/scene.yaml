# The simulated cell. Positions are of a box's centre, in base_link; sizes are full edge lengths.
/**:
  ros__parameters:
    # The arm keeps clear of these.
    obstacles:
      table:
        size: [3.2, 3.2, 0.2]
        position: [0.0, 0.0, -0.1]
    # The arm handles these.
    objects:
      # The size and mass of the YCB potted meat can.
      can:
        size: [0.0966, 0.0526, 0.0785]
        position: [0.93, 0.1, 0.03925]
        mass: 0.37
        symmetry: 2
