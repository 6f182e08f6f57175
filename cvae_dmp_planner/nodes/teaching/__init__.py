"""The teleop, keyboard and recorder nodes."""
