"""Closed-loop trials: a reactor observes a recorded hand causally, and accelerates a point mass."""

from collections.abc import Callable, Sequence

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.handover.anchor import PERIOD
from cvae_dmp_planner.handover.guard import clip_norm
from cvae_dmp_planner.handover.policy import HandoverPolicy
from cvae_dmp_planner.handover.recording import Handover

# Maps the time, and the hand, robot and robot velocity (trials, 3), to accelerations (trials, 3).
type Reactor = Callable[[float, Array, Array, Array], Array]
HOLD_TICKS = 24  # for which the hand is held after a recording's end


class Trials:
    """One trial per handover, starting from its first two robot samples. Paths are (ticks, trials, 3) at 24 Hz."""

    def __init__(self, handovers: Sequence[Handover]) -> None:
        self.handovers = handovers
        self.end_ticks = np.array([round(handover.duration / PERIOD) for handover in handovers])
        self.meeting_ticks = np.array([round(h.times[h.meeting] / PERIOD) for h in handovers])
        ticks = np.arange(self.end_ticks.max() + HOLD_TICKS + 1)
        self.times, self.scoring_mask = (
            PERIOD * ticks,
            (ticks[:, None] >= 2) & (ticks[:, None] <= self.end_ticks),
        )
        self.hand, self.robot = self._sample_positions(self.times)

    def simulate(
        self, reactor: Reactor, substeps: int = 1, limits: tuple[float, float] | None = None
    ) -> Array:
        """Return the robot's path in m, calling `reactor` `substeps` times per tick.

        With `limits`, a speed in m/s and an acceleration in m/s^2, the robot starts from rest.
        """
        dt, path = PERIOD / substeps, self.robot.copy()
        times = PERIOD + dt * np.arange((len(path) - 2) * substeps)
        hands = self.hand[1:-1] if substeps == 1 else self._sample_positions(times)[0]
        position, velocity = path[1], (path[1] - path[0]) / PERIOD * (limits is None)
        reactor(0.0, self.hand[0], position - PERIOD * velocity, velocity)
        for step_index, (time, hand) in enumerate(zip(times, hands, strict=True)):
            acceleration = reactor(time, hand, position, velocity)
            if limits is None:
                velocity = velocity + dt * acceleration
            else:
                changes = zip(velocity, acceleration, strict=True)
                velocity = np.array(
                    [clip_norm(v + dt * clip_norm(a, limits[1]), limits[0]) for v, a in changes]
                )
            position = path[2 + step_index // substeps] = position + dt * velocity
        return path

    def compute_errors(self, path: Array) -> Array:
        """Return distances (trials, 3) in m from the recording: mean, at the meeting, and 1 s after the end."""
        distances, trials = np.linalg.norm(path - self.robot, axis=2), np.arange(len(self.end_ticks))
        point_errors = (
            distances[ticks, trials] for ticks in (self.meeting_ticks, self.end_ticks + HOLD_TICKS)
        )
        return np.column_stack([np.average(distances, axis=0, weights=self.scoring_mask), *point_errors])

    def create_reactor(self, policy: HandoverPolicy, first_seed: int | None = None) -> Reactor:
        """Return a reactor with one copy of `policy` per trial, seeded consecutively from `first_seed`."""
        copies = [policy.copy() for _ in self.handovers]
        for index, copy in enumerate(copies):
            copy.reset(None if first_seed is None else first_seed + index)
        return lambda time, *rows: np.array(
            [copy.step(time, *row) for copy, *row in zip(copies, *rows, strict=True)]
        )

    def _sample_positions(self, times: Array) -> tuple[Array, Array]:
        positions = np.stack([handover.at(times) for handover in self.handovers], axis=1)
        return positions[..., :3], positions[..., 3:]
