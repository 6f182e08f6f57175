"""Trains one cVAE on the augmented forces of every demonstration."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.learning.augmentation import Augmenter
from cvae_dmp_planner.learning.cvae import Decoder, Encoder, sample_latents
from cvae_dmp_planner.primitives import dmp

_FORCES_PER_LABEL = 1024
_BATCH_SIZE = 64
_LEARNING_RATE = 5e-3
# A mean squared path error as large as the augmented data's variance costs this many nats per axis.
_PATH_WEIGHT = 100.0
_FORCE_WEIGHT = 20.0

_GLOBAL_STATE_LOCK = threading.Lock()


def choose_device(name: str | None) -> torch.device:
    """Return the torch device `name`; by default CUDA if it is available, otherwise the CPU."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InvalidRequestError(f"cannot train on device {name!r}: {str(error).splitlines()[0]}") from None
    return device


def train_decoder(
    augmenters: list[Augmenter], task_count: int, seed: int, device: torch.device, progress: bool
) -> Decoder:
    """Train a decoder with one label per augmenter, and return it frozen, on the CPU.

    The labels of one task are alike, so the number of steps grows with `task_count`.
    """
    rng = np.random.default_rng(seed)
    with seed_torch(seed):
        data = _TrainingData(augmenters, rng, device)
        label_count, _, _, axis_count = data.forces.shape
        encoder = Encoder(label_count, axis_count).to(device)
        decoder = Decoder(label_count, axis_count).to(device)
        torch.nn.init.zeros_(decoder.last.weight)
        torch.nn.init.zeros_(decoder.last.bias)
        for embedding in (encoder.labels, decoder.labels):
            torch.nn.init.zeros_(embedding.weight)
        step_count = min(350 + 10 * (task_count + axis_count), 1500)
        optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], fused=True)
        for step in tqdm(range(step_count), desc="training", unit="step", disable=not progress):
            optimizer.param_groups[0]["lr"] = compute_learning_rate(step, step_count)
            optimizer.zero_grad()
            _compute_loss(encoder, decoder, data, rng).backward()
            optimizer.step()
        _fit_prior(encoder.eval(), decoder, data)
        decoder.force_range.copy_(data.ranges)
    return decoder.cpu().eval().requires_grad_(False)


def compute_learning_rate(step: int, step_count: int) -> float:
    """Return the learning rate at `step` of `step_count`: a short warm-up, then a cosine decay."""
    return _LEARNING_RATE * min(1.0, (step + 1) / 20) * (0.5 + 0.5 * math.cos(math.pi * step / step_count))


@contextmanager
def seed_torch(seed: int) -> Iterator[None]:
    """Seed torch and use one thread, so that the core count cannot change a sum. Both are restored on exit."""
    with _GLOBAL_STATE_LOCK, torch.random.fork_rng(devices=[]), torch.enable_grad():
        thread_count = torch.get_num_threads()
        torch.set_num_threads(1)
        torch.default_generator.manual_seed(seed)
        try:
            with torch.backends.cudnn.flags(enabled=True, deterministic=True):
                yield
        finally:
            torch.set_num_threads(thread_count)


class _TrainingData:
    """Forces (labels, samples, BASIS_COUNT, axes) as fractions of their range, so that tasks weigh equally."""

    def __init__(self, augmenters: list[Augmenter], rng: np.random.Generator, device: torch.device) -> None:
        axis_count = max(augmenter.weights.shape[1] for augmenter in augmenters)
        response = dmp.compute_zero_end_response(dmp.GRID[1::2])
        forces = np.zeros((len(augmenters), _FORCES_PER_LABEL, dmp.BASIS_COUNT, axis_count), dtype=np.float32)
        ranges = np.zeros((len(augmenters), dmp.BASIS_COUNT, axis_count))
        rms_displacements = np.zeros((len(augmenters), 1, 1))
        for label, augmenter in enumerate(augmenters):
            deviations = augmenter.sample_deviations(_FORCES_PER_LABEL, rng)
            limits = 2 * np.sqrt(np.mean(deviations**2, axis=0))
            ranges[label, :, : deviations.shape[2]] = limits
            forces[label, ..., : deviations.shape[2]] = deviations / (limits + 1e-30)
            rms_displacements[label] = np.sqrt(np.mean((response @ deviations) ** 2)) + 1e-30
        self.forces, self.ranges, self.path_scales, self.response = (
            torch.as_tensor(array, dtype=torch.float32, device=device)
            for array in (forces, ranges, ranges / rms_displacements, response)
        )


def _compute_loss(
    encoder: Encoder, decoder: Decoder, data: _TrainingData, rng: np.random.Generator
) -> Tensor:
    """Return Eq. 7, the rollout error plus the KL divergence, plus a force error that keeps the force smooth."""
    device = data.forces.device
    labels, sample_indices = (
        torch.as_tensor(rng.integers(count, size=_BATCH_SIZE), device=device)
        for count in data.forces.shape[:2]
    )
    forces = data.forces[labels, sample_indices]
    latents, divergence = sample_latents(*encoder(forces, labels))
    error = torch.tanh(decoder.logits(latents, decoder.labels(labels))).view_as(forces) - forces
    path_error = (
        ((error * data.path_scales[labels]).transpose(1, 2) @ data.response.T).square().sum(dim=1).mean()
    )
    return _PATH_WEIGHT * path_error + _FORCE_WEIGHT * error.square().sum(dim=2).mean() + divergence


@torch.no_grad()
def _fit_prior(encoder: Encoder, decoder: Decoder, data: _TrainingData) -> None:
    """Fit p(z | label) to the encoder's outputs, which differ from N(0, I) after a short training."""
    for label, forces in enumerate(data.forces[:, :256]):
        mean, log_variance = encoder(forces, torch.full((len(forces),), label, device=forces.device))
        covariance = torch.cov(mean.T) + torch.diag(log_variance.exp().mean(dim=0) + 1e-4)
        decoder.prior_mean[label] = mean.mean(dim=0)
        decoder.prior_factor[label] = torch.linalg.cholesky(covariance).T
