"""Converts a table's columns to a demonstration in base_link, without its invalid samples."""

import re

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.frames import BASE_FRAME, BUILTIN_FRAME_POSES, CONTROLLER_FRAME
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.demonstrations.arm_check import align_with_arm, get_mounting
from cvae_dmp_planner.demonstrations.csv.cell_parsing import parse_numbers
from cvae_dmp_planner.demonstrations.csv.columns import ColumnLayout, format_titles, get_gripper_joint
from cvae_dmp_planner.demonstrations.csv.pose_parsing import (
    parse_angles,
    parse_object,
    parse_orientations,
    parse_positions,
)
from cvae_dmp_planner.demonstrations.csv.table import Table
from cvae_dmp_planner.demonstrations.csv.time_parsing import is_time_like, parse_times
from cvae_dmp_planner.demonstrations.csv.titles import Column
from cvae_dmp_planner.demonstrations.demonstration import UNTIMED_DURATION, Demonstration
from cvae_dmp_planner.demonstrations.gripper_signals import (
    KNOWN_GRIPPER_JOINTS,
    check_gripper_scale,
    normalize_readings,
    preload_unless_grasping,
)
from cvae_dmp_planner.demonstrations.outliers import estimate_period
from cvae_dmp_planner.demonstrations.read_options import ReadOptions, format_option
from cvae_dmp_planner.demonstrations.read_report import ReadReport
from cvae_dmp_planner.demonstrations.screening import SampleScreen
from cvae_dmp_planner.demonstrations.signal_names import FLANGE
from cvae_dmp_planner.demonstrations.track import Track
from cvae_dmp_planner.errors import DemonstrationError

_TRANSFORM_PATH = re.compile(r"(?:^|/)tf/(.+)/[^/]+")  # PlotJuggler's /tf/PARENT/CHILD
_MAX_REORDERING = 0.1  # s by which the stamps of several publishers may be out of order


