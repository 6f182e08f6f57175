import json
import runpy

import numpy as np
import pytest
import torch
from as_written import ROOT, read_code_blocks, read_commands

from cvae_dmp_planner.cli import main
from cvae_dmp_planner.cli.handover import ABLATIONS
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.errors import DemonstrationError, InvalidRequestError
from cvae_dmp_planner.handover import (
    Handover,
    HandoverPolicy,
    evaluate_handover,
    optimization,
    synthetic_handovers,
    train_handover,
)
from cvae_dmp_planner.handover.anchor import PERIOD, Anchor
from cvae_dmp_planner.handover.baselines import fit_ridge_regression
from cvae_dmp_planner.handover.episodes import EpisodeSampler
from cvae_dmp_planner.handover.synthetic import HAND_REST, OFFERED, OFFSET, ROBOT_REST
from cvae_dmp_planner.handover.trials import Trials


def compute_first_acceleration(policy):
    return policy.step(0.0, OFFERED, ROBOT_REST, np.zeros(3))


def trim_to_reach(handover):
    kept = (handover.times >= handover.landmark_times[1]) & (
        handover.times <= handover.times[handover.meeting]
    )
    return Handover(handover.times[kept], handover.hand[kept], handover.robot[kept], handover.pair)


def compute_sample_scores(policy, handover):
    """Score the reactions of seeds 0 to 9 to one handover, from their paths."""
    trials, last_tick = Trials([handover]), round(handover.duration / PERIOD)
    scored_ticks = slice(2, last_tick + 1)
    paths = np.array(
        [trials.simulate(trials.create_reactor(policy, seed))[scored_ticks, 0] for seed in range(10)]
    )
    distances = np.linalg.norm(paths - trials.robot[scored_ticks, 0], axis=2)
    best = min(distances, key=np.mean)
    return {
        "best_path": best.mean(),
        "best_final": best[-1],
        "mean_path": distances.mean(),
        "spread": np.linalg.norm(paths - paths.mean(0), axis=2).mean(),
    }


def test_training_is_deterministic_and_restores_torch_state(train_briefly):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    with torch.no_grad():
        first, repeated, other = (compute_first_acceleration(train_briefly(seed=seed)) for seed in (1, 1, 2))
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)
    assert torch.equal(state, torch.get_rng_state())
    assert threads == torch.get_num_threads()


def test_each_ablation_changes_the_policy(train_briefly):
    results = [
        compute_first_acceleration(train_briefly(**ablation))
        for ablation in [{}, *({name: False} for name in ABLATIONS)]
    ]
    assert np.isfinite(results).all()
    assert len(np.unique(results, axis=0)) == len(results)


def test_policy_converges_after_training_on_one_short_recording(train_briefly):
    times = np.linspace(0, 0.2, 3)
    handover = Handover(times, np.zeros((3, 3)), np.outer(1 - times, [0.5, 0, 0]))
    policy, trials = train_briefly([handover]), Trials([handover])
    assert trials.compute_errors(trials.simulate(trials.create_reactor(policy)))[0, 2] < 0.02


@pytest.mark.parametrize("handovers", [[], None, "handovers/", {"task": []}])
def test_training_rejects_other_types(handovers):
    with pytest.raises(DemonstrationError, match="at least one Handover"):
        train_handover(handovers)


def test_anchor_fits_the_offset_and_waits_only_if_demonstrated():
    complete = synthetic_handovers(40)
    waiting, reach_only = Anchor.fit(complete), Anchor.fit([trim_to_reach(handover) for handover in complete])
    for anchor in (waiting, reach_only):
        assert anchor.compute_goal(OFFERED) == pytest.approx(OFFERED + OFFSET, abs=0.005)
    assert waiting.compute_goal(HAND_REST) == pytest.approx(ROBOT_REST, abs=0.005)
    assert reach_only.compute_goal(HAND_REST) == pytest.approx(HAND_REST + OFFSET, abs=0.005)


