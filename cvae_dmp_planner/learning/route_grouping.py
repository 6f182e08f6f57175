"""Groups aligned demonstrations into routes. An obstacle may lie between two routes, so they are never mixed."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.learning.aligned_motions import AlignedMotions
from cvae_dmp_planner.primitives.curve import compute_extent, compute_progress

_SAMPLE_COUNT = 100
# Distances are fractions of the path's size. A gap separates routes if it is a multiple of the median distance
# between nearest neighbors, within a range. Two demonstrations show no such median.
_GAP_FACTOR, _GAP_RANGE, _PAIR_GAP = 3.0, (0.06, 0.22), 0.14
_MAX_ROTATION_GAP = 0.7  # rad


def group_routes(aligned: AlignedMotions, chord_lengths: Array) -> list[list[int]]:
    """Return the indices of the motions on each route, by single linkage.

    `chord_lengths` (motions,) are the demonstrated distances from start to goal. An arc that grows with that
    distance is one route.
    """
    reference = aligned.reference.positions
    size, progress = max(compute_extent(reference), 1e-3), compute_progress(reference)
    rows = np.searchsorted(progress, np.linspace(0.0, 1.0, _SAMPLE_COUNT)).clip(0, len(progress) - 1)
    chord = reference[-1] - reference[0]
    offsets = (aligned.positions[:, rows] - reference[0]) / size
    direction = chord / max(float(np.linalg.norm(chord)), 0.1 * size)
    sideways = offsets - (offsets @ direction)[..., None] * direction
    products = np.einsum("asd,bsd->ab", sideways, sideways)
    lengths = chord_lengths + 0.05 * size
    ratios = (lengths[:, None] / lengths) ** 2
    scales = np.clip(
        products / (np.diag(products) + 1e-300), np.minimum(ratios, 1.0), np.maximum(ratios, 1.0)
    )
    distances = np.array(
        [
            np.linalg.norm(offsets + (scale[:, None, None] - 1) * sideways - offset, axis=2).max(axis=1)
            for offset, scale in zip(offsets, scales, strict=True)
        ]
    )
    distances = np.minimum(distances, distances.T)
    nearest = np.sort(distances, axis=1)[:, 1]
    gap = np.clip(_GAP_FACTOR * np.median(nearest), *_GAP_RANGE) if len(nearest) > 2 else _PAIR_GAP
    # Paths on opposite sides of the chord need only the smallest gap.
    is_linked = distances < np.where(products < 0, _GAP_RANGE[0], gap)
    if aligned.rotations is not None:
        is_linked &= _compute_rotation_distances(aligned.rotations) < _MAX_ROTATION_GAP
    count, labels = connected_components(is_linked, directed=False)
    return [np.flatnonzero(labels == label).tolist() for label in range(count)]


def _compute_rotation_distances(rotations: Array) -> Array:
    """Return the angles (motions, motions) in rad beyond what end orientations within a quarter turn explain."""
    rotations = rotations[:, :: rotations.shape[1] // _SAMPLE_COUNT]
    distances = []
    for rotation in rotations:
        angles = np.linalg.norm(rotations - rotation, axis=2)
        end_angles = angles[:, [0, -1]].max(axis=1)
        distances.append(angles.max(axis=1) - np.where(end_angles < np.pi / 2, end_angles, 0.0))
    return np.array(distances)
