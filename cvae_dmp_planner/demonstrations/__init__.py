"""The `Demonstration` type, its readers and writers, and its preprocessing."""
