"""Changes to several files that take effect together, even if the process is killed in between."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cvae_dmp_planner.storage.files import find_unused_path, write_atomically


class Transaction:
    """Logs each step in the file `journal` before taking it. The caller must hold a lock on the files."""

    def __init__(self, journal: Path) -> None:
        self._journal = journal
        self._state: dict[str, list[Any]] = {"steps": [], "replacements": []}

    def move(self, source: Path, target: Path) -> None:
        """Rename `source` to `target`, which must not exist."""
        self._log("steps", ["move", str(source.absolute()), str(target.absolute()), source.lstat().st_ino])
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)

    def write_texts(self, texts: dict[Path, str]) -> None:
        """Write the small files `texts`."""
        self._log(
            "steps",
            *(
                ["write", str(path.absolute()), path.read_bytes().hex() if path.exists() else None]
                for path in texts
            ),
        )
        for path, text in texts.items():
            _write_bytes(path, text.encode())

    def commit(self, replacements: dict[Path, Path]) -> None:
        """Move each staged file onto its target. The first move is the commit point."""
        self._log("replacements", *([str(path.absolute()) for path in pair] for pair in replacements.items()))
        for staged, target in replacements.items():
            staged.replace(target)

    def _log(self, key: str, *entries: Any) -> None:
        self._state[key] += entries
        _write_bytes(self._journal, json.dumps(self._state).encode())


@contextmanager
def begin_transaction(journal: Path) -> Iterator[Transaction]:
    """Yield a transaction, whose steps are reverted unless it reaches its commit point."""
    try:
        yield Transaction(journal)
    finally:
        recover_transaction(journal)


def recover_transaction(journal: Path) -> bool:
    """Complete the transaction in `journal` if it was committed, and return whether it was. Otherwise revert it."""
    if not journal.exists():
        return False
    state = json.loads(journal.read_bytes())
    replacements = [(Path(staged), Path(target)) for staged, target in state["replacements"]]
    if is_committed := bool(replacements) and not replacements[0][0].exists():
        for staged, target in replacements:
            if staged.exists():
                staged.replace(target)
    while state["steps"] and not is_committed:
        kind, *arguments = state["steps"].pop()
        _revert_move(*arguments) if kind == "move" else _revert_write(*arguments)
        # The recovery may be killed too.
        with suppress(OSError):
            _write_bytes(journal, json.dumps(state).encode())
    journal.unlink()
    return is_committed


def _revert_move(source_name: str, target_name: str, inode: int) -> None:
    source, target = Path(source_name), Path(target_name)
    if not target.exists() or (source.exists() and target.lstat().st_ino != inode):
        return
    if source.is_dir():  # Another process has used the old name since.
        for entry in list(source.iterdir()):
            entry.rename(find_unused_path(target / entry.name))
    target.rename(source)


def _revert_write(name: str, contents: str | None) -> None:
    path = Path(name)
    if contents is None:
        path.unlink(missing_ok=True)
    elif path.parent.exists():
        _write_bytes(path, bytes.fromhex(contents))


def _write_bytes(path: Path, data: bytes) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(data)