def test_mixup_of_early_and_late_reaches_has_one_speed_peak():
    times = np.arange(0, 2.2, PERIOD)
    paths = [evaluate_minimum_jerk((times[:, None] - start) / 0.8) * [0.4, 0, 0] for start in (0.0, 1.2)]
    handovers = [Handover(times, -path, 1 - path) for path in paths]
    speeds = (
        EpisodeSampler(handovers, Anchor.fit(handovers), True, 0).sample_episodes(50).velocity.norm(dim=2)
    )
    fast = speeds > 0.3 * speeds.amax(0)
    assert (fast.int().diff(dim=0) == -1).sum(0).max() == 1


def test_ridge_regression_recovers_a_linear_partner():
    rng, times, handovers = np.random.default_rng(0), np.arange(0, 2, PERIOD), []
    for pair in range(12):
        hand, robot = np.sin(times[:, None] * rng.uniform(1, 3, 3)) / 5, [rng.normal(0, 0.2, 3)] * 2
        for hand_position in hand[1:-1]:
            last, velocity = robot[-1], (robot[-1] - robot[-2]) / PERIOD
            robot.append(last + PERIOD * (velocity + PERIOD * (9 * (hand_position - last) - 6 * velocity)))
        handovers.append(Handover(times, hand, robot, str(pair)))
    trials = Trials(handovers[9:])
    assert (
        trials.compute_errors(trials.simulate(fit_ridge_regression(Trials(handovers[:9]))()))[:, :2].max()
        < 0.001
    )


def test_evaluation_requires_a_held_out_pair(train_briefly, held_out):
    with pytest.raises(InvalidRequestError, match="learned from every pair"):
        evaluate_handover(train_briefly(), held_out)


def test_cli_trains_and_evaluates_the_held_out_pair(held_out, write_handover, tmp_path, capsys):
    for handover in held_out[:4]:
        write_handover(tmp_path / "data" / handover.pair / "1.csv", trim_to_reach(handover))
    data, model, plot = (str(tmp_path / name) for name in ("data", "model.safetensors", "reactions.png"))
    train = ["handover", "train", data, "-o", model, "--steps", "2", "--quiet", "--no-mixup", "--hold-out"]
    assert main([*train, "pair9"]) == 1
    assert "the pairs are pair1, pair2, pair3, pair4" in capsys.readouterr().err
    assert main([*train, "pair4"]) == 0
    assert "learned from 3 handovers" in capsys.readouterr().out
    assert main(["handover", "evaluate", model, data, "--json", "--plot", plot]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["pairs"] == ["pair4"]
    assert list(report["free"]) == ["mean trajectory", "attractor", "ridge regression", "LSTM-cVAE"]
    assert report["limited"]["LSTM-cVAE"]["path"] > report["free"]["LSTM-cVAE"]["path"]
    expected = compute_sample_scores(HandoverPolicy.load(model), trim_to_reach(held_out[3]))
    assert report["samples"] == pytest.approx(expected)
    assert expected["best_path"] != pytest.approx(expected["mean_path"])
    assert (tmp_path / "reactions.png").read_bytes().startswith(b"\x89PNG")


def test_documented_training_commands_and_python_run(write_handover, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # The examples use the full step count, which takes minutes.
    monkeypatch.setattr(optimization, "trange", lambda *_, **__: range(2))
    for number, handover in enumerate(synthetic_handovers(3), start=7):
        write_handover(tmp_path / f"handovers/pair0{number}/recording.csv", handover)
    for _, *arguments in read_commands("docs/how-to/handover.md", "cvae-dmp handover")[2:]:
        assert main(arguments) == 0
    assert "2 handovers by pair08, pair09" in capsys.readouterr().out
    assert (tmp_path / "reactions.png").exists()
    names = {
        "time": 0.0,
        "hand_position": [0, 0, 0],
        "robot_position": [0.5, 0, 0],
        "robot_velocity": [0, 0, 0],
    }
    exec(*read_code_blocks("docs/how-to/handover.md", "python"), names)
    assert names["acceleration"][0] < 0
    runpy.run_path(str(ROOT / "examples/handover_reactions.py"))
    assert (tmp_path / "output/handover_reactions.png").exists()
