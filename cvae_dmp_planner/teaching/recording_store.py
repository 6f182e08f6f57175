"""The directory of recordings: one subdirectory per task, one bag per demonstration."""

import itertools
import socket
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Self

from cvae_dmp_planner.demonstrations.rosbag.layout import (
    RENAMED_TASK_FILE,
    decode_task_name,
    encode_task_name,
    get_natural_sort_key,
    is_bag,
    is_being_written,
)
from cvae_dmp_planner.errors import DemonstrationError, InvalidRequestError, ModelFileError
from cvae_dmp_planner.skills.model_format import read_task_names
from cvae_dmp_planner.storage.files import find_unused_path
from cvae_dmp_planner.storage.transaction import Transaction

MAX_NAME_BYTES = 80
DISCARDED, DISPLACED = ".discarded", ".displaced"
DATA_DIRECTORY_TOPIC = "data_folder"  # carries the `address` of the planner's store
_DATE_FORMAT = "%Y-%m-%d_%H-%M-%S"


def list_learned_tasks(model: Path) -> list[str]:
    """Return the task names in `model` without importing torch; none if it is missing or unreadable."""
    with suppress(ModelFileError):
        return read_task_names(model)
    return []


def check_storable_name(task: str) -> str:
    """Return `task`, or raise InvalidRequestError if it cannot name a directory."""
    if not task.strip() or not task.isprintable() or len(task.encode()) > MAX_NAME_BYTES:
        raise InvalidRequestError(
            f"a task name must be 1 to {MAX_NAME_BYTES} bytes of printable text, not {task[:100]!r}"
        )
    return task


class RecordingStore:
    """The bags under `data_directory`/recordings."""

    def __init__(self, data_directory: Path) -> None:
        self.root = data_directory / "recordings"

    @property
    def address(self) -> str:
        """The host name and the data directory, as `host:directory`."""
        return f"{socket.gethostname()}:{self.root.parent}"

    @classmethod
    def from_address(cls, address: str) -> Self | None:
        """Return the store at `address`, or None if that is on another machine."""
        host, _, directory = address.partition(":")
        return (
            cls(Path(directory)) if host == socket.gethostname() and Path(directory).is_absolute() else None
        )

    def find_unused_task_name(self, learned: Collection[str]) -> str:
        """Return a name that neither a recording nor a `learned` task has."""
        names = (f"skill_{number}" for number in itertools.count(1))
        return next(name for name in names if name not in learned and not (self.root / name).exists())

    def find_unused_bag_path(self, task: str) -> Path:
        """Return the path for a new bag of `task`."""
        return find_unused_path(
            self.root / encode_task_name(check_storable_name(task)) / datetime.now().strftime(_DATE_FORMAT)
        )

    def find_newest(self, task: str = "") -> tuple[str, Path]:
        """Return the task and the path of the finished recording that began last, of `task` or of all."""
        directories = [self.root / encode_task_name(task)] if task else self.root.glob("[!.]*")
        bags = [
            bag for directory in directories for bag in _list_bags(directory) if not is_being_written(bag)
        ]
        if not bags:
            raise InvalidRequestError(
                f"there is no finished recording{f' of {task!r}' * bool(task)} in {self.root}"
            )
        newest = max(bags, key=lambda bag: (_read_start_time(bag), get_natural_sort_key(bag)))
        return decode_task_name(newest.parent.name), newest

    def discard(self, bag: Path) -> Path:
        """Move `bag` to a hidden directory, from which it can be restored, and return its new path."""
        target = find_unused_path(self.root / DISCARDED / bag.name)
        target.parent.mkdir(parents=True, exist_ok=True)
        bag.rename(target)
        if not any(bag.parent.iterdir()):
            bag.parent.rmdir()
        return target

    def rename(self, task: str, new_name: str, transaction: Transaction) -> str:
        """Rename the task's recordings in `transaction`, and return a note for the user.

        Recordings that already have `new_name` are of another motion. They are set aside, and restored when
        the task gets its old name again.
        """
        old, new = (self.root / encode_task_name(name) for name in (task, new_name))
        for bag in (*_list_bags(old), *_list_bags(new)):
            if is_being_written(bag):
                raise InvalidRequestError(f"{bag} is being recorded; stop or discard that first")

        note = ""
        if new.exists():
            transaction.move(
                new, displaced_path := find_unused_path(self.root / DISPLACED / new.name / old.name / "takes")
            )
            note = f"; the earlier recordings of {new_name} are now in {displaced_path}"
        if old.exists():
            bags = filter(Path.is_dir, _list_bags(old))
            transaction.write_texts({bag / RENAMED_TASK_FILE: f"{new_name}\n" for bag in bags})
            transaction.move(old, new)
        if displaced := list((self.root / DISPLACED / old.name / new.name).glob("takes*")):
            transaction.move(max(displaced, key=get_natural_sort_key), old)
        return note


def _list_bags(directory: Path) -> list[Path]:
    return [path for path in directory.glob("[!.]*") if is_bag(path)]


def _read_start_time(bag: Path) -> int:
    """In ns. A file's time changes when it is copied, so it is the last resort."""
    from cvae_dmp_planner.demonstrations.rosbag.bag_storage import open_bag

    try:
        with open_bag(bag, warn=False) as opened:
            return opened.start_time
    except DemonstrationError:
        # If a damaged bag were skipped, an older one would be learned instead.
        with suppress(ValueError):
            return (
                round(datetime.strptime("-".join(bag.name.split("-")[:5]), _DATE_FORMAT).timestamp()) * 10**9
            )
        return bag.stat().st_mtime_ns
