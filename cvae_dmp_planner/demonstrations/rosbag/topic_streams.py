"""A bag's poses, transforms, joints and numbers as arrays on one clock."""

from array import array
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.demonstrations.outliers import estimate_period
from cvae_dmp_planner.demonstrations.read_report import ReadReport
from cvae_dmp_planner.demonstrations.rosbag.bag_storage import Bag
from cvae_dmp_planner.demonstrations.rosbag.layout import (
    BOOL_TYPE,
    JOINT_STATE_TYPE,
    NUMBER_TYPES,
    TRANSFORM_TYPES,
)
from cvae_dmp_planner.demonstrations.screening import format_restored_stamps, restore_zero_stamps
from cvae_dmp_planner.errors import DemonstrationError

_MAX_REORDERING = 0.1  # s by which messages of several publishers may be out of order
_MAX_DRIFT = 0.1  # s by which transport delay alone may separate stamps and arrival times


@dataclass(frozen=True)
class Stream:
    """`values` (n, k), with header `stamps` and `arrivals` (n,) in ns. A pose's row is x y z qx qy qz qw."""

    name: str
    stamps: np.ndarray
    arrivals: np.ndarray
    values: Array
    restored_count: int = 0  # of stamps that were 0

    @property
    def has_stamps(self) -> bool:
        """Whether the stamps are set and advance."""
        return bool(self.stamps.all() and np.ptp(self.stamps) > 0)

    def restore_stamps(self) -> "Stream":
        """Repair the stamps of messages from before the clock was set, unless the arrival times can replace them."""
        stamps, count = restore_zero_stamps(self.stamps)
        if not count:
            return self
        intervals, is_zero = np.abs(np.diff(self.arrivals)), self.stamps == 0
        if intervals[is_zero[1:] | is_zero[:-1]].max() <= 10 * estimate_period(self.arrivals):
            return self
        delay = int(np.median((self.arrivals - stamps)[~is_zero]))
        arrivals = np.where(is_zero, stamps + delay, self.arrivals)
        return replace(self, stamps=stamps, arrivals=arrivals, restored_count=count)

    def report_restored_stamps(self, report: ReadReport, source: str) -> None:
        """Add a warning about `source` to `report` if stamps were repaired."""
        if self.restored_count:
            report.add_warning(f"{source}: {format_restored_stamps(self.restored_count)}")

    def get_samples(self, origin: int) -> tuple[Array, Array]:
        """Return sorted times (n,) in s from `origin` in ns on the recorder's clock, and the values.

        Stamps give the intervals more accurately than arrival times, but may be on another machine's clock.
        """
        times = self.arrivals - origin
        if self.has_stamps:
            times = self.stamps + (int(np.median(times - (self.stamps - self.stamps[0]))) - self.stamps[0])
        seconds = times / 1e9
        if len(decreasing_rows := np.flatnonzero(np.diff(seconds) < -_MAX_REORDERING)):
            jump = seconds[decreasing_rows[0]] - seconds[decreasing_rows[0] + 1]
            raise DemonstrationError(
                f"{self.name}: time runs backwards by {jump:.3g} s at message {decreasing_rows[0] + 2}"
            )
        order = np.argsort(seconds, kind="stable")
        return seconds[order], self.values[order]

    def get_samples_on_clock(self, clock: "Stream", origin: int) -> tuple[Array, Array]:
        """Like `get_samples`, but finite, and synchronized with `clock` even if its stamps are in simulated time."""
        if len(invalid_rows := np.flatnonzero(~np.isfinite(self.values).all(axis=1))):
            raise DemonstrationError(f"{self.name}: message {invalid_rows[0] + 1} holds NaN or infinity")
        arrivals = np.sort(clock.arrivals - origin) / 1e9
        clock_offsets = clock.get_samples(origin)[0] - arrivals
        if np.ptp(np.percentile(clock_offsets, [5, 95])) <= _MAX_DRIFT:
            return self.get_samples(origin)
        seconds, values = replace(self, stamps=np.zeros_like(self.stamps)).get_samples(origin)
        return seconds + np.interp(seconds, arrivals, clock_offsets), values


