"""Goal adaptation, through the public call."""

import numpy as np
import pytest

TASKS = ["reach", "arc", "loop", "twist", "seven axes", "unanchored pick"]


@pytest.mark.parametrize("task", TASKS)
def test_goal_adaptation_meets_ends_at_rest_with_bounded_displacement(scripted_planner, task, rng):
    demonstrated = scripted_planner.generate(task).positions
    for scale in (1e-9, 0.08, 3.0):
        shifts = rng.normal(0, scale, (2, demonstrated.shape[1]))
        motion = scripted_planner.generate(task, *(demonstrated[[0, -1]] + shifts))
        displacements = motion.positions - demonstrated
        np.testing.assert_allclose(displacements[[0, -1]], shifts, atol=1e-12)
        assert np.all(
            (displacements >= shifts.min(axis=0) - 1e-12) & (displacements <= shifts.max(axis=0) + 1e-12)
        )
        assert not motion.velocities[[0, -1]].any()
        assert not motion.accelerations[[0, -1]].any()


@pytest.mark.parametrize("task", [*TASKS, "pick"])
def test_path_is_continuous_in_goal(scripted_planner, task, rng):
    start = scripted_planner.describe(task).start.position
    goals = start + np.linspace(-1, 1, 401)[:, None] * rng.normal(size=len(start))
    paths = scripted_planner.generate_batch(task, start, goals)
    assert np.all(np.abs(np.diff(paths, axis=0)) <= np.abs(goals[1] - goals[0]) + 1e-12)


def test_closed_loop_keeps_size(scripted_planner, rng):
    for angle in rng.uniform(0, 2 * np.pi, 20):
        motion = scripted_planner.generate("loop", goal=[1 + 0.1 * np.cos(angle), 0.1 * np.sin(angle)])
        np.testing.assert_allclose(np.ptp(motion.positions, axis=0), 2, atol=0.1)


def test_lift_rises_when_goal_is_below_start(scripted_planner):
    heights = scripted_planner.generate("arc", goal=[0.4, -0.05]).positions[:, 1]
    assert heights.max() > 0.17
    assert heights.min() >= -0.05 - 1e-9


@pytest.mark.parametrize("fraction", [0.1, 0.0, -0.1, -1.0, -5.0, 4.0])
def test_monotonic_reach_never_overshoots(scripted_planner, fraction):
    start, displacement = np.array([0.3, 0, 0.1]), fraction * np.array([0.5, 0.05, 0])
    motion = scripted_planner.generate("reach", start, start + displacement)
    assert np.all(motion.velocities * np.sign(displacement) >= -1e-9)
    assert np.all(np.abs(motion.positions - start) <= np.abs(displacement) + 1e-9)


def test_monotonic_axis_scales_as_equation_8(scripted_planner):
    demonstrated = scripted_planner.generate("reach").positions[:, 0]
    scaled = scripted_planner.generate("reach", goal=[1.05, 0.05, 0.1]).positions[:, 0]
    np.testing.assert_allclose(scaled - 0.3, 1.5 * (demonstrated - 0.3), atol=1e-9)


def test_constant_axis_stays_constant_or_follows_path_progress(scripted_planner):
    np.testing.assert_allclose(scripted_planner.generate("reach", seed=1).positions[:, 2], 0.1, atol=1e-9)
    raised = scripted_planner.generate("reach", goal=[0.8, 0.05, 0.6]).positions
    np.testing.assert_allclose(raised[:, 2] - 0.1, raised[:, 0] - 0.3, atol=0.005)


def test_pauses_stay_stationary_for_new_goal_and_variant(scripted_planner):
    motion = scripted_planner.generate("pick", [0.4, 0.1, 0.5], [0.7, -0.1, 0.3], steps=1000, seed=4)
    assert np.abs(motion.velocities[np.abs(motion.times - 5.75) < 0.7]).max() < 1e-9


def test_duration_does_not_change_path(scripted_planner):
    fast, slow = (scripted_planner.generate("twist", goal=[1, 0, 0], duration=d) for d in (0.5, 50))
    np.testing.assert_array_equal(fast.positions, slow.positions)
    np.testing.assert_array_equal(fast.orientations, slow.orientations)
    np.testing.assert_allclose(fast.velocities, 100 * slow.velocities, atol=1e-12)
    np.testing.assert_allclose(slow.times, np.linspace(0, 50, 200))
