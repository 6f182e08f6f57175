"""Scripted tasks of the kinds that users teach, each tried in random layouts among other objects."""
