"""The trained policy. It runs on NumPy alone, and every call of `step` replans."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cvae_dmp_planner.core.arrays import MAX_SEED, Array, as_integer, as_number, as_vector
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.handover.anchor import PERIOD, Anchor, compute_spring_acceleration, update_stillness
from cvae_dmp_planner.handover.network import LATENT_SIZE, LSTM_SIZE, WEIGHT_SHAPES, Network
from cvae_dmp_planner.storage.container import Tensors, read_container, write_container
from cvae_dmp_planner.storage.files import PathLike

FORMAT_VERSION = 1
MAX_PAUSE = 1.0  # s between calls, after which the history is cleared
MIN_SPACING = 2e-4  # s between history entries, which bounds their number

# The fields of a history entry, in one array so that interpolation is one operation.
HAND, ROBOT, DISPLACEMENT, FILTERED_HAND = (slice(3 * index, 3 * index + 3) for index in range(4))
STILL_TIME, LSTM_STATE = slice(12, 13), slice(13, None)


class HandoverPolicy:
    """Computes the robot's reaction to one hand. It is stateful, so use a `copy` for each concurrent hand.

    The network has a fixed period of 1/24 s. A call takes one step from the state of one period ago,
    interpolated between earlier calls, so neither its cost nor its result depends on the call rate.
    """

    _time: float

    def __init__(
        self,
        weights: Mapping[str, Array],
        anchor: Anchor,
        in_base_link: bool,
        training_fingerprints: frozenset[str],
    ) -> None:
        self._network, self.anchor = Network(weights, np), anchor
        self.in_base_link, self.training_fingerprints = in_base_link, training_fingerprints
        self.reset()

    @property
    def offset(self) -> Array:
        """The mean demonstrated vector (3,) in m from a stationary hand to the final robot position."""
        return self.anchor.offset.copy()

    def reset(self, seed: int | None = None) -> None:
        """Clear the history. Without `seed` the reaction is the typical one; an integer samples a variant."""
        if seed is None:
            self._noise = np.zeros(LATENT_SIZE)
        else:
            self._noise = np.random.default_rng(as_integer(seed, 0, MAX_SEED, "seed")).normal(
                size=LATENT_SIZE
            )
        self._clear_history()

    def step(
        self, time: float, hand_position: ArrayLike, robot_position: ArrayLike, robot_velocity: ArrayLike
    ) -> Array:
        """Return the robot's acceleration (3,) in m/s^2, to apply until the next call.

        `time` is in s from any origin. Positions (3,) in m and the velocity (3,) in m/s are in the recordings'
        frame. The result is bounded, but the limits of an arm are applied by `HandoverController`.
        """
        time = as_number(time, -1e12, 1e12, "time")
        hand = as_vector(hand_position, 3, "hand_position")
        robot = as_vector(robot_position, 3, "robot_position")
        velocity = as_vector(robot_velocity, 3, "robot_velocity")
        if time < self._time:
            raise InvalidRequestError(
                f"time decreased from {self._time} to {time}; call reset before a new handover"
            )
        if time - self._time > MAX_PAUSE:
            self._start_history(time, hand, robot, velocity)
        self._time, now = time, time - self._time_origin
        self._replay_skipped_steps(now, hand, robot, velocity)
        return self._advance_state(now, hand, robot, velocity)

    def copy(self) -> Self:
        """Return a policy with the same weights and an empty history."""
        return type(self)(self._network.weights, self.anchor, self.in_base_link, self.training_fingerprints)

    def save(self, path: PathLike) -> None:
        """Write the model to `path` atomically."""
        tensors = {f"anchor/{name}": value for name, value in asdict(self.anchor).items()}
        tensors |= {name: weight.astype(np.float32) for name, weight in self._network.weights.items()}
        contents = {"in_base_link": self.in_base_link, "learned_from": sorted(self.training_fingerprints)}
        write_container(path, "handover", FORMAT_VERSION, contents, tensors)

    @classmethod
    def load(cls, path: PathLike) -> "HandoverPolicy":
        """Read a model file, or raise a ModelFileError."""

        def build_policy(contents: dict[str, Any], tensors: Tensors) -> HandoverPolicy:
            if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
                raise ValueError("a tensor contains NaN or infinity")
            weights = {
                name: tensors[name].reshape(shape).astype(np.float64) for name, shape in WEIGHT_SHAPES.items()
            }
            anchor = Anchor(*(tensors[f"anchor/{entry.name}"] for entry in fields(Anchor)))
            return cls(weights, anchor, contents["in_base_link"], frozenset(contents["learned_from"]))

        return read_container(path, "handover", FORMAT_VERSION, build_policy)

    def _clear_history(self) -> None:
        self._time = self._time_origin = -math.inf
        self._history: deque[tuple[float, Array]] = deque()
        self._interval, self._acceleration, self._velocity_correction = PERIOD, np.zeros(3), np.zeros(3)

    def _start_history(self, time: float, hand: Array, robot: Array, velocity: Array) -> None:
        self._clear_history()
        self._time_origin = time
        initial_state = [hand, robot - PERIOD * velocity, np.zeros(3), hand, np.zeros(1 + 2 * LSTM_SIZE)]
        self._history.append((-PERIOD, np.concatenate(initial_state)))

    def _replay_skipped_steps(self, now: float, hand: Array, robot: Array, velocity: Array) -> None:
        """Take the steps that a caller slower than the period has skipped."""
        while now - self._history[-1][0] > 1.01 * PERIOD:
            last_time, last = self._history[-1]
            fraction = PERIOD / (now - last_time)
            interpolated = (
                last[part] + fraction * (new - last[part]) for part, new in ((HAND, hand), (ROBOT, robot))
            )
            self._advance_state(last_time + PERIOD, next(interpolated), next(interpolated), velocity)

    def _advance_state(self, now: float, hand: Array, robot: Array, velocity: Array) -> Array:
        last_time, last = self._history[-1]
        interval, delayed = now - last_time, self._interpolate_history(now - PERIOD)
        # The network is given mean velocities over one period, as in training.
        displacement = last[DISPLACEMENT] + interval * velocity
        filtered_hand, still_time, network_gain = update_stillness(
            hand, delayed[FILTERED_HAND], delayed[STILL_TIME]
        )
        hand_velocity, mean_velocity = (
            (hand - delayed[HAND]) / PERIOD,
            (displacement - delayed[DISPLACEMENT]) / PERIOD,
        )
        goal = self.anchor.compute_goal(hand)
        context, lstm_state = self._network.encode_state(
            hand, hand_velocity, robot, mean_velocity, goal, delayed[LSTM_STATE]
        )
        acceleration = compute_spring_acceleration(
            goal, robot, mean_velocity, network_gain
        ) + network_gain * self._network.predict_residual(context, self._noise)
        if interval >= MIN_SPACING:
            self._history.append(
                (
                    now,
                    np.concatenate(
                        [hand, robot, displacement, filtered_hand, still_time, network_gain * lstm_state]
                    ),
                )
            )
            # An acceleration belongs to half the interval before it and half the one after, but the caller
            # applies it to the one after. If they differ, later calls correct the velocity error.
            decay = 1 - interval / PERIOD
            self._velocity_correction = (
                decay * self._velocity_correction + (self._interval - interval) / 2 * self._acceleration
            )
            self._interval, self._acceleration = interval, acceleration
        return acceleration + self._velocity_correction / PERIOD

    def _interpolate_history(self, time: float) -> Array:
        history = self._history
        while len(history) > 1 and history[1][0] <= time:
            history.popleft()
        if len(history) == 1:
            return history[0][1]
        (start, first), (end, second) = history[0], history[1]
        return first + (time - start) / (end - start) * (second - first)
