"""Read one demonstration, or any pose topics, from a bag."""

from collections.abc import Sequence
from copy import copy
from pathlib import Path

import numpy as np

from cvae_dmp_planner.core.frames import BASE_FRAME
from cvae_dmp_planner.demonstrations.arm_check import align_with_arm
from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.demonstrations.gripper_signals import preload_unless_grasping
from cvae_dmp_planner.demonstrations.read_options import ReadOptions, format_option
from cvae_dmp_planner.demonstrations.read_report import ReadReport, finish_reading
from cvae_dmp_planner.demonstrations.rosbag import layout
from cvae_dmp_planner.demonstrations.rosbag.bag_storage import Bag, open_bag
from cvae_dmp_planner.demonstrations.rosbag.frame_tree import FrameTree, create_screen
from cvae_dmp_planner.demonstrations.rosbag.gripper_opening import read_gripper, read_holding
from cvae_dmp_planner.demonstrations.rosbag.object_poses import read_objects
from cvae_dmp_planner.demonstrations.rosbag.topic_streams import Streams
from cvae_dmp_planner.demonstrations.signal_names import COMMAND_NAME, FLANGE, GRIPPER_NAME, TOOL_NAME
from cvae_dmp_planner.demonstrations.track import Track
from cvae_dmp_planner.errors import DemonstrationError
from cvae_dmp_planner.robot.gripper import TOOL_LINK
from cvae_dmp_planner.robot.robot_loader import get_joint_names
from cvae_dmp_planner.storage.files import PathLike


def read_bag(path: PathLike, options: ReadOptions | None = None) -> Demonstration:
    """Read the tool's motion from a pose topic, joint states or /tf, with the gripper and the objects."""
    options, report = options or ReadOptions(), ReadReport(path)
    recording = read_bag_file(Path(path), options, report)
    finish_reading([report], options)
    return recording


def read_bag_file(path: Path, options: ReadOptions, report: ReadReport) -> Demonstration:
    """Like `read_bag`, but fill in `report`."""
    with open_bag(path) as bag:
        streams = Streams(bag, _select_topics(bag, options), report)
        tree = FrameTree(streams, options.base_frame)
        topic = _resolve_tool_topic(bag, streams, tree, options)
        tool = _read_tool_track(bag, streams, tree, topic, options)
        if (
            bag.types.get(topic) in layout.POSE_TYPES
            and not options.pose_topic
            and not bag.is_from_own_recorder
        ):
            tool = align_with_arm(topic, tool, _compute_arm_tracks(bag, streams, options), options, report)
        gripper, is_measured = read_gripper(
            streams, options, tool.times, clock := streams.find_largest_stream(topic)
        )
        holding = None if gripper is None else read_holding(streams, tool.times, clock)
        objects = read_objects(bag, tree, options, report)
        recording = Demonstration(
            tool.positions, tool.times - tool.times[0], tool.orientations, gripper, objects, holding
        )
        return preload_unless_grasping(recording) if is_measured else recording


def read_tracks(
    path: PathLike, topics: Sequence[str], base_frame: str = "", report: ReadReport | None = None
) -> list[Track]:
    """Read pose topics in base_link, on one clock. `hand` also matches /left/hand, if that is unique."""
    with open_bag(Path(path)) as bag:
        matches = [_find_topic(name, bag.list_topics(*layout.POSE_TYPES)) for name in topics]
        streams = Streams(
            bag, {*matches, *bag.list_topics(*layout.TRANSFORM_TYPES)}, report or ReadReport(path)
        )
        tree = FrameTree(streams, base_frame)
        return [tree.read_topic_track(topic) for topic in matches]


def read_task_name(path: PathLike) -> str:
    """Return the task name that the recorder stored or a rename replaced; empty for other bags."""
    path = Path(path)
    directory = path if path.is_dir() else path.parent
    if (renamed := directory / layout.RENAMED_TASK_FILE).is_file() and layout.is_bag(directory):
        return renamed.read_text(encoding="utf-8-sig", errors="replace").strip("\r\n")
    with open_bag(path, warn=False) as bag:
        topics = _match_topics(layout.TASK_TOPIC, bag.list_topics(layout.TEXT_TYPE))
        return next((str(message.data) for _, _, message in bag.read_messages(topics)), "")


def _match_topics(name: str, topics: list[str]) -> list[str]:
    exact = [topic for topic in topics if topic.lstrip("/") == name.lstrip("/")]
    return exact or [topic for topic in topics if topic.endswith(f"/{name}")]


def _find_topic(name: str, topics: list[str]) -> str:
    if len(matches := _match_topics(name, topics)) != 1:
        problem = "several topics are" if matches else "no topic with poses is"
        raise DemonstrationError(
            f"{problem} named {name}; there are: {', '.join(matches or topics) or 'none'}"
        )
    return matches[0]


def _select_topics(bag: Bag, options: ReadOptions) -> set[str]:
    numbers = bag.list_topics(*layout.NUMBER_TYPES)
    grippers = _match_topics(options.gripper_topic or layout.GRIPPER_TOPIC, numbers) or [
        topic for topic in numbers if GRIPPER_NAME.search(topic)
    ]
    holding = _match_topics(layout.HOLDING_TOPIC, bag.list_topics(layout.BOOL_TYPE))
    return {
        *grippers,
        *holding,
        *bag.list_topics(layout.JOINT_STATE_TYPE, *layout.POSE_TYPES, *layout.TRANSFORM_TYPES),
    }


def _resolve_tool_topic(bag: Bag, streams: Streams, tree: FrameTree, options: ReadOptions) -> str:
    if options.pose_topic:
        streams.report.used_options.add("pose_topic")
        topics = bag.list_topics(*layout.POSE_TYPES, layout.JOINT_STATE_TYPE) + bag.list_topics(
            *layout.TRANSFORM_TYPES
        )
        return _find_topic(options.pose_topic, topics)
    return "" if options.tool_frame else _choose_topic(bag, streams, tree)


