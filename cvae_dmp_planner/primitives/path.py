"""A demonstrated path, and its adaptation to a new start and goal.

The paper's Eq. 8 divides by the demonstrated displacement, so it diverges on loops and mirrors arcs. Here
each axis distributes its change of displacement in proportion to the distance that it has traveled. On a
monotonic axis that equals Eq. 8, and on any axis no point moves farther than the start or the goal.
"""

from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import resample_linear
from cvae_dmp_planner.primitives import dmp
from cvae_dmp_planner.primitives.curve import (
    Curve,
    compute_control_phases,
    compute_extent,
    compute_progress,
)

# An axis with little travel has no reliable timing. A change beyond this multiple of its travel follows the
# progress of the whole path instead.
MAX_STRETCH = 2.0


class Path:
    """An adapted path is `features @ compute_weights(start, goal)`, plus `variation @ force` for a force.

    `clock` maps phases to the DMP's canonical phase, which by default is the progress.
    """

    has_axis_features = True

    def __init__(self, curve: Curve, clock: Callable[[Array], Array] | None = None) -> None:
        self.curve, self.clock = curve, clock
        controls = curve.controls
        self.start, self.goal = controls[0], controls[-1]
        self.size = compute_extent(controls)
        self.progress = compute_progress(controls)
        traveled = np.cumsum(np.abs(np.diff(controls, axis=0, prepend=controls[:1])), axis=0)
        axis_progress = traveled / np.maximum(traveled[-1], 1e-300)
        columns = np.c_[controls - self.start, axis_progress, self.progress, np.ones(len(controls))]
        self.features = Curve(curve.knots, columns)
        self._displacement = self.goal - self.start
        self._limits = -MAX_STRETCH * traveled[-1], MAX_STRETCH * traveled[-1]
        dimensions = len(self.start)
        self._identity, self._template = np.eye(dimensions), np.eye(columns.shape[1], dimensions)
        self._scalar_constants = list(zip(self._displacement.tolist(), self._limits[1].tolist(), strict=True))
        # Each axis uses four features: its shape, its progress, the whole path's progress, and 1.
        axes = np.arange(dimensions)[:, None]
        self.axis_features = np.c_[axes, dimensions + axes, np.full((dimensions, 2), [0, 1]) + 2 * dimensions]
        self._weight_indices = (self.axis_features * dimensions + axes).ravel()

    def sample_states(self, start: Array, goal: Array, steps: int, duration: float) -> Array:
        """Return the positions, velocities and accelerations (3, steps, dimensions) over `duration` s.

        Most weights are zero, so this product per axis is faster than that of all features.
        """
        weights = np.array(self._list_axis_weights(start, goal)).reshape(-1, 1, 4)
        states = weights @ _sample_timed_axis_features(self, steps, duration)
        return states.reshape(-1, 3, steps).transpose(1, 2, 0).copy()

    def compute_weights(self, start: Array, goal: Array) -> Array:
        """Return the weights (..., features, dimensions) for `start` and `goal` (..., dimensions)."""
        if start.ndim == 1 == goal.ndim:
            weights = np.zeros(self._template.shape)
            weights.put(self._weight_indices, self._list_axis_weights(start, goal))
            return weights
        changes = goal - start - self._displacement
        axis_changes = np.clip(changes, *self._limits)
        weights = np.tile(self._template, (*changes.shape[:-1], 1, 1))
        weights[..., len(self.start) : -2, :] = axis_changes[..., None] * self._identity
        weights[..., -2, :], weights[..., -1, :] = changes - axis_changes, start
        return weights

    def _list_axis_weights(self, start: Array, goal: Array) -> list[float]:
        """Return the four weights of each axis. For one request, Python's arithmetic is faster than NumPy's."""
        weights: list[float] = []
        for first, last, (displacement, limit) in zip(start.tolist(), goal.tolist(), self._scalar_constants):  # noqa: B905
            change = last - first - displacement
            axis_change = limit if change > limit else -limit if change < -limit else change
            weights += 1.0, axis_change, change - axis_change, first
        return weights

    @cached_property
    def variation(self) -> Curve:
        """The DMP's response to each weight of the force, which leaves both ends where they are."""
        return Curve(self.curve.knots, self._compute_force_response())

    def compute_clock(self, phases: Array) -> Array:
        """Return the DMP's canonical phase (n,) at `phases` (n,)."""
        if self.clock:
            return self.clock(phases)
        return np.interp(phases, compute_control_phases(self.curve.knots), self.progress)

    def _compute_force_response(self) -> Array:
        clock = self.compute_clock(compute_control_phases(self.curve.knots))
        clock[:3], clock[-3:] = 0.0, 1.0
        return dmp.compute_zero_end_response(clock)

    def compute_control_mask(self, via_phases: Array) -> Array:
        """Return (controls,) weights from 0 to 1 that scale the effect of a force. Here no control is fixed."""
        return np.ones(len(self.progress))

    def resample_shape(self) -> Array:
        """Return the positions (len(dmp.GRID), dimensions) at uniform progress, which removes the timing."""
        return resample_linear(dmp.GRID, self.progress, self.curve.controls)


@lru_cache(maxsize=64)
def _sample_axis_features(path: Path, steps: int) -> Array:
    """Return the derivatives (dimensions, 4, 3 * steps) of the features that each axis uses."""
    return np.ascontiguousarray(
        path.features.sample_derivatives(steps).reshape(3 * steps, -1).T[path.axis_features]
    )


@lru_cache(maxsize=64)
def _sample_timed_axis_features(path: Path, steps: int, duration: float) -> Array:
    return _sample_axis_features(path, steps) * np.repeat([1.0, 1 / duration, 1 / duration**2], steps)
