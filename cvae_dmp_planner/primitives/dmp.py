"""The dynamic movement primitive y'' = alpha (beta (g - y) - y') + f, as matrices.

The system is linear in its force, and the force is linear in its weights, so a rollout is one product.
Its canonical phase is the progress along the demonstrated path, which stops wherever the demonstration pauses.
"""

from functools import cache

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline

from cvae_dmp_planner.core.arrays import Array

ALPHA, BETA = 25.0, 6.25
BASIS_COUNT = 50
GRID = np.linspace(0.0, 1.0, 100)

_RATE = ALPHA / 2  # Critically damped: both poles are at -_RATE.


def evaluate_basis(progress: Array) -> Array:
    """Return the normalized Gaussians of Eq. 2 at `progress` (samples,), as (samples, BASIS_COUNT)."""
    gaussians = np.exp(-0.5 * ((progress[:, None] - np.linspace(0, 1, BASIS_COUNT)) * (BASIS_COUNT - 1)) ** 2)
    return gaussians / gaussians.sum(axis=1, keepdims=True)


def compute_response(progress: Array) -> Array:
    """Return the displacement per unit of each weight at `progress` (samples,), as (samples, BASIS_COUNT)."""
    return _build_response_spline()(progress)


def compute_zero_end_response(progress: Array) -> Array:
    """Return `compute_response` minus a linear ramp to its final value, so that it ends at zero."""
    return compute_response(progress) - progress[:, None] * compute_response(np.ones(1))


def compute_rollout(weights: Array, start: Array, goal: Array) -> Array:
    """Return positions (len(GRID), dimensions) from rest at `start`, for `weights` (BASIS_COUNT, dimensions)."""
    unforced = (1 + _RATE * GRID) * np.exp(-_RATE * GRID)
    return goal + unforced[:, None] * (start - goal) + compute_response(GRID) @ weights


def fit_weights(shape: Array) -> Array:
    """Return the weights (BASIS_COUNT, dimensions) whose rollout is `shape` (len(GRID), dimensions)."""
    unforced = compute_rollout(np.zeros((BASIS_COUNT, shape.shape[1])), shape[0], shape[-1])
    return _compute_ridge_inverse() @ (shape - unforced)


@cache
def _compute_ridge_inverse() -> Array:
    # Without the ridge, adjacent weights grow large and cancel, and Eq. 6 would scale noise by them.
    matrix = compute_response(GRID)
    ridge = 1e-3 / (ALPHA * BETA) ** 2 * np.eye(BASIS_COUNT)
    return np.asarray(np.linalg.solve(matrix.T @ matrix + ridge, matrix.T), dtype=np.float64)


@cache
def _build_response_spline() -> BSpline:
    """Each basis function convolved with the impulse response t exp(-rate t), by the midpoint rule."""
    edges = np.linspace(0.0, 1.0, 801)
    midpoints = (edges[:-1] + edges[1:]) / 2
    elapsed = np.maximum(edges[::4, None] - midpoints, 0.0)
    return make_interp_spline(
        edges[::4], elapsed * np.exp(-_RATE * elapsed) @ evaluate_basis(midpoints) / len(midpoints), 5
    )
