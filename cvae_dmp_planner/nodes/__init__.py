"""Thin ROS adapters: the only part of the package that imports rclpy or messages."""
