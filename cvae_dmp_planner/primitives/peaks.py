"""Finds the maxima of a signal. Importing scipy.signal would add a second to the first request."""

import numpy as np

from cvae_dmp_planner.core.arrays import Array


def find_peaks(values: Array, prominence: float) -> list[int]:
    """Return the indices of the maxima of `values` (n,) that dips deeper than `prominence` separate."""
    peaks, peak, extreme, is_rising = [], 0, -np.inf, True
    for index, value in enumerate([*values.tolist(), -np.inf]):
        if (value > extreme) == is_rising:
            peak, extreme = index, value
        elif abs(value - extreme) > prominence:
            peaks += [peak] * is_rising
            peak, extreme, is_rising = index, value, not is_rising
    return peaks
