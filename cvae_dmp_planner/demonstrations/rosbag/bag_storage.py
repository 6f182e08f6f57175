"""The messages of a bag, however it is stored: ROS 1, mcap or sqlite3; split, compressed or never closed."""

import logging
import shutil
import sqlite3
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from cvae_dmp_planner.demonstrations.rosbag.layout import (
    METADATA_FILE,
    TASK_TOPIC,
    TEXT_TYPE,
    TRANSFORM_TYPES,
    is_bag,
    list_storage_files,
)
from cvae_dmp_planner.demonstrations.rosbag.mcap_file import McapFile
from cvae_dmp_planner.errors import DemonstrationError, PlannerError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_MESSAGES = 2_000_000  # on any topic that is read

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

_logger = logging.getLogger(__name__)


class _RosbagsFile:
    """An open ROS 1 or sqlite3 file, with the interface of `McapFile`."""

    def __init__(self, reader: rosbag1.Reader | rosbag2.Reader) -> None:
        self._reader = reader
        self.is_ros1 = isinstance(reader, rosbag1.Reader)
        self.channels = [
            (connection.topic, connection.msgtype, connection.msgcount) for connection in reader.connections
        ]

    def read_messages(self, topics: Collection[str]) -> Iterator[tuple[str, str, int, bytes]]:
        """Yield (topic, message type, arrival time in ns, serialized message)."""
        connections = [connection for connection in self._reader.connections if connection.topic in topics]
        for connection, arrival, data in self._reader.messages(connections):
            yield connection.topic, connection.msgtype, arrival, data


class Bag:
    """The open files of a bag. `types` and `counts` are by topic, for the topics that have messages."""

    def __init__(self, readers: list[McapFile | _RosbagsFile]) -> None:
        self._readers = readers
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        for topic, type_name, count in (channel for reader in readers for channel in reader.channels):
            if count:
                self.types[topic] = type_name
                self.counts[topic] += count

    @property
    def is_from_own_recorder(self) -> bool:
        """Whether this package's recorder wrote the bag. Its first message is then the task name."""
        topic = next(iter(self.types), "")
        return topic == f"/{TASK_TOPIC}" and self.types[topic] == TEXT_TYPE and self.counts[topic] == 1

    @property
    def start_time(self) -> int:
        """The arrival time of the first message, in ns."""
        first_messages = [next(reader.read_messages(self.types), None) for reader in self._readers]
        if not (times := [first[2] for first in first_messages if first]):
            raise DemonstrationError("it holds no messages")
        return int(min(times))

    def list_topics(self, *types: str) -> list[str]:
        """Return the sorted topics with one of the message `types`."""
        return sorted(topic for topic, type_name in self.types.items() if type_name in types)

    def read_messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """Yield (topic, arrival time in ns, message) for `topics`. Other topics are never decoded."""
        for topic in topics:
            if self.counts[topic] > MAX_MESSAGES:
                raise DemonstrationError(
                    f"{topic} has {self.counts[topic]:,} messages, over the limit of {MAX_MESSAGES:,}"
                )
        for reader in self._readers:
            if not any(topic in topics for topic, _, _ in reader.channels):
                continue
            is_ros1 = isinstance(reader, _RosbagsFile) and reader.is_ros1
            decode = (
                get_ros1_typestore().deserialize_ros1 if is_ros1 else get_ros2_typestore().deserialize_cdr
            )
            for topic, type_name, arrival, data in reader.read_messages(topics):
                decompressed = zstd.decompress(data) if not is_ros1 and data[:4] == _ZSTD_MAGIC else data
                yield topic, arrival, decode(decompressed, type_name)


@contextmanager
def open_bag(path: Path, warn: bool = True) -> Iterator[Bag]:
    """Open a bag file or directory. Any exception in the block becomes a DemonstrationError that names it."""
    try:
        with ExitStack() as stack:
            readers = [_open_file(file, stack) for file in _resolve_storage_files(path)]
            bag = Bag(readers)
            if any(isinstance(reader, McapFile) and not reader.has_footer for reader in readers):
                _check_unclosed(path, bag, warn)
            yield bag
    except PlannerError as error:
        raise DemonstrationError(f"{path}: {error}") from None
    except OSError as error:
        raise DemonstrationError(f"{path}: {error.strerror or error}") from None
    except Exception as error:  # the readers and their decompressors report damage with many types
        raise DemonstrationError(f"{path}: the bag is damaged, or is not a bag ({error})") from error


