"""Generates the cVAE's training forces from a few demonstrations."""

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.primitives import dmp
from cvae_dmp_planner.primitives.path import Path

NOISE_SCALE = 0.2  # gamma in Eq. 6


class Augmenter:
    """Samples deviations from the force `weights` (BASIS_COUNT, dimensions) of one demonstration.

    A deviation is Eq. 6, which scales each weight by 1 + gamma epsilon.
    """

    def __init__(self, weights: Array) -> None:
        self.weights = weights

    def sample_deviations(self, count: int, rng: np.random.Generator) -> Array:
        """Return deviations (count, BASIS_COUNT, dimensions)."""
        return NOISE_SCALE * self.weights * rng.standard_normal((count, *self.weights.shape))


def build_augmenters(paths: list[Path]) -> list[Augmenter]:
    """Return one augmenter for each of the `paths` of a task."""
    return [Augmenter(dmp.fit_weights(path.resample_shape())) for path in paths]


def find_medoid_index(paths: list[Path]) -> int:
    """Return the index of the path nearest to all others. Unlike their mean, it is a demonstrated route.

    Ties, as between any two paths, go to the last: a task is demonstrated again to improve it.
    """
    totals = _compute_pairwise_distances(_compute_detrended_shapes(paths)).sum(axis=1)
    return int(np.flatnonzero(totals <= totals.min() * (1 + 1e-9))[-1])


def _compute_detrended_shapes(paths: list[Path]) -> Array:
    """Return each path's shape minus the straight line between its ends."""
    return np.array(
        [path.resample_shape() - path.start - dmp.GRID[:, None] * (path.goal - path.start) for path in paths]
    )


def _compute_pairwise_distances(shapes: Array) -> Array:
    return np.array([np.linalg.norm(shapes - shape, axis=2).max(axis=1) for shape in shapes])
