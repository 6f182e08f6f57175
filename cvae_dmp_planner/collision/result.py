"""The result of a collision check."""

from dataclasses import dataclass

# A payload that is picked up or put down may penetrate its support by this much in m, since poses are inexact.
SUPPORT_PENETRATION = 0.003


@dataclass(frozen=True)
class Collision:
    """A violation of the margin at `time` in s. `distance` is in m, and negative for a penetration."""

    link: str
    other: str
    time: float
    distance: float

    def __str__(self) -> str:
        if self.distance <= 0:
            return f"{self.link} hits {self.other}"
        return f"{self.link} comes within {self.distance * 1000:.1f} mm of {self.other}"


@dataclass(frozen=True)
class CollisionResult:
    """The earliest collision, and the time in s at which an arm that starts inside the margin has left it."""

    collision: Collision | None = None
    retreat_end_time: float | None = None
