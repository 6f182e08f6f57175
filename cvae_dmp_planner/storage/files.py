"""Atomic writes, output paths, and the user's cache and data directories."""

import errno
import itertools
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

from cvae_dmp_planner.errors import InvalidRequestError

type PathLike = str | os.PathLike[str]

_APPLICATION_NAME = "cvae_dmp_planner"


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` when the block succeeds.

    Missing directories are created.
    """
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    if target.exists() and not target.is_file():
        yield target  # Renaming would replace a pipe or a device, such as /dev/null.
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.with_name(f".{secrets.token_hex(8)}{target.suffix}")
    try:
        yield temporary_path
        with temporary_path.open("rb") as file:
            os.fsync(file.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def find_unused_path(path: Path, suffix: str = "") -> Path:
    """Return the first of `path`, `path`-2, `path`-3, ... that does not exist with `suffix` appended."""
    endings = itertools.chain([""], (f"-{count}" for count in itertools.count(2)))
    return next(
        candidate for ending in endings if not os.path.lexists(candidate := Path(f"{path}{ending}{suffix}"))
    )


def get_cache_directory() -> Path:
    """Return the package's directory under $XDG_CACHE_HOME or ~/.cache, without creating it."""
    return _get_relative_directory("XDG_CACHE_HOME") or user_cache_path(_APPLICATION_NAME)


def get_data_directory() -> Path:
    """Return the package's directory under $XDG_DATA_HOME or ~/.local/share, without creating it."""
    return _get_relative_directory("XDG_DATA_HOME") or user_data_path(_APPLICATION_NAME)


def _get_relative_directory(variable: str) -> Path | None:
    """platformdirs ignores a relative value of `variable`, but a user may already have files under it."""
    value = os.environ.get(variable)
    return Path(value, _APPLICATION_NAME) if value and not Path(value).is_absolute() else None


def check_outputs_differ(source: Path, *outputs: Path | None) -> None:
    """Raise an InvalidRequestError if one of `outputs` resolves to `source`."""
    for output in outputs:
        if output is not None and output.resolve() == source.resolve():
            raise InvalidRequestError(
                f"writing {output} would overwrite the input {source}; choose another name"
            )
