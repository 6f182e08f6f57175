"""Output files. A command overwrites its own earlier output, and backs up any other file."""

import hashlib
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.storage.files import find_unused_path, get_cache_directory, write_atomically


@contextmanager
def write_output(path: Path) -> Iterator[Path]:
    """Like `write_atomically`, but first back up a file at `path` that no command wrote.

    CSV and model files do not record their writer, so the cache holds the digest of each output.
    """
    with write_atomically(path) as temporary_path:
        yield temporary_path
        if not temporary_path.is_file():
            return
        digest_path = (
            get_cache_directory() / "outputs" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()
        )
        digest = _compute_digest(temporary_path)
        if (
            path.is_file()
            and path.stat().st_size
            and _compute_digest(path) not in (digest, _read_stored_digest(digest_path))
        ):
            _back_up_file(path)
    # Without the digest file, the next run only makes an unneeded backup.
    with suppress(OSError), write_atomically(digest_path) as temporary_path:
        temporary_path.write_text(digest)


def _back_up_file(path: Path) -> None:
    from cvae_dmp_planner.demonstrations.rosbag.layout import is_bag

    if is_bag(path) or is_bag(path.parent):
        raise InvalidRequestError(f"{path} belongs to a recording; choose another name")
    backup_path = find_unused_path(path.with_name(f"{path.stem}.kept"), path.suffix)
    with write_atomically(backup_path) as temporary_path:
        shutil.copyfile(path, temporary_path)
    print(f"the earlier {path} is kept as {backup_path}", file=sys.stderr)


def _compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_stored_digest(digest_path: Path) -> str:
    with suppress(OSError, ValueError):
        return digest_path.read_text()
    return ""
