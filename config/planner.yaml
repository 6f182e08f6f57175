/**:
  ros__parameters:
    model: ""
    state_timeout: 1.0
    robot_wait: 5.0
    search_time: 1.0