@cache
def get_ros2_typestore() -> Any:
    """Return the shared rosbags type store of ROS 2 messages."""
    return get_typestore(Stores.ROS2_JAZZY)


@cache
def get_ros1_typestore() -> Any:
    """Return the shared rosbags type store of ROS 1 messages, with the tf messages."""
    types = get_typestore(Stores.ROS1_NOETIC)
    for name in TRANSFORM_TYPES:
        types.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name))
    return types


def _read_metadata(directory: Path) -> dict[str, Any]:
    file = directory / METADATA_FILE
    return yaml.safe_load(file.read_bytes())["rosbag2_bagfile_information"] if file.is_file() else {}


def _check_unclosed(path: Path, bag: Bag, warn: bool) -> None:
    """Reject a truncated bag. A killed recorder leaves no metadata; reindexing counts the remaining messages."""
    actual, expected = bag.counts.total(), 0
    if path.is_dir():
        expected = _read_metadata(path).get("message_count", 0)
    elif is_bag(path.parent):
        metadata = _read_metadata(path.parent)
        if [Path(name).name for name in metadata.get("relative_file_paths", ())] == [path.name]:
            expected = metadata.get("message_count", 0)
    if actual < expected:
        raise DemonstrationError(
            f"the bag is cut short: it holds {actual:,} of the {expected:,} messages that {METADATA_FILE} lists; "
            "copy it again"
        )
    # Other recorders buffer many seconds, so their unclosed bag may end anywhere in the motion.
    if not expected and not bag.is_from_own_recorder:
        raise DemonstrationError(
            "the bag was never closed, or is cut short, so the end of the motion may be missing. Copy it again; "
            "or, if its recorder was killed, accept what is left with `ros2 bag reindex` or `mcap recover`"
        )
    if warn and not expected:
        _logger.warning("%s was never closed, or is cut short: the end of the motion may be missing", path)


def _resolve_storage_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = list_storage_files(path)
    if metadata := _read_metadata(path):
        files = [path / Path(name).name for name in metadata["relative_file_paths"]]
        if missing := [file.name for file in files if not file.exists()]:
            raise DemonstrationError(f"{METADATA_FILE} lists {', '.join(missing)}, which is missing")
    return files


def _open_file(path: Path, stack: ExitStack) -> McapFile | _RosbagsFile:
    def create_temporary_path(name: str) -> Path:
        return Path(stack.enter_context(TemporaryDirectory()), name)

    if path.suffix.lower() == ".zstd":
        with (
            zstd.open(path, "rb") as compressed,
            (path := create_temporary_path(path.stem)).open("wb") as decompressed,
        ):
            shutil.copyfileobj(compressed, decompressed)
    if path.suffix.lower() == ".mcap":
        return McapFile(stack.enter_context(path.open("rb")))
    if path.suffix.lower() == ".bag":
        return _RosbagsFile(stack.enter_context(rosbag1.Reader(path)))
    journal_paths = (path.with_name(path.name + ending) for ending in ("-wal", "-journal"))
    if journals := [file for file in journal_paths if file.exists()]:
        path = _apply_journal(path, journals, create_temporary_path(path.name))
    # rosbags puts the path into a URI unescaped, and accepts only a lower-case suffix.
    (link := create_temporary_path("bag.db3")).symlink_to(path.resolve(strict=True))
    return _RosbagsFile(stack.enter_context(rosbag2.Reader(link)))


def _apply_journal(path: Path, journals: list[Path], copy: Path) -> Path:
    """Copy the database and apply the journal of a killed recorder, which rosbags would ignore."""
    for file in (path, *journals):
        shutil.copyfile(file, copy.with_name(file.name))
    with closing(sqlite3.connect(copy)) as database:
        database.execute("PRAGMA journal_mode=DELETE")
    return copy
