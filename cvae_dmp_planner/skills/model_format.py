"""The skill model's format version, and what can be read from a model file without importing torch."""

from cvae_dmp_planner.storage.container import read_container
from cvae_dmp_planner.storage.files import PathLike

MODEL_TYPE = "tasks"
FORMAT_VERSION = 1


def read_task_names(path: PathLike) -> list[str]:
    """Return the task names of the skill model at `path`, in stored order, or raise a ModelFileError."""
    return read_container(path, MODEL_TYPE, FORMAT_VERSION, lambda tasks, _: [task["name"] for task in tasks])
