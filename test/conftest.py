"""Scripted demonstrations, and one model of them that the library's tests share."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk, resample_linear
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.demonstrations.demonstration import Demonstration


def build_pick_and_place():
    """Return 18 s in which the gripper closes in the pause at 5 to 6.5 s, and opens in that at 15 to 16.5 s."""
    pick, place, up = np.array([0.6, 0.2, 0.05]), np.array([0.5, -0.3, 0.05]), np.array([0, 0, 0.2])
    key_points = np.array(
        [[0.5, 0, 0.4], pick + up, pick, pick, pick + up, place + up, place, place, place + up]
    )
    times = np.linspace(0, 18, 1801)
    stage = np.interp(times, [0, 3, 5, 6.5, 8, 13, 15, 16.5, 18], range(9))
    stage = np.floor(stage) + evaluate_minimum_jerk(stage % 1)
    return Demonstration(
        resample_linear(stage, range(9), key_points),
        times,
        Rotation.from_euler("z", np.interp(stage, [4, 5], [0, 1.2])[:, None]).as_quat(),
        np.where((times > 5.5) & (times < 15.5), 0.3, 1.0),
        {"can": Waypoint(pick, [0, 0, 0, 1]), "shelf": Waypoint(place)},
    )


@pytest.fixture(scope="session")
def scripted_demos():
    times = np.linspace(0, 2, 300)
    progress = evaluate_minimum_jerk(times / 2)
    rotation = Rotation.from_euler("z", 1.5 * np.pi * progress[:, None]) * Rotation.from_euler(
        "x", 0.4 * progress[:, None]
    )
    pick = build_pick_and_place()
    return {
        "reach": Demonstration(np.c_[0.3 + 0.5 * progress, 0.05 * progress**3, np.full(300, 0.1)], times),
        "arc": Demonstration(np.c_[0.4 * progress, 0.2 * np.sin(np.pi * progress) + 0.001 * progress], times),
        "loop": Demonstration(np.c_[np.cos(2 * np.pi * progress), np.sin(2 * np.pi * progress)], times),
        "twist": Demonstration(
            np.c_[0.3 * progress, 0.2 * np.sin(3 * progress), 0.1 * progress**2], times, rotation.as_quat()
        ),
        "seven axes": Demonstration(
            progress[:, None] + 0.3 * np.sin(np.pi * progress[:, None] * np.arange(1, 8))
        ),
        "pick": pick,
        "unanchored pick": Demonstration(pick.positions, pick.times, pick.orientations, pick.gripper),
    }


@pytest.fixture(scope="session")
def scripted_planner(scripted_demos):
    from cvae_dmp_planner.skills.planner import train

    return train(scripted_demos, device="cpu")


@pytest.fixture(scope="session")
def scripted_model(scripted_planner, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "scripted.safetensors"
    scripted_planner.save(path)
    return path


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def train_without_variants():
    """Return `train` without the network's optimization, which only variants of a single demonstration need."""
    from cvae_dmp_planner.learning.cvae import Decoder
    from cvae_dmp_planner.skills import planner, skill_model

    def build_decoder(augmenters, *_):
        axis_count = max(augmenter.weights.shape[1] for augmenter in augmenters)
        return Decoder(len(augmenters), axis_count).eval().requires_grad_(False)

    def train(demos):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(skill_model, "train_decoder", build_decoder)
            return planner.train(demos)

    return train
