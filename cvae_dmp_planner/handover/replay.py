"""Replays the hands of recorded handovers in a loop."""

from collections.abc import Iterator, Sequence
from itertools import cycle, pairwise

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.handover.recording import Handover

HOLD_TIME = 2.5  # s added at the meeting, which an arm under a speed limit needs
RETURN_TIME = 2.0  # s from the end of one recording to the start of the next
PAUSE_TIME = 1.0  # s


def replay_hands(handovers: Sequence[Handover], rate: float) -> Iterator[Array]:
    """Yield hand positions (3,) in m in the recordings' frame, sampled at `rate` Hz, indefinitely."""
    for handover, next_handover in pairwise(cycle(handovers)):
        meeting_time = handover.times[handover.meeting]
        times = np.arange(0, handover.duration + HOLD_TIME, 1 / rate)
        yield from handover.at(times - (times - meeting_time).clip(0, HOLD_TIME))[:, :3]
        blend = evaluate_minimum_jerk(np.arange(0, RETURN_TIME + PAUSE_TIME, 1 / rate)[:, None] / RETURN_TIME)
        yield from handover.hand[-1] + blend * (next_handover.hand[0] - handover.hand[-1])
