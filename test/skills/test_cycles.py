import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from cvae_dmp_planner import Demonstration, PlannerError, Waypoint
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.primitives.peaks import find_peaks

BOWL = np.array([0.6, 0.1, 0.05])
SHAPES = {
    "stir": lambda angle: 0.05 * np.c_[np.cos(angle), np.sin(angle)],
    "saw": lambda angle: 0.08 * np.c_[np.cos(angle), 0 * angle],
    "saw from the middle": lambda angle: 0.08 * np.c_[np.sin(angle), 0 * angle],
    "eight": lambda angle: np.c_[0.08 * np.cos(angle), 0.04 * np.sin(2 * angle)],
    "wipe across": lambda angle: np.c_[0.1 * np.cos(angle), 0.006 * angle],
}
CASES = [(shape, count) for shape in SHAPES for count in (2, 5)]


def build_periodic(shape, cycle_count, seed=0, irregularity=0.1):
    """Return an approach of 2 s, cycles of about 1 s that vary in period and amplitude, and a retreat of 2 s."""
    rng, times = np.random.default_rng(seed), np.linspace(0, cycle_count + 5, 60 * (cycle_count + 5))
    speeds = evaluate_minimum_jerk(2 * (times - 2)) * evaluate_minimum_jerk(2 * (cycle_count + 3 - times))
    angles = np.cumsum(speeds * (1 + irregularity * np.sin(1.3 * times + rng.uniform(0, 6))))
    angles *= 2 * np.pi * cycle_count / angles[-1]
    amplitudes = 1 + irregularity * np.sin(0.23 * angles + rng.uniform(0, 6))
    positions = BOWL + np.c_[amplitudes[:, None] * SHAPES[shape](angles), 0 * angles]
    positions += np.outer(1 - evaluate_minimum_jerk(times / 1.5), [-0.2, -0.2, 0.1])
    lift = 1 - evaluate_minimum_jerk(times / 2) + evaluate_minimum_jerk((times - cycle_count - 3) / 2)
    positions[:, 2] += 0.2 * lift
    return Demonstration(positions + rng.normal(0, 1e-4, positions.shape), times, objects={"bowl": BOWL})


@pytest.fixture(scope="module")
def planner(train_without_variants):
    demos = {f"{shape} {count}": build_periodic(shape, count) for shape, count in CASES}
    mixed = [build_periodic("stir", count, seed=count, irregularity=0.05) for count in (3, 4, 6)]
    times = np.linspace(0, 4, 300)
    twist = Rotation.from_euler("z", 0.5 * np.sin(6 * np.pi * evaluate_minimum_jerk(times / 4))[:, None])
    twisting = Demonstration(np.tile(BOWL, (300, 1)), times, twist.as_quat())
    return train_without_variants(demos | {"mixed": mixed, "twist": twisting})


def count_strokes(values, amplitude):
    """Return the number of returns from the low to the high side or back, in pairs."""
    peak_counts = (len(find_peaks(sign * values, amplitude)) for sign in (1, -1))
    return sum(peak_counts) / 2


def get_work(motion):
    return motion.positions[motion.positions[:, 2] < BOWL[2] + 0.002]


@pytest.mark.parametrize(("shape", "count"), CASES)
def test_cycles_are_counted_and_repeated_within_demonstrated_area(planner, shape, count):
    task = f"{shape} {count}"
    assert planner.describe(task).cycle_count == count
    demonstrated = planner.generate(task, steps=2000)
    np.testing.assert_array_equal(
        planner.generate(task, steps=2000, cycles=count).positions, demonstrated.positions
    )
    tolerance = 0.003 if count > 2 else 0.006  # Two irregular cycles determine the drift less well.
    for cycles in (1, 3, 12):
        motion = planner.generate(task, steps=4000, cycles=cycles)
        work, expected = get_work(motion), get_work(demonstrated)
        assert count_strokes(work[:, 0], 0.05) - count_strokes(expected[:, 0], 0.05) == cycles - count
        assert motion.duration == pytest.approx(demonstrated.duration + cycles - count, rel=0.2)
        assert np.all(work.min(axis=0) > expected.min(axis=0) - tolerance)
        assert np.all(work.max(axis=0) < expected.max(axis=0) + tolerance)
        for row in (0, -1):
            np.testing.assert_allclose(motion.positions[row], demonstrated.positions[row], atol=1e-9)
        retreat = motion.positions[motion.times > motion.duration - 1.5]
        assert KDTree(demonstrated.positions).query(retreat)[0].max() < 5e-4
        peak = np.abs(demonstrated.accelerations).max()
        assert np.abs(motion.accelerations).max() < 1.6 * peak
        assert np.abs(np.diff(motion.accelerations[200:-200], axis=0)).max() < 0.15 * peak


def test_cycles_follow_their_object(planner):
    rotation, bowl = Rotation.from_euler("xz", [0.2, 1.0]), np.array([0.4, -0.3, 0.2])
    fixed = planner.generate("stir 5", cycles=40, steps=3000)
    request = planner.validate_request(
        "stir 5", objects={"bowl": Waypoint(bowl, rotation.as_quat())}, cycles=40
    )
    moved = planner.sample_motion(request, 3000)
    (segment,), phases = request.segments, moved.times / moved.duration
    rows = (phases >= segment.approach) & (phases <= segment.leave)
    assert moved.visits == request.segments
    assert rows[fixed.positions[:, 2] < BOWL[2] + 0.01].all()
    np.testing.assert_allclose(
        moved.positions[rows], rotation.apply(fixed.positions[rows] - BOWL) + bowl, atol=1e-4
    )


def test_demonstrations_with_different_cycle_counts_share_a_route(planner):
    assert planner.describe("mixed").routes == ((0, 1, 2),)
    for seed in (None, 1):
        work = get_work(planner.generate("mixed", cycles=8, steps=2000, seed=seed))
        assert count_strokes(work[:, 0], 0.05) == 8.5
        np.testing.assert_allclose(np.linalg.norm(work[:, :2] - BOWL[:2], axis=1), 0.05, atol=0.003)


def test_periodic_rotation_is_repeated(planner):
    assert planner.describe("twist").cycle_count == 3
    yaws = Rotation.from_quat(planner.generate("twist", cycles=7, steps=1000).orientations).as_rotvec()[:, 2]
    assert np.count_nonzero(np.diff((yaws > 0.4).astype(int)) == 1) == 7
    assert np.abs(yaws).max() < 0.51


def test_cycles_are_refused_for_other_tasks(scripted_planner):
    for task in scripted_planner.tasks:
        assert scripted_planner.describe(task).cycle_count == 0
        with pytest.raises(
            PlannerError, match=f"cycles=2 needs a periodic task, but {task!r} is not periodic"
        ):
            scripted_planner.generate(task, cycles=2)


@pytest.mark.parametrize("cycles", [0, -1, 2.5, True, 101])
def test_invalid_cycle_count_is_refused(planner, cycles):
    with pytest.raises(PlannerError, match="cycles must be an integer from 1 to 100"):
        planner.generate("stir 2", cycles=cycles)
