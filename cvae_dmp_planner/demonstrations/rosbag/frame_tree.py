"""Transforms a bag's poses to base_link, using the bag's own transforms."""

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.frames import BASE_FRAME, BUILTIN_FRAME_POSES, CONTROLLER_FRAME
from cvae_dmp_planner.demonstrations.read_options import format_option
from cvae_dmp_planner.demonstrations.read_report import ReadReport
from cvae_dmp_planner.demonstrations.rosbag.topic_streams import Stream, Streams
from cvae_dmp_planner.demonstrations.screening import SampleScreen
from cvae_dmp_planner.demonstrations.track import Track
from cvae_dmp_planner.errors import DemonstrationError
from cvae_dmp_planner.robot.poses import invert_pose, quaternion_of


def create_screen(times: Array, source: str, report: ReadReport) -> SampleScreen:
    """Return a screen for the messages of `source` at `times` (n,) in s."""
    return SampleScreen(times, report, lambda row: f"message {row + 1}", source)


class FrameTree:
    """The transforms of a bag. `base_frame` names the frame that corresponds to base_link."""

    def __init__(self, streams: Streams, base_frame: str = "") -> None:
        self._streams, self._base = streams, base_frame.lstrip("/") or BASE_FRAME
        self._links = {child: (parent, stream) for (parent, child), stream in streams.transforms.items()}
        self._tracks: dict[tuple[int, bool], Track] = {}
        # A UR driver's transforms may begin at the controller's frame, whose pose in base_link is known.
        has_base = self._base in {name for frames in streams.transforms for name in frames}
        if not base_frame and not has_base and CONTROLLER_FRAME not in self._links:
            pose = BUILTIN_FRAME_POSES[CONTROLLER_FRAME]
            row, stamps = np.r_[pose[:3, 3], quaternion_of(pose)], np.zeros(1, dtype=np.int64)
            self._links[CONTROLLER_FRAME] = BASE_FRAME, Stream(CONTROLLER_FRAME, stamps, stamps, row[None])

    @property
    def moving_leaves(self) -> list[str]:
        """The sorted frames without children that move relative to the base."""
        parents = {parent for parent, _ in self._links.values()}
        return sorted(frame for frame in self._links if frame not in parents and self.is_moving(frame))

    def is_moving(self, frame: str) -> bool:
        """Return whether any transform between `frame` and the base changes."""
        return any(np.ptp(link.values, axis=0).any() for link, _ in self._find_chain(frame) or ())

    def read_frame_track(self, frame: str) -> Track:
        """Return the poses of `frame`, at the times of its most frequently published moving transform."""
        if frame not in self._links:
            raise DemonstrationError(
                f"there is no frame {frame!r}; the frames are {', '.join(sorted(self._links))}"
            )
        if not (chain := self._find_chain(frame)):
            raise self._build_unlinked_error(frame)
        fastest = max(
            (link for link, _ in chain),
            key=lambda link: (np.ptp(link.values, axis=0).any(), len(link.values)),
        )
        times = self._read_stream(fastest, is_motion=True).times
        poses = self._compute_base_poses(frame, times)
        self._streams.report.set_frame(self._base)
        return Track(times, poses[:, :3, 3], quaternion_of(poses))

    def read_topic_track(self, topic: str, is_motion: bool = True) -> Track:
        """Return the valid poses of `topic` in the base frame, even if its frame_id changes between messages.

        Unless `is_motion`, it is an object's, of which any part may be missing.
        """
        report = self._streams.report
        streams = {frame: stream for (name, frame), stream in self._streams.poses.items() if name == topic}
        # A message that was never filled in has no frame either.
        if len(streams) > 1 and "" in streams and not streams[""].values[:, :3].any():
            report.add_warning(
                f"{topic}: dropped {len(streams.pop('').values)} of its messages, which are empty"
            )
        parts = [
            self._transform_to_base(self._read_stream(stream, is_motion and len(streams) == 1), frame)
            for frame, stream in streams.items()
        ]
        times = np.concatenate([part.times for part in parts])
        orientations = [part.orientations for part in parts if part.orientations is not None]
        track = Track(
            times,
            np.concatenate([part.positions for part in parts]),
            np.concatenate(orientations) if len(orientations) == len(parts) else None,
        ).select_rows(np.argsort(times, kind="stable"))
        if is_motion and any(streams):
            report.set_frame(" and ".join(filter(None, streams)))
        return (
            create_screen(track.times, topic, report).select_motion(track)
            if is_motion and len(parts) > 1
            else track
        )

    def _read_stream(self, stream: Stream, is_motion: bool) -> Track:
        """Return the valid poses of `stream` in its own frame, where a placeholder is still all zeros."""
        if (key := (id(stream), is_motion)) in self._tracks:
            return self._tracks[key]
        times, rows = stream.get_samples(self._streams.origin)
        stream.report_restored_stamps(self._streams.report, stream.name)
        # Position-only trackers often publish an all-zero quaternion.
        track = Track(times, rows[:, :3], rows[:, 3:] if np.nan_to_num(rows[:, 3:]).any() else None)
        screen = create_screen(times, stream.name, self._streams.report)
        if is_motion:
            track = screen.select_motion(track)
        else:
            screen.drop_invalid_poses(track.positions, track.orientations)
            screen.drop_excursions(track.positions, track.orientations, must_return=False)
            track = track.select_rows(screen.rows)
        self._tracks[key] = self._tracks[id(stream), False] = track
        return track

    def _transform_to_base(self, track: Track, frame: str) -> Track:
        if frame == self._base:
            self._streams.report.used_options.add("base_frame")
            return track
        return track.change_frame(self._compute_base_poses(frame, track.times))

    def _compute_base_poses(self, frame: str, times: Array) -> Array:
        chain = self._find_chain(frame)
        if chain is None and frame not in BUILTIN_FRAME_POSES:
            raise self._build_unlinked_error(frame)
        poses = np.tile(BUILTIN_FRAME_POSES[frame] if chain is None else np.eye(4), (len(times), 1, 1))
        for link, is_upward in chain or ():
            self._streams.report.used_options.add("base_frame")
            step = self._read_stream(link, is_motion=False).interpolate(times).build_poses()
            poses = (step if is_upward else invert_pose(step)) @ poses
        return poses

    def _find_chain(self, frame: str) -> list[tuple[Stream, bool]] | None:
        """Return the transforms from `frame` to the base, each with whether it leads from child to parent."""
        frame_ancestors, base_ancestors = self._list_ancestors(frame), self._list_ancestors(self._base)
        if (common := next((name for name in frame_ancestors if name in base_ancestors), None)) is None:
            return None
        return [(self._links[name][1], True) for name in frame_ancestors[: frame_ancestors.index(common)]] + [
            (self._links[name][1], False) for name in reversed(base_ancestors[: base_ancestors.index(common)])
        ]

    def _list_ancestors(self, frame: str) -> list[str]:
        chain = [frame]
        while chain[-1] in self._links and self._links[chain[-1]][0] not in chain:
            chain.append(self._links[chain[-1]][0])
        return chain

    def _build_unlinked_error(self, frame: str) -> DemonstrationError:
        return DemonstrationError(
            f"no transform in the bag links frame {frame!r} to {self._base}; record /tf and /tf_static too, or "
            f"name the robot's base with {format_option('base_frame')}, such as {self._list_ancestors(frame)[-1]}"
        )
