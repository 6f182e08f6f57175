"""The training loss: the cVAE's loss under teacher forcing, and the path error in closed loop."""

import math

import torch
from torch import Tensor
from torch.distributions import Normal, kl_divergence

from cvae_dmp_planner.handover.anchor import PERIOD, compute_spring_acceleration
from cvae_dmp_planner.handover.episodes import Episodes
from cvae_dmp_planner.handover.network import HORIZON, LATENT_SIZE, LSTM_SIZE, Network
from cvae_dmp_planner.handover.training_options import TrainingOptions

TEACHER_FORCED_COUNT = 32  # episodes per step in which the robot follows the recording
MEAN_LATENT_COUNT = 64  # in closed loop with the prior's mean
SAMPLED_LATENT_COUNT = 8  # in closed loop with sampled latents
SAMPLE_COUNT = 4
BATCH_SIZE = TEACHER_FORCED_COUNT + MEAN_LATENT_COUNT + SAMPLED_LATENT_COUNT
REST_START_PROBABILITY, DELAYED_START_PROBABILITY = 0.1, 0.5  # of a closed-loop episode
HORIZON_COUNT = 128  # horizons predicted per step, at random ticks of the teacher-forced episodes

ACCELERATION_ERROR = 1.0  # m/s^2: the standard deviation of p(y | z, x)
VELOCITY_ERROR = 0.1  # m/s
POSITION_ERROR = 0.02  # m
SAMPLED_WEIGHT, HORIZON_WEIGHT, MEETING_WEIGHT = 0.3, 0.2, 0.4
PADDING_WEIGHT = 0.1  # weight of the ticks after a recording's end


def compute_loss(
    network: Network, episodes: Episodes, options: TrainingOptions, generator: torch.Generator
) -> Tensor:
    """Return the scalar loss of BATCH_SIZE `episodes`."""
    sample_count = SAMPLE_COUNT if options.best_of_many else 1
    unsampled_count = TEACHER_FORCED_COUNT + MEAN_LATENT_COUNT
    episodes = episodes.select_episodes(
        torch.cat(
            [torch.arange(unsampled_count), torch.arange(unsampled_count, BATCH_SIZE).repeat(sample_count)]
        )
    )
    noise = torch.cat(
        [
            torch.zeros(unsampled_count, LATENT_SIZE),
            torch.randn(SAMPLED_LATENT_COUNT * sample_count, LATENT_SIZE, generator=generator),
        ]
    )
    forced_count = TEACHER_FORCED_COUNT if options.closed_loop else unsampled_count
    contexts, spring_accelerations, path = unroll_policy(
        network, episodes, *_sample_initial_conditions(episodes, forced_count, generator), noise
    )
    horizon_loss = _compute_horizon_loss(
        network, episodes, contexts[:, :forced_count], spring_accelerations, sample_count, options, generator
    )
    if not options.closed_loop:
        return horizon_loss
    errors = _compute_path_errors(episodes, path)
    best = errors[unsampled_count:].view(sample_count, SAMPLED_LATENT_COUNT).amin(0)
    return (
        errors[TEACHER_FORCED_COUNT:unsampled_count].mean()
        + SAMPLED_WEIGHT * best.mean()
        + HORIZON_WEIGHT * horizon_loss
    )


