"""The initial poses and the success criteria of the bundled tasks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.robot.poses import pose_from_rpy

CAN = "can"
PUSH_DISTANCE = 0.12  # m along x


@dataclass(frozen=True)
class FinalState:
    """Poses (4, 4) in base_link. `is_grasped`: both fingers touched the can throughout the hold time."""

    can_size: Array
    can_start: Array
    can_end: Array
    tool_end: Array
    is_grasped: bool

    @property
    def displacement(self) -> Array:
        """Of the can (3,), in m."""
        return self.can_end[:3, 3] - self.can_start[:3, 3]

    @property
    def tilt(self) -> float:
        """The final angle in degrees of the can's z axis from the vertical."""
        return float(np.degrees(np.arccos(min(self.can_end[2, 2], 1.0))))


@dataclass(frozen=True)
class Task:
    """`evaluate_success` returns the verdict and its measures, each named with its unit."""

    x_range: tuple[float, float]
    yaw_range: tuple[float, float]
    hold_time: float
    evaluate_success: Callable[[FinalState], tuple[bool, dict[str, float]]]

    def sample_can_pose(self, rng: np.random.Generator, can_size: Array) -> Array:
        """Return a random upright pose (4, 4) on the table."""
        position = [rng.uniform(*self.x_range), rng.uniform(-0.45, 0.45), can_size[2] / 2]
        return pose_from_rpy(position, [0, 0, rng.uniform(*self.yaw_range)])


def _evaluate_reach(state: FinalState) -> tuple[bool, dict[str, float]]:
    top = state.can_start[:3, 3] + [0, 0, state.can_size[2] / 2]
    distance, moved = _compute_length_mm(state.tool_end[:3, 3] - top), _compute_length_mm(state.displacement)
    return distance <= 2 and moved < 1, {"tool_to_top_mm": distance, "can_moved_mm": moved}


def _evaluate_push(state: FinalState) -> tuple[bool, dict[str, float]]:
    error = _compute_length_mm(state.displacement - [PUSH_DISTANCE, 0, 0])
    return error <= 5 and state.tilt < 2, {"can_to_target_mm": error, "tilt_deg": state.tilt}


def _evaluate_grasp(state: FinalState) -> tuple[bool, dict[str, float]]:
    lift = float(1000 * state.displacement[2])
    measures = {
        "lift_mm": lift,
        "can_shifted_mm": _compute_length_mm(state.displacement[:2]),
        "tilt_deg": state.tilt,
    }
    return state.is_grasped and lift >= 50, measures


def _compute_length_mm(vector: Array) -> float:
    return float(1000 * np.linalg.norm(vector))


TASKS = {
    "reach": Task((0.3, 0.8), (0.0, 0.0), 0.2, _evaluate_reach),
    "push": Task((0.5, 0.7), (0.0, 0.0), 0.2, _evaluate_push),
    "grasp": Task((0.3, 0.8), (-np.pi, np.pi), 15.0, _evaluate_grasp),
}
