"""Finds the gripper's opening in a bag: a topic of numbers, or one joint among the joint states."""

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.demonstrations.gripper_signals import (
    KNOWN_GRIPPER_JOINTS,
    RANGE_TOLERANCE,
    add_preload,
    check_gripper_scale,
    normalize_readings,
)
from cvae_dmp_planner.demonstrations.read_options import ReadOptions, format_option
from cvae_dmp_planner.demonstrations.rosbag.layout import GRIPPER_TOPIC
from cvae_dmp_planner.demonstrations.rosbag.topic_streams import Stream, Streams
from cvae_dmp_planner.demonstrations.signal_names import GRIPPER_NAME, OTHER_SIGNAL_NAME
from cvae_dmp_planner.errors import DemonstrationError

_MAX_COMMAND_DELAY = 0.25  # s after the first pose; a later first command does not give the initial opening


def read_gripper(
    streams: Streams, options: ReadOptions, times: Array, clock: Stream
) -> tuple[Array | None, bool]:
    """Return the opening (n,) and whether it was measured, as opposed to commanded.

    It runs from 0 (closed) to 1 (open), at `times` (n,) in s on the clock of `clock`.
    """
    streams.report.used_options.add("gripper_topic")
    if (chosen := _choose_stream(streams, options)) is None:
        return None, False
    stream, joint = chosen
    streams.report.used_options |= {"gripper_joint", "gripper_range"}
    stream_times, readings = stream.get_samples_on_clock(clock, streams.origin)
    if joint:
        limits = options.gripper_range or KNOWN_GRIPPER_JOINTS.get(joint)
        return np.interp(times, stream_times, normalize_readings(stream.name, readings[:, 0], limits)), True
    if options.gripper_range is None:
        check_gripper_scale(stream.name, readings)
    commands = normalize_readings(stream.name, readings[:, 0], options.gripper_range or (0.0, 1.0))
    opening = _sample_latest(commands, stream_times, times)
    is_periodic = len(commands) > 2 and commands[0] == commands[1]
    if (delay := stream_times[0] - times[0]) > _MAX_COMMAND_DELAY + (
        np.median(np.diff(stream_times)) if is_periodic else 0.0
    ):
        is_early = times < stream_times[0]
        measured = _read_measured_opening(streams, times[is_early], clock)
        opening[is_early] = (
            _infer_initial_opening(stream.name, commands, delay) if measured is None else measured
        )
    return opening, False


def read_holding(streams: Streams, times: Array, clock: Stream) -> Array | None:
    """Return whether the gripper reported contact (n,) at `times` (n,) in s, or None without such a topic."""
    if len(streams.flags) != 1:
        return None
    stream_times, flags = next(iter(streams.flags.values())).get_samples_on_clock(clock, streams.origin)
    return _sample_latest(flags[:, 0], stream_times, times)


def _sample_latest(values: Array, stream_times: Array, times: Array) -> Array:
    """Sample `values` at `times` with a zero-order hold."""
    return values[np.maximum(np.searchsorted(stream_times, times, side="right") - 1, 0)]


def _read_measured_opening(streams: Streams, times: Array, clock: Stream) -> Array | None:
    """Return the opening from the bag's gripper joint, if exactly one has a known range."""
    if len(keys := [key for key in streams.joints if key[1] in KNOWN_GRIPPER_JOINTS]) != 1:
        return None
    stream = streams.joints[keys[0]]
    stream_times, readings = stream.get_samples_on_clock(clock, streams.origin)
    return np.interp(
        times,
        stream_times,
        add_preload(normalize_readings(stream.name, readings[:, 0], KNOWN_GRIPPER_JOINTS[keys[0][1]])),
    )


def _infer_initial_opening(name: str, commands: Array, delay: float) -> float:
    """Infer the initial opening from a stream that repeats "open", or alternates closing and opening."""
    if len(commands) > 1 and commands[0] == commands[1] > 1 - RANGE_TOLERANCE:
        return float(commands[0])
    closes, opens = commands[::2], commands[1::2]
    if len(opens) and np.ptp(opens) == 0 and closes.max() < 0.5 < opens[0]:
        return float(opens[0])
    raise DemonstrationError(
        f"{name} begins {delay:.3g} s after the motion, so the gripper's initial opening is unknown. "
        f"Choose its joint with {format_option('gripper_joint')}, or omit it with {format_option('gripper_topic')} none"
    )


def _choose_stream(streams: Streams, options: ReadOptions) -> tuple[Stream, str] | None:
    """Return the gripper's stream and its joint name, which is empty for a topic of numbers."""
    topic, joint = options.gripper_topic.lstrip("/"), options.gripper_joint
    if topic == "none":
        return None
    candidates = streams.numbers | streams.joints
    keys = [key for key in candidates if topic in ("", key[0].lstrip("/")) and joint in ("", key[1])]
    if not keys and (topic or joint):
        known = "; ".join(stream.name for stream in candidates.values()) or "none"
        raise DemonstrationError(
            f"there is no gripper {joint or options.gripper_topic!r}; the candidates: {known}"
        )
    if not joint and not (topic and len(keys) == 1):
        commands = [key for key in keys if not key[1]]
        known_joints = [key for key in keys if key[1] in KNOWN_GRIPPER_JOINTS]
        moving = [
            key for key in keys if GRIPPER_NAME.search(key[1]) and np.ptp(candidates[key].values) > 1e-3
        ]
        default_keys = [key for key in commands if key[0].rpartition("/")[2] == GRIPPER_TOPIC]
        keys = default_keys or commands + (known_joints or moving) or (keys if topic else [])
        if not topic and len(keys) == 1 and not keys[0][1] and OTHER_SIGNAL_NAME.search(keys[0][0]):
            raise DemonstrationError(
                f"{keys[0][0]} does not seem to be the gripper's opening. If it is, name it with "
                f"{format_option('gripper_topic')}; the topic none omits the gripper"
            )
    if len(keys) > 1:
        raise DemonstrationError(
            f"several streams may be the gripper: {'; '.join(candidates[key].name for key in keys)}. Choose one with "
            f"{format_option('gripper_topic')} or {format_option('gripper_joint')}; the topic none omits the gripper"
        )
    return (candidates[keys[0]], keys[0][1]) if keys else None
