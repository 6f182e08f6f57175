"""The recorder's state machine: idle, or writing one bag."""

import math
import re
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.demonstrations.demonstration import DURATION_RANGE, Demonstration
from cvae_dmp_planner.demonstrations.read_options import ReadOptions
from cvae_dmp_planner.demonstrations.read_report import ReadReport
from cvae_dmp_planner.demonstrations.rosbag import layout
from cvae_dmp_planner.demonstrations.rosbag.bag_reader import read_bag_file
from cvae_dmp_planner.demonstrations.rosbag.bag_storage import get_ros2_typestore
from cvae_dmp_planner.demonstrations.rosbag.bag_writer import BagWriter
from cvae_dmp_planner.demonstrations.screening import MAX_GAP
from cvae_dmp_planner.errors import DemonstrationError, InvalidRequestError, PlannerError
from cvae_dmp_planner.robot.poses import pose_from_rpy, quaternion_of
from cvae_dmp_planner.settings import RobotSettings
from cvae_dmp_planner.teaching.recording_store import RecordingStore, check_storable_name
from cvae_dmp_planner.teaching.teaching_settings import RecorderSettings

MAX_DURATION = DURATION_RANGE[1] - 10  # s, so that the bag can still be learned
MAX_OBJECT_NAME_LENGTH = 64


class RecorderState(Enum):
    """Whether a bag is open."""

    IDLE = auto()
    RECORDING = auto()


@dataclass(frozen=True)
class Recording:
    """A finished bag at `path`, of `duration` s, with the `warnings` of reading it."""

    path: Path
    duration: float
    warnings: tuple[str, ...] = ()


