"""Implementations of the `Backend` protocol, and gripper drivers."""
