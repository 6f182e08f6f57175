"""Value types and array math that every other package uses."""
