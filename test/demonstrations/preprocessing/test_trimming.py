import numpy as np
import pytest

from cvae_dmp_planner import Demonstration
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.demonstrations.fitting import fit_demonstration
from cvae_dmp_planner.demonstrations.preprocessing.cleaning import (
    clean_demonstration,
    find_active_times,
    preprocess_demonstration,
)
from cvae_dmp_planner.learning.augmentation import build_augmenters
from cvae_dmp_planner.primitives import dmp

TIMES = np.arange(0, 10, 0.008)


def evaluate_arc(progress):
    return np.c_[0.3 * progress, 0.1 * np.sin(np.pi * progress), 0 * progress]


ARC = evaluate_arc(evaluate_minimum_jerk((TIMES - 3) / 3))


@pytest.mark.parametrize("jitter", ["none", "white", "tremor", "stale", "out of order", "late stamps"])
def test_idle_ends_and_jitter_are_removed(jitter, rng):
    positions = {
        "none": ARC,
        "white": ARC + rng.normal(0, 1e-3, ARC.shape),
        "tremor": ARC + 1e-3 * np.sin(50 * TIMES[:, None] + [0, 1, 2]),
        "stale": ARC[np.maximum.accumulate(np.arange(len(TIMES)) * (rng.random(len(TIMES)) < 0.7))],
        "out of order": evaluate_arc(
            evaluate_minimum_jerk((np.round(TIMES / 0.008 + rng.normal(0, 0.4, len(TIMES))) * 0.008 - 3) / 3)
        ),
        "late stamps": evaluate_arc(
            evaluate_minimum_jerk((TIMES - rng.exponential(0.003, len(TIMES)) - 3) / 3)
        ),
    }[jitter]
    begin, end = find_active_times(recording := Demonstration(positions, TIMES))
    assert (begin, end) == pytest.approx((2.85, 6.15), abs=0.15)
    fitted, _, accelerations = fit_demonstration(
        preprocess_demonstration(recording)
    ).path.curve.sample_derivatives(500)[:3]
    np.testing.assert_allclose(
        fitted, evaluate_arc(evaluate_minimum_jerk((np.linspace(begin, end, 500) - 3) / 3)), atol=3e-3
    )
    assert np.linalg.norm(accelerations, axis=1).max() / (end - begin) ** 2 == pytest.approx(0.39, abs=0.06)


@pytest.mark.parametrize("seconds", [0.5, 3, 30, None])
@pytest.mark.parametrize("profile", [evaluate_minimum_jerk, np.asarray])
def test_clean_recording_without_idle_ends_is_unchanged(seconds, profile):
    phases = np.linspace(0, 1, 600)
    recording = Demonstration(evaluate_arc(profile(phases)), seconds and seconds * phases)
    np.testing.assert_array_equal(
        preprocess_demonstration(recording).positions, clean_demonstration(recording).positions
    )


def test_trimming_keeps_gripper_margins_and_pauses():
    path = evaluate_arc((evaluate_minimum_jerk(TIMES - 3) + evaluate_minimum_jerk(TIMES - 5)) / 2)
    trimmed = preprocess_demonstration(Demonstration(path, TIMES, gripper=((TIMES < 2) | (TIMES > 7)) * 1.0))
    closes, opens = trimmed.times[np.flatnonzero(np.diff(trimmed.gripper))]
    assert (closes, opens - closes, trimmed.duration - opens) == pytest.approx((0.3, 5, 1), abs=0.02)


def test_pure_rotation_is_not_idle(rng):
    half_angles = evaluate_minimum_jerk((TIMES - 6) / 2) / 2
    orientations = np.c_[0 * half_angles, 0 * half_angles, np.sin(half_angles), np.cos(half_angles)]
    assert find_active_times(Demonstration(ARC, TIMES, orientations)) == pytest.approx((2.85, 8.15), abs=0.15)
    stationary = rng.normal(0.5, 2e-5, ARC.shape)
    assert find_active_times(Demonstration(stationary, TIMES, orientations)) == pytest.approx(
        (5.85, 8.15), abs=0.15
    )


def test_demonstrations_of_one_route_align_despite_timing():
    paused = evaluate_arc(
        0.2 * evaluate_minimum_jerk(TIMES / 3 - 0.3) + 0.8 * evaluate_minimum_jerk(TIMES - 8)
    )
    paths = [
        fit_demonstration(preprocess_demonstration(Demonstration(positions, TIMES))).path
        for positions in (ARC, paused, ARC * [1, -1, 1])
    ]
    assert (
        np.abs(paths[0].curve.sample_derivatives(100)[0] - paths[1].curve.sample_derivatives(100)[0]).max()
        > 0.2
    )  # at equal phase
    # A shape follows the spline's control polygon, which is up to 1 cm from this arc.
    np.testing.assert_allclose(paths[0].resample_shape(), paths[1].resample_shape(), atol=0.01)
    first, second, _ = build_augmenters(paths)
    assert np.abs(dmp.compute_response(dmp.GRID) @ (first.weights - second.weights)).max() < 0.01
