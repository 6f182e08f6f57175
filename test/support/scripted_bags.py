"""Writes one scripted motion to bags, as third-party recorders do."""

from contextlib import contextmanager

import numpy as np
from rosbags import rosbag1, rosbag2

from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.demonstrations.read_options import ReadOptions
from cvae_dmp_planner.demonstrations.rosbag.bag_storage import get_ros1_typestore, get_ros2_typestore
from cvae_dmp_planner.robot.robot_loader import get_joint_names
from cvae_dmp_planner.settings import load_settings

EPOCH = 1_700_000_000 * 10**9
JOINT_NAMES = get_joint_names()


def build_scripted_motion(seconds=2.0, rate=50):
    """Return times (n,) in s, joint positions in rad, tool positions (n, 3) in m and quaternions (n, 4)."""
    times = np.arange(round(seconds * rate) + 1) / rate
    displacement = [0.5, 0.2, -0.3, 0.1, 0.2, 0.7]
    joints = load_settings().robot.home + evaluate_minimum_jerk(times / seconds)[:, None] * displacement
    return times, joints, *ReadOptions().compute_tool_path(joints)


class MessageWriter:
    """Builds messages and writes them. Times are in s; `skew` is how far the stamps' clock is ahead."""

    def __init__(self, writer, is_ros1):
        self.writer, self.is_ros1, self.connections, self.skew = writer, is_ros1, {}, 0.0
        self.types = get_ros1_typestore() if is_ros1 else get_ros2_typestore()

    def build_message(self, type_name, *fields):
        return self.types.types[type_name.replace("/", "/msg/")](*fields)

    def build_header(self, time, frame=""):
        stamp = self.build_message(
            "builtin_interfaces/Time", *divmod(EPOCH + round((time + self.skew) * 1e9), 10**9)
        )
        return self.build_message("std_msgs/Header", *[0] * self.is_ros1, stamp, frame)

    def write(self, topic, time, message):
        type_name = message.__msgtype__
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(topic, type_name, typestore=self.types)
        serialize = self.types.serialize_ros1 if self.is_ros1 else self.types.serialize_cdr
        self.writer.write(self.connections[topic], EPOCH + round(time * 1e9), serialize(message, type_name))

    def write_poses(self, topic, times, positions, quaternions, frame="base_link", arrivals=None):
        arrivals = times if arrivals is None else arrivals
        for time, arrival, point, quaternion in zip(times, arrivals, positions, quaternions, strict=True):
            parts = (
                self.build_message("geometry_msgs/Point", *point),
                self.build_message("geometry_msgs/Quaternion", *quaternion),
            )
            pose = self.build_message("geometry_msgs/Pose", *parts)
            self.write(
                topic,
                arrival,
                self.build_message("geometry_msgs/PoseStamped", self.build_header(time, frame), pose),
            )

    def write_joints(self, times, rows, names=JOINT_NAMES, topic="/joint_states"):
        for time, row in zip(times, rows, strict=True):
            fields = (
                self.build_header(time),
                list(names),
                np.array(row, dtype=float),
                np.zeros(0),
                np.zeros(0),
            )
            self.write(topic, time, self.build_message("sensor_msgs/JointState", *fields))

    def write_transforms(self, parent, child, times, positions, quaternions, topic="/tf"):
        for time, point, quaternion in zip(times, positions, quaternions, strict=True):
            parts = (
                self.build_message("geometry_msgs/Vector3", *point),
                self.build_message("geometry_msgs/Quaternion", *quaternion),
            )
            fields = (
                self.build_header(time, parent),
                child,
                self.build_message("geometry_msgs/Transform", *parts),
            )
            link = self.build_message("geometry_msgs/TransformStamped", *fields)
            self.write(topic, time, self.build_message("tf2_msgs/TFMessage", [link]))

    def write_numbers(self, topic, times, values):
        for time, value in zip(times, values, strict=True):
            self.write(topic, time, self.build_message("std_msgs/Float64", value))

    def write_image(self, time, pixels):
        fields = self.build_header(time), "jpeg", pixels
        self.write("/camera/image", time, self.build_message("sensor_msgs/CompressedImage", *fields))


@contextmanager
def open_scripted_bag(path, storage="MCAP", compression="NONE"):
    """Yield a MessageWriter for a new bag. `storage` is MCAP, SQLITE3 or ROS1."""
    if storage == "ROS1":
        writer = rosbag1.Writer(path)
        if compression != "NONE":
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        yield MessageWriter(writer, storage == "ROS1")
