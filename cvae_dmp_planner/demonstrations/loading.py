"""Finds and reads the recordings under a path, and names their tasks."""

import logging
from collections.abc import Sequence
from pathlib import Path

from cvae_dmp_planner.demonstrations.csv.csv_reader import preview_text_file, read_table_file
from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.demonstrations.read_options import ReadOptions, format_option
from cvae_dmp_planner.demonstrations.read_report import ReadReport, finish_reading
from cvae_dmp_planner.demonstrations.rosbag.layout import (
    BAG_SUFFIX,
    HIDDEN_PREFIXES,
    TABLE_SUFFIXES,
    decode_task_name,
    get_natural_sort_key,
    is_bag,
)
from cvae_dmp_planner.errors import DemonstrationError
from cvae_dmp_planner.storage.files import PathLike

_TEXT_SUFFIXES = (".txt", ".dat")  # of tables, and of notes

_logger = logging.getLogger(__name__)


def load_demonstrations(
    path: PathLike, *more: PathLike, options: ReadOptions | None = None
) -> dict[str, list[Demonstration]]:
    """Read CSV files and bags, or directories of them, into {task: demonstrations}.

    In a directory, `reach.csv` demonstrates `reach`, and so does every recording under `reach/`. A bag
    outside such a subdirectory has the task name that it was recorded under, or else its file name.
    """
    demonstrations: dict[str, list[Demonstration]] = {}
    for task, recording, _ in read_recordings([path, *more], options or ReadOptions()):
        demonstrations.setdefault(task, []).append(recording)
    return demonstrations


def read_recordings(
    paths: Sequence[PathLike], options: ReadOptions
) -> list[tuple[str, Demonstration, ReadReport]]:
    """Return the task name, the demonstration and the report of each recording at or under `paths`."""
    results = []
    for root in paths:
        for task, file in find_recordings(Path(root), has_mapping=bool(options.columns)):
            report = ReadReport(file)
            results.append((task, read_recording(file, options, report), report))
    finish_reading([report for _, _, report in results], options)
    return results


def read_recording(path: Path, options: ReadOptions, report: ReadReport) -> Demonstration:
    """Read one table or bag, and check that it is plausible for `options.robot`."""
    if is_bag(path):
        from cvae_dmp_planner.demonstrations.rosbag.bag_reader import read_bag_file

        recording = read_bag_file(path, options, report)
    else:
        recording = read_table_file(path, options, report)
    try:
        options.check_plausibility(recording)
    except DemonstrationError as error:
        raise DemonstrationError(f"{path}: {error}") from None
    return recording


def is_recording(path: Path) -> bool:
    """Return whether `path` is a bag, or a file with the suffix of a table."""
    return is_bag(path) or (path.suffix.lower() in TABLE_SUFFIXES and not path.is_dir())


def find_recordings(root: Path, has_mapping: bool = False) -> list[tuple[str, Path]]:
    """Return (task name, path) for each recording at or under `root`. It is an error if there is none.

    With `has_mapping`, tables without a header count too.
    """
    if not root.exists():
        raise DemonstrationError(f"{root} does not exist")
    if is_bag(root) or not root.is_dir():
        return [(_resolve_task_name(root, ""), root)]
    recordings = [
        (_resolve_task_name(path, "" if path.parent == root else path.relative_to(root).parts[0]), path)
        for path in _list_recordings(root, has_mapping)
    ]
    if not recordings:
        raise DemonstrationError(f"{root} holds no CSV files or bags")
    return recordings


def _resolve_task_name(path: Path, subdirectory: str) -> str:
    if subdirectory:
        return decode_task_name(subdirectory)
    if not is_bag(path):
        return path.stem
    from cvae_dmp_planner.demonstrations.rosbag.bag_reader import read_task_name

    return read_task_name(path) or BAG_SUFFIX.sub("", path.absolute().name)


def _list_recordings(directory: Path, has_mapping: bool) -> list[Path]:
    """List recordings in natural order, without the hidden and lock files of editors and archivers."""
    recordings = []
    for entry in sorted(directory.iterdir(), key=get_natural_sort_key):
        if entry.name.startswith(HIDDEN_PREFIXES):
            continue
        if is_recording(entry):
            recordings.append(entry)
        elif entry.is_dir():
            recordings += _list_recordings(entry, has_mapping)
        elif _is_readable_table(entry, has_mapping):
            recordings.append(entry)
    return recordings


def _is_readable_table(path: Path, has_mapping: bool) -> bool:
    """Return whether a file with a generic suffix is a table to read. One that is skipped is reported."""
    suffix = path.suffix.lower()
    is_table, has_header = suffix in (".npy", ".tum"), suffix == ".tum"
    if suffix in _TEXT_SUFFIXES and path.is_file():
        is_table, has_header = preview_text_file(path)
    if is_table and not has_header and not has_mapping:
        _logger.warning(
            "skipping %s, whose columns are unknown; name them with %s", path, format_option("columns")
        )
    return is_table and (has_header or has_mapping)
