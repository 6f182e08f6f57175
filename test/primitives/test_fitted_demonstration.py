import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk, resample_linear
from cvae_dmp_planner.primitives.curve import compute_extent
from cvae_dmp_planner.primitives.fitted_demonstration import fit_channels

PHASES = np.linspace(0, 1, 1000)


def evaluate_sweep(phases):
    progress = evaluate_minimum_jerk(phases)
    return np.c_[0.5 * progress, 0.2 * np.sin(4 * progress), 0.1 * np.cos(7 * progress)]


def fit_positions(positions, phases=PHASES):
    return fit_channels(phases, positions, None, None).path.curve


def compute_norms(vectors):
    return np.linalg.norm(vectors, axis=1)


@pytest.mark.parametrize("seed", range(10))
def test_truncated_recording_is_fitted_closely_and_ends_at_rest(seed):
    rng = np.random.default_rng(seed)
    phases = np.linspace(0, 1, rng.choice([60, 300, 5000]))
    waves = np.sin(phases[:, None] * rng.uniform(1, 12, 5) + rng.uniform(0, 6, 5))
    positions = 10.0 ** rng.integers(-2, 3) * waves @ rng.normal(size=(5, rng.integers(2, 8)))
    curve = fit_positions(positions, phases)
    # The ramps delay the motion on its path, which is the same.
    errors = KDTree(curve.evaluate(np.linspace(0, 1, 20_000))).query(positions)[0] / compute_extent(positions)
    assert errors.mean() < 0.0005
    assert errors.max() < 0.002
    lags = compute_norms(curve.evaluate(phases) - positions) / compute_extent(positions)
    assert lags[(phases > 0.3) & (phases < 0.7)].max() < 0.002
    steps = compute_norms(np.diff(curve.sample_derivatives(200)[0], axis=0))
    assert steps[[0, -1]].max() < 0.03 * steps.max()
    np.testing.assert_allclose(curve.evaluate([0, 1]), positions[[0, -1]], atol=1e-12)
    for order in (1, 2):
        np.testing.assert_allclose(curve.evaluate([0, 1], order) / compute_extent(positions), 0, atol=1e-6)


def test_pick_and_place_fit_error_is_submillimeter(scripted_demos):
    demonstrated = scripted_demos["pick"]
    curve = fit_positions(demonstrated.positions, demonstrated.times / 18)
    assert compute_norms(curve.evaluate(demonstrated.times / 18) - demonstrated.positions).max() < 4e-4
    for begin, end in ((5.05, 6.45), (15.05, 16.45)):
        assert compute_extent(curve.evaluate(np.linspace(begin, end) / 18)) < 1e-12


@pytest.mark.parametrize("rate", [50, 500])
def test_fit_follows_corners_at_full_speed(rate):
    key_points = np.array([[0, 0], [0, 0], [0.3, 0], [0.3, 0.2], [0.3, 0.2], [0, 0.4], [0, 0.4]])
    phases = np.linspace(0, 1, 15 * rate)
    positions = resample_linear(phases, np.linspace(0, 1, 7), key_points)
    assert compute_norms(fit_positions(positions, phases).evaluate(phases) - positions).max() < 4e-4


NOISES = {
    "white": lambda rng: evaluate_sweep(PHASES) + rng.normal(0, 1e-3, (1000, 3)),
    "filtered": lambda rng: (
        evaluate_sweep(PHASES) + gaussian_filter1d(rng.normal(0, 1.5e-3, (1000, 3)), 3, axis=0)
    ),
    "rounded": lambda rng: evaluate_sweep(PHASES).round(3),
    "jittery stamps": lambda rng: evaluate_sweep(PHASES + rng.normal(0, 6e-4, 1000)),
    "repeated readings": lambda rng: evaluate_sweep(PHASES)[np.arange(1000) // 8 * 8],
}


@pytest.mark.parametrize("noise_type", NOISES)
def test_noise_does_not_become_acceleration(noise_type, rng):
    clean = fit_positions(evaluate_sweep(PHASES)).sample_derivatives(1000)
    noisy = fit_positions(NOISES[noise_type](rng)).sample_derivatives(1000)
    assert compute_norms(noisy[2] - clean[2]).mean() < 0.1 * compute_norms(clean[2]).max()
    assert compute_norms(noisy[2]).max() < 1.5 * compute_norms(clean[2]).max()
    assert KDTree(clean[0]).query(noisy[0])[0].mean() < 0.002


def test_fit_preserves_fast_wiping():
    positions = np.c_[0.3 * PHASES, 0.03 * np.sin(60 * np.pi * evaluate_minimum_jerk(PHASES))]
    assert compute_norms(fit_positions(positions).evaluate(PHASES) - positions).max() < 0.01 * compute_extent(
        positions
    )


@pytest.mark.parametrize("samples", [2, 3, 7])
def test_fit_passes_through_few_samples(samples):
    phases = np.linspace(0, 1, samples)
    positions = evaluate_sweep(phases)
    curve = fit_positions(positions, phases)
    assert compute_norms(curve.evaluate(phases) - positions).max() < 0.01 * compute_extent(positions)
    assert compute_extent(curve.sample_derivatives(200)[0]) < 1.1 * compute_extent(positions)


def test_fit_bridges_gap_without_overshoot():
    phases = PHASES[(PHASES < 0.4) | (PHASES > 0.6)]
    assert compute_extent(
        fit_positions(evaluate_sweep(phases), phases).sample_derivatives(500)[0]
    ) < 1.02 * compute_extent(evaluate_sweep(PHASES))


def test_pure_rotation_keeps_position_constant():
    angles = evaluate_minimum_jerk(PHASES)
    quaternions = np.c_[np.zeros((1000, 2)), np.sin(angles), np.cos(angles)]
    fitted = fit_channels(PHASES, np.ones((1000, 3)), quaternions, None)
    np.testing.assert_allclose(fitted.path.curve.evaluate(PHASES), 1, atol=1e-12)
    np.testing.assert_allclose(fitted.orientation.evaluate(PHASES), quaternions, atol=1e-3)


def test_short_initial_pause_adds_no_acceleration_spike():
    moving = np.maximum(PHASES - 0.012, 0)
    positions = np.c_[moving - 0.05 * (1 - np.exp(-moving / 0.05)), np.zeros(1000)]
    accelerations = fit_positions(positions).sample_derivatives(5000)[2, :2500, 0]
    assert accelerations.max() < 25  # The recording's peak is 20.
    assert accelerations.min() > -3


def test_noisy_wait_for_gripper_is_pause(scripted_demos, rng):
    demonstrated = scripted_demos["pick"]
    positions = demonstrated.positions + rng.normal(0, 5e-4, demonstrated.positions.shape)
    pauses = 18 * fit_channels(demonstrated.times / 18, positions, None, demonstrated.gripper).pauses
    np.testing.assert_allclose(pauses.mean(axis=1), [5.5, 15.5], atol=0.05)
