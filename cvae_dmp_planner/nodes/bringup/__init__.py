"""Starting and stopping nodes. `ros2 launch` imports this package, so it must not import NumPy."""
