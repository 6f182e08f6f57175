"""Validates a hand tracker's samples, at any rate, and interpolates between them."""

import math

import numpy as np

from cvae_dmp_planner.core.arrays import MAX_MAGNITUDE, Array, format_vector
from cvae_dmp_planner.errors import PlannerError

JUMP_TOLERANCE = 0.05  # m between two samples that is never a jump


class HandLostError(PlannerError):
    """The hand position is missing, stale, not finite, or has jumped."""


class HandTrack:
    """The tracked hand. `timeout` is in s and `max_speed` in m/s.

    Ages are measured from the receive time, so the tracker's clock need not be synchronized.
    """

    def __init__(self, timeout: float, max_speed: float) -> None:
        self._timeout, self._max_speed = timeout, max_speed
        self.latest_position = self._blend_start = np.zeros(3)
        self._receive_time, self._stamp, self._mean_interval = -math.inf, 0.0, 0.0

    def add_sample(self, now: float, position: Array, stamp: float = 0.0) -> None:
        """Add `position` (3,) in m, or raise HandLostError. `stamp` is the tracker's time in s, or 0 for none."""
        if not (np.abs(position) < MAX_MAGNITUDE).all():
            self.invalidate()
            raise HandLostError(f"the hand's position is {format_vector(position)}")
        if stamp and stamp == self._stamp:
            return  # A tracker that has lost its target may repeat its last message.
        receive_interval, distance = now - self._receive_time, math.dist(position, self.latest_position)
        # Delayed samples arrive in a burst, so only their stamps give their spacing.
        elapsed = min(stamp - self._stamp if stamp > self._stamp > 0 else receive_interval, self._timeout)
        is_fresh = receive_interval <= self._timeout
        has_jumped = is_fresh and distance > JUMP_TOLERANCE + self._max_speed * max(elapsed, receive_interval)
        if is_fresh and not has_jumped:
            self._blend_start = self.get_position(now)
            self._mean_interval += (
                0.2 * (receive_interval - self._mean_interval) if self._mean_interval else receive_interval
            )
        else:
            self._blend_start = position
        self.latest_position, self._receive_time, self._stamp = position, now, stamp
        if has_jumped:
            raise HandLostError(f"the hand jumped {distance:.2f} m in {max(elapsed, receive_interval):.3f} s")

    def invalidate(self) -> None:
        """Make `get_position` fail until the next valid sample."""
        self._receive_time = -math.inf

    def get_position(self, now: float) -> Array:
        """Return the position (3,) in m at `now`, or raise HandLostError.

        It blends to the latest sample over one tracker period, because a step would cause a velocity spike.
        """
        age = now - self._receive_time
        if age == math.inf:
            raise HandLostError("there is no valid pose on the hand topic")
        if age > self._timeout:
            raise HandLostError(
                f"the hand's pose is stale: its age of {age:.2f} s exceeds handover_timeout={self._timeout:g} s"
            )
        if age >= self._mean_interval:
            return self.latest_position
        return self._blend_start + age / self._mean_interval * (self.latest_position - self._blend_start)
