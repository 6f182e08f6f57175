"""Training episodes: recordings after mixup and augmentation, sampled at the network's period."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.handover.anchor import PERIOD, Anchor, update_stillness
from cvae_dmp_planner.handover.network import HORIZON
from cvae_dmp_planner.handover.recording import Handover

SAMPLES_PER_SEGMENT = 32  # between consecutive landmarks
MAX_TICKS = 56
HOLD_TICKS = 4
HAND_SWAP_PROBABILITY = 0.5  # half of the swaps also take the other recording's offset

# Standard deviations of the augmentations.
TIME_SCALE_STD, RELATIVE_TIME_SCALE_STD, SCALE_STD = 0.1, 0.08, 0.1  # relative
LAG_STD, AXIS_LAG_STD = 0.08, 0.05  # s
SHIFT_STD, RELATIVE_SHIFT_STD, NOISE_STD = 0.04, 0.01, 0.002  # m


class Episodes(NamedTuple):
    """Tensors (ticks, episodes, ...) in m and m/s. `robot` and `velocity` have HORIZON more ticks."""

    hand: Tensor
    hand_velocity: Tensor
    goal: Tensor
    network_gain: Tensor
    robot: Tensor
    velocity: Tensor
    recorded_mask: Tensor  # 1 until the recording ends
    meeting_mask: Tensor  # 1 at the tick of the meeting

    def select_episodes(self, episodes: slice | Tensor) -> Self:
        """Return the episodes at the given indices."""
        return type(self)(*(part[:, episodes] for part in self))


class EpisodeSampler:
    """Generates augmented training episodes from `handovers`, deterministically for a `seed`."""

    def __init__(self, handovers: Sequence[Handover], anchor: Anchor, mixup: bool, seed: int) -> None:
        self._anchor, self._mixup, self._rng = anchor, mixup, np.random.default_rng(seed)
        # Aligned by phase, a mixture has one reach; aligned by time, it would have two partial reaches.
        phases = np.linspace(0, 5, 5 * SAMPLES_PER_SEGMENT + 1)
        times = np.array([np.interp(phases, np.arange(6), handover.landmark_times) for handover in handovers])
        self._paths = np.array([handover.at(row) for handover, row in zip(handovers, times, strict=True)])
        self._times = times - times[:, :1]
        self._meeting_times = np.array([h.times[h.meeting] for h in handovers]) - times[:, 0]
        self._meeting_positions = np.array([[h.hand[h.meeting], h.robot[h.meeting]] for h in handovers])
        travel = np.linalg.norm(self._paths[..., :3] - self._paths[:, :1, :3], axis=2, keepdims=True)
        self._extension = travel / travel.max(1, keepdims=True).clip(1e-3)
        self._tick_count = min(int(np.quantile(self._times[:, -1], 0.95) / PERIOD) + HOLD_TICKS, MAX_TICKS)

    def sample_episodes(self, count: int) -> Episodes:
        """Return `count` new episodes."""
        rng = self._rng
        paths, times, meeting_times, meeting_positions = self._mix_recordings(count)
        self._swap_hands(paths, meeting_positions)
        time_scales = np.exp(rng.normal(0, TIME_SCALE_STD, count))
        times, meeting_times = times * time_scales[:, None], meeting_times * time_scales
        excess_times = np.maximum(times[:, -1] - self._tick_count * PERIOD, 0)
        starts = excess_times * rng.uniform(-1, 1.5, count).clip(0, 1) + rng.uniform(0, PERIOD, count)
        sample_times = starts[:, None] + PERIOD * np.arange(-1, self._tick_count + HORIZON)
        sampled = self._augment_positions(
            _interpolate_paths(self._sample_channel_times(sample_times, meeting_times), times, paths)
        )
        hand, robot = sampled[1 : self._tick_count + 1, :, :3], sampled[..., 3:]
        noise_scale = rng.uniform(-1, 1, (count, 1)).clip(0)  # half of the episodes have no noise
        hand = hand + noise_scale * rng.normal(0, NOISE_STD, hand.shape)
        sample_times = sample_times.T[1 : self._tick_count + 1]
        parts = (
            hand,
            np.diff(hand, axis=0, prepend=hand[:1]) / PERIOD,
            self._anchor.compute_goal(hand),
            _compute_network_gains(hand),
            robot[1:],
            np.diff(robot, axis=0) / PERIOD,
            sample_times <= times[:, -1] + PERIOD / 2,
            np.abs(sample_times - meeting_times) <= PERIOD / 2,
        )
        return Episodes(*(torch.tensor(part, dtype=torch.float32) for part in parts))

    def _mix_recordings(self, count: int) -> list[Array]:
        """Sequence mixup: blend two recordings with one weight for both partners and for the times."""
        first, second = self._rng.integers(len(self._paths), size=(2, count))
        weight = self._rng.random(count) if self._mixup else np.ones(count)
        return [
            (weight * part[first].T + (1 - weight) * part[second].T).T
            for part in (self._paths, self._times, self._meeting_times, self._meeting_positions)
        ]

    def _swap_hands(self, paths: Array, meeting_positions: Array) -> None:
        """Swap hands in place. With few pairs, the network would otherwise identify the pair from the hand."""
        uniform = self._rng.random(len(paths))
        rows = np.flatnonzero(uniform < HAND_SWAP_PROBABILITY)
        donors = self._rng.integers(len(self._paths), size=len(rows))
        # The donor's hand ends at the original hand position, or at the donor's offset from the robot.
        partner = (uniform[rows] < HAND_SWAP_PROBABILITY / 2).astype(int)
        displacement = meeting_positions[rows, partner] - self._meeting_positions[donors, partner]
        paths[rows, :, :3] = self._paths[donors, :, :3] + self._extension[donors] * displacement[:, None]

    def _sample_channel_times(self, sample_times: Array, meeting_times: Array) -> Array:
        """Return times (episodes, ticks, 6) with a random lag per axis, and a lag and time scale for the hand."""
        normal, count = self._rng.normal, len(sample_times)
        channel_times = sample_times[..., None] + normal(0, AXIS_LAG_STD, (count, 1, 6))
        lead = normal(0, LAG_STD, (count, 1)) + normal(0, RELATIVE_TIME_SCALE_STD, (count, 1)) * (
            sample_times - meeting_times[:, None]
        )
        channel_times[..., :3] += lead[..., None]
        return channel_times

    def _augment_positions(self, sampled: Array) -> Array:
        """Scale positions (ticks, episodes, 6) about the meeting, and shift them."""
        normal, count = self._rng.normal, sampled.shape[1]
        scales = np.exp(normal(0, SCALE_STD, (count, 6)))
        shifts = np.tile(normal(0, SHIFT_STD, (count, 3)), 2) + normal(0, RELATIVE_SHIFT_STD, (count, 6))
        centre = np.r_[self._anchor.meeting - self._anchor.offset, self._anchor.meeting]
        return centre + (sampled - centre) * scales + shifts


def _interpolate_paths(channel_times: Array, times: Array, paths: Array) -> Array:
    """Return (ticks, episodes, 6). A path is point-reflected before its start and constant after its end."""
    phases = np.arange(times.shape[1])
    index = np.array(
        [np.interp(np.abs(c), t + 1e-9 * phases, phases) for c, t in zip(channel_times, times, strict=True)]
    )
    before = np.minimum(index.astype(int), len(phases) - 2)
    first, second = (np.take_along_axis(paths, before + step, axis=1) for step in (0, 1))
    sampled = first + (index - before) * (second - first)
    return np.where(channel_times < 0, 2 * paths[:, :1] - sampled, sampled).swapaxes(0, 1)


def _compute_network_gains(hand: Array) -> Array:
    filtered_hand, still_time, network_gain = (
        hand[0],
        np.zeros((hand.shape[1], 1)),
        np.empty((*hand.shape[:2], 1)),
    )
    for tick, position in enumerate(hand):
        filtered_hand, still_time, network_gain[tick] = update_stillness(position, filtered_hand, still_time)
    return network_gain
