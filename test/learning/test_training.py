import numpy as np
import pytest
import torch

from cvae_dmp_planner import Demonstration, PlannerError, Waypoint, train
from cvae_dmp_planner.evaluation.study.drawings import build_two_routes
from cvae_dmp_planner.evaluation.study.latent import (
    compute_side_percentages,
    compute_spread,
    sample_noisy_paths,
    sample_variants,
)


def test_training_depends_only_on_seed_and_preserves_global_state(scripted_demos, tmp_path):
    before = torch.get_rng_state(), torch.get_num_threads()
    files = []
    for seed, tasks in ((1, ["arc", "reach"]), (1, ["reach", "arc"]), (2, ["arc", "reach"])):
        planner = train({task: scripted_demos[task] for task in tasks}, seed, device="cpu")
        planner.generate("arc", seed=0)
        planner.save(tmp_path / "model")
        files.append((tmp_path / "model").read_bytes())
    assert files[0] == files[1] != files[2]
    assert torch.equal(torch.get_rng_state(), before[0])
    assert torch.get_num_threads() == before[1]


@pytest.mark.parametrize("task", ["reach", "arc", "loop", "twist", "seven axes", "unanchored pick"])
def test_sample_spread_matches_augmented_data(scripted_planner, task, rng):
    augmented = compute_spread(sample_noisy_paths(scripted_planner.demonstrations(task)[0], rng))
    assert (
        max(0.5, augmented / 2)
        < compute_spread(sample_variants(scripted_planner, task, 200))
        < 1.5 * augmented
    )


def test_variants_meet_waypoints_and_are_reproducible(scripted_planner):
    request = "arc", [0, 0.1], [0.5, 0], [Waypoint([0.2, 0.3], phase=0.5)]
    for seed in range(50):
        first, repeated = (
            scripted_planner.generate(*request, steps=101, seed=seed).positions for _ in range(2)
        )
        np.testing.assert_allclose(first[[0, 50, -1]], [[0, 0.1], [0.2, 0.3], [0.5, 0]], atol=1e-12)
        np.testing.assert_array_equal(first, repeated)


def test_two_routes_are_kept_and_never_averaged():
    planner = train({"around": build_two_routes()})
    assert compute_side_percentages(planner.generate("around").positions[None])[1] == 0
    left, through, right = compute_side_percentages(sample_variants(planner, "around"))
    assert min(left, right) > 30
    assert through < 3


def test_other_tasks_do_not_change_typical_motion(scripted_planner, scripted_demos, capsys):
    single_task_planner = train({"arc": scripted_demos["arc"]}, seed=9, progress=True)
    np.testing.assert_array_equal(
        single_task_planner.generate("arc").positions, scripted_planner.generate("arc").positions
    )
    assert "100%" in capsys.readouterr().err


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_training_produces_varied_samples(scripted_demos):
    assert compute_spread(sample_variants(train({"arc": scripted_demos["arc"]}, device="cuda"), "arc")) > 0.5


LINE, PLANE = Demonstration([[0], [1]]), Demonstration([[0, 0], [1, 1]])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"demos": {}}, "at least one task"),
        ({"demos": {"a": []}}, "task 'a' needs"),
        ({"demos": {"a": [np.zeros((5, 2))]}}, "task 'a' needs"),
        ({"demos": {3: [LINE]}}, "name must be text"),
        ({"demos": {"a": [LINE, PLANE]}}, "demonstration 2 has 2-D position"),
        ({"demos": {"a": [LINE] * 2001}}, "over the limit"),
        ({"seed": -1}, "seed"),
        ({"device": "abacus"}, "device 'abacus'"),
        ({"device": "cuda:99"}, "device 'cuda:99'"),
    ],
)
def test_train_rejects_invalid_arguments(arguments, cause):
    with pytest.raises(PlannerError, match=cause):
        train(**{"demos": {"a": [LINE]}} | arguments)
