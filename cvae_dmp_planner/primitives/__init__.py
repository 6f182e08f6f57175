"""The mathematics of one motion, in NumPy and SciPy. Time is the phase, from 0 to 1.

An array of *derivatives* is (3, samples, channels): values, and their first and second derivatives by phase.
"""
