"""Baselines that learn from several paths (demonstrations, SAMPLE_COUNT, dimensions), aligned by arc length.

Each returns the path (SAMPLE_COUNT, dimensions) for a new start and goal.
"""

import numpy as np
from scipy.special import softmax

from cvae_dmp_planner.core.interpolation import resample_linear
from cvae_dmp_planner.primitives.curve import compute_progress

SAMPLE_COUNT = 100
GRID = np.linspace(0, 1, SAMPLE_COUNT)


def resample_by_arc_length(path):
    return resample_linear(GRID, compute_progress(path), path)


def correct_ends(path, start, goal):
    return path + (1 - GRID[:, None]) * (start - path[0]) + GRID[:, None] * (goal - path[-1])


def predict_ridge(paths, start, goal, ridge):
    """The mean path, with a ridge regression on the ends. `ridge` is in m^2."""
    ends = np.c_[paths[:, 0], paths[:, -1]]
    centered, mean = ends - ends.mean(axis=0), paths.mean(axis=0)
    gram = centered @ centered.T + ridge * np.eye(len(paths))
    weights = np.linalg.solve(gram, centered @ (np.r_[start, goal] - ends.mean(axis=0)))
    return correct_ends(mean + np.tensordot(weights, paths - mean, 1), start, goal)


def predict_promp(paths, start, goal, prior):
    """A Gaussian over 30 weights per axis (Paraschos et al., 2013), plus a smooth `prior` variance in m^2."""
    centers, dimensions = np.linspace(-0.03, 1.03, 30), paths.shape[2]
    basis = softmax(-0.5 * ((GRID[:, None] - centers) / (centers[1] - centers[0])) ** 2, axis=1)
    weights = np.linalg.solve(basis.T @ basis + 1e-9 * np.eye(30), basis.T @ paths).reshape(len(paths), -1)
    smooth = np.exp(-0.5 * (np.subtract.outer(centers, centers) / 0.4) ** 2)
    covariance = np.cov(weights.T) + prior * np.kron(smooth, np.eye(dimensions))
    observation, mean = np.kron(basis[[0, -1]], np.eye(dimensions)), weights.mean(axis=0)
    innovation = observation @ covariance @ observation.T + 1e-10 * np.eye(2 * dimensions)
    mean += covariance @ observation.T @ np.linalg.solve(innovation, np.r_[start, goal] - observation @ mean)
    return basis @ mean.reshape(30, dimensions)


def predict_tp_gmm(paths, start, goal, component_count):
    """A task-parameterized GMM (Calinon, 2016) with frames at the start and the goal, and GMR over the phase."""
    phases = np.tile(GRID, len(paths))
    frames = np.array([np.c_[phases, np.vstack(paths - paths[:, [end]])] for end in (0, -1)])
    responsibilities = np.eye(component_count)[(phases * (component_count - 1e-9)).astype(int)].T
    for _ in range(20):
        priors = responsibilities.sum(axis=1)
        weights = responsibilities / priors[:, None]
        means = weights @ frames
        deviations = frames[:, None] - means[:, :, None]
        covariances = (deviations * weights[..., None]).swapaxes(2, 3) @ deviations + 1e-6 * np.eye(
            frames.shape[2]
        )
        precisions = np.linalg.inv(covariances)
        energies = (
            np.sum(deviations @ precisions * deviations, axis=3)
            + np.linalg.slogdet(covariances)[1][..., None]
        )
        responsibilities = softmax(np.log(priors)[:, None] - 0.5 * energies.sum(axis=0), axis=0)
    origins = np.array([np.r_[0, start], np.r_[0, goal]])[:, None]
    covariances = np.linalg.inv(precisions.sum(axis=0))
    means = (covariances @ (precisions @ (means + origins)[..., None]).sum(axis=0))[..., 0]
    offsets, variances = GRID[:, None] - means[:, 0], covariances[:, 0, 0]
    weights = softmax(np.log(priors) - 0.5 * (offsets**2 / variances + np.log(variances)), axis=1)
    lines = means[:, 1:] + (offsets / variances)[..., None] * covariances[:, 1:, 0]
    return correct_ends(np.einsum("sk,skd->sd", weights, lines), start, goal)
