import numpy as np
import pytest

from cvae_dmp_planner import FineTuning, PlannerError, Waypoint

VIA = Waypoint([0.15, 0.26], phase=0.5)


def generate_tuned_path(planner, **weights):
    return planner.generate("arc", via_points=[VIA], steps=201, fine_tuning=FineTuning(**weights)).positions


def test_fine_tuning_meets_start_via_point_and_goal(scripted_planner):
    path = generate_tuned_path(scripted_planner)
    np.testing.assert_allclose(path[0], [0, 0], atol=1e-12)
    np.testing.assert_allclose(path[100], VIA.position, atol=1e-4)
    np.testing.assert_allclose(path[-1], [0.4, 0.001], atol=1e-3)


def test_each_weight_reduces_its_error(scripted_planner):
    reference = scripted_planner.generate("arc", steps=201).positions

    def compute_errors(**weights):
        path = generate_tuned_path(scripted_planner, tolerance=np.inf, **weights)
        return (
            np.linalg.norm(path - reference),
            np.linalg.norm(path[-1] - reference[-1]),
            np.linalg.norm(path[100] - VIA.position),
        )

    shape, end, via = compute_errors()
    assert compute_errors(shape_weight=60)[0] < shape / 2
    assert compute_errors(goal_weight=20)[1] < end / 2
    assert compute_errors(via_weight=0.002)[2] > 100 * via


def test_fine_tuning_moves_constant_axis(scripted_planner):
    via = Waypoint([0.55, 0, 0.15], phase=0.5)
    motion = scripted_planner.generate("reach", via_points=[via], steps=201, fine_tuning=FineTuning())
    np.testing.assert_allclose(motion.positions[100], via.position, atol=1e-4)


def test_fine_tuning_rejects_error_above_tolerance(scripted_planner):
    with pytest.raises(PlannerError, match="misses via-point 1 by"):
        generate_tuned_path(scripted_planner, shape_weight=600)


def test_fine_tuning_does_not_affect_later_requests(scripted_planner):
    sample, first = scripted_planner.generate("arc", seed=1).positions, generate_tuned_path(scripted_planner)
    generate_tuned_path(scripted_planner, via_weight=50)
    np.testing.assert_array_equal(scripted_planner.generate("arc", seed=1).positions, sample)
    np.testing.assert_array_equal(generate_tuned_path(scripted_planner), first)


@pytest.mark.parametrize("weight", [-1, np.nan, "much"])
def test_fine_tuning_rejects_invalid_weights(weight):
    with pytest.raises(PlannerError, match="via_weight"):
        FineTuning(via_weight=weight)


def test_late_via_point_leaves_time_to_reach_goal(scripted_planner):
    reference = scripted_planner.generate("reach", steps=201).positions
    via = Waypoint(reference[170] + [0, 0.02, 0], phase=0.85)
    motion = scripted_planner.generate("reach", via_points=[via], steps=201, fine_tuning=FineTuning())
    np.testing.assert_allclose(motion.positions[[170, 200]], [via.position, reference[200]], atol=2.5e-3)
