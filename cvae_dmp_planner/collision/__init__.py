"""Shapes, the immutable `Scene`, and continuous collision checking."""
