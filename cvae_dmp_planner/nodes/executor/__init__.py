"""The executor nodes of the simulated and the real arm."""
