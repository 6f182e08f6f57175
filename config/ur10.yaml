# A real arm. Put your own values in a copy of cells/example.yaml; docs/how-to/run-a-real-arm.md explains them.
/**:
  ros__parameters:
    robot_ip: ""
    dry_run: false
    take_over: false
    no_gripper: false
    gripper_port: 63352
    gripper_speed: 0.15
    gripper_force: 40.0
    payload_mass: 0.0
    payload_centre: [0.0, 0.0, 0.06]
    servo_lookahead: 0.1
    servo_gain: 600.0
    link_timeout: 0.1
    freedrive_timeout: 0.3
    realtime_priority: 50
