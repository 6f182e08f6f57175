"""Reading and writing demonstrations as CSV."""
