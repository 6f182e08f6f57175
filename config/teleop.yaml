# Teaching. `ros2 param describe` explains each parameter.
/**:
  ros__parameters:
    jog_speed: 0.25
    jog_turn_rate: 0.8
    jog_deadzone: 0.05
    joy_timeout: 0.2
    operator_yaw: 0.0
    workspace_min: [-1.3, -1.3, 0.01]
    workspace_max: [1.3, 1.3, 1.4]
    keyboard_device: /dev/tty
    key_hold: 0.15

    data_folder: ""
    task: ""
    marked_objects: object
    learn_on_stop: true
    create_model: false

    # The Logitech Extreme 3D Pro under joy_node. -1 leaves a control out.
    axis_forward: 1
    axis_left: 0
    axis_up: 5
    axis_turn: 2
    axis_speed: 3
    axis_speed_rests_at_zero: false
    axis_signs: [1.0, 1.0, 1.0, 1.0, 1.0]
    axis_names: stick sideways, stick fore and aft, twist, throttle, hat sideways, hat up and down
    button_deadman: 0
    button_tilt: 1
    button_close: 2
    button_open: 3
    button_freedrive: 4
    button_record: 6
    button_stop: 7
    button_mark: 8
    button_discard: 9
    button_home: 10
    button_names: trigger, thumb button, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
