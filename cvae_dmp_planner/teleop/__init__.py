"""Converts joystick and keyboard input to motion commands. No module here imports ROS."""
