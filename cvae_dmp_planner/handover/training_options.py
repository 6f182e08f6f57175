"""The options of handover training."""

from dataclasses import dataclass

from cvae_dmp_planner.core.arrays import as_integer


@dataclass(frozen=True)
class TrainingOptions:
    """`steps` is the number of gradient steps. Each flag enables one part of the method, for ablation."""

    steps: int = 2000
    mixup: bool = True
    best_of_many: bool = True
    trajectory_loss: bool = True
    terminal_loss: bool = True
    closed_loop: bool = True

    def __post_init__(self) -> None:
        as_integer(self.steps, 1, 1_000_000, "steps")
