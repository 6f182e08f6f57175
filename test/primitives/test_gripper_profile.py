import numpy as np
import pytest

from cvae_dmp_planner import Waypoint
from cvae_dmp_planner.primitives.gripper_profile import find_grasps, find_gripper_moves, fit_gripper


def select_openings(motion, begin, end):
    return motion.gripper[(motion.times >= begin) & (motion.times <= end)]


def test_gripper_plateaus_are_flat_and_steps_do_not_overshoot(scripted_planner):
    motion = scripted_planner.generate("pick", steps=5000)
    for begin, end, opening in ((0, 5.3, 1), (5.7, 15.3, 0.3), (15.7, 18, 1)):
        np.testing.assert_allclose(select_openings(motion, begin, end), opening, atol=1e-12)
    assert np.diff(select_openings(motion, 0, 10)).max() < 1e-12
    assert np.diff(select_openings(motion, 10, 18)).min() > -1e-12


def test_closed_start_opens_early_and_leaves_rest_unchanged(scripted_planner):
    reference = scripted_planner.generate("pick")
    motion = scripted_planner.generate("pick", Waypoint(reference.positions[0], gripper=0))
    assert motion.gripper[0] == pytest.approx(0)
    np.testing.assert_allclose(select_openings(motion, 2, 18), select_openings(reference, 2, 18))


def test_goal_opening_does_not_loosen_grasp(scripted_planner):
    motion = scripted_planner.generate("pick", goal=Waypoint([0.5, -0.3, 0.25], gripper=0.6))
    np.testing.assert_allclose(select_openings(motion, 5.7, 15.3), 0.3)
    np.testing.assert_allclose(select_openings(motion, 15.7, 18), 0.6)


def test_via_point_sets_opening_of_whole_plateau(scripted_planner):
    motion = scripted_planner.generate(
        "pick", via_points=[Waypoint([0.55, 0, 0.25], gripper=0.1, phase=0.55)]
    )
    np.testing.assert_allclose(select_openings(motion, 5.7, 15.3), 0.1)


def test_random_openings_are_met_smoothly_without_clipping(scripted_planner, monkeypatch, rng):
    clip = np.clip
    for _ in range(30):
        rows, openings = np.sort(rng.choice(49, 5, replace=False) + 1) * 100, rng.choice([0, 0.2, 0.7, 1], 7)
        phases = [None, *rows / 5000, None]
        start, *via_points, goal = (
            Waypoint([0.5, 0, 0.3], gripper=opening, phase=phase)
            for opening, phase in zip(openings, phases, strict=True)
        )
        unclipped = []
        monkeypatch.setattr(np, "clip", lambda x, *limits, seen=unclipped: seen.append(x) or clip(x, *limits))
        gripper = scripted_planner.generate("pick", start, goal, via_points, steps=5001).gripper
        np.testing.assert_allclose(gripper[[0, *rows, -1]], openings, atol=1e-9)
        np.testing.assert_allclose(unclipped[-1], gripper, atol=1e-12)
        assert np.abs(np.diff(gripper)).max() < 0.12


@pytest.mark.parametrize(
    ("contact_intervals", "grasps"),
    [
        ([(0.35, 0.5), (0.51, 0.72)], [(0.35, 0.7)]),
        ([(0.32, 0.34)], []),
        ([(0.0, 0.1)], []),
    ],
    ids=["late and intermittent", "brief contact", "before any closing"],
)
def test_grasp_lasts_from_contact_until_opening(contact_intervals, grasps):
    phases = np.linspace(0, 1, 1001)
    curve = fit_gripper(phases, 1.0 * ((phases < 0.3) | (phases > 0.7)))
    actual = find_grasps(curve, find_gripper_moves(curve), np.array(contact_intervals))
    np.testing.assert_allclose(actual, grasps, atol=0.01)
