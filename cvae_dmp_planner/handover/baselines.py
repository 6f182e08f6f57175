"""Baselines for the policy. Each is fitted and tuned on the training handovers only."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.handover.anchor import PERIOD, Anchor
from cvae_dmp_planner.handover.recording import Handover
from cvae_dmp_planner.handover.trials import Reactor, Trials

SPRING_FREQUENCIES = (1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 8, 10, 12, 14, 16)  # rad/s
LAGS = ((0,), (0, 1, 2), (0, 2, 4, 6))
L2_PENALTIES = (1e-4, 1e-2, 0.03, 0.1, 0.3, 1.0)
FOLD_COUNT = 3

# Creates a reactor with an empty history.
type Baseline = Callable[[], Reactor]


def fit_mean_trajectory(training: Trials) -> Baseline:
    """Return a baseline that tracks the mean recorded robot path and ignores the hand."""
    mean = training.robot.mean(axis=1)

    def compute_acceleration(time: float, _: Array, robot: Array, velocity: Array) -> Array:
        target = mean[min(round(time / PERIOD) + 1, len(mean) - 1)]
        return ((target - robot) / PERIOD - velocity) / PERIOD

    return lambda: compute_acceleration


def fit_attractor(training: Trials) -> Baseline:
    """Return a critically damped spring to the mean offset from the hand, tuned for the final error."""
    offset = Anchor.fit(training.handovers).offset

    def create_spring(frequency: float) -> Reactor:
        return lambda _, hand, robot, velocity: (
            frequency * (frequency * (hand + offset - robot) - 2 * velocity)
        )

    def compute_final_error(frequency: float) -> float:
        return training.compute_errors(training.simulate(create_spring(frequency)))[:, 1].mean()

    best = min(SPRING_FREQUENCIES, key=compute_final_error)
    return lambda: create_spring(best)


def fit_ridge_regression(training: Trials) -> Baseline:
    """Return a linear map from positions and recent velocities, cross-validated over pairs in closed loop."""
    folds = [
        (Trials(subset), Trials(validation)) for subset, validation in _split_folds(training.handovers)
    ] or [(training, training)]

    def compute_validation_error(hyperparameters: tuple[Sequence[int], float]) -> float:
        total = 0.0
        for subset, validation in folds:
            path = validation.simulate(_fit_ridge(subset, *hyperparameters)())
            total += validation.compute_errors(path)[:, 0].mean()
        return np.nan_to_num(total, nan=np.inf)

    with np.errstate(all="ignore"):  # a weak penalty may be unstable
        best = min(product(LAGS, L2_PENALTIES), key=compute_validation_error)
    return _fit_ridge(training, *best)


def _split_folds(handovers: Sequence[Handover]) -> list[tuple[list[Handover], list[Handover]]]:
    pairs = sorted({handover.pair for handover in handovers})
    groups = [set(pairs[fold::FOLD_COUNT]) for fold in range(FOLD_COUNT)] if len(pairs) >= FOLD_COUNT else []
    return [
        (
            [handover for handover in handovers if handover.pair not in group],
            [handover for handover in handovers if handover.pair in group],
        )
        for group in groups
    ]


def _fit_ridge(trials: Trials, lags: Sequence[int], penalty: float) -> Baseline:
    states = list(np.concatenate([trials.hand, trials.robot], axis=2))
    ticks = range(1, trials.end_ticks.max())
    inputs = np.vstack(
        [_build_features(states[: tick + 1], lags)[trials.scoring_mask[tick + 1]] for tick in ticks]
    )
    targets = (np.diff(trials.robot, 2, axis=0) / PERIOD**2)[trials.scoring_mask[2:]]
    centre, scale, bias = inputs.mean(0), inputs.std(0) + 1e-9, targets.mean(0)
    inputs = (inputs - centre) / scale
    gram = inputs.T @ inputs + penalty * len(inputs) * np.eye(len(centre))
    weights = np.linalg.solve(gram, inputs.T @ (targets - bias))

    def create_reactor() -> Reactor:
        history: list[Array] = []

        def compute_acceleration(_: float, hand: Array, robot: Array, velocity: Array) -> Array:
            history.append(np.hstack([hand, robot]))
            if len(history) < 2:
                return np.zeros_like(velocity)
            return (_build_features(history, lags) - centre) / scale @ weights + bias

        return compute_acceleration

    return create_reactor


def _build_features(states: list[Array], lags: Sequence[int]) -> Array:
    ticks = [max(len(states) - 1 - lag, 1) for lag in lags]
    return np.hstack([states[-1], *((states[tick] - states[tick - 1]) / PERIOD for tick in ticks)])