class TableConversion:
    """Reads the channels that `layout` assigns in `table`."""

    def __init__(self, table: Table, layout: ColumnLayout, options: ReadOptions, report: ReadReport) -> None:
        self._all_rows, self._layout, self._options, self._report = table, layout, options, report
        report.used_options |= layout.used_options
        self._check_ignored_columns()
        self._tool_frame, rows = self._select_tool_rows()
        self._table, self._source_rows = table.select_rows(rows), rows

    def build_demonstration(self) -> Demonstration:
        """Parse, screen and transform every channel."""
        layout, table = self._layout, self._table
        if layout.clocks:
            times = parse_times(table, layout.clocks, self._report)
        else:
            times = np.linspace(0.0, UNTIMED_DURATION, len(table.line_numbers))
        screen = SampleScreen(times, self._report, table.locate_row)
        tool = self._read_pose_track(screen) if layout.tool.position else self._read_joint_track(screen)
        rows, frame_pose = screen.rows, self._resolve_frame(screen.rows)
        if layout.tool.position:
            tool = self._convert_to_tool(self._change_frame(tool, frame_pose), times)
        if not layout.clocks and len(rows) <= rows[-1] - rows[0]:
            # Without times, the rows must stay evenly spaced.
            rows = np.arange(rows[0], rows[-1] + 1)
            tool = tool.interpolate(times[rows])
        elif (
            layout.clocks
            and layout.clocks[0][0].name == "stamp"
            and np.diff(tool.times).min(initial=0) > -_MAX_REORDERING
        ):
            order = np.argsort(tool.times, kind="stable")
            tool, rows = tool.select_rows(order), rows[order]
        gripper = self._read_gripper(layout.gripper, rows) if layout.gripper else None
        holding = self._read_state(layout.holding, rows) if layout.holding else None
        objects = self._read_objects(estimate_period(times), frame_pose)
        try:
            recording = Demonstration(
                tool.positions,
                tool.times if layout.clocks else None,
                tool.orientations,
                gripper,
                objects,
                holding,
            )
        except DemonstrationError as error:
            message = re.sub(r"\brow (\d+)", lambda row: table.locate_row(rows[int(row[1]) - 1]), str(error))
            raise DemonstrationError(message) from None
        is_measured = layout.gripper and get_gripper_joint(layout.gripper) and not self._options.gripper_range
        return preload_unless_grasping(recording) if is_measured else recording

    def _check_ignored_columns(self) -> None:
        for column in () if self._layout.clocks else self._layout.ignored:
            if is_time_like(self._all_rows.columns[column.index], column.name in ("", "#")):
                raise DemonstrationError(
                    f"there is no time, but column {column.title or column.index + 1!r} increases like "
                    "one. If it is the time, name it t, with its unit as in 't [ms]'; otherwise remove it"
                )
        if titles := [column.title for column in self._layout.ignored if column.name not in ("", "#")]:
            self._report.add_warning(f"ignoring column {format_titles(titles)}")

    def _select_tool_rows(self) -> tuple[str, np.ndarray]:
        """Return the tool's frame, and its rows. An export of several topics or frames has the others' rows too."""
        layout, table, options = self._layout, self._all_rows, self._options
        rows, frame = np.arange(len(table.line_numbers)), layout.label
        if "/" in layout.motion[0].title:
            has_value = list(
                map(any, zip(*(table.columns[column.index] for column in layout.motion), strict=True))
            )
            rows = np.flatnonzero(has_value) if any(has_value) else rows
        if layout.child_frame:
            frames = np.array([cell.strip(' "/') for cell in table.columns[layout.child_frame.index]])[rows]
            names, frame = np.unique(frames).tolist(), options.tool_frame.lstrip("/")
            if frame in names:
                self._report.used_options.add("tool_frame")
                return frame, rows[frames == frame]
            if len(names) > 1:
                raise DemonstrationError(
                    f"the rows hold several frames: {format_titles(names)}; "
                    f"choose one with {format_option('tool_frame')}"
                )
            frame = names[0]
        return frame, rows

    def _read_pose_track(self, screen: SampleScreen) -> Track:
        layout, table = self._layout, self._table
        if not layout.partner:
            positions = parse_positions(table, layout.tool.position)
            return screen.select_motion(
                Track(screen.times, positions, parse_orientations(table, layout.tool.orientation))
            )
        paths = [parse_positions(table, columns) for columns in (layout.partner, layout.tool.position)]
        for path in paths:
            screen.drop_invalid_poses(path, None)
        for path in paths:
            screen.drop_excursions(path, None)
        screen.check_completeness()
        return Track(screen.times, np.hstack(paths), None).select_rows(screen.rows)

    def _read_joint_track(self, screen: SampleScreen) -> Track:
        arm, options = self._layout.arm, self._options
        assert arm is not None
        if not arm.identifies_arm and not options.names_robot:
            raise DemonstrationError(
                f"columns {arm.joints[0].title!r} to {arm.joints[-1].title!r} are the joints of an unknown arm. Name "
                f"it with {format_option('robot')}, such as ur10; or, to learn the angles as they are, call them "
                f"x1 to x{len(arm.joints)} in the header or with {format_option('columns')}"
            )
        joints = parse_angles(self._table, arm.joints)
        screen.drop_invalid_values(joints, "joint angles")
        self._report.set_robot(options)
        return screen.select_motion(Track(screen.times, *options.compute_tool_path(np.nan_to_num(joints))))

    def _convert_to_tool(self, track: Track, times: Array) -> Track:
        """Move a flange's or a controller's pose to the fingertips, and compare it with any joints."""
        layout, options = self._layout, self._options
        if track.positions.shape[1] != 3:
            return track
        if self._tool_frame.endswith(FLANGE) and track.orientations is not None:
            self._report.set_robot(options)
            track = track.attach_offset(options.robot_model.kinematics.flange_to_tool)
        if layout.arm and (arm := self._read_reference_arm(layout.arm.joints, times)):
            return align_with_arm(layout.label, track, {layout.arm.label: arm}, options, self._report)
        if layout.tool.position[0].is_controller_pose and track.orientations is not None:
            return track.attach_offset(get_mounting(options))
        return track

    def _read_reference_arm(self, columns: list[Column], times: Array) -> Track | None:
        """The joints may be in other rows than the pose, so they get times by their row indices."""
        if not any(self._all_rows.columns[columns[0].index]):
            return None
        joints = parse_angles(self._all_rows, columns)
        rows = np.flatnonzero(np.isfinite(joints).all(axis=1) & joints.any(axis=1))
        if not len(rows):
            return None
        return Track(
            np.interp(rows, self._source_rows, times), *self._options.compute_tool_path(joints[rows])
        )

    def _resolve_frame(self, rows: np.ndarray) -> Array | None:
        """Return the pose (4, 4) of the table's frame in base_link, or None if they are the same."""
        layout, given = self._layout, self._options.base_frame.lstrip("/")
        if not layout.tool.position:
            self._report.set_frame(BASE_FRAME)
            if not layout.objects:
                return None
        frame = self._find_frame(rows) if layout.tool.position else ""
        is_known = frame in BUILTIN_FRAME_POSES
        if frame and given != frame and (not is_known or (given and given in BUILTIN_FRAME_POSES)):
            problem = f"but {format_option('base_frame')} is {given!r}" if given else "which is unknown"
            raise DemonstrationError(
                f"the poses are in frame {frame!r}, {problem}. If that frame is at the robot's base, name it with "
                f"{format_option('base_frame')}; otherwise transform the poses to {BASE_FRAME}"
            )
        if given and frame in ("", given):
            self._report.used_options.add("base_frame")
        if frame := frame or given:
            self._report.set_frame(frame)
        return BUILTIN_FRAME_POSES[frame] if frame == CONTROLLER_FRAME else None

    def _find_frame(self, rows: np.ndarray) -> str:
        """Return the frame that the table names for its poses; otherwise empty."""
        layout = self._layout
        # A column called `frame` usually counts the rows, but may hold a name.
        candidates = [layout.frame, *(column for column in layout.ignored if column.title.lower() == "frame")]
        if column := next(filter(None, candidates), None):
            cells = self._table.columns[column.index]
            frames = sorted({cells[row].strip(" \"'/") for row in rows.tolist()} - {""})
            frames = [] if np.isfinite(parse_numbers(frames)).all() else frames
            if len(frames) > 1:
                raise DemonstrationError(
                    f"column {column.title!r} names several frames: {format_titles(frames)}"
                )
            if len(frames) == 1:
                return frames[0]
        if layout.tool.position[0].is_controller_pose:
            return CONTROLLER_FRAME
        return match[1] if (match := _TRANSFORM_PATH.search(layout.label)) else ""

    def _change_frame(self, track: Track, frame_pose: Array | None) -> Track:
        if frame_pose is None:
            return track
        if (dimensions := track.positions.shape[1]) != 3:
            raise DemonstrationError(f"frame {CONTROLLER_FRAME!r} needs 3-D positions, not {dimensions}-D")
        return track.change_frame(frame_pose)

    def _read_objects(self, period: float, frame_pose: Array | None) -> dict[str, Waypoint]:
        objects = {}
        for name, pose in self._layout.objects.items():
            if name in self._options.ignored_objects:
                self._report.omitted_objects.add(name)
            elif track := parse_object(self._all_rows, name, pose, period, self._report):
                track = self._change_frame(track, frame_pose)
                objects[name] = Waypoint(
                    track.positions[0], None if track.orientations is None else track.orientations[0]
                )
        return objects

    def _read_state(self, column: Column, rows: np.ndarray) -> Array:
        """Return the value of `column` at `rows`. In an export of several topics, a value holds until the next."""
        if "/" not in column.title:
            return self._table.select_rows(np.sort(rows)).parse_column(column, allow_booleans=True)[
                np.argsort(np.argsort(rows))
            ]
        values = self._all_rows.parse_column(column, allow_missing=True, allow_booleans=True)
        if not len(present := np.flatnonzero(np.isfinite(values))):
            raise self._all_rows.build_cell_error(column, 0)
        return values[present[np.maximum(np.searchsorted(present, self._source_rows[rows], "right") - 1, 0)]]

    def _read_gripper(self, column: Column, rows: np.ndarray) -> Array:
        name, readings = f"column {column.title!r}", self._read_state(column, rows)
        if limits := self._options.gripper_range:
            self._report.used_options.add("gripper_range")
        if limits := limits or KNOWN_GRIPPER_JOINTS.get(get_gripper_joint(column)):
            return normalize_readings(name, readings, limits)
        # The scale and the direction of a width, an angle or a command are unknown.
        if column.unit or column.name not in ("gripper", "opening"):
            raise DemonstrationError(
                f"{name} seems to be the gripper, and runs from {readings.min():.4g} to {readings.max():.4g}. Give "
                f"its readings when closed and when open with {format_option('gripper_range')}, or omit it "
                f"with {format_option('gripper_topic')} none"
            )
        check_gripper_scale(name, readings)
        return readings
