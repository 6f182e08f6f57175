"""Trains a policy on recorded handovers."""

from collections.abc import Iterable

from cvae_dmp_planner.core.arrays import MAX_SEED, as_integer
from cvae_dmp_planner.errors import DemonstrationError
from cvae_dmp_planner.handover.anchor import Anchor
from cvae_dmp_planner.handover.policy import HandoverPolicy
from cvae_dmp_planner.handover.recording import Handover
from cvae_dmp_planner.handover.training_options import TrainingOptions

MAX_HANDOVERS = 100_000


def train_handover(
    handovers: Iterable[Handover],
    seed: int = 0,
    options: TrainingOptions | None = None,
    progress: bool = False,
) -> HandoverPolicy:
    """Train a policy. The result is deterministic for a `seed`, and the step count is fixed by `options`."""
    validated, seed = _validate_handovers(handovers), as_integer(seed, 0, MAX_SEED, "seed")
    anchor = Anchor.fit(validated)

    # Imported here, as running a policy needs no torch.
    from cvae_dmp_planner.handover.optimization import fit_weights
    from cvae_dmp_planner.learning.training import seed_torch

    with seed_torch(seed):
        weights = fit_weights(validated, anchor, options or TrainingOptions(), seed, progress)
    return HandoverPolicy(
        weights, anchor, validated[0].in_base_link, frozenset(h.fingerprint for h in validated)
    )


def _validate_handovers(handovers: Iterable[Handover]) -> list[Handover]:
    items = list(handovers) if isinstance(handovers, Iterable) else []
    if not items or not all(isinstance(handover, Handover) for handover in items):
        raise DemonstrationError("training needs a list of at least one Handover, as load_handovers returns")
    if len(items) > MAX_HANDOVERS:
        raise DemonstrationError(f"{len(items):,} handovers exceed the limit of {MAX_HANDOVERS:,}")
    if len({handover.in_base_link for handover in items}) > 1:
        raise DemonstrationError(
            "some handovers are in base_link (bags) and some in a frame of their own (CSV); train them separately"
        )
    return items
