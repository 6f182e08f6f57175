/**:
  ros__parameters:
    headless: false
    control_rate: 125.0
    start_tolerance: 0.003
    goal_tolerance: 0.0003
    tracking_tolerance: 0.05
    heartbeat_timeout: 0.3