class Streams:
    """The streams of `topics`, read in one pass. `origin` is the time in ns at which the first message arrived.

    `poses` are keyed by (topic, frame), `transforms` by (parent, child), `joints` by (topic, joint), and
    `numbers` and `flags` by (topic, ""). The readers of the streams fill in `report`.
    """

    def __init__(self, bag: Bag, topics: Collection[str], report: ReadReport) -> None:
        self.report = report
        poses, transforms, joints, numbers, flags = (_Collector() for _ in range(5))
        for topic, arrival, message in bag.read_messages(topics):
            type_name = bag.types[topic]
            if type_name == JOINT_STATE_TYPE:
                stamp = _get_stamp(message)
                for name, position in zip(message.name, message.position.tolist(), strict=False):
                    joints.add_row((topic, name), stamp, arrival, [position])
            elif type_name in TRANSFORM_TYPES:
                for link in message.transforms:
                    frames = (_get_frame(link), link.child_frame_id.lstrip("/"))
                    transforms.add_row(frames, _get_stamp(link), arrival, _get_pose_row(link))
            elif type_name in NUMBER_TYPES:
                numbers.add_row((topic, ""), 0, arrival, [message.data])
            elif type_name == BOOL_TYPE:
                flags.add_row((topic, ""), 0, arrival, [message.data])
            else:
                poses.add_row(
                    (topic, _get_frame(message)), _get_stamp(message), arrival, _get_pose_row(message)
                )
        self.poses, self.numbers, self.flags = (
            group.build_streams("{0}") for group in (poses, numbers, flags)
        )
        self.transforms = transforms.build_streams("the transform to {1}")
        self.joints = joints.build_streams("{1} on {0}")
        groups = (self.poses, self.numbers, self.transforms, self.joints)
        self.origin = min(
            (int(stream.arrivals[0]) for group in groups for stream in group.values()), default=0
        )

    def find_largest_stream(self, topic: str) -> Stream:
        """Return the pose or joint stream of `topic` with the most messages, or else that of the transforms."""
        topic_streams = [stream for key, stream in (self.poses | self.joints).items() if key[0] == topic]
        return max(topic_streams or self.transforms.values(), key=lambda stream: len(stream.values))


class _Collector:
    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], tuple[array[int], array[float]]] = defaultdict(
            lambda: (array("q"), array("d"))
        )

    def add_row(self, key: tuple[str, str], stamp: int, arrival: int, values: list[float]) -> None:
        """Append one row to the stream `key`. Times are in ns."""
        times, numbers = self._rows[key]
        times.extend((stamp, arrival))
        numbers.extend(values)

    def build_streams(self, name: str) -> dict[tuple[str, str], Stream]:
        """Return the streams by key, each named `name.format(*key)`."""
        return {
            key: Stream(
                name.format(*key),
                np.array(times[::2]),
                np.array(times[1::2]),
                np.reshape(numbers, (len(times) // 2, -1)),
            ).restore_stamps()
            for key, (times, numbers) in self._rows.items()
        }


def _get_stamp(message: Any) -> int:
    header = getattr(message, "header", None)
    return header.stamp.sec * 10**9 + header.stamp.nanosec if header else 0


def _get_frame(message: Any) -> str:
    return message.header.frame_id.lstrip("/") if hasattr(message, "header") else ""


def _get_pose_row(message: Any) -> list[float]:
    if hasattr(message, "point"):
        return [message.point.x, message.point.y, message.point.z]
    if hasattr(message, "transform"):
        point, rotation = message.transform.translation, message.transform.rotation
    else:
        while hasattr(message, "pose"):
            message = message.pose
        point, rotation = message.position, message.orientation
    return [point.x, point.y, point.z, rotation.x, rotation.y, rotation.z, rotation.w]
