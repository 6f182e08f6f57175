import numpy as np
import pytest

from cvae_dmp_planner import Demonstration
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.demonstrations.fitting import fit_demonstration
from cvae_dmp_planner.demonstrations.preprocessing.cleaning import preprocess_demonstration
from cvae_dmp_planner.demonstrations.preprocessing.stalls import repair_stalls

TIMES = np.arange(0, 5, 0.008)
PEAK_ACCELERATION = 0.39  # m/s^2, of the arc


def build_arc(progress):
    return np.c_[0.3 * progress, 0.1 * np.sin(np.pi * progress), 0 * progress]


@pytest.mark.parametrize(("begin", "duration"), [(2.4, 0.1), (1.2, 0.3), (2.2, 0.5)])
@pytest.mark.parametrize("stall", ["stale readings", "burst", "gap", "frozen simulation", "clock jump"])
def test_stall_leaves_no_acceleration_peak(stall, begin, duration):
    times, true_times = TIMES.copy(), TIMES.copy()
    rows = np.flatnonzero((begin <= TIMES) & (begin + duration > TIMES))
    if stall == "stale readings":
        true_times[rows] = TIMES[rows[0]]
    elif stall == "burst":
        times[rows] = TIMES[rows[-1]] - 1e-4 * (rows[-1] - rows)
    elif stall == "gap":
        times, true_times = np.delete(times, rows), np.delete(true_times, rows)
    elif stall == "frozen simulation":
        true_times = TIMES[np.arange(len(TIMES)) - np.clip(np.arange(len(TIMES)) - rows[0], 0, len(rows))]
    else:
        times[rows[0] :] += duration
    cleaned = preprocess_demonstration(
        Demonstration(build_arc(evaluate_minimum_jerk((true_times - 1) / 3)), times)
    )
    positions, _, accelerations = fit_demonstration(cleaned).path.curve.sample_derivatives(2000)[:3]
    peak = np.linalg.norm(accelerations, axis=1).max() / cleaned.duration**2
    assert peak == pytest.approx(PEAK_ACCELERATION, abs=0.05)
    np.testing.assert_allclose(positions, build_arc(positions[:, 0] / 0.3), atol=5e-4)


@pytest.mark.parametrize("pause", [0.1, 0.5, 2.0])
def test_gradual_pause_and_abrupt_corner_are_unchanged(pause):
    gradual = build_arc((evaluate_minimum_jerk(TIMES) + evaluate_minimum_jerk(TIMES - 1 - pause)) / 2)
    corner = np.c_[TIMES.clip(0, 1), (TIMES - 1 - pause).clip(0, 1)]
    for positions in (gradual, corner):
        assert repair_stalls(recording := Demonstration(positions, TIMES)) is recording
