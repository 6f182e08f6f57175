"""Via-points and moving starts, through the public call."""

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.transform import Rotation

from cvae_dmp_planner import FineTuning, Waypoint


def select_via_samples(motion, channel):
    return channel[np.round(motion.via_phases * (len(channel) - 1)).astype(int)]


def compute_peak_norm(vectors):
    return np.linalg.norm(vectors, axis=1).max()


def build_full_request(rng):
    start = Waypoint([0.4, 0, 0.4], rng.normal(size=4), 0.5, None, *rng.normal(0, 0.2, (4, 3)))
    via_points = [
        Waypoint([0.6, 0.2, 0.2], rng.normal(size=4), phase=0.02),
        Waypoint([0.62, 0.2, 0.05], gripper=0.9),
        Waypoint([0.5, -0.1, 0.3], rng.normal(size=4), phase=0.6),
    ]
    return start, Waypoint([0.4, -0.3, 0.3], rng.normal(size=4)), via_points


@pytest.mark.parametrize("task", ["reach", "arc", "twist", "seven axes", "unanchored pick"])
@pytest.mark.parametrize("timed", [False, True])
def test_three_via_points_are_met_with_bounded_acceleration(scripted_planner, task, timed, rng):
    reference, rows = scripted_planner.generate(task), np.array([50, 100, 150])
    for _ in range(10):
        directions = rng.normal(size=reference.positions[rows].shape)
        points = reference.positions[rows] + 0.02 * directions / np.linalg.norm(directions, axis=1)[:, None]
        via_points = [
            Waypoint(point, phase=row / 199 if timed else None)
            for point, row in zip(points, rows, strict=True)
        ]
        motion = scripted_planner.generate(task, via_points=via_points)
        np.testing.assert_allclose(select_via_samples(motion, motion.positions), points, atol=1e-12)
        np.testing.assert_allclose(motion.positions[[0, -1]], reference.positions[[0, -1]], atol=1e-12)
        np.testing.assert_allclose(motion.accelerations[[0, -1]], 0, atol=1e-9)
        # With fixed phases, 4 cm within a quarter of a slow reach needs a higher acceleration.
        assert compute_peak_norm(motion.accelerations) < (2.2 if timed else 1.5) * compute_peak_norm(
            reference.accelerations
        )


def test_via_points_on_path_change_nothing(scripted_planner):
    reference = scripted_planner.generate("loop")
    motion = scripted_planner.generate("loop", via_points=reference.positions[[40, 90, 130]])
    np.testing.assert_allclose(motion.via_phases * 199, [40, 90, 130])
    np.testing.assert_allclose(motion.positions, reference.positions, atol=1e-12)


def test_via_points_are_passed_in_requested_order(scripted_planner):
    points = scripted_planner.generate("reach").positions[[140, 100, 60]]
    motion = scripted_planner.generate("reach", via_points=points)
    assert np.all(np.diff(motion.via_phases) > 0)
    np.testing.assert_allclose(select_via_samples(motion, motion.positions), points, atol=1e-12)


@pytest.mark.parametrize("task", ["twist", "pick"])
@pytest.mark.parametrize("count", [1, 2, 7, 100])
def test_via_point_offsets_bound_path_displacement(scripted_planner, task, count, rng):
    reference = scripted_planner.generate(task, steps=2001).positions
    for _ in range(10):
        rows, offsets = np.sort(rng.choice(1999, count, replace=False)) + 1, rng.normal(0, 0.05, (count, 3))
        via_points = [
            Waypoint(reference[row] + offset, phase=row / 2000)
            for row, offset in zip(rows, offsets, strict=True)
        ]
        displacements = (
            scripted_planner.generate(task, via_points=via_points, steps=2001).positions - reference
        )
        np.testing.assert_allclose(displacements[rows], offsets, atol=1e-9)
        assert np.all(np.abs(displacements) <= np.abs(offsets).max(axis=0) + 1e-9)


def test_hundred_untimed_via_points_are_met(scripted_planner):
    points = scripted_planner.generate("loop").positions[50:150] + 0.01
    motion = scripted_planner.generate("loop", via_points=points, steps=598)
    np.testing.assert_allclose(select_via_samples(motion, motion.positions), points, atol=1e-9)


