"""Writes a rosbag2 that stays readable if the writing process is killed."""

import fcntl
import os
import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from mcap.writer import CompressionType, Writer

from cvae_dmp_planner.core.frames import BASE_FRAME
from cvae_dmp_planner.demonstrations.rosbag.bag_storage import get_ros2_typestore
from cvae_dmp_planner.demonstrations.rosbag.layout import METADATA_FILE, POSE_TYPE, TASK_TOPIC, TEXT_TYPE
from cvae_dmp_planner.storage.files import write_atomically


class BagWriter:
    """Appends to an mcap file, so everything written before the last `flush` is always readable.

    The directory `path` must not exist. Times are in ns, and topics have no leading slash.
    """

    def __init__(self, path: Path, task: str, time: int) -> None:
        self.path, self._task = path, task
        path.mkdir(parents=True)
        self._file = (path / f"{path.name}.mcap").open("xb")
        self._writer = Writer(self._file, compression=CompressionType.NONE)
        self._schema_ids: dict[str, int] = {}
        self._channel_ids: dict[str, int] = {}
        self._types: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._start_time = self._end_time = time
        self._lock_file()
        try:
            self._writer.start(profile="ros2")
            # The metadata is written last, so an unfinished bag needs its name in a message.
            self.write_value(TASK_TOPIC, TEXT_TYPE, time, task)
            self.flush()
        except OSError:
            self.abort()
            shutil.rmtree(path)
            raise

    def _lock_file(self) -> None:
        """Lock the file for `is_being_written`. Some network file systems have no locks."""
        with suppress(OSError):
            fcntl.flock(self._file, fcntl.LOCK_EX)

    def write(self, topic: str, type_name: str, time: int, serialized: bytes) -> None:
        """Append a CDR-serialized message of the type `type_name`."""
        if topic not in self._channel_ids:
            self._register_topic(topic, type_name)
        self._writer.add_message(self._channel_ids[topic], time, serialized, time)
        self._counts[topic] += 1
        self._start_time, self._end_time = min(self._start_time, time), max(self._end_time, time)

    def _register_topic(self, topic: str, type_name: str) -> None:
        if type_name not in self._schema_ids:
            definition, _ = get_ros2_typestore().generate_msgdef(type_name, ros_version=2)
            self._schema_ids[type_name] = self._writer.register_schema(
                type_name, "ros2msg", definition.encode()
            )
        self._types[topic] = type_name
        self._channel_ids[topic] = self._writer.register_channel(
            f"/{topic}", "cdr", self._schema_ids[type_name], {"offered_qos_profiles": ""}
        )

    def write_value(self, topic: str, type_name: str, time: int, value: float | str) -> None:
        """Append a std_msgs message whose `data` is `value`."""
        self.write(
            topic,
            type_name,
            time,
            get_ros2_typestore().serialize_cdr(get_ros2_typestore().types[type_name](value), type_name),
        )

    def write_pose(
        self, topic: str, time: int, position: Any, quaternion: Any, header_time: int | None = None
    ) -> None:
        """Append a pose in base_link: `position` (3,) in m and an xyzw `quaternion` (4,).

        Its header has `header_time`, on the publisher's clock, or else `time`.
        """
        types = get_ros2_typestore().types
        stamp = types["builtin_interfaces/msg/Time"](
            *divmod(time if header_time is None else header_time, 10**9)
        )
        point = types["geometry_msgs/msg/Point"](*position)
        orientation = types["geometry_msgs/msg/Quaternion"](*quaternion)
        message = types[POSE_TYPE](
            types["std_msgs/msg/Header"](stamp, BASE_FRAME),
            types["geometry_msgs/msg/Pose"](point, orientation),
        )
        self.write(topic, POSE_TYPE, time, get_ros2_typestore().serialize_cdr(message, POSE_TYPE))

    def flush(self) -> None:
        """Write all appended messages to the disk."""
        self._writer.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        """Finish the mcap file, and write metadata.yaml."""
        self.flush()
        metadata = self._build_metadata()
        self._writer.add_metadata("rosbag2", {"serialized_metadata": yaml.safe_dump(metadata).strip()})
        self._writer.finish()
        self._file.close()
        with write_atomically(self.path / METADATA_FILE) as temporary_path:
            temporary_path.write_text(
                yaml.safe_dump({"rosbag2_bagfile_information": metadata}), encoding="utf-8"
            )

    def abort(self) -> None:
        """Close the file without finishing it, after a failed write."""
        with suppress(OSError):
            self._file.close()

    def _build_metadata(self) -> dict[str, Any]:
        """Version 8 of rosbag2's metadata."""

        def build_extent() -> dict[str, Any]:  # new objects each time, or YAML would write aliases
            return {
                "starting_time": {"nanoseconds_since_epoch": int(self._start_time)},
                "duration": {"nanoseconds": int(self._end_time - self._start_time)},
                "message_count": self._counts.total(),
            }

        file_name = Path(self._file.name).name
        topics = [
            {
                "topic_metadata": {
                    "name": f"/{topic}",
                    "type": type_name,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": "",
                    "type_description_hash": get_ros2_typestore().hash_rihs01(type_name),
                },
                "message_count": self._counts[topic],
            }
            for topic, type_name in self._types.items()
        ]
        return build_extent() | {
            "version": 8,
            "storage_identifier": "mcap",
            "relative_file_paths": [file_name],
            "files": [build_extent() | {"path": file_name}],
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "custom_data": {TASK_TOPIC: self._task},
            "ros_distro": "rosbags",
        }
