"""The policy of the synthetic handovers: trained at first use, then cached by content."""

from collections.abc import Callable
from pathlib import Path

from cvae_dmp_planner.handover.policy import HandoverPolicy
from cvae_dmp_planner.handover.policy_training import train_handover
from cvae_dmp_planner.handover.synthetic import synthetic_handovers
from cvae_dmp_planner.handover.training_options import TrainingOptions
from cvae_dmp_planner.storage.model_cache import list_package_sources, load_cached_model

TRAINING_STEPS = 300
# The packages whose source determines the trained policy.
_SOURCE_PACKAGES = ("core", "demonstrations", "handover", "learning", "primitives")


def load_policy(model: str = "", report: Callable[[str], object] = print) -> HandoverPolicy:
    """Load the model file `model`, or the bundled policy if it is empty. `report` receives progress messages."""
    if model:
        return HandoverPolicy.load(Path(model).expanduser())

    def train_bundled_policy() -> HandoverPolicy:
        report("learning from synthetic handovers; this happens once")
        return train_handover(synthetic_handovers(), options=TrainingOptions(steps=TRAINING_STEPS))

    sources = list_package_sources(_SOURCE_PACKAGES)
    return load_cached_model("handover", sources, HandoverPolicy.load, train_bundled_policy, report)
