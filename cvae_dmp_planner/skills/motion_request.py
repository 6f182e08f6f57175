"""Validates a request against the channels that the task demonstrated."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from cvae_dmp_planner.core.arrays import Array, as_array, as_number, as_quaternion, as_vector, check_rows
from cvae_dmp_planner.core.motion import ObjectSegment
from cvae_dmp_planner.core.waypoint import Vector, Waypoint, is_moving
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.learning.fine_tuning_options import FineTuning
from cvae_dmp_planner.primitives.target import Target
from cvae_dmp_planner.primitives.via_timing import MIN_PHASE_GAP

MAX_VIA_POINTS = 100
MAX_STEPS = 100_000
MAX_CYCLES = 100
MAX_BATCH_NUMBERS = 250_000_000
DURATION_RANGE = (1e-3, 86_400.0)
TOOL_SPEED_RANGE = (1e-4, 1e4)


@dataclass(slots=True, eq=False)  # A frozen one would take a tenth of the time of `generate`.
class MotionRequest:
    """A validated request of `Planner.generate`, with the omitted values filled in. `duration` is in s.

    `demonstration_index` is the reference of the route. `cycles` is None for the demonstrated number.
    """

    task: str
    demonstration_index: int
    start: Target
    goal: Target
    has_explicit_goal: bool
    via_points: list[Target]
    object_poses: dict[str, Waypoint]
    segments: tuple[ObjectSegment, ...]
    is_point_to_point: bool
    duration: float
    fine_tuning: FineTuning | None
    cycles: int | None


def validate_end_waypoint(waypoint: Waypoint | Vector | None, demonstrated: Target, name: str) -> Target:
    """Validate the start or the goal `name`, and fill its omitted fields from `demonstrated`."""
    if waypoint is None:
        return demonstrated
    target = _validate_waypoint(waypoint, demonstrated, name)
    if target.phase is not None and target.phase != demonstrated.phase:
        raise InvalidRequestError(f"{name} is at phase {demonstrated.phase:g}, not {target.phase:g}")
    if target.orientation is None:
        target.orientation = demonstrated.orientation
    if target.gripper is None:
        target.gripper = demonstrated.gripper
    return target


def validate_via_points(via_points: Iterable[Waypoint | Vector] | None, demonstrated: Target) -> list[Target]:
    """Validate the via-points against the channels of `demonstrated`, and the order of their phases."""
    if isinstance(via_points, tuple) and not via_points:
        return []
    try:
        waypoints = [] if via_points is None else list(islice(via_points, MAX_VIA_POINTS + 1))
    except TypeError:
        raise InvalidRequestError("via_points must be a list of waypoints or positions") from None
    if len(waypoints) > MAX_VIA_POINTS:
        raise InvalidRequestError(f"too many via-points: the limit is {MAX_VIA_POINTS}")
    targets = []
    last_number, last_phase = 0, 0.0
    for number, waypoint in enumerate(waypoints, 1):
        target = _validate_waypoint(waypoint, demonstrated, f"via-point {number}")
        targets.append(target)
        if target.phase is None:
            continue
        if target.phase - last_phase < MIN_PHASE_GAP * (number - last_number) - 1e-12:
            earlier = f"via-point {last_number}" if last_number else "the start"
            raise _build_order_error(number, target.phase, f"after {earlier} at phase {last_phase:g}")
        if 1 - target.phase < MIN_PHASE_GAP * (len(waypoints) + 1 - number) - 1e-12:
            raise _build_order_error(number, target.phase, "before the goal at phase 1")
        last_number, last_phase = number, target.phase
    return targets


def validate_tool_speed(tool_speed: object, duration: float | None, start: Waypoint | Vector | None) -> float:
    """Return `tool_speed` in m/s, or raise if the request also sets the pace in another way."""
    speed = as_number(tool_speed, *TOOL_SPEED_RANGE, "tool_speed")
    if duration is not None:
        raise InvalidRequestError(f"tool_speed={speed:g} determines the duration; omit duration={duration!r}")
    if is_moving(start):
        raise InvalidRequestError(
            "tool_speed needs a start at rest; omit the start's velocity and acceleration"
        )
    return speed


def validate_batch(starts: object, goals: object, dimensions: int, steps: int) -> tuple[Array, Array]:
    """Return starts and goals as two (n, dimensions) arrays. A single position is broadcast."""
    arrays = []
    for name, value in (("starts", starts), ("goals", goals)):
        rows = np.atleast_2d(as_array(value, name))
        if rows.shape[1:] != (dimensions,):
            raise InvalidRequestError(f"{name} must have shape (n, {dimensions}), not {rows.shape}")
        check_rows(rows, name, InvalidRequestError)
        arrays.append(rows)
    try:
        start_rows, goal_rows = np.broadcast_arrays(*arrays)
    except ValueError:
        raise InvalidRequestError(f"{len(arrays[0])} starts do not match {len(arrays[1])} goals") from None
    if start_rows.size * steps > MAX_BATCH_NUMBERS:
        raise InvalidRequestError(f"the batch would hold over {MAX_BATCH_NUMBERS:,} numbers; split it")
    return start_rows, goal_rows


def _build_order_error(number: int, phase: float, rule: str) -> InvalidRequestError:
    return InvalidRequestError(
        f"phases are out of order: via-point {number} at phase {phase:g} must come {rule}, "
        f"with at least {MIN_PHASE_GAP:g} between adjacent waypoints"
    )


def _validate_waypoint(waypoint: Waypoint | Vector, demonstrated: Target, name: str) -> Target:
    dimensions = len(demonstrated.position)
    if not isinstance(waypoint, Waypoint):
        return Target(as_vector(waypoint, dimensions, f"{name} position"))
    target = Target(as_vector(waypoint.position, dimensions, f"{name} position"))
    if waypoint.phase is not None:
        target.phase = as_number(waypoint.phase, 0, 1, f"{name} phase")
    if waypoint.orientation is not None:
        _require_channel(demonstrated.orientation, name, "orientation")
        target.orientation = as_quaternion(waypoint.orientation, f"{name} orientation")
    if waypoint.gripper is not None:
        _require_channel(demonstrated.gripper, name, "gripper")
        target.gripper = as_number(waypoint.gripper, 0, 1, f"{name} gripper")
    if waypoint.velocity is not None or waypoint.acceleration is not None:
        target.rates = _validate_rates(waypoint.velocity, waypoint.acceleration, dimensions, name, "")
    if waypoint.angular_velocity is not None or waypoint.angular_acceleration is not None:
        rates = _validate_rates(waypoint.angular_velocity, waypoint.angular_acceleration, 3, name, "angular ")
        if rates is not None:
            _require_channel(
                demonstrated.orientation, f"{name} angular velocity or acceleration", "orientation"
            )
        target.angular_rates = rates
    return target


def _require_channel(demonstrated: object, name: str, channel: str) -> None:
    if demonstrated is None:
        raise InvalidRequestError(f"{name} sets the {channel}, but this task demonstrated no {channel}")


def _validate_rates(
    velocity: Vector | None, acceleration: Vector | None, size: int, name: str, prefix: str
) -> Array | None:
    rates = np.zeros((2, size))
    for row, (value, label) in enumerate(((velocity, "velocity"), (acceleration, "acceleration"))):
        if value is not None:
            rates[row] = as_vector(value, size, f"{name} {prefix}{label}")
    if not rates.any():
        return None
    if name != "start":
        raise InvalidRequestError(
            f"{name} sets its {prefix}velocity or acceleration, which only the start may have"
        )
    return rates
