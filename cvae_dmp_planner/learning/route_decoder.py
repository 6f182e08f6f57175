"""The decoder of a route with several demonstrations: from a request and a latent to a force of the DMP.

It is a Gaussian model, linear in the latent, so a handful of demonstrations trains it in closed form and no other
task affects it. Its conditional mean is a Gaussian-process regression, averaged over kernels by their evidence.
"""

import math
from itertools import product

import numpy as np
from scipy.special import softmax

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.primitives import dmp

# The kernels, as signal-to-noise ratios with their prior probabilities. An axis always follows the same axis of the
# request a little. It may also respond to the whole request or only to its distances, linearly or with a curve.
_AXIS_GAINS = {0.05: 0.5, 0.3: 0.5}
_LINEAR_GAINS = {0.0: 0.9, 0.3: 0.06, 3.0: 0.02, 100.0: 0.01, 1e4: 0.01}
_RESPONSE_SHAPES = {
    (1.0, 0.0): 0.5,
    (1.0, 0.3): 0.2,
    (0.0, 0.0): 0.3,
}  # of the other features, and of the curve
_MEAN_GAIN = 1e6
_SHARED_RIDGE = 10.0
_INDEPENDENT_SAMPLES = 2.0  # of one axis along a path
# Fractions of the path's size: the least spread of the requests, and the least noise.
_MIN_RADIUS, _MIN_NOISE = 0.02, 5e-4
# The response fades out between these distances from the nearest demonstrated request, in units of their spread.
_FADE_BEGIN, _FADE_END = 1.5, 5.0
# The variance of each harmonic by which a variant changes between demonstrations along the path.
_HARMONIC_VARIANCES = (0.7, 0.2, 0.1)
_FORCE_RIDGE = 1e-4


class RouteDecoder:
    """Trained on the `conditions` (n, features) of n demonstrations, and their `residuals` (n, samples, dimensions).

    A residual is the distance in m from the adapted mean. The first `point_count` * dimensions features are
    positions, and the next are the distances between them. `response`
    (samples, BASIS_COUNT) is the displacement per unit of force, at `progress` (samples,).
    """

    def __init__(
        self,
        conditions: Array,
        residuals: Array,
        point_count: int,
        response: Array,
        progress: Array,
        size: float,
    ) -> None:
        self._center, self._shape = conditions.mean(axis=0), (dmp.BASIS_COUNT, residuals.shape[2])
        spread = np.sqrt(np.sum(np.var(conditions, axis=0)))
        self._scale = 1 / max(float(spread), _MIN_RADIUS * size)
        self._conditions = (conditions - self._center) * self._scale
        weights, errors = _regress(self._conditions, residuals, point_count, _MIN_NOISE * size)
        ridge = _FORCE_RIDGE * len(response) / 100 / (dmp.ALPHA * dmp.BETA) ** 2
        to_force = np.linalg.solve(response.T @ response + ridge * np.eye(dmp.BASIS_COUNT), response.T)
        self._weights = (to_force @ weights).reshape(len(weights), -1)
        # The squares of each cosine and sine sum to 1, so the variance stays the demonstrated one at every point.
        modulations = [
            np.sqrt(variance) * wave(np.pi * order * progress)[:, None]
            for order, variance in enumerate(_HARMONIC_VARIANCES)
            for wave in (np.cos, np.sin)[: order + 1]
        ]
        factors = np.concatenate([errors * modulation for modulation in modulations]) / np.sqrt(len(errors))
        self._factors = (to_force @ factors).reshape(len(factors), -1)

    def decode_force(self, condition: Array, rng: np.random.Generator | None = None) -> Array:
        """Return the force (BASIS_COUNT, dimensions) for `condition` (features,): the mean, or a sample from `rng`."""
        scaled = (condition - self._center) * self._scale
        differences = self._conditions - scaled
        squares = np.einsum("nf,nf->n", differences, differences)
        fade = min(max((_FADE_END - math.sqrt(squares.min())) / (_FADE_END - _FADE_BEGIN), 0.0), 1.0)
        inputs = np.concatenate([scaled, _evaluate_kernel(squares), (1.0,)])
        force = (fade * fade * (3 - 2 * fade) * inputs) @ self._weights
        if rng is not None:
            force += rng.standard_normal(len(self._factors)) @ self._factors
        return force.reshape(self._shape)


def _evaluate_kernel(squared_distances: Array) -> Array:
    return np.exp(squared_distances * -0.125)


def _regress(conditions: Array, residuals: Array, point_count: int, min_noise: float) -> tuple[Array, Array]:
    """Return the weights (features + n + 1, samples, dimensions), and the errors of leaving each one out."""
    count, sample_count, dimensions = residuals.shape
    feature_count = conditions.shape[1]
    # (dimensions, features): which features are positions along each axis.
    masks = np.pad(
        np.tile(np.eye(dimensions), point_count), ((0, 0), (0, feature_count - point_count * dimensions))
    )
    # First, how each point's displacement carries along the path. All axes share that, so they all inform it.
    points = conditions[:, : point_count * dimensions].reshape(count, point_count, dimensions)
    gram = np.einsum("npd,nqd->pq", points, points) + _SHARED_RIDGE / dimensions * np.eye(point_count)
    shared = np.linalg.solve(gram, np.einsum("npd,nsd->ps", points, residuals))
    targets = (residuals - np.einsum("npd,ps->nsd", points, shared)).transpose(2, 0, 1)
    curved_kernel = _evaluate_kernel(np.sum((conditions[:, None] - conditions) ** 2, axis=2))
    candidates, errors, log_probabilities = [], [], []
    for axis_gain, linear_gain, shape in product(_AXIS_GAINS, _LINEAR_GAINS, _RESPONSE_SHAPES):
        relevance, curved_gain = np.full(feature_count, shape[0]), shape[1]
        relevance[point_count * dimensions :][: point_count - 1] = 1.0
        features = conditions * (axis_gain * dimensions * masks + linear_gain * relevance)[:, None]
        kernels = (
            features @ conditions.T + linear_gain * curved_gain * curved_kernel + _MEAN_GAIN + np.eye(count)
        )
        inverses = np.linalg.inv(kernels)
        solutions = inverses @ targets
        noise = np.sum(solutions * targets, axis=(1, 2)) / sample_count + count * min_noise**2
        evidence = -0.5 * ((count - 1) * np.log(noise) + np.linalg.slogdet(kernels)[1])
        prior = _AXIS_GAINS[axis_gain] * _LINEAR_GAINS[linear_gain] * _RESPONSE_SHAPES[shape]
        log_probabilities.append(_INDEPENDENT_SAMPLES * evidence + np.log(prior))
        mean = _MEAN_GAIN * solutions.sum(axis=1, keepdims=True)
        rows = [features.swapaxes(1, 2) @ solutions, linear_gain * curved_gain * solutions, mean]
        candidates.append(np.concatenate(rows, axis=1))
        errors.append(solutions / np.einsum("dnn->dn", inverses)[..., None])
    probabilities = softmax(log_probabilities, axis=0)
    weights, error = (np.einsum("cd,cdrs->rsd", probabilities, values) for values in (candidates, errors))
    weights[: point_count * dimensions] += np.einsum("ps,de->pdse", shared, np.eye(dimensions)).reshape(
        -1, sample_count, dimensions
    )
    return weights, (error - error.mean(axis=0)) * np.sqrt((count - 1) / count)
