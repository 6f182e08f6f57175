"""Gradient descent on the network's weights."""

from collections.abc import Sequence

import numpy as np
import torch
from tqdm import trange

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.handover.anchor import Anchor
from cvae_dmp_planner.handover.episodes import Episodes, EpisodeSampler
from cvae_dmp_planner.handover.network import LAYER_SIZES, Network
from cvae_dmp_planner.handover.objective import BATCH_SIZE, compute_loss
from cvae_dmp_planner.handover.recording import Handover
from cvae_dmp_planner.handover.training_options import TrainingOptions

LEARNING_RATE = 0.007
WEIGHT_DECAY = 0.05


def fit_weights(
    handovers: Sequence[Handover], anchor: Anchor, options: TrainingOptions, seed: int, progress: bool
) -> dict[str, Array]:
    """Train with AdamW, and return arrays with the names and shapes of WEIGHT_SHAPES."""
    sampler = EpisodeSampler(handovers, anchor, options.mixup, seed)
    generator = torch.Generator().manual_seed(seed)
    layers = _initialize_layers(generator)
    network = Network(layers | _compute_feature_scales(sampler.sample_episodes(512)), torch)
    optimizer = torch.optim.AdamW(layers.values(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    for step in trange(options.steps, desc="learning", unit="step", disable=not progress):
        fraction_done = step / options.steps
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(0.1 + 20 * fraction_done, 1 - fraction_done)
        optimizer.zero_grad()
        compute_loss(network, sampler.sample_episodes(BATCH_SIZE), options, generator).backward()
        torch.nn.utils.clip_grad_norm_(layers.values(), 1.0)
        optimizer.step()
    return {name: weight.detach().numpy().astype(np.float64) for name, weight in network.weights.items()}


def _initialize_layers(generator: torch.Generator) -> dict[str, torch.Tensor]:
    weights = {}
    for name, (input_size, output_size) in LAYER_SIZES.items():
        weight_std = (0.05 if name == "generator/output" else 0.5) / input_size**0.5
        weights[f"{name}/weight"] = weight_std * torch.randn(input_size, output_size, generator=generator)
        weights[f"{name}/bias"] = torch.zeros(output_size)
    return {name: weight.requires_grad_() for name, weight in weights.items()}


def _compute_feature_scales(episodes: Episodes) -> dict[str, torch.Tensor]:
    """Use one scale for lengths and one for speeds, so that an axis with little variance is not amplified."""
    recorded = episodes.recorded_mask.bool()
    hand, robot = episodes.hand[recorded], episodes.robot[: len(recorded)][recorded]
    length = (robot - robot.mean(0)).square().mean().sqrt().clamp(min=0.02)
    speed = episodes.velocity[: len(recorded)][recorded].square().mean().sqrt().clamp(min=0.05)
    return {
        "features/centre": torch.cat([hand.mean(0), robot.mean(0), torch.zeros(9)]),
        "features/scale": torch.cat([2 * length.expand(9), 2 * speed.expand(6)]),
    }
