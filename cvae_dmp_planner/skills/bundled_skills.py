"""The model of the bundled demonstrations: trained at first use, then cached by content."""

from collections.abc import Callable
from pathlib import Path

from cvae_dmp_planner.demonstrations.loading import load_demonstrations
from cvae_dmp_planner.skills.planner import Planner, train
from cvae_dmp_planner.storage.model_cache import list_package_sources, list_source_files, load_cached_model
from cvae_dmp_planner.storage.resources import get_resource_path

# The packages whose source determines the trained model.
SOURCE_PACKAGES = ("core", "demonstrations", "learning", "primitives", "skills")


def load_planner(model: str = "", report: Callable[[str], object] = print) -> Planner:
    """Load the model file `model`, or the bundled model if it is empty. `report` receives progress messages."""
    if model:
        return Planner.load(Path(model).expanduser())

    def train_bundled_model() -> Planner:
        report("learning the bundled tasks; this happens once")
        return train(load_demonstrations(get_resource_path("demonstrations")), device="cpu")

    recordings = list_source_files(get_resource_path("demonstrations"), "*.csv")
    sources = list_package_sources(SOURCE_PACKAGES)
    return load_cached_model("bundled", [*recordings, *sources], Planner.load, train_bundled_model, report)
