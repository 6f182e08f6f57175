"""Looks up transforms to base_link."""

from importlib.util import find_spec
from typing import Any

from rclpy.node import Node
from rclpy.time import Time

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.frames import BASE_FRAME, find_builtin_frame
from cvae_dmp_planner.errors import UnknownFrameError
from cvae_dmp_planner.nodes.conversions.geometry import read_pose


class TransformLookup:
    """Uses tf2 where it is installed; base_link and base need none."""

    def __init__(self, node: Node) -> None:
        self._buffer: Any = None
        self._topic = node.resolve_topic_name("/tf")
        if find_spec("tf2_ros"):
            import tf2_ros

            self._buffer, self._lookup_error = tf2_ros.Buffer(), tf2_ros.TransformException
            self._listener = tf2_ros.TransformListener(self._buffer, node)

    def get_transform(self, frame: str, stamp: Any = None) -> Array:
        """Return the pose (4, 4) of `frame` in base_link at `stamp`, or the latest if that is absent or zero."""
        if (pose := find_builtin_frame(frame)) is not None:
            return pose
        if self._buffer is None:
            raise UnknownFrameError(
                f"frame {frame!r} needs tf2, which is not installed; use base_link or base"
            )
        try:
            stamped = self._buffer.lookup_transform(
                BASE_FRAME, frame.lstrip("/"), Time.from_msg(stamp) if stamp else Time()
            )
        except self._lookup_error as error:
            raise UnknownFrameError(
                f"cannot transform frame {frame!r} to base_link from {self._topic}: {error}"
            ) from None
        return read_pose(stamped.transform.translation, stamped.transform.rotation, f"frame {frame!r}")
