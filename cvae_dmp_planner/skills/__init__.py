"""The tool-space `Planner`, its training entry point and its model file."""
