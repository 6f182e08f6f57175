/**:
  ros__parameters:
    handover_model: ""
    handover_seed: -1
    handover_rate: 1000.0
    # The person faces the robot from further along base_link's x axis.
    handover_origin: [1.05, 0.0, 0.6]
    handover_yaw: 3.141592653589793
    handover_move_bags: false
    handover_workspace_min: [0.35, -0.45, 0.15]
    handover_workspace_max: [1.0, 0.45, 0.75]
    handover_max_speed: 0.25
    handover_max_acceleration: 1.0
    handover_min_distance: 0.1
    handover_timeout: 0.25
    handover_max_hand_speed: 3.0
    handover_replay: ""
