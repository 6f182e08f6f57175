"""Reads one mcap file: through its index, or sequentially up to the last complete record if it has none."""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

from mcap.reader import SeekingReader
from mcap.records import Channel, Header, McapRecord, Message, Schema
from mcap.stream_reader import StreamReader

from cvae_dmp_planner.errors import DemonstrationError

_MAGIC = b"\x89MCAP0\r\n"


class McapFile:
    """An open mcap file, which the caller closes. `channels` holds (topic, message type, message count)."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, name = file, Path(file.name).name
        if file.read(len(_MAGIC)) != _MAGIC:
            raise DemonstrationError(f"{name} is empty, or is not an mcap file")
        self.has_footer = file.seek(-len(_MAGIC), os.SEEK_END) > 0 and file.read() == _MAGIC
        if isinstance(header := next(self._scan_records(), None), Header) and header.profile != "ros2":
            raise DemonstrationError(f"{name} has the mcap profile {header.profile!r}, expected 'ros2'")
        self._schemas: dict[int, Schema] = {}
        self._channels: dict[int, Channel] = {}
        self._counts: Counter[int] = Counter()
        self._indexed_reader = self._read_index() if self.has_footer else None
        if self._indexed_reader is None:
            self._scan_channels()
        type_names = {schema.id: schema.name for schema in self._schemas.values()}
        self.channels = [
            (channel.topic, type_names.get(channel.schema_id, ""), self._counts[channel.id])
            for channel in self._channels.values()
        ]

    def read_messages(self, topics: Collection[str]) -> Iterator[tuple[str, str, int, bytes]]:
        """Yield (topic, message type, log time in ns, serialized message) for `topics`."""
        if self._indexed_reader:
            for schema, channel, message in self._indexed_reader.iter_messages(topics):
                yield channel.topic, schema.name if schema else "", message.log_time, message.data
            return
        selected = {
            channel_id: (topic, type_name)
            for channel_id, (topic, type_name, _) in zip(self._channels, self.channels, strict=True)
            if topic in topics
        }
        for record in self._scan_records():
            if isinstance(record, Message) and record.channel_id in selected:
                yield *selected[record.channel_id], record.log_time, record.data

    def _read_index(self) -> SeekingReader | None:
        """None if the summary lacks any of the optional sections that indexed reading needs."""
        self._file.seek(0)
        summary = (reader := SeekingReader(self._file, validate_crcs=True)).get_summary()
        if not (summary and summary.statistics and summary.statistics.channel_message_counts):
            return None
        if not (summary.chunk_indexes and summary.schemas and summary.channels):
            return None
        self._schemas, self._channels = summary.schemas, summary.channels
        self._counts.update(summary.statistics.channel_message_counts)
        return reader

    def _scan_channels(self) -> None:
        for record in self._scan_records():
            if isinstance(record, Message):
                self._counts[record.channel_id] += 1
            elif isinstance(record, Channel):
                self._channels[record.id] = record
            elif isinstance(record, Schema):
                self._schemas[record.id] = record

    def _scan_records(self) -> Iterator[McapRecord]:
        stream = cast(IO[bytes], _ExactReader(self._file))
        with suppress(*(() if self.has_footer else (EOFError,))):
            yield from StreamReader(stream, validate_crcs=True, record_size_limit=None).records


class _ExactReader:
    """Reads `file` from its start, and raises EOFError instead of returning part of a truncated record."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._remaining_bytes = file, file.seek(0, os.SEEK_END)
        file.seek(0)

    def read(self, size: int) -> bytes:
        """Return exactly `size` bytes."""
        if size > self._remaining_bytes:
            raise EOFError(f"a record needs {size} bytes, but {self._remaining_bytes} remain")
        self._remaining_bytes -= size
        return self._file.read(size)
