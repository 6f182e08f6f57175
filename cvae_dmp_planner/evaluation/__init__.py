"""Task trials in simulation, and the handwriting study."""
