"""Where the scene's objects are during one trajectory, and when they may be touched."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import InvalidRequestError


@dataclass(frozen=True)
class ObjectInterval:
    """An object's box in base_link, between two times in s of a trajectory's clock."""

    name: str
    box: Box
    start_time: float = 0.0
    end_time: float = np.inf

    def __post_init__(self) -> None:
        if not self.start_time <= self.end_time:
            raise InvalidRequestError(
                f"the interval of {self.name!r} runs from {self.start_time:g} s to {self.end_time:g} s"
            )

    def contains_times(self, times: Array) -> np.ndarray:
        """Return whether each of `times` (n,) in s lies in the interval."""
        return (times >= self.start_time) & (times <= self.end_time)


@dataclass(frozen=True)
class ObjectTimeline:
    """The objects that are `resting`, which the arm avoids by `margin` in m, and the exceptions.

    The gripper may touch an object during its `contacts`, and a payload during its `payload_contacts`.
    `sample_openings` gives the fingers' opening at times in s, and changes around `gripper_times`.
    With `may_end_in_contact`, the gripper and its payload may end against an object. Within
    `contact_distance` in m, they count as being against it.
    """

    resting: tuple[ObjectInterval, ...]
    contacts: tuple[ObjectInterval, ...]
    payload_contacts: tuple[ObjectInterval, ...]
    sample_openings: Callable[[Array], Array]
    gripper_times: Array
    margin: float
    contact_distance: float
    may_end_in_contact: bool = True
