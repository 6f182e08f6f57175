"""The number of trajectory points, and the path error that it must achieve."""

import math
from dataclasses import dataclass

from cvae_dmp_planner.core.arrays import as_integer
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.primitives.via_timing import DENSE_VIA_POINT_COUNT
from cvae_dmp_planner.skills.motion_request import MAX_STEPS

DEFAULT_STEP_COUNTS = (200, 598, 1792)
PERIODIC_STEP_COUNTS, MIN_STEPS_PER_CYCLE = (5374, 16120), 12
MIN_SAMPLE_COUNT = 399
TARGET_PATH_ERROR, MAX_PATH_ERROR = 1e-4, 1e-3  # m: before more steps are tried, and for the last attempt


class TooFewStepsError(InvalidRequestError):
    """Between its points, the trajectory deviates from the tool path by more than the tolerance."""


@dataclass(frozen=True)
class Resolution:
    """A trajectory of `step_count` points may deviate from the tool path by `path_tolerance` in m."""

    step_count: int
    path_tolerance: float

    @property
    def sample_count(self) -> int:
        """The number of tool-path samples. Those between trajectory points measure the path error."""
        segments = self.step_count - 1
        stride = min(max(2, math.ceil((MIN_SAMPLE_COUNT - 1) / segments)), (MAX_STEPS - 1) // segments)
        return segments * stride + 1


def list_resolutions(steps: int | None, via_point_count: int, cycle_count: int = 0) -> tuple[Resolution, ...]:
    """Return the resolutions to try in order: only `steps` if it is given, otherwise increasing defaults."""
    if steps is not None:
        return (Resolution(as_integer(steps, 2, MAX_STEPS, "steps"), MAX_PATH_ERROR),)
    # The phases of dense via-points coincide with the points of the second step count.
    counts: tuple[int, ...] = DEFAULT_STEP_COUNTS[1 if via_point_count > DENSE_VIA_POINT_COUNT else 0 :]
    counts += PERIODIC_STEP_COUNTS if cycle_count else ()
    *first, last = (count for count in counts if count >= MIN_STEPS_PER_CYCLE * cycle_count)
    return (*(Resolution(count, TARGET_PATH_ERROR) for count in first), Resolution(last, MAX_PATH_ERROR))
