"""What reading a recording assumed, dropped and used, beside the demonstration itself."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field

from cvae_dmp_planner.core.frames import BASE_FRAME
from cvae_dmp_planner.demonstrations.read_options import ReadOptions, format_option
from cvae_dmp_planner.errors import DemonstrationError
from cvae_dmp_planner.storage.files import PathLike

_logger = logging.getLogger(__name__)


@dataclass
class ReadReport:
    """The readers fill this in for the file `path`. `robot` is empty unless its kinematics were needed."""

    path: PathLike
    frame: str = f"{BASE_FRAME} (assumed)"
    robot: str = ""
    warnings: list[str] = field(default_factory=list)
    used_options: set[str] = field(default_factory=set)
    omitted_objects: set[str] = field(default_factory=set)

    def add_warning(self, message: str) -> None:
        """Add `message`, unless it is already there."""
        if message not in self.warnings:
            self.warnings.append(message)

    def set_frame(self, frame: str) -> None:
        """Record the `frame` that the file's poses are in."""
        self.frame = frame if frame == BASE_FRAME else f"{frame}, converted to {BASE_FRAME}"

    def set_robot(self, options: ReadOptions) -> None:
        """Record that the tool poses depend on the robot of `options`, which nothing in the file confirms."""
        self.robot = options.robot_model.name + ("" if options.names_robot else " (assumed)")
        if not options.names_robot:
            self.add_warning(
                f"read for a {options.robot_model.name}; name another arm with {format_option('robot')}"
            )

    def format_warnings(self) -> list[str]:
        """Return the warnings, each after the path."""
        return [f"{self.path}: {warning}" for warning in self.warnings]


def finish_reading(reports: list[ReadReport], options: ReadOptions) -> None:
    """Reject an option that had no effect on any file, and log the warnings of `reports`."""
    source = str(reports[0].path) if len(reports) == 1 else f"any of the {len(reports)} recordings"
    used = {name for report in reports for name in report.used_options}
    omitted = {name for report in reports for name in report.omitted_objects}
    _check_all_used(
        (format_option(name) for name in options.list_given() if name not in (*used, "ignored_objects")),
        source,
    )
    _check_all_used(
        (
            f"{format_option('ignored_objects')} {name}"
            for name in options.ignored_objects
            if name not in omitted
        ),
        source,
    )
    for report in reports:
        for warning in report.format_warnings():
            _logger.warning("%s", warning)


def _check_all_used(unused: Iterable[str], source: str) -> None:
    if names := ", ".join(unused):
        raise DemonstrationError(f"{names} does not apply to anything in {source}; correct or omit it")
