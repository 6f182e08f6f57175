"""The parameters of recording and learning. The defaults are in config/teleop.yaml."""

from dataclasses import dataclass
from pathlib import Path

from cvae_dmp_planner.settings import parameter
from cvae_dmp_planner.storage.files import get_data_directory


@dataclass(frozen=True)
class DataSettings:
    """Where recordings and the taught model are stored."""

    data_folder: str = parameter(
        "Holds recordings and the taught model. Empty: ~/.local/share/cvae_dmp_planner."
    )

    @property
    def directory(self) -> Path:
        """The absolute data directory."""
        return Path(self.data_folder or get_data_directory()).expanduser().absolute()

    def get_model_path(self, model: str) -> Path:
        """Return the absolute path of `model`, or of the data directory's model if that is empty."""
        return Path(model).expanduser().absolute() if model else self.directory / "skills.safetensors"


@dataclass(frozen=True)
class RecorderSettings(DataSettings):
    """The recorder node's parameters."""

    task: str = parameter("Name of the recordings. Empty: each is a new task, skill_1, skill_2 ...")
    marked_objects: str = parameter("Names that the mark button assigns in turn, separated by commas.")
    learn_on_stop: bool = parameter("Have the planner learn each recording when it stops.")


@dataclass(frozen=True)
class LearningSettings(DataSettings):
    """The planner node's parameters for learning."""

    create_model: bool = parameter("If the file `model` does not exist, start it from the bundled tasks.")
