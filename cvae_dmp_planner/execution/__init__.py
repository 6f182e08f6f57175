"""The executor, which alone moves the arm: command checks, the control loop, and the `Backend` protocol."""
