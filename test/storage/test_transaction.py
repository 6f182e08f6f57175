import itertools
import os
import signal
from pathlib import Path

import pytest

from cvae_dmp_planner.storage.transaction import begin_transaction, recover_transaction

# The forked child only renames files, so other threads do not matter.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

BEFORE = {"old/bag/task.txt": "old", "new/other": "other", "model": "1", "previous": "0"}
AFTER = {"new/bag/task.txt": "new", "aside/new/other": "other", "model": "2", "previous": "1"}


def read_files(root):
    return {str(path.relative_to(root)): path.read_text() for path in root.rglob("[!.]*") if path.is_file()}


def change_files(root):
    with begin_transaction(root / ".journal") as transaction:
        transaction.move(root / "new", root / "aside" / "new")
        transaction.write_texts({root / "old/bag/task.txt": "new"})
        transaction.move(root / "old", root / "new")
        transaction.commit({root / ".model": root / "model", root / ".previous": root / "previous"})


def create_files(root):
    for name, text in (BEFORE | {".model": "2", ".previous": "1"}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def run_until_killed(function, root, call_count):
    """Return whether SIGKILL ended `function(root)`, before its rename number `call_count`."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL
    calls = itertools.count()

    def wrap_method(method):
        return lambda *paths: (
            os.kill(os.getpid(), signal.SIGKILL) if next(calls) == call_count else method(*paths)
        )

    try:
        Path.rename, Path.replace = wrap_method(Path.rename), wrap_method(Path.replace)
        function(root)
    finally:
        os._exit(0)


def test_kill_at_any_step_leaves_all_or_nothing(tmp_path):
    outcomes = []
    for step in itertools.count():
        create_files(root := tmp_path / str(step))
        if not run_until_killed(change_files, root, step):
            break
        if run_until_killed(lambda root: recover_transaction(root / ".journal"), root, step // 2):
            recover_transaction(root / ".journal")
        outcomes.append([BEFORE, AFTER].index(read_files(root)))
    assert (outcomes, read_files(root)) == ([0] * 8 + [1], AFTER)


def test_rollback_keeps_files_written_under_the_old_name(tmp_path):
    create_files(tmp_path)
    assert run_until_killed(change_files, tmp_path, 7)
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "later").write_text("later")
    assert not recover_transaction(tmp_path / ".journal")
    assert read_files(tmp_path) == BEFORE | {"old/later": "later"}
