"""Scripts a demonstration as a sequence of smooth moves."""

from collections.abc import Callable, Mapping
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.robot.poses import pose_matrix

SAMPLE_RATE = 50  # Hz
HOME = (0.55, 0.0, 0.4)  # m
DOWN = Rotation.from_quat([1, 0, 0, 0])
FORWARD = Rotation.from_euler("y", -np.pi / 2) * DOWN  # the tool points along x, and opens along y


class Script:
    """Each method appends samples that begin and end at rest. Positions are in m, and durations in s."""

    def __init__(self, position: ArrayLike = HOME) -> None:
        self._rows = [np.r_[position, DOWN.as_quat(), 1.0]]
        self._work_indices: list[int] = []

    def follow_curve(self, duration: float, compute_positions: Callable[[Array], Array]) -> Self:
        """Follow the positions (n, 3) that `compute_positions` gives for a progress (n,) from 0 to 1."""
        return self._append(duration, compute_positions, None, None)

    def move_to(self, duration: float, position: ArrayLike, rotation: Rotation | None = None) -> Self:
        """Move on a line, and turn the short way to `rotation`."""
        start = self._rows[-1][:3]
        return self._append(duration, lambda x: start + np.outer(x, position - start), rotation, None)

    def pause(self, duration: float, opening: float | None = None) -> Self:
        """Stay in place, and move the gripper to `opening`."""
        position = self._rows[-1][:3]
        return self._append(duration, lambda x: np.tile(position, (len(x), 1)), None, opening)

    def mark_work(self) -> Self:
        """Mark the beginning or the end of the part that `get_work_poses` returns."""
        self._work_indices.append(len(self._rows))
        return self

    def get_work_poses(self) -> Array:
        """Return the tool poses (n, 4, 4) between the two marks."""
        rows = np.array(self._rows[slice(*self._work_indices)])
        return pose_matrix(rows[:, :3], rows[:, 3:7])

    def build_demonstration(self, objects: Mapping[str, ArrayLike]) -> Demonstration:
        """Return the samples, with upright `objects` at the given positions."""
        rows = np.array(self._rows)
        poses = {name: Waypoint(np.asarray(position), [0, 0, 0, 1]) for name, position in objects.items()}
        return Demonstration(rows[:, :3], np.arange(len(rows)) / SAMPLE_RATE, rows[:, 3:7], rows[:, 7], poses)

    def _append(
        self,
        duration: float,
        compute_positions: Callable[[Array], Array],
        rotation: Rotation | None,
        opening: float | None,
    ) -> Self:
        progress = evaluate_minimum_jerk(np.linspace(0.0, 1.0, round(duration * SAMPLE_RATE) + 1)[1:])
        first, first_opening = Rotation.from_quat(self._rows[-1][3:7]), self._rows[-1][7]
        turn = np.zeros(3) if rotation is None else (rotation * first.inv()).as_rotvec()
        quaternions = (Rotation.from_rotvec(np.outer(progress, turn)) * first).as_quat()
        openings = first_opening + progress * (0.0 if opening is None else opening - first_opening)
        self._rows += list(np.column_stack([compute_positions(progress), quaternions, openings]))
        return self
