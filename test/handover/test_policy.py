import subprocess
import sys

import numpy as np
import pytest
import torch

from cvae_dmp_planner.core.interpolation import resample_linear
from cvae_dmp_planner.errors import InvalidRequestError, ModelFileError
from cvae_dmp_planner.handover import HandoverPolicy
from cvae_dmp_planner.handover.anchor import PERIOD, Anchor
from cvae_dmp_planner.handover.episodes import EpisodeSampler
from cvae_dmp_planner.handover.network import LATENT_SIZE, Network
from cvae_dmp_planner.handover.objective import unroll_policy
from cvae_dmp_planner.handover.synthetic import HAND_REST, OFFERED, ROBOT_REST
from cvae_dmp_planner.handover.trials import Trials
from cvae_dmp_planner.skills.planner import Planner
from cvae_dmp_planner.storage.container import write_container


def simulate_hand_path(policy, times, hands, position=ROBOT_REST, velocity=(0, 0, 0), seed=None):
    policy.reset(seed)
    path = [position]
    for time, dt, hand in zip(times, np.diff(times), hands, strict=False):
        velocity = velocity + dt * policy.step(time, hand, path[-1], velocity)
        path.append(path[-1] + dt * velocity)
    return np.array(path)


def simulate_handover(policy, handover, times, origin=0.0, **options):
    return simulate_hand_path(policy, times + origin, handover.at(times)[:, :3], **options)


def test_policy_reproduces_wait_reach_and_retreat(policy, held_out):
    trials = Trials(held_out)
    path = trials.simulate(trials.create_reactor(policy))
    path_error, meeting_error, later_error = trials.compute_errors(path).mean(0)
    assert path_error < 0.04
    assert meeting_error < 0.02
    assert later_error < 0.03
    assert np.linalg.norm(path[10] - path[0], axis=1).max() < 0.03


@pytest.mark.parametrize("rate", [30, 60, 125, 1000, "uneven"])
def test_path_is_independent_of_call_rate(policy, held_out, rate):
    reference_times = np.arange(0, 3, PERIOD)
    uneven = np.r_[0, np.random.default_rng(0).uniform(0, PERIOD, 200).cumsum()]
    times = uneven if rate == "uneven" else np.arange(0, 3, 1 / rate)
    expected, path = (
        simulate_handover(policy, held_out[0], t, velocity=(0.1, 0, 0.2)) for t in (reference_times, times)
    )
    resampled = resample_linear(reference_times, times, path)
    assert np.linalg.norm(resampled - expected, axis=1).max() < 0.005


def test_policy_converges_below_the_network_rate(policy):
    path = simulate_hand_path(policy, np.arange(0, 4, 0.1), np.tile(OFFERED, (40, 1)))
    assert path[-1] == pytest.approx(OFFERED + policy.offset, abs=0.002)


def test_path_is_independent_of_time_origin(policy, held_out):
    times = np.arange(0, 2, 0.01)
    assert simulate_handover(policy, held_out[0], times, 1.8e9) == pytest.approx(
        simulate_handover(policy, held_out[0], times), abs=1e-4
    )


def test_history_length_is_bounded(policy):
    simulate_hand_path(policy, np.arange(0, 3, 0.001), np.tile(OFFERED, (3000, 1)))
    for _ in range(100):
        policy.step(3.0, OFFERED, ROBOT_REST, np.zeros(3))
    assert len(policy._history) <= 45


def test_step_matches_the_training_rollout(policy, held_out):
    episodes = EpisodeSampler(held_out, policy.anchor, True, 0).sample_episodes(1)
    weights = {name: torch.tensor(value).float() for name, value in policy._network.weights.items()}
    is_closed_loop = torch.ones(len(episodes.hand), 1, 1, dtype=torch.bool)
    *_, expected = unroll_policy(
        Network(weights, torch), episodes, episodes.velocity[0], is_closed_loop, torch.zeros(1, LATENT_SIZE)
    )
    hands, robot, velocity = (
        part[:, 0].numpy() for part in (episodes.hand, episodes.robot, episodes.velocity)
    )
    path = simulate_hand_path(policy, PERIOD * np.arange(len(hands)), hands, robot[0], velocity[0])
    assert path == pytest.approx(expected[:, 0].numpy(), abs=1e-4)


