"""The taught model on disk, with its previous version: locking, saving, and recovery after a crash or damage."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from cvae_dmp_planner.errors import ModelFileError
from cvae_dmp_planner.skills.bundled_skills import load_planner
from cvae_dmp_planner.skills.planner import Planner
from cvae_dmp_planner.storage.container import DamagedModelError
from cvae_dmp_planner.storage.files import find_unused_path, write_atomically
from cvae_dmp_planner.storage.transaction import Transaction, begin_transaction, recover_transaction


def get_previous_path(model: Path) -> Path:
    """Return the path of the copy that an undo restores."""
    return model.with_name(f"{model.stem}.previous{model.suffix}")


@contextmanager
def lock_model(model: Path) -> Iterator[bool]:
    """Lock `model`, and settle any change that a killed process left. Yield whether that change took effect."""
    with FileLock(_get_hidden_path(model, "lock")):
        yield recover_transaction(_get_hidden_path(model, "journal"))


def recover_change(model: Path) -> bool:
    """Settle any change that a killed process left, and return whether it took effect."""
    if not _get_hidden_path(model, "journal").exists():
        return False
    with lock_model(model) as is_committed:
        return is_committed


def load_current(model: Path) -> tuple[Planner, str]:
    """Load `model`, or the bundled tasks if it does not exist, and return a note for the user.

    The previous version stands in for a damaged model. The note is empty otherwise.
    """
    try:
        return load_planner(str(model) if model.exists() else "", report=lambda _: None), ""
    except DamagedModelError as error:
        with suppress(ModelFileError):
            previous = get_previous_path(model)
            return Planner.load(previous), f"{error}; using {previous}, which lacks the last change"
        raise


def save_model(
    planner: Planner,
    model: Path,
    apply_related_change: Callable[[Transaction], str] | None = None,
    is_damaged: bool = False,
) -> str:
    """Replace the locked `model`, its previous version and what `apply_related_change` changes, all or none.

    Return that change's note. A model that `is_damaged` is kept under another name, and never as the previous one.
    """
    targets = [model.resolve()] if is_damaged else [model.resolve(), get_previous_path(model).resolve()]
    staged = [_get_hidden_path(target, "staged") for target in targets]
    journal = _get_hidden_path(model, "journal")
    try:
        planner.save(staged[0])
        if is_damaged:
            _copy_file(model, find_unused_path(model.with_name(f"{model.stem}.damaged"), model.suffix))
        elif model.exists():
            _copy_file(model, staged[1])
        else:
            load_current(model)[0].save(staged[1])
        with begin_transaction(journal) as transaction:
            note = apply_related_change(transaction) if apply_related_change else ""
            transaction.commit(dict(zip(staged, targets, strict=True)))
    finally:
        # The recovery of a journal needs them.
        for path in () if journal.exists() else staged:
            path.unlink(missing_ok=True)
    return note


def _copy_file(source: Path, target: Path) -> None:
    with write_atomically(target) as temporary_path:
        shutil.copyfile(source, temporary_path)


def _get_hidden_path(model: Path, suffix: str) -> Path:
    return model.with_name(f".{model.name}.{suffix}")
