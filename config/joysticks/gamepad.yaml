# An Xbox or PlayStation pad under game_controller_node, which gives all of them one layout.
/**:
  ros__parameters:
    jog_deadzone: 0.1  # The driver runs without a dead zone of its own.
    axis_forward: 1
    axis_left: 0
    axis_up: 3
    axis_turn: 2
    axis_speed: 5
    axis_speed_rests_at_zero: true
    axis_signs: [1.0, 1.0, 1.0, 1.0, 1.0]
    axis_names: left stick sideways, left stick up and down, right stick sideways, right stick up and down,
      left trigger, right trigger
    button_deadman: 9
    button_tilt: 10
    button_close: 0
    button_open: 1
    button_freedrive: 12
    button_record: 6
    button_stop: 4
    button_mark: 2
    button_discard: 13
    button_home: 3
    button_names: A, B, X, Y, Back, Guide, Start, left stick, right stick, LB, RB, pad up, pad down, pad left,
      pad right
