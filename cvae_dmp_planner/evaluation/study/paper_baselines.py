"""The paper's two baselines."""

import numpy as np
import torch
from torch import Tensor, nn

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import resample_linear
from cvae_dmp_planner.learning.cvae import LABEL_SIZE, Encoder, compute_latent_size, sample_latents
from cvae_dmp_planner.learning.training import compute_learning_rate, seed_torch
from cvae_dmp_planner.primitives import dmp

_EPOCHS, _BATCH_SIZE = 20, 64
_PATH_WEIGHT = 50.0


class ClassicDmp:
    """Eqs. 1 and 2: one task, with each axis's force scaled by the ratio of displacements."""

    def __init__(self, positions: Array) -> None:
        phases = np.linspace(0, 1, len(positions))
        resampled = resample_linear(dmp.GRID, phases, positions)
        self._weights = dmp.fit_weights(resampled) / (positions[-1] - positions[0])

    def generate(self, start: Array, goal: Array) -> Array:
        """Return the positions (len(dmp.GRID), dimensions) from `start` to `goal`."""
        return dmp.compute_rollout(self._weights * (goal - start), start, goal)


class PlainCvae:
    """The same networks without the DMP: the decoder outputs the path itself, given the task and the goal."""

    def __init__(self, paths: Array, seed: int) -> None:
        """`paths` is (tasks, demonstrations, BASIS_COUNT samples, 2)."""
        task_count, count = paths.shape[:2]
        data = torch.tensor(paths, dtype=torch.float32).flatten(0, 1)
        labels = torch.arange(task_count).repeat_interleave(count)
        with seed_torch(seed):
            encoder, self._labels = Encoder(task_count, 2), nn.Embedding(task_count, LABEL_SIZE)
            self._layers = nn.Sequential(
                nn.Linear(compute_latent_size(2) + LABEL_SIZE + 2, 64),
                nn.ReLU(),
                nn.Linear(64, 128),
                nn.ReLU(),
                nn.Linear(128, data[0].numel()),
            )
            optimizer = torch.optim.Adam(
                nn.ModuleList([encoder, self._labels, self._layers]).parameters(), fused=True
            )
            batches = [
                batch for _ in range(_EPOCHS) for batch in torch.randperm(len(data)).split(_BATCH_SIZE)
            ]
            for step, batch in enumerate(batches):
                latents, divergence = sample_latents(*encoder(data[batch], labels[batch]))
                error = self._decode(latents, labels[batch], data[batch, -1]) - data[batch]
                optimizer.param_groups[0]["lr"] = compute_learning_rate(step, len(batches))
                optimizer.zero_grad()
                (_PATH_WEIGHT * error.square().sum(dim=(1, 2)).mean() + divergence).backward()
                optimizer.step()

    @torch.no_grad()
    def generate(self, task: int, goal: Array) -> Array:
        """Return the path (BASIS_COUNT, 2) of the task with index `task` to `goal` (2,), for a zero latent."""
        goals = torch.tensor(goal[None], dtype=torch.float32)
        return (
            self._decode(torch.zeros(1, compute_latent_size(2)), torch.tensor([task]), goals)[0]
            .double()
            .numpy()
        )

    def _decode(self, latents: Tensor, labels: Tensor, goals: Tensor) -> Tensor:
        return self._layers(torch.cat([latents, self._labels(labels), goals], dim=1)).view(len(goals), -1, 2)
