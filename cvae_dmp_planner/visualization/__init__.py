"""Plots and rendering."""
