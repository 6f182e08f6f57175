"""The options of fine-tuning."""

import math
from dataclasses import dataclass

from cvae_dmp_planner.core.arrays import as_number


@dataclass(frozen=True)
class FineTuning:
    """Meet the via-points by tuning the decoder's last layer and the scale (the paper's Eq. 9).

    The weights are the paper's p1 (keep the shape), p2 (end at the goal) and p3 (pass the via-points).
    A result that misses the goal or a via-point by more than `tolerance`, in the units of the positions,
    is rejected.
    """

    shape_weight: float = 0.6
    goal_weight: float = 0.2
    via_weight: float = 0.2
    tolerance: float = 0.0025

    def __post_init__(self) -> None:
        for name in ("shape_weight", "goal_weight", "via_weight"):
            as_number(getattr(self, name), 0, 1e6, f"fine-tuning {name}")
        as_number(self.tolerance, 0, math.inf, "fine-tuning tolerance")
