"""The paper's networks: a 1-D convolutional encoder and a three-layer decoder, both conditioned on a label.

Each demonstration has one label. Forces are (batch, BASIS_COUNT, axes) weights of the DMP, with as many
axes as the task with the most dimensions.
"""

import torch
from torch import Tensor, nn

from cvae_dmp_planner.primitives.dmp import BASIS_COUNT

LABEL_SIZE = 8


def compute_latent_size(axis_count: int) -> int:
    """Return the number of latent variables for forces with `axis_count` axes."""
    return min(max(16, 3 * axis_count), 56)


class Encoder(nn.Module):
    """The approximate posterior q(z | force, label), used only in training."""

    smoothing: Tensor

    def __init__(self, label_count: int, axis_count: int) -> None:
        super().__init__()

        def build_convolution(input_count: int, output_count: int) -> list[nn.Module]:
            return [
                nn.Conv2d(input_count, output_count, (1, 3), padding=(0, 1), bias=False),
                nn.BatchNorm2d(output_count),
                nn.ReLU(inplace=True),
            ]

        channel_count = max(16, 2 * axis_count)
        # 1-D layers as 2-D ones of height 1: only those have the channels-last layout, which is faster on a CPU.
        self.features = nn.Sequential(
            *build_convolution(axis_count, channel_count),
            nn.MaxPool2d((1, 2)),
            *build_convolution(channel_count, max(32, channel_count)),
            nn.MaxPool2d((1, 2)),
            *build_convolution(max(32, channel_count), 64),
            *build_convolution(64, 64),
            nn.Flatten(),
        )
        # The DMP filters out what changes from one weight to the next, so the encoder need not see it.
        smoothing = torch.exp(
            -0.5 * ((torch.arange(BASIS_COUNT)[:, None] - torch.arange(BASIS_COUNT)) / 3) ** 2
        )
        self.register_buffer("smoothing", smoothing / smoothing.norm(dim=0))
        self.labels = nn.Embedding(label_count, LABEL_SIZE)
        self.head = nn.Linear(64 * (BASIS_COUNT // 4) + LABEL_SIZE, 2 * compute_latent_size(axis_count))

    def forward(self, normalized_forces: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and the log variance (batch, latents) for the forces and `labels` (batch,)."""
        smoothed = (normalized_forces.transpose(1, 2) @ self.smoothing)[:, :, None]
        features = self.features(smoothed.contiguous(memory_format=torch.channels_last))
        # Unscaled, the many features would make the first optimizer steps overshoot.
        mean, log_variance = self.head(torch.cat([0.25 * features, self.labels(labels)], dim=1)).chunk(
            2, dim=1
        )
        return mean, log_variance - 2


class Decoder(nn.Module):
    """Maps standard normal noise and a label to a deviation from that demonstration's force.

    Its attribute names are keys in model files, and TorchScript compiles the source of its methods.
    """

    prior_mean: Tensor
    prior_factor: Tensor
    force_range: Tensor

    def __init__(self, label_count: int, axis_count: int) -> None:
        super().__init__()
        latent_size = compute_latent_size(axis_count)
        self.labels = nn.Embedding(label_count, LABEL_SIZE)
        self.first = nn.Linear(latent_size + LABEL_SIZE, 64)
        self.second = nn.Linear(64, 128)
        self.last = nn.Linear(128, BASIS_COUNT * axis_count)
        self.register_buffer("prior_mean", torch.zeros(label_count, latent_size))
        self.register_buffer("prior_factor", torch.eye(latent_size).repeat(label_count, 1, 1))
        self.register_buffer("force_range", torch.ones(label_count, BASIS_COUNT, axis_count))

    def forward(self, noise: Tensor, label: int) -> Tensor:
        """Map `noise` (batch, latents) to force deviations (batch, BASIS_COUNT, axes)."""
        force_range = self.force_range[label]
        return (
            torch.tanh(self.sample_logits(noise, label)).view(-1, force_range.shape[0], force_range.shape[1])
            * force_range
        )

    def sample_logits(self, noise: Tensor, label: int) -> Tensor:
        """Map `noise` (batch, latents) through the label's prior to logits (batch, BASIS_COUNT * axes)."""
        latents = torch.addmm(self.prior_mean[label], noise, self.prior_factor[label])
        return self.logits(latents, self.labels.weight[label].expand(noise.shape[0], -1))

    def logits(self, latents: Tensor, embedded_labels: Tensor) -> Tensor:
        """Return the last layer's output (batch, BASIS_COUNT * axes), before tanh scales it to the force range."""
        hidden = torch.relu(self.first(torch.cat([latents, embedded_labels], dim=1)))
        return self.last(torch.relu(self.second(hidden)))


def sample_latents(mean: Tensor, log_variance: Tensor) -> tuple[Tensor, Tensor]:
    """Return reparameterized samples (batch, latents), and their mean KL divergence from N(0, I).

    The noise is sampled on the CPU, so that it does not depend on the device.
    """
    latents = mean + torch.exp(0.5 * log_variance) * torch.randn(mean.shape).to(mean.device)
    return latents, 0.5 * (mean.square() + log_variance.exp() - log_variance - 1).sum(dim=1).mean()
