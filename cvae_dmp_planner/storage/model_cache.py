"""Models that are trained at first use, then cached under the digest of their source files."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Protocol

from filelock import FileLock

from cvae_dmp_planner.errors import ModelFileError
from cvae_dmp_planner.storage.files import get_cache_directory


class Saveable(Protocol):
    """A model that can be cached."""

    def save(self, path: Path) -> None:
        """Write the model to `path` atomically."""


def load_cached_model[T: Saveable](
    name: str,
    sources: Iterable[Path],
    load: Callable[[Path], T],
    train: Callable[[], T],
    report: Callable[[str], object],
) -> T:
    """Load the model `name` that is cached for the contents of `sources`, or train and cache it.

    Without a writable cache the model is trained anyway, and `report` receives a message.
    """
    digest = hashlib.sha256()
    for file in sources:
        digest.update(file.name.encode() + file.read_bytes())
    path = get_cache_directory() / f"{name}-{digest.hexdigest()[:16]}.safetensors"
    with suppress(ModelFileError):
        return load(path)
    # The lock keeps nodes that start together from each training the model.
    with ExitStack() as stack:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            # A soft lock could outlive a killed process, so a file system without flock gets no lock.
            stack.enter_context(FileLock(path.with_name(f"{name}.lock"), fallback_to_soft=False))
        with suppress(ModelFileError):
            return load(path)
        model = train()
        try:
            model.save(path)
        except OSError as error:
            report(f"cannot cache the model, so it will be learned again: {error}")
    return model


def list_package_sources(package_names: Iterable[str]) -> list[Path]:
    """Return the Python files of the named subpackages, for a cache key."""
    package_root = Path(__file__).parents[1]
    return [file for name in package_names for file in list_source_files(package_root / name, "**/*.py")]


def list_source_files(directory: Path, pattern: str) -> list[Path]:
    """Return the sorted matches. None is an error: a cache key that omits a directory would serve a stale model."""
    if not (files := sorted(directory.glob(pattern))):
        raise FileNotFoundError(f"cannot compute a model's cache key: no {pattern} in {directory}")
    return files
