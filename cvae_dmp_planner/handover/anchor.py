"""The robot's equilibrium for a stationary hand: the learned offset from the hand, or the rest position.

A spring pulls the robot to it. The network adds a bounded residual acceleration, whose gain decays to 0 once
the hand is stationary, so the robot converges for any hand history and any weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.handover.recording import Handover

PERIOD = 1 / 24  # s that one step of the network spans
SPRING_FREQUENCY, SETTLED_SPRING_FREQUENCY = 4.0, 6.5  # rad/s, critically damped
FILTER_TIME_CONSTANT = 0.2  # s, of the low-pass filter on the hand position
MAX_FILTER_LAG = 0.12  # m per axis, so that a fast motion does not delay the detection of its end
STILLNESS_TOLERANCE = 0.015  # m from the filtered position
FADE_START, FADE_END = 0.25, 0.75  # s of stillness
MIN_WAIT_TIME = 0.3  # s for which a recording must be stationary at its start to have a waiting phase
TRANSITION_WIDTH = 0.05  # m along `forward` over which the goal blends from rest to the offset


@dataclass(frozen=True)
class Anchor:
    """Maps a hand position to the spring's goal. The field names are keys in model files.

    `offset` (3,) leads from the hand to the robot; `meeting` and `rest` (3,) are mean robot positions, all in m.
    A hand is offered once `hand @ forward` exceeds `threshold` (1,), and always if `forward` (3,) is zero.
    """

    offset: Array
    meeting: Array
    rest: Array
    forward: Array
    threshold: Array

    @classmethod
    def fit(cls, handovers: Sequence[Handover]) -> Self:
        """Estimate the anchor from the initial and meeting positions of `handovers`."""
        offered = np.array([handover.hand[handover.meeting] for handover in handovers])
        meeting = np.mean([handover.robot[handover.meeting] for handover in handovers], axis=0)
        rest = np.mean([handover.robot[0] for handover in handovers], axis=0)
        waiting = np.array([handover.hand[0] for handover in handovers if _begins_waiting(handover)])
        forward, threshold = np.zeros(3), -TRANSITION_WIDTH
        if len(waiting) >= len(handovers) / 4:
            reach = offered.mean(0) - waiting.mean(0)
            direction = reach / max(float(np.linalg.norm(reach)), 1e-9)
            waiting_bound, offered_bound = (
                np.quantile(waiting @ direction, 0.95),
                np.quantile(offered @ direction, 0.05),
            )
            if offered_bound - waiting_bound > TRANSITION_WIDTH:
                forward, threshold = (
                    direction,
                    waiting_bound + (offered_bound - waiting_bound - TRANSITION_WIDTH) / 3,
                )
        return cls(meeting - offered.mean(0), meeting, rest, forward, np.array([threshold]))

    @property
    def has_waiting_phase(self) -> bool:
        """Whether the robot stays at `rest` until a hand is offered."""
        return bool(self.forward.any())

    def compute_goal(self, hand: Array) -> Array:
        """Return the robot's goals (..., 3) for hand positions (..., 3), in m."""
        weight = _clip_to_unit_interval(
            ((hand @ self.forward)[..., None] - self.threshold) / TRANSITION_WIDTH
        )
        return self.rest + weight * (hand + self.offset - self.rest)


def compute_spring_acceleration(goal: Any, robot: Any, velocity: Any, network_gain: Any) -> Any:
    """Return the acceleration (..., 3) in m/s^2 of a critically damped spring, for arrays or tensors.

    Its stiffness rises as `network_gain` (..., 1) falls from 1 to 0.
    """
    frequency = SETTLED_SPRING_FREQUENCY + (SPRING_FREQUENCY - SETTLED_SPRING_FREQUENCY) * network_gain
    return frequency * (frequency * (goal - robot) - 2 * velocity)


def update_stillness(hand: Array, filtered_hand: Array, still_time: Array) -> tuple[Array, Array, Array]:
    """Advance the stillness detector by one PERIOD, for hand positions (..., 3) in m.

    Return the filtered hand (..., 3), its stationary time (..., 1) in s, and the network gain (..., 1) in [0, 1].
    """
    lag = np.maximum((hand - filtered_hand) * (1 - PERIOD / FILTER_TIME_CONSTANT), -MAX_FILTER_LAG)
    lag = np.minimum(lag, MAX_FILTER_LAG)
    lag_distance = np.sqrt(np.square(lag).sum(-1, keepdims=True))
    still_time = np.minimum(
        still_time + PERIOD, FADE_END * _clip_to_unit_interval(2 - lag_distance / STILLNESS_TOLERANCE)
    )
    return hand - lag, still_time, _clip_to_unit_interval((FADE_END - still_time) / (FADE_END - FADE_START))


def _clip_to_unit_interval(value: Array) -> Array:
    return np.minimum(np.maximum(value, 0.0), 1.0)  # several times faster than np.clip on three elements


def _begins_waiting(handover: Handover) -> bool:
    initial_positions = handover.at(np.linspace(0, MIN_WAIT_TIME, 8))
    return bool(np.abs(initial_positions - initial_positions[0]).max() < STILLNESS_TOLERANCE)