def _read_tool_track(bag: Bag, streams: Streams, tree: FrameTree, topic: str, options: ReadOptions) -> Track:
    if not topic or bag.types[topic] in layout.TRANSFORM_TYPES:
        return _compute_track_from_transforms(tree, options, streams.report)
    return (
        _compute_track_from_joints(streams, topic, options)
        if bag.types[topic] == layout.JOINT_STATE_TYPE
        else tree.read_topic_track(topic)
    )


def _choose_topic(bag: Bag, streams: Streams, tree: FrameTree) -> str:
    poses = [topic for topic in bag.list_topics(*layout.POSE_TYPES) if not layout.OBJECT_TOPIC.search(topic)]
    if len(tool_topics := [topic for topic in poses if topic.rpartition("/")[2] == layout.TOOL_TOPIC]) == 1:
        return tool_topics[0]
    poses = [topic for topic in poses if bag.counts[topic] > 1]
    if len(poses) == 1 and TOOL_NAME.search(poses[0]) and not COMMAND_NAME.search(poses[0]):
        return poses[0]
    arms = [topic for topic in bag.list_topics(layout.JOINT_STATE_TYPE) if _find_arm_joints(streams, topic)]
    transforms = [topic for topic in bag.list_topics(*layout.TRANSFORM_TYPES) if "static" not in topic]
    # Transforms of the tool duplicate the joint states, and other transforms may only locate a camera.
    tool_moves = tree.is_moving(TOOL_LINK) or tree.is_moving(FLANGE)
    candidates = poses + (arms or (transforms if tool_moves or not poses else []))
    if len(candidates) > 1:
        raise DemonstrationError(
            f"several topics may hold the motion: {', '.join(candidates)}; "
            f"choose one with {format_option('pose_topic')}"
        )
    if not candidates:
        contents = (
            ", ".join(f"{topic} ({type_name})" for topic, type_name in sorted(bag.types.items()))
            or "no messages"
        )
        raise DemonstrationError(
            f"there is no pose topic, /tf or joint states of the robot; it holds {contents}"
        )
    return candidates[0]


def _find_arm_joints(streams: Streams, topic: str) -> list[list[str]]:
    """Return the joint names of each arm on `topic`. They may have a prefix."""
    names = {joint for joint_topic, joint in streams.joints if joint_topic == topic}
    joint_names = get_joint_names()
    prefixes = sorted(name.removesuffix(joint_names[0]) for name in names if name.endswith(joint_names[0]))
    arms = [[prefix + joint for joint in joint_names] for prefix in prefixes]
    return [arm for arm in arms if names.issuperset(arm)]


def _compute_track_from_joints(
    streams: Streams, topic: str, options: ReadOptions, is_motion: bool = True
) -> Track:
    if len(arms := _find_arm_joints(streams, topic)) != 1:
        problem = "holds several arms" if arms else f"lacks some of {', '.join(get_joint_names())}"
        raise DemonstrationError(
            f"{topic} {problem}; choose a frame of /tf with {format_option('tool_frame')}"
        )
    joint_streams = [streams.joints[topic, name] for name in arms[0]]
    samples = [stream.get_samples(streams.origin) for stream in joint_streams]
    times = samples[0][0]
    joints = np.stack(
        [
            values[:, 0]
            if np.array_equal(times, joint_times)
            else np.interp(times, joint_times, values[:, 0])
            for joint_times, values in samples
        ],
        axis=1,
    )
    joint_streams[0].report_restored_stamps(streams.report, topic)
    screen = create_screen(times, topic, streams.report)
    screen.drop_invalid_values(joints, "joint angles")
    streams.report.set_robot(options)
    streams.report.set_frame(BASE_FRAME)
    track = Track(times, *options.compute_tool_path(np.nan_to_num(joints, posinf=0.0, neginf=0.0)))
    return screen.select_motion(track) if is_motion else track.select_rows(screen.rows)


def _compute_track_from_transforms(tree: FrameTree, options: ReadOptions, report: ReadReport) -> Track:
    report.used_options.add("tool_frame")
    frame = options.tool_frame.lstrip("/") or next(
        (name for name in (TOOL_LINK, FLANGE) if tree.is_moving(name)), ""
    )
    if not frame and len(leaves := tree.moving_leaves) != 1:
        raise DemonstrationError(
            f"choose the tool's frame with {format_option('tool_frame')}, "
            f"and the robot's with {format_option('base_frame')}; "
            f"the frames that move relative to the base: {', '.join(leaves) or 'none'}"
        )
    track = tree.read_frame_track(frame := frame or leaves[0])
    if not frame.endswith(FLANGE):
        return track
    report.set_robot(options)
    return track.attach_offset(options.robot_model.kinematics.flange_to_tool)


def _compute_arm_tracks(bag: Bag, streams: Streams, options: ReadOptions) -> dict[str, Track]:
    """Return tool tracks by topic: from each arm's joint states, or else from the transforms."""
    # They only confirm the pose topic, so their own defects are not the recording's.
    streams = copy(streams)
    streams.report = ReadReport("")
    tree = FrameTree(streams, options.base_frame)
    arms = [
        topic
        for topic in bag.list_topics(layout.JOINT_STATE_TYPE)
        if len(_find_arm_joints(streams, topic)) == 1
    ]
    if not arms and (tree.is_moving(TOOL_LINK) or tree.is_moving(FLANGE)):
        return {"/tf": _compute_track_from_transforms(tree, options, streams.report)}
    return {topic: _compute_track_from_joints(streams, topic, options, is_motion=False) for topic in arms}
