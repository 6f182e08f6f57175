"""The fastest rest-to-rest timing of a sampled joint path, by a backward and a forward pass.

With the sample index s as the path parameter, x = (ds/dt)^2 and u = d2s/dt2, a joint moves at q' sqrt(x) and
accelerates at q' u + q'' x. From one sample to the next, x changes by 2 u.
"""

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.robot.limits import Limits


class TimeOptimalPath:
    """The constraints along `joints` (n, joints), at `fraction` of the limits."""

    def __init__(self, joints: Array, limits: Limits, fraction: float) -> None:
        tangents, curvatures = np.gradient(joints, axis=0), np.diff(joints, 2, axis=0)
        curvatures = np.pad(curvatures, ((1, 1), (0, 0)), mode="edge")
        tangents = np.where(np.abs(tangents) < 1e-12, 1e-12, tangents)
        ratios = (np.abs(tangents) / limits.max_velocities).max(axis=1)
        self.max_rates = fraction / np.maximum(ratios, limits.compute_tool_speed_ratios(joints, tangents))
        # Each joint requires |u + slope x| <= bound, so each pair of joints bounds x.
        bounds, slopes = fraction * limits.max_accelerations / np.abs(tangents), curvatures / tangents
        spreads = np.abs(slopes[:, :, None] - slopes[:, None]) + 1e-30
        self._max_squares = ((bounds[:, :, None] + bounds[:, None]) / spreads).min(axis=(1, 2))
        # At the middle of a step, |x1 (1 + slope) - x0 (1 - slope)| <= 2 bound.
        # Where a joint reverses, that cannot be solved for x0 or x1, and a bound on both replaces it.
        is_regular = np.abs(slopes) < 0.2
        at_reversals = np.where(is_regular, np.inf, bounds / (np.abs(slopes) + 0.1)).min(axis=1)
        self._max_squares = np.minimum(self._max_squares, at_reversals)
        slopes, bounds = np.where(is_regular, slopes, 0.0), np.where(is_regular, bounds, np.inf)
        self._forward = np.stack([(1 - slopes) / (1 + slopes), 2 * bounds / (1 + slopes)], axis=2).tolist()
        self._backward = np.stack([(1 + slopes) / (1 - slopes), 2 * bounds / (1 - slopes)], axis=2).tolist()

    def compute_rates(self, max_rates: Array) -> Array:
        """Return ds/dt (n,) in samples per second, nowhere above `max_rates` (n,)."""
        squares = np.minimum(np.minimum(max_rates, self.max_rates) ** 2, self._max_squares).tolist()
        squares[0] = squares[-1] = 0.0
        count = len(squares)
        for indices, step, rules in (
            (range(count - 2, 0, -1), 1, self._backward),
            (range(1, count - 1), -1, self._forward),
        ):
            for index in indices:
                known = squares[index + step]
                squares[index] = min(
                    squares[index], *[gain * known + offset for gain, offset in rules[index]]
                )
        return np.sqrt(squares)


def compute_step_durations(rates: Array) -> Array:
    """Return the duration (n - 1,) in s of each step, at a constant acceleration between `rates` (n,)."""
    return 2 / (rates[1:] + rates[:-1])


def sample_path_parameter(rates: Array, times: Array) -> Array:
    """Return the fractional sample index at `times` in s, for the timing `rates` (n,)."""
    durations = compute_step_durations(rates)
    starts = np.append(0.0, durations.cumsum())
    steps = (np.searchsorted(starts, times, side="right") - 1).clip(0, len(durations) - 1)
    elapsed = np.clip(times - starts[steps], 0.0, durations[steps])
    return steps + elapsed * (rates[steps] + np.diff(rates)[steps] * elapsed / (2 * durations[steps]))
