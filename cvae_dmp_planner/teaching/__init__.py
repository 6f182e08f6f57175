"""The recording state machine and the task store. No module here imports ROS."""
