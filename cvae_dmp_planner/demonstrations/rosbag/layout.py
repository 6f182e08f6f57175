"""The files of a bag on disk, and the topics of the package's own recordings."""

import fcntl
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

METADATA_FILE = "metadata.yaml"
RENAMED_TASK_FILE = "task.txt"  # in the directory of a bag whose task was renamed
BAG_SUFFIX = re.compile(r"\.(bag|(mcap|db3)(\.zstd)?)$", re.IGNORECASE)
TABLE_SUFFIXES = (".csv", ".tsv")
HIDDEN_PREFIXES = (".", "~$", "__")  # of the auxiliary files of editors and archivers

POSE_TYPE, JOINT_STATE_TYPE, TEXT_TYPE = (
    "geometry_msgs/msg/PoseStamped",
    "sensor_msgs/msg/JointState",
    "std_msgs/msg/String",
)
BOOL_TYPE = "std_msgs/msg/Bool"
NUMBER_TYPES = ("std_msgs/msg/Float64", "std_msgs/msg/Float32")
TRANSFORM_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
POSE_TYPES = (
    POSE_TYPE,
    "geometry_msgs/msg/Pose",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "geometry_msgs/msg/TransformStamped",
    "geometry_msgs/msg/PointStamped",
    "nav_msgs/msg/Odometry",
)

TOOL_TOPIC, GRIPPER_TOPIC, HAND_TOPIC, TASK_TOPIC = "tool_pose", "gripper", "hand", "task"
HOLDING_TOPIC = "holding"
OBJECT_TOPIC = re.compile(r"(?:^|/)(objects|marks)/([^/]+)$")


def encode_task_name(task: str) -> str:
    """Return a unique directory name for `task`, with unsafe characters percent-encoded."""
    return re.sub(
        r"^[._-]|[^\w .-]", lambda unsafe: "".join(f"%{byte:02X}" for byte in unsafe[0].encode()), task
    )


def decode_task_name(directory_name: str) -> str:
    """Invert `encode_task_name`. A name that it cannot have produced is returned unchanged."""
    return (
        unquote(directory_name)
        if encode_task_name(unquote(directory_name)) == directory_name
        else directory_name
    )


def get_natural_sort_key(path: Path) -> str:
    """Return a key that orders the numbers in file names by value."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.name)


def list_storage_files(directory: Path) -> list[Path]:
    """Return the mcap, sqlite3 and ROS 1 files in `directory`, in natural order."""
    files = (
        file for file in directory.iterdir() if BAG_SUFFIX.search(file.name) and not file.name.startswith(".")
    )
    return sorted(files, key=get_natural_sort_key)


def is_bag(path: Path) -> bool:
    """Return whether `path` is a storage file or a recorder's directory, which may lack metadata."""
    if not path.is_dir():
        return bool(BAG_SUFFIX.search(path.name))
    names = [BAG_SUFFIX.sub("", file.name) for file in list_storage_files(path) if file.suffix != ".bag"]
    if (path / METADATA_FILE).is_file():
        return bool(names) or b"rosbag2_bagfile_information" in (path / METADATA_FILE).read_bytes()
    directory_name = path.resolve().name
    if not names or names not in (
        [directory_name],
        [f"{directory_name}_{part}" for part in range(len(names))],
    ):
        return False
    # A task's directory may hold a recording that has its name, among others.
    return set(_list_recording_files(path)) == {
        file for file in list_storage_files(path) if file.suffix != ".bag"
    }


def is_being_written(bag: Path) -> bool:
    """Return whether a recorder holds the lock on a file of `bag`, as it does until it closes or exits."""
    for path in list_storage_files(bag) if bag.is_dir() else ():
        try:
            with path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            if isinstance(error, BlockingIOError):
                return True
    return False


def _list_recording_files(directory: Path) -> Iterator[Path]:
    for entry in directory.iterdir():
        if entry.name.startswith(HIDDEN_PREFIXES) and not entry.name.startswith(directory.resolve().name):
            continue
        if entry.is_dir():
            yield from _list_recording_files(entry)
        elif BAG_SUFFIX.search(entry.name) or entry.suffix.lower() in TABLE_SUFFIXES:
            yield entry