@pytest.mark.parametrize("weights", ["trained", "random"])
def test_policy_converges_for_any_hand_motion_and_weights(policy, weights):
    rng, times = np.random.default_rng(1), np.arange(0, 7, PERIOD)
    if weights == "random":
        perturbed = {name: w + rng.normal(size=w.shape) for name, w in policy._network.weights.items()}
        policy = HandoverPolicy(perturbed, policy.anchor, False, frozenset())
    for seed in range(20):
        final_hand = OFFERED + rng.uniform(-0.1, 0.1, 3)
        hands = final_hand + 0.6 * np.sin((3 - times[:, None]).clip(0) * rng.uniform(-9, 9, 3))
        path = simulate_hand_path(policy, times, hands + rng.normal(0, 0.002, hands.shape), seed=seed)
        assert np.linalg.norm(path[-1] - final_hand - policy.offset) < 0.005


def test_robot_stays_at_rest_for_a_waiting_hand(policy):
    path = simulate_hand_path(policy, np.arange(0, 5, PERIOD), np.tile(HAND_REST - [1, 0, 0], (120, 1)))
    assert path[-1] == pytest.approx(ROBOT_REST, abs=0.005)


def test_seeds_give_repeatable_and_different_reactions(policy, held_out):
    times = np.arange(0, 2.5, PERIOD)
    paths = [
        simulate_handover(policy, held_out[0], times, seed=seed) for seed in (None, None, 1, 1, *range(2, 10))
    ]
    assert np.array_equal(paths[0], paths[1])
    assert np.array_equal(paths[2], paths[3])
    assert np.linalg.norm(np.std(paths[3:], axis=0), axis=1).max() > 0.01


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": np.nan}, "time must be a number"),
        ({"time": 0.5}, "time decreased"),
        ({"hand_position": [0, np.nan, 0]}, "hand_position .* not finite"),
        ({"robot_position": [0, 0]}, "robot_position has the wrong dimension"),
        ({"robot_velocity": "fast"}, "robot_velocity must be an array"),
    ],
)
def test_invalid_input_is_rejected_without_changing_state(policy, change, message):
    valid_inputs = {"hand_position": OFFERED, "robot_position": ROBOT_REST, "robot_velocity": np.zeros(3)}
    reference = policy.copy()
    for instance in (policy, reference):
        instance.step(1.0, **valid_inputs)
    with pytest.raises(InvalidRequestError, match=message):
        policy.step(**{"time": 1.01, **valid_inputs, **change})
    assert np.array_equal(policy.step(1.02, **valid_inputs), reference.step(1.02, **valid_inputs))


def test_step_neither_mutates_nor_aliases_arrays(policy):
    reference, state = policy.copy(), np.array([OFFERED, ROBOT_REST, [0.1, 0, 0]])
    for time in (0.0, 0.01, 0.05):
        before = state.copy()
        acceleration = policy.step(time, *state)
        assert np.array_equal(state, before)
        assert np.array_equal(acceleration, reference.step(time, *before))
        state += 0.01
        acceleration[:] = np.nan


def test_saved_policy_round_trips_and_loads_without_torch(policy, held_out, tmp_path):
    policy.save(path := tmp_path / "handover.safetensors")
    times, loaded = np.arange(0, 2, PERIOD), HandoverPolicy.load(path)
    assert np.array_equal(
        simulate_handover(loaded, held_out[0], times, seed=3),
        simulate_handover(policy, held_out[0], times, seed=3),
    )
    assert isinstance(loaded.anchor, Anchor)
    assert loaded.training_fingerprints == policy.training_fingerprints
    code = "import sys; from cvae_dmp_planner.handover import HandoverPolicy as P; P.load(sys.argv[1]); "
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules", path], check=True)


def test_load_rejects_wrong_type_version_and_checksum(policy, tmp_path):
    policy.save(path := tmp_path / "model.safetensors")
    with pytest.raises(ModelFileError, match="is a handover model, but a skill model is needed"):
        Planner.load(path)
    path.write_bytes(path.read_bytes()[:-4] + b"oops")
    with pytest.raises(ModelFileError, match="checksum"):
        HandoverPolicy.load(path)
    for model_type, version, message in (
        ("tasks", 1, "is a skill model, but a handover model is needed"),
        ("handover", 2, "format version 2"),
        ("handover", 1, "is damaged"),
    ):
        write_container(path, model_type, version, {}, {})
        with pytest.raises(ModelFileError, match=message):
            HandoverPolicy.load(path)
