"""The recorder node: it connects the arm's topics and the recording services to a `Recorder`."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.clock import Clock, ClockType
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.frames import BASE_FRAME
from cvae_dmp_planner.demonstrations.rosbag import layout
from cvae_dmp_planner.errors import PlannerError
from cvae_dmp_planner.msg import NamedPose, Setpoint
from cvae_dmp_planner.nodes.configured_node import ConfiguredNode
from cvae_dmp_planner.nodes.conversions.geometry import read_pose, write_pose
from cvae_dmp_planner.nodes.qos import LATCHED_QOS
from cvae_dmp_planner.nodes.transform_lookup import TransformLookup
from cvae_dmp_planner.srv import LearnTask, ListTasks, MarkObject, StartRecording
from cvae_dmp_planner.teaching.recorder import MAX_DURATION, Recorder, RecorderState
from cvae_dmp_planner.teaching.recording_store import DATA_DIRECTORY_TOPIC, RecordingStore, list_learned_tasks
from cvae_dmp_planner.teaching.teaching_settings import RecorderSettings

FLUSH_PERIOD = 0.25  # s, the most that a crash loses
STATE_TIMEOUT = 1.0  # s
TASK_LIST_PERIOD = 2.0  # s
# Best effort matches any publisher, and the depth buffers what arrives while the disk stalls.
RECORDING_QOS = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)


class RecorderNode(ConfiguredNode):
    """Records the arm's motion, whatever commands it."""

    def __init__(self) -> None:
        super().__init__("recorder", RecorderSettings)
        self._recorder_settings = self.settings.get_section(RecorderSettings)
        self._recorder = Recorder(self._recorder_settings, self.settings.robot, self._publish_status)
        self._transforms = TransformLookup(self)
        self._tool_time, self._tool_message = -STATE_TIMEOUT, b""
        self._object_topics: set[str] = set()
        self._unresolved_topics: set[str] = set()  # of this recording, in a frame without a transform
        self._mark_publishers: dict[str, Any] = {}
        self._recorded_subscriptions: list[Any] = []
        self._subscribe(PoseStamped, layout.TOOL_TOPIC, self._handle_tool_pose)
        self._subscribe(
            JointState,
            "joint_states",
            partial(self._recorder.write_message, "joint_states", layout.JOINT_STATE_TYPE),
        )
        self._subscribe(Joy, "joy", partial(self._recorder.write_message, "joy", "sensor_msgs/msg/Joy"))
        self._subscribe(Setpoint, "setpoint", self._handle_setpoint)
        self._subscribe(PoseStamped, layout.HAND_TOPIC, partial(self._handle_pose, layout.HAND_TOPIC))
        self._status_publisher = self.create_publisher(String, "recording", LATCHED_QOS)
        self._publish_status(None)
        self.create_subscription(String, DATA_DIRECTORY_TOPIC, self._handle_data_directory, LATCHED_QOS)
        self._learn_client = self.create_client(LearnTask, "learn_task")
        self._list_client = self.create_client(ListTasks, "list_tasks")
        self._list_future: Any = None
        self._planner_tasks: list[str] = []
        self._add_logged_service(StartRecording, "start_recording", self._start_recording)
        self._add_logged_service(
            Trigger, "stop_recording", lambda *_: self._stop_recording(self._recorder_settings.learn_on_stop)
        )
        self._add_logged_service(
            Trigger, "discard_recording", lambda *_: f"discarded; it is kept as {self._recorder.discard()}"
        )
        self._add_logged_service(MarkObject, "mark_object", self._mark_object)
        # Simulated time may be slow or paused, and the bag must reach the disk regardless.
        clock = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(FLUSH_PERIOD, self._flush_recording, clock=clock)
        self.create_timer(FLUSH_PERIOD, self._subscribe_to_new_objects, clock=clock)
        self.create_timer(TASK_LIST_PERIOD, self._request_planner_tasks, clock=clock)
        self._cleanups.callback(self._finish_recording)

    def _subscribe(self, message_type: Any, topic: str, handle: Callable[[int, bytes], None]) -> None:
        """Raw bytes are exact, whereas serializing again would pad them."""

        def callback(serialized: bytes, info: dict[str, Any]) -> None:
            self._call_logged(lambda: handle(info["received_timestamp"], serialized))

        self._recorded_subscriptions.append(
            self.create_subscription(message_type, topic, callback, RECORDING_QOS, raw=True)
        )

    def _drain_subscriptions(self) -> None:
        """Handle the queued messages now. After a stall, rclpy would serve a request before most of them."""
        for subscription in self._recorded_subscriptions:
            for _ in range(RECORDING_QOS.depth):
                with subscription.handle:
                    taken = subscription.handle.take_message(subscription.msg_type, True)
                if taken is None:
                    break
                subscription.callback(*taken)

    def _add_logged_service(self, service_type: Any, name: str, handle: Callable[[Any, Any], str]) -> None:
        """An operator who pressed a button sees no response, so the result is logged too."""

        def respond(request: Any, response: Any) -> None:
            try:
                response.message = handle(request, response)
            except PlannerError as error:
                self.get_logger().warning(str(error))
                raise
            self.get_logger().info(response.message)

        self.add_service(service_type, name, respond)

    def _call_logged(self, function: Callable[[], object]) -> None:
        if error := self.call_safely(function):
            self.get_logger().warning(str(error))

    def _publish_status(self, path: Path | None) -> None:
        self._status_publisher.publish(String(data=str(path or "")))

    def _start_recording(self, request: Any, response: Any) -> str:
        if self._recorder.state is RecorderState.IDLE:
            self._drain_subscriptions()
            self._get_tool_pose()
            self._unresolved_topics.clear()
        model = self._recorder_settings.get_model_path(self.settings.planner.model)
        task, path = self._recorder.start(
            request.task_id,
            time.time_ns(),
            lambda: {*list_learned_tasks(model), *self._planner_tasks},
        )
        response.path = str(path)
        return f"recording {task} to {path}"

    def _stop_recording(self, learn: bool) -> str:
        self._drain_subscriptions()
        recording = self._recorder.stop()
        if learn and self._learn_client.service_is_ready():
            # The planner logs the result.
            self._learn_client.call_async(LearnTask.Request(recordings=[str(recording.path)]))
        elif learn:
            self.get_logger().warning("no planner is running; call learn_task once one is")
        topics = ", ".join(sorted(self._unresolved_topics))
        result = f"saved {recording.duration:.1f} s as {recording.path}"
        return "; ".join([result + (topics and f", without a known frame for {topics}"), *recording.warnings])

    def _finish_recording(self) -> None:
        if self._recorder.state is RecorderState.RECORDING:
            self._call_logged(lambda: self.get_logger().info(self._stop_recording(learn=False)))

    def _flush_recording(self) -> None:
        self._call_logged(self._recorder.flush)
        if self._recorder.is_overlong:
            self.get_logger().warning(f"the recording has reached the limit of {MAX_DURATION:g} s")
            self._finish_recording()

    def _mark_object(self, request: Any, response: Any) -> str:
        now = self.get_clock().now()
        name, pose = self._recorder.mark_object(request.name, self._get_tool_pose(), time.time_ns())
        if name not in self._mark_publishers:
            self._mark_publishers[name] = self.create_publisher(PoseStamped, f"marks/{name}", LATCHED_QOS)
        message = PoseStamped(header=Header(stamp=now.to_msg(), frame_id=BASE_FRAME), pose=write_pose(pose))
        self._mark_publishers[name].publish(message)
        response.object = NamedPose(name=name, pose=message)
        return "marked {} at ({:.3f}, {:.3f}, {:.3f})".format(name, *pose[:3, 3])

    def _handle_data_directory(self, address: Any) -> None:
        """The planner learns, searches and renames in its own directory, so recordings belong there."""
        self._recorder.store = RecordingStore.from_address(address.data) or self._recorder.store

    def _request_planner_tasks(self) -> None:
        """A planner that was already running may have another model than this node's parameters name."""

        def store_tasks(future: Any) -> None:
            self._planner_tasks = list(future.result().task_ids)

        needs_name = not self._recorder.task and self._recorder.state is RecorderState.IDLE
        if needs_name and self._list_client.service_is_ready():
            self._list_client.remove_pending_request(self._list_future)
            self._list_future = self._list_client.call_async(ListTasks.Request())
            self._list_future.add_done_callback(store_tasks)

    def _get_tool_pose(self) -> Array:
        if not self._tool_message or time.monotonic() - self._tool_time > STATE_TIMEOUT:
            raise PlannerError(
                f"no message on tool_pose within {STATE_TIMEOUT:g} s; is the executor running?"
            )
        pose = deserialize_message(self._tool_message, PoseStamped).pose
        return read_pose(pose.position, pose.orientation, "the tool")

    def _handle_tool_pose(self, stamp: int, serialized: bytes) -> None:
        self._tool_time, self._tool_message = time.monotonic(), serialized
        self._recorder.write_message(layout.TOOL_TOPIC, layout.POSE_TYPE, stamp, serialized)

    def _handle_setpoint(self, stamp: int, serialized: bytes) -> None:
        if self._recorder.state is RecorderState.RECORDING:
            setpoint = deserialize_message(serialized, Setpoint)
            # The commanded opening, since replaying the measured one would apply no force.
            self._recorder.write_gripper(stamp, setpoint.gripper, setpoint.holding)

    def _handle_pose(self, topic: str, stamp: int, serialized: bytes) -> None:
        """The bag holds no transforms, so a camera's frame is resolved now."""
        if self._recorder.state is RecorderState.IDLE:
            return
        message = deserialize_message(serialized, PoseStamped)
        if message.header.frame_id not in ("", BASE_FRAME):
            try:
                pose = read_pose(message.pose.position, message.pose.orientation, topic)
                pose = self._transforms.get_transform(message.header.frame_id) @ pose
            except PlannerError as error:
                self._unresolved_topics.add(topic)
                self.get_logger().warning(
                    f"{topic} is recorded untransformed: {error}", throttle_duration_sec=10.0
                )
            else:
                header_stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
                self._recorder.write_pose(topic, stamp, pose, header_stamp)
                return
        self._recorder.write_message(topic, layout.POSE_TYPE, stamp, serialized)

    def _subscribe_to_new_objects(self) -> None:
        prefix = self.resolve_topic_name("objects") + "/"
        for topic, types in self.get_topic_names_and_types():
            if topic.startswith(prefix) and layout.POSE_TYPE in types and topic not in self._object_topics:
                self._object_topics.add(topic)
                self._subscribe(
                    PoseStamped, topic, partial(self._handle_pose, f"objects/{topic.removeprefix(prefix)}")
                )