@pytest.mark.parametrize("count", [3, 8, 40])
def test_via_points_on_loop_get_their_original_phases(scripted_planner, count, rng):
    rows = np.sort(rng.choice(np.arange(40, 160), count, replace=False))
    motion = scripted_planner.generate("loop", via_points=scripted_planner.generate("loop").positions[rows])
    np.testing.assert_allclose(motion.via_phases, rows / 199, atol=1e-12)


def test_untimed_via_points_fit_between_close_timed_ones(scripted_planner):
    via_points = [Waypoint([0.2, 0.2], phase=0.5), [0.2, 0.2], Waypoint([0.2, 0.2], phase=0.501)]
    phases = scripted_planner.generate("arc", via_points=via_points).via_phases
    np.testing.assert_allclose(phases, [0.5, 0.5005, 0.501])


@pytest.mark.parametrize("phase", [None, 0.1, 0.32, 0.6])
def test_tool_is_stationary_while_gripper_moves(scripted_planner, phase):
    via = Waypoint([0.63, 0.18, 0.05], phase=phase)
    motion = scripted_planner.generate("pick", via_points=[via], steps=1000)
    for pause_time in (5.75, 15.75):
        assert np.ptp(motion.positions[np.abs(motion.times - pause_time) < 0.7], axis=0).max() < 1e-6


@pytest.mark.parametrize("tuning", [None, FineTuning(tolerance=np.inf)])
def test_first_sample_matches_moving_start(scripted_planner, tuning, rng):
    start, goal, via_points = build_full_request(rng)
    motion = scripted_planner.generate("pick", start, goal, via_points, seed=2, fine_tuning=tuning)
    for actual, expected in [
        (motion.positions, start.position),
        (motion.velocities, start.velocity),
        (motion.accelerations, start.acceleration),
        (motion.angular_velocities, start.angular_velocity),
        (motion.angular_accelerations, start.angular_acceleration),
    ]:
        np.testing.assert_allclose(actual[0], expected, atol=1e-10)
    for rates in (motion.velocities, motion.accelerations, motion.angular_accelerations):
        np.testing.assert_allclose(rates[-1], 0, atol=1e-9)


def test_moving_start_settles_within_one_second(scripted_planner):
    reference = scripted_planner.generate("pick")
    motion = scripted_planner.generate("pick", Waypoint(reference.positions[0], velocity=[0, 0, -0.3]))
    assert compute_peak_norm(motion.positions - reference.positions) < 0.06
    np.testing.assert_allclose(
        motion.positions[reference.times > 1], reference.positions[reference.times > 1]
    )


@pytest.mark.parametrize("seed", range(3))
def test_all_channels_meet_waypoints_with_exact_derivatives(scripted_planner, seed):
    start, goal, via_points = build_full_request(np.random.default_rng(seed))
    motion = scripted_planner.generate("pick", start, goal, via_points, steps=199 * 500 + 1, seed=seed)
    positions = [via.position for via in via_points]
    np.testing.assert_allclose(select_via_samples(motion, motion.positions), positions, atol=1e-9)
    assert select_via_samples(motion, motion.gripper)[1] == pytest.approx(0.9)
    expected = Rotation.from_quat(
        [start.orientation, *(via.orientation for via in via_points[::2]), goal.orientation]
    )
    rotations = Rotation.from_quat(motion.orientations)
    assert (rotations[[0, 1990, 59700, -1]] * expected.inv()).magnitude().max() < 1e-9

    for values, rates in [
        (motion.positions, motion.velocities),
        (motion.velocities, motion.accelerations),
        (motion.angular_velocities, motion.angular_accelerations),
    ]:
        integrated = values[0] + cumulative_trapezoid(rates, motion.times, axis=0, initial=0)
        np.testing.assert_allclose(integrated, values, atol=1e-4 * compute_peak_norm(values))
        assert compute_peak_norm(np.diff(rates, axis=0)) < 0.02 * compute_peak_norm(rates)
    numerical_velocities = (rotations[2:] * rotations[:-2].inv()).as_rotvec() / (2 * motion.times[1])
    np.testing.assert_allclose(numerical_velocities, motion.angular_velocities[1:-1], atol=1e-3)


def test_motion_is_independent_of_step_count(scripted_planner, rng):
    request = build_full_request(rng)
    coarse, fine = (scripted_planner.generate("pick", *request, steps=steps) for steps in (31, 3001))
    for channel in ("positions", "accelerations", "orientations", "angular_accelerations", "gripper"):
        np.testing.assert_allclose(getattr(fine, channel)[::100], getattr(coarse, channel), atol=1e-9)