def unroll_policy(
    network: Network, episodes: Episodes, velocity: Tensor, is_closed_loop: Tensor, noise: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the contexts, spring accelerations and robot positions, each (ticks, episodes, ...).

    `velocity` (episodes, 3) is the initial one, and `noise` is (episodes, LATENT_SIZE). Where `is_closed_loop`
    (ticks, episodes, 1) is false, the recorded velocity replaces the policy's.
    """
    robot, lstm_state, steps = episodes.robot[0], torch.zeros(len(noise), 2 * LSTM_SIZE), []
    for tick, (hand, hand_velocity, goal, network_gain) in enumerate(zip(*episodes[:4], strict=True)):
        context, lstm_state = network.encode_state(hand, hand_velocity, robot, velocity, goal, lstm_state)
        spring = compute_spring_acceleration(goal, robot, velocity, network_gain)
        steps.append((context, spring, robot))
        velocity = velocity + PERIOD * (spring + network_gain * network.predict_residual(context, noise))
        velocity = torch.where(is_closed_loop[tick], velocity, episodes.velocity[tick + 1])
        robot, lstm_state = robot + PERIOD * velocity, network_gain * lstm_state
    contexts, spring_accelerations, path = map(torch.stack, zip(*steps, strict=True))
    return contexts, spring_accelerations, path


def _sample_initial_conditions(
    episodes: Episodes, forced_count: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Return the initial velocities and the closed-loop mask. An episode may start at rest, or one tick late."""
    tick_count, count, _ = episodes.hand.shape
    is_policy_episode = torch.arange(count)[:, None] >= forced_count
    at_rest, is_delayed = (
        is_policy_episode & (torch.rand(count, 1, generator=generator) < probability)
        for probability in (REST_START_PROBABILITY, DELAYED_START_PROBABILITY)
    )
    is_closed_loop = is_policy_episode.repeat(tick_count, 1, 1)
    is_closed_loop[0] &= ~is_delayed
    return torch.where(is_delayed, episodes.velocity[1], episodes.velocity[0]) * ~at_rest, is_closed_loop


def _compute_path_errors(episodes: Episodes, path: Tensor) -> Tensor:
    """Return per episode the mean distance from the recorded path, plus the distance at the meeting."""
    distances = ((path - episodes.robot[: len(path)]).square().sum(-1) + 1e-6).sqrt() / POSITION_ERROR
    weights = episodes.recorded_mask.clamp(min=PADDING_WEIGHT)
    return (distances * (weights / weights.sum(0) + MEETING_WEIGHT * episodes.meeting_mask)).sum(0)


def _compute_horizon_loss(
    network: Network,
    episodes: Episodes,
    contexts: Tensor,
    spring_accelerations: Tensor,
    sample_count: int,
    options: TrainingOptions,
    generator: torch.Generator,
) -> Tensor:
    """Return -L_BMS + L_Traj + L_TD at random ticks, with each error divided by its *_ERROR constant."""
    count = contexts.shape[1]
    sampling_weights = (episodes.recorded_mask * episodes.network_gain[..., 0])[:, :count].flatten() + 1e-6
    flat_indices = torch.multinomial(sampling_weights, HORIZON_COUNT, replacement=True, generator=generator)
    tick, episode = flat_indices // count, flat_indices % count
    recorded = (
        episodes.velocity[tick[:, None] + torch.arange(HORIZON + 1), episode[:, None]].diff(dim=1) / PERIOD
    )
    context = contexts[tick, episode]
    posterior = Normal(*network.compute_posterior(context, recorded.flatten(1) / 2), validate_args=False)
    noise = torch.randn(sample_count, HORIZON_COUNT, LATENT_SIZE, generator=generator)
    latents = posterior.loc + posterior.scale * noise
    residuals = network.decode_residuals(context.expand(sample_count, -1, -1), latents)
    residuals = residuals.unflatten(-1, (HORIZON, 3))
    errors = (
        spring_accelerations[tick, episode, None]
        + episodes.network_gain[tick, episode, None] * residuals
        - recorded
    )
    squared_error, best = (errors / ACCELERATION_ERROR).square().sum((-2, -1)).min(0)
    prior = Normal(*network.compute_prior(context), validate_args=False)
    divergence = kl_divergence(posterior, prior).sum(-1)
    total = squared_error / 2 + math.log(sample_count) + divergence
    velocity_errors = PERIOD * errors[best, torch.arange(HORIZON_COUNT)].cumsum(1)
    squared_position_errors = (PERIOD * velocity_errors.cumsum(1) / POSITION_ERROR).square().sum(-1)
    if options.trajectory_loss:
        squared_velocity_errors = (velocity_errors / VELOCITY_ERROR).square().sum(-1)
        total = total + (squared_position_errors + squared_velocity_errors).mean(1)
    if options.terminal_loss:
        total = total + squared_position_errors[:, -1]
    return total.mean()
