"""Cleaning, timestamp correction, trimming and smoothing of demonstrations."""
