rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data:
    task: pour / slowly
  duration:
    nanoseconds: 2400000000
  files:
  - duration:
      nanoseconds: 2400000000
    message_count: 51
    path: bag-1-closed.mcap
    starting_time:
      nanoseconds_since_epoch: 1700000000000000000
  message_count: 51
  relative_file_paths:
  - bag-1-closed.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1700000000000000000
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 1
    topic_metadata:
      name: /task
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/String
      type_description_hash: 
        RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18
  - message_count: 25
    topic_metadata:
      name: /tool_pose
      offered_qos_profiles: ''
      serialization_format: cdr
      type: geometry_msgs/msg/PoseStamped
      type_description_hash: 
        RIHS01_10f3786d7d40fd2b54367835614bff85d4ad3b5dab62bf8bca0cc232d73b4cd8
  - message_count: 25
    topic_metadata:
      name: /gripper
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/Float64
      type_description_hash: 
        RIHS01_705ba9c3d1a09df43737eb67095534de36fd426c0587779bda2bc51fe790182a
  version: 8
