"""The study's Markdown report, with its tables and figures."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from cvae_dmp_planner.visualization.motion_plots import save_figure


class Report:
    """Prints each table as it is added, and collects everything in `study.md`."""

    def __init__(
        self, output_directory: Path, write_file: Callable[[Path], AbstractContextManager[Path]]
    ) -> None:
        self.output_directory, self._write_file = output_directory, write_file
        self._parts = ["# The handwriting study\n"]

    def add_table(self, title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        """Append a table, and print it. Floats get three significant digits."""
        lines = [header, ["---"] * len(header), *([_format_cell(cell) for cell in row] for row in rows)]
        self._parts.append(f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines))
        print(self._parts[-1], flush=True)

    def add_figure(self, name: str, figure: Figure) -> None:
        """Save `figure` as study-`name`.png, and append a link to it."""
        with self._write_file(self.output_directory / f"study-{name}.png") as temporary_path:
            save_figure(figure, temporary_path, dpi=80)
        self._parts.append(f"![{name}](study-{name}.png)\n")

    def save(self) -> Path:
        """Write study.md, and return its path."""
        path = self.output_directory / "study.md"
        with self._write_file(path) as temporary_path:
            temporary_path.write_text("\n".join(self._parts), encoding="utf-8")
        return path


def create_axes_grid(titles: Sequence[str], rows: Sequence[str] = ("",)) -> tuple[Figure, np.ndarray]:
    """Return a figure and its axes (len(rows), len(titles)), with equal aspect."""
    figure = Figure(figsize=(2.3 * len(titles), 2.3 * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), len(titles), squeeze=False)
    for axes in grid.flat:
        axes.set_aspect("equal", adjustable="datalim")
        axes.tick_params(labelsize="x-small")
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title, fontsize="medium")
    for axes, label in zip(grid[:, 0], rows, strict=True):
        axes.set_ylabel(label)
    return figure, grid


def _format_cell(cell: object) -> str:
    return f"{cell:.3g}" if isinstance(cell, float) else str(cell)
