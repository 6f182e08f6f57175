import numpy as np
import pytest

from cvae_dmp_planner import Demonstration
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.demonstrations.fitting import fit_demonstration
from cvae_dmp_planner.demonstrations.preprocessing.cleaning import clean_demonstration
from cvae_dmp_planner.errors import DemonstrationError

TIMES = np.arange(181) / 60


def fit_scripted_motion(times, origin=0.0, signs=1.0):
    progress = evaluate_minimum_jerk(times / 3)
    quaternions = np.c_[np.sin(2 * progress), 0 * progress, 0 * progress, np.cos(2 * progress)] * signs
    cleaned = clean_demonstration(
        Demonstration(np.c_[progress, np.sin(3 * progress)], origin + times, quaternions)
    )
    fitted = fit_demonstration(cleaned)
    return cleaned.duration, np.c_[
        fitted.path.curve.sample_derivatives(100)[0], fitted.orientation.sample_derivatives(100)[0]
    ]


@pytest.mark.parametrize("case", ["from 100 s", "from the epoch", "repeated", "uneven", "flipped signs"])
def test_fit_is_invariant_to_timestamps_and_quaternion_signs(case, rng):
    duration, motion = {
        "from 100 s": lambda: fit_scripted_motion(TIMES, 100),
        "from the epoch": lambda: fit_scripted_motion(TIMES, 1.8e9),
        "repeated": lambda: fit_scripted_motion(np.repeat(TIMES, rng.integers(1, 4, 181))),
        "uneven": lambda: fit_scripted_motion(np.r_[0, np.sort(rng.uniform(0, 3, 179)), 3]),
        "flipped signs": lambda: fit_scripted_motion(TIMES, signs=rng.choice([-1, 2], (181, 1))),
    }[case]()
    assert duration == pytest.approx(3)
    np.testing.assert_allclose(motion, fit_scripted_motion(TIMES)[1], atol=5e-4)


def test_demonstration_copies_input():
    positions = np.array([[0.0], [1.0]])
    demonstration = Demonstration(positions)
    positions[1] = 5
    assert demonstration.positions[1] == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"positions": [0, 1]}, "positions must have shape"),
        ({"positions": [[0], [np.nan]]}, "row 2 is not finite"),
        ({"positions": [[0], [1, 2]]}, "real numbers"),
        ({"times": [0, 1, 2]}, "times must have shape"),
        ({"times": [4, 4]}, "span 0 s"),
        ({"orientations": np.ones((2, 3))}, "orientations must have shape"),
        ({"objects": {"can": [1, 2]}}, "object 'can' position has the wrong dimension"),
    ],
)
def test_demonstration_rejects_invalid_arrays(arguments, cause):
    with pytest.raises(DemonstrationError, match=cause):
        Demonstration(**{"positions": [[0], [1]]} | arguments)


@pytest.mark.parametrize("rows_per_stamp", [6, 60])
def test_rows_of_coarse_timestamp_are_distributed(rows_per_stamp):
    times = TIMES[:-3]
    circle = np.c_[np.cos(4 * times), np.sin(4 * times)]
    cleaned = clean_demonstration(
        Demonstration(circle, times[np.arange(len(times)) // rows_per_stamp * rows_per_stamp])
    )
    np.testing.assert_array_equal(cleaned.positions, circle)
    np.testing.assert_allclose(cleaned.times, times, atol=1e-12)