class Recorder:
    """Writes messages to a bag between `start` and `stop`, and ignores them otherwise. Stamps are in ns
    of system time, like the middleware's arrival times, and never of simulated time.

    `on_change` receives the path of the open bag, or None, whenever the state changes.
    """

    def __init__(
        self,
        settings: RecorderSettings,
        robot: RobotSettings,
        on_change: Callable[[Path | None], object],
        get_time: Callable[[], float] = time.monotonic,
    ) -> None:
        self.store = RecordingStore(settings.directory)
        self.task = settings.task and check_storable_name(settings.task)
        self._object_names = [_check_object_name(name.strip()) for name in settings.marked_objects.split(",")]
        self._options, self._on_change, self._get_time = ReadOptions(robot=robot), on_change, get_time
        self._bag: BagWriter | None = None
        self._start_time = self._tool_time = self._longest_silence = 0.0
        self._failure: tuple[Path, str] | None = None  # of a write, until a stop or a discard has reported it
        self._last_holding: bool | None = None
        self._marks: dict[str, Array] = {}
        self._next_name_index = 0
        get_ros2_typestore()  # Loading it on demand would miss the start of the first recording.

    @property
    def state(self) -> RecorderState:
        """The current state."""
        return RecorderState.RECORDING if self._bag else RecorderState.IDLE

    @property
    def is_overlong(self) -> bool:
        """Whether the open recording has exceeded MAX_DURATION, and must be stopped."""
        return self._bag is not None and self._get_time() - self._start_time > MAX_DURATION

    def start(
        self, task: str, stamp: int, list_learned_tasks: Callable[[], Collection[str]]
    ) -> tuple[str, Path]:
        """Open a bag, and return its task and path. An empty `task` means the last named one, or a new name."""
        if self._bag:
            raise InvalidRequestError(f"already recording {self._bag.path}; stop or discard that first")
        name = task or self.task or self.store.find_unused_task_name(list_learned_tasks())
        path = self.store.find_unused_bag_path(name)
        try:
            self._bag = BagWriter(path, name, stamp)
        except OSError as error:
            raise PlannerError(f"cannot create {path}: {error.strerror}") from None
        self.task, self._start_time = task or self.task, self._get_time()
        self._tool_time, self._longest_silence, self._failure = self._start_time, 0.0, None
        self._on_change(path)
        for object_name, pose in self._marks.items():
            self.write_pose(f"marks/{object_name}", stamp, pose)
        return name, path

    def stop(self) -> Recording:
        """Close the bag. One that cannot be learned is set aside, with a DemonstrationError."""
        if failure := self._take_failure():
            raise PlannerError(failure[1])
        self._note_tool_message()
        report = ReadReport(path := self._close_bag())
        try:
            self._check_continuity(demonstration := read_bag_file(path, ReadOptions(), report))
            self._options.check_plausibility(demonstration)
        except DemonstrationError as error:
            cause = str(error).removeprefix(f"{path}: ")
            raise DemonstrationError(f"{cause}; set aside as {self._set_aside(path)}") from None
        # The motion may have moved the objects, so a mark is valid for one recording.
        self._marks, self._next_name_index = {}, 0
        return Recording(path, demonstration.duration, tuple(report.warnings))

    def discard(self) -> Path:
        """Close the bag, move it out of its task, and return its new path."""
        failure = self._take_failure()
        return self._set_aside(failure[0] if failure else self._close_bag())

    def mark_object(self, name: str, tool_pose: Array, stamp: int) -> tuple[str, Array]:
        """Mark an upright object at `tool_pose` (4, 4) in the open or next recording; return its name and pose.

        An empty `name` selects the next of marked_objects.
        """
        if not name:
            name = self._object_names[self._next_name_index]
            self._next_name_index = (self._next_name_index + 1) % len(self._object_names)
        # The fingers open along y, which stays level whether the tool approaches from above or from the side.
        yaw = math.atan2(tool_pose[0, 1], -tool_pose[1, 1])
        self._marks[_check_object_name(name)] = pose = pose_from_rpy(tool_pose[:3, 3], (0.0, 0.0, yaw))
        self.write_pose(f"marks/{name}", stamp, pose)
        return name, pose

    def write_message(self, topic: str, type_name: str, stamp: int, serialized: bytes) -> None:
        """Write a message in its CDR encoding."""
        if topic == layout.TOOL_TOPIC:
            self._note_tool_message()
        self._write(BagWriter.write, topic, type_name, stamp, serialized)

    def write_pose(self, topic: str, stamp: int, pose: Array, header_stamp: int | None = None) -> None:
        """Write `pose` (4, 4) in base_link, with its publisher's `header_stamp` if it has one."""
        if topic == layout.TOOL_TOPIC:
            self._note_tool_message()
        self._write(BagWriter.write_pose, topic, stamp, pose[:3, 3], quaternion_of(pose), header_stamp)

    def write_gripper(self, stamp: int, opening: float, holding: bool) -> None:
        """Write the commanded `opening` from 0 to 1, and `holding` when it changes."""
        self._write(BagWriter.write_value, layout.GRIPPER_TOPIC, layout.NUMBER_TYPES[0], stamp, opening)
        if self._bag and holding != self._last_holding:
            self._last_holding = holding
            self._write(BagWriter.write_value, layout.HOLDING_TOPIC, layout.BOOL_TYPE, stamp, holding)

    def flush(self) -> None:
        """Make the messages so far survive a crash."""
        self._write(BagWriter.flush)

    def _take_failure(self) -> tuple[Path, str] | None:
        failure, self._failure = self._failure, None
        return failure

    def _note_tool_message(self) -> None:
        now = self._get_time()
        self._tool_time, self._longest_silence = now, max(self._longest_silence, now - self._tool_time)

    def _check_continuity(self, demonstration: Demonstration) -> None:
        """The tool's poses are periodic, so a gap is a loss even if the tool is in the same place after it."""
        assert demonstration.times is not None
        missing = float(np.diff(demonstration.times).max())
        # Messages that were only queued are all there. Those lost at an end leave no gap, but a shorter recording.
        if self._longest_silence > MAX_GAP:
            missing = max(missing, self._tool_time - self._start_time - demonstration.duration)
        if missing > MAX_GAP:
            raise DemonstrationError(
                f"{missing:.1f} s of {layout.TOOL_TOPIC} are missing, because the recorder or the executor stalled; "
                "record it again"
            )

    def _set_aside(self, path: Path) -> Path:
        try:
            return self.store.discard(path)
        except OSError as error:
            raise PlannerError(f"cannot move {path} aside: {error.strerror}") from None

    def _close_bag(self) -> Path:
        if (bag := self._bag) is None:
            raise InvalidRequestError("nothing is being recorded")
        self._write(BagWriter.close)
        self._enter_idle()
        return bag.path

    def _enter_idle(self) -> None:
        self._bag = self._last_holding = None
        self._on_change(None)

    def _write(self, method: Callable[..., None], *arguments: Any) -> None:
        if (bag := self._bag) is None:
            return
        try:
            method(bag, *arguments)
        except OSError as error:
            bag.abort()
            self._enter_idle()
            message = f"the recording has ended: {error.strerror}. {bag.path} holds it up to then"
            self._failure = bag.path, message
            raise PlannerError(message) from None


def _check_object_name(name: str) -> str:
    if len(name) > MAX_OBJECT_NAME_LENGTH or not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name):
        raise InvalidRequestError(
            f"an object name is part of a topic name, so it must have up to {MAX_OBJECT_NAME_LENGTH} letters, "
            f"digits and single underscores, starting with a letter; not {name[:80]!r}"
        )
    return name
