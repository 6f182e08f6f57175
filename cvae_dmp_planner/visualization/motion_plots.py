"""Plots of demonstrations and motions. They need no display, and do not use pyplot's global state."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cvae_dmp_planner.core.motion import Motion
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.demonstrations.csv.columns import get_position_names
from cvae_dmp_planner.demonstrations.csv.titles import QUATERNION
from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.demonstrations.preprocessing.cleaning import clean_demonstration, find_active_times
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.storage.files import write_atomically

_STYLES: dict[str, dict[str, Any]] = {
    "raw": {"lw": 0.9, "alpha": 0.8, "ls": ":"},
    "cleaned": {"lw": 4.0, "alpha": 0.25},
    "variants": {"lw": 0.4, "alpha": 0.4},
    "generated": {"lw": 1.6},
}
_OBJECT_COLOURS = ("gold", "mediumturquoise", "orchid", "yellowgreen", "salmon")


@dataclass(frozen=True)
class Panel:
    """One row of a figure: the motion over the cleaned demonstrations, and the `raw` ones that they came from.

    `variants` show the spread of the motion.
    """

    title: str
    demonstrations: Sequence[Demonstration]
    motion: Motion
    via_points: Sequence[Waypoint] = ()
    raw: Sequence[Demonstration] = ()
    variants: Sequence[Motion] = ()


def save_figure(figure: Figure, path: Path, dpi: int = 100) -> None:
    """Atomically write `figure` in the image format that the suffix of `path` names."""
    formats = FigureCanvasBase.get_supported_filetypes()
    if path.suffix[1:].lower() not in formats:
        raise InvalidRequestError(
            f"a plot's name must end in an image format, not in {path.suffix!r}: {', '.join(formats)}"
        )
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=dpi)


def plot_panels(panels: Sequence[Panel], path: Path) -> None:
    """Write an image with one row per panel: the path, then the channels over the phase."""
    demonstrations = [demonstration for panel in panels for demonstration in panel.demonstrations]
    column_count = 2 + any(
        demonstration.orientations is not None or demonstration.gripper is not None
        for demonstration in demonstrations
    )
    figure = Figure(figsize=(4 * column_count, 3 * len(panels) + 0.3), layout="constrained")
    for panel, row in zip(panels, figure.subplots(len(panels), column_count, squeeze=False), strict=True):
        # The two axes along which the task moves most.
        plane = sorted(np.argsort(np.ptp(panel.demonstrations[0].positions, axis=0))[-2:])
        for demonstration in panel.raw:
            _plot_recording(
                row, clean_demonstration(demonstration), plane, "raw", find_active_times(demonstration)
            )
        for demonstration in panel.demonstrations:
            _plot_recording(row, demonstration, plane, "cleaned")
        for variant in panel.variants:
            _plot_recording(row, variant, plane, "variants")
        _plot_recording(row, panel.motion, plane, "generated")
        for via, phase in zip(panel.via_points, panel.motion.via_phases, strict=False):
            position = np.asarray(via.position)
            row[0].plot(position[plane[0]], position[plane[-1]], "kx")
            row[1].plot(np.full(len(position), phase), position, "kx")
        _plot_segments(row, panel.motion, plane)
        names = get_position_names(panel.demonstrations[0].positions.shape[1])
        row[0].set_title(panel.title, parse_math=False)
        row[0].set(xlabel=names[plane[0]], ylabel=names[plane[-1]])
        row[0].set_aspect("equal", adjustable="datalim")
        for axes in row[1:]:
            axes.set(xlabel="phase", visible=bool(axes.lines))
            if 0 < len(axes.get_legend_handles_labels()[1]) <= 10:
                axes.legend(fontsize="small")
    is_drawn = {
        "raw": any(panel.raw for panel in panels),
        "variants": any(panel.variants for panel in panels),
    }
    style_names = [style_name for style_name in _STYLES if is_drawn.get(style_name, True)]
    handles = [
        Line2D([], [], color="k", label=style_name, **_STYLES[style_name]) for style_name in style_names
    ]
    figure.legend(handles=handles, loc="upper right", ncols=len(handles), frameon=False, fontsize="small")
    figure.suptitle(" ")  # makes room for the legend
    save_figure(figure, path)


def _plot_segments(row: Sequence[Axes], motion: Motion, plane: list[int]) -> None:
    """Shade each object segment over the phase, and mark it and its object on the path."""
    phases = motion.times / motion.duration
    for segment in motion.visits:
        colour = _OBJECT_COLOURS[list(motion.objects).index(segment.name) % len(_OBJECT_COLOURS)]
        is_inside = (phases >= segment.approach) & (phases <= segment.leave)
        columns, origin = [plane[0], plane[-1]], np.asarray(motion.objects[segment.name].position)
        row[0].plot(*motion.positions[is_inside][:, columns].T, color=colour, lw=7, alpha=0.4, zorder=1)
        row[0].plot(*origin[columns], "s", color=colour, markeredgecolor="k")
        row[0].annotate(
            segment.name, tuple(origin[columns]), (6, 6), textcoords="offset points", parse_math=False
        )
        for axes in row[1:]:
            axes.axvspan(segment.approach, segment.leave, color=colour, alpha=0.2, lw=0)
        middle, transform = (segment.approach + segment.leave) / 2, row[1].get_xaxis_transform()
        row[1].text(
            middle, 1.01, segment.name, transform=transform, ha="center", va="bottom", parse_math=False
        )


def _plot_recording(
    row: Sequence[Axes],
    recording: Demonstration | Motion,
    plane: list[int],
    style_name: str,
    span: tuple[float, float] | None = None,
) -> None:
    """Plot one recording. `span`, in s, maps to the phases 0 and 1, so that idle ends lie outside."""
    assert recording.times is not None
    (begin, end), positions = span or (0.0, recording.duration), recording.positions
    phases, style = (recording.times - begin) / (end - begin), _STYLES[style_name]
    colour = "C0" if style_name == "variants" else "k"
    row[0].plot(*positions[:, [plane[0], plane[-1]]].T, color=colour, marker="o", markevery=[0], **style)
    series = [
        (row[1], name, values)
        for name, values in zip(get_position_names(positions.shape[1]), positions.T, strict=True)
    ]
    if recording.orientations is not None:
        series += [
            (row[2], name, values) for name, values in zip(QUATERNION, recording.orientations.T, strict=True)
        ]
    if recording.gripper is not None:
        series.append((row[2], "gripper", recording.gripper))
    for index, (axes, name, values) in enumerate(series):
        axes.plot(
            phases, values, f"C{index % 10}", label=name if style_name == "generated" else None, **style
        )
