"""Conversions between ROS messages and the value types."""
