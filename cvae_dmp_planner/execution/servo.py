"""Follows a stream of tool twists, and only enters states from which the arm can stop safely."""

from collections.abc import Sequence

import numpy as np

from cvae_dmp_planner.collision.payload import Payload
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.planning.manipulation import build_servo_timeline
from cvae_dmp_planner.planning.validator import MoveValidator
from cvae_dmp_planner.robot.limits import RETREAT_SPEED_FRACTION, Limits
from cvae_dmp_planner.robot.trajectory import JointState, JointTrajectory

COMMAND_TIMEOUT = 0.1  # s without a command, after which the arm brakes
SEGMENT_DURATION = 0.008  # s of constant acceleration; a check on every tick would take half a 500 Hz period
TIME_EPSILON = 1e-12  # s
LIMIT_FRACTION = 0.5  # of the speed and acceleration limits
BRAKING_FRACTION = 0.9
TOOL_SPEED_FRACTION = 0.95
# Below this smallest singular value of the Jacobian, the arm only moves away from the singularity.
MIN_SINGULAR_VALUE = 0.02


class Servo:
    """Resolved-rate control from rest at `positions` (joints,) in rad."""

    def __init__(self, positions: Array) -> None:
        self._state = self._segment_end = JointState.at_rest(positions)
        self._twist, self._command_time, self._remaining_time = np.zeros(6), -np.inf, 0.0

    def set_twist(self, twist: Array, now: float) -> None:
        """Follow `twist` (6,) in m/s and rad/s from `now` in s until COMMAND_TIMEOUT."""
        self._twist, self._command_time = twist, now

    def stop(self) -> None:
        """Brake as after a timeout."""
        self._command_time = -np.inf

    def has_timed_out(self, now: float) -> bool:
        """Return whether the last command is older than COMMAND_TIMEOUT at `now` in s."""
        return now - self._command_time > COMMAND_TIMEOUT

    def advance(
        self, dt: float, now: float, validator: MoveValidator, payloads: Sequence[Payload]
    ) -> JointState:
        """Advance by `dt` s, and return the joint target."""
        while dt > TIME_EPSILON:
            if self._remaining_time <= TIME_EPSILON:
                self._remaining_time = max(dt, SEGMENT_DURATION)
                self._segment_end = self._plan_segment(now, validator, payloads)
            step = min(dt, self._remaining_time)
            dt, self._remaining_time = dt - step, self._remaining_time - step
            (positions, velocities, accelerations), remaining = self._segment_end, self._remaining_time
            self._state = JointState(
                positions - (velocities - accelerations * remaining / 2) * remaining,
                velocities - accelerations * remaining,
                accelerations,
            )
        return self._state

    def _plan_segment(self, now: float, validator: MoveValidator, payloads: Sequence[Payload]) -> JointState:
        limits = validator.robot.limits
        if not self.has_timed_out(now) and self._twist.any():
            state = self._accelerate_towards(self._compute_target_velocities(limits), limits, LIMIT_FRACTION)
            if self._can_stop(state, validator, payloads):
                return state
        # Braking needs no check: the previous segment checked the path to a stop.
        return self._accelerate_towards(np.zeros_like(self._state.velocities), limits, BRAKING_FRACTION)

    def _compute_target_velocities(self, limits: Limits) -> Array:
        positions, velocities, _ = self._state
        jacobian = limits.kinematics.compute_jacobian(positions + velocities * self._remaining_time)
        target = np.linalg.lstsq(jacobian, self._twist, rcond=1e-6)[0]
        joint_ratio = (np.abs(target) / limits.max_velocities).max() / LIMIT_FRACTION
        tool_ratio = np.linalg.norm(jacobian[:3] @ target) / (TOOL_SPEED_FRACTION * limits.max_tool_speed)
        # One factor for all joints preserves the tool's direction.
        return target / max(1.0, joint_ratio, tool_ratio)

    def _accelerate_towards(self, target: Array, limits: Limits, fraction: float) -> JointState:
        (positions, velocities, _), dt = self._state, self._remaining_time
        change = target - velocities
        change /= max(1.0, (np.abs(change) / limits.max_accelerations).max() / (fraction * dt))
        return JointState(positions + (velocities + change / 2) * dt, velocities + change, change / dt)

    def _can_stop(self, state: JointState, validator: MoveValidator, payloads: Sequence[Payload]) -> bool:
        limits, kinematics, start = validator.robot.limits, validator.robot.kinematics, self._state.positions
        braking_time = (np.abs(state.velocities) / limits.max_accelerations).max() / BRAKING_FRACTION
        # The last braking segment has full length, so the distance slightly exceeds the ideal one.
        end = state.positions + state.velocities * (braking_time / 2 + 0.01)
        if not limits.contains_positions(end):
            return False
        start_value, end_value = (
            np.linalg.svd(kinematics.compute_jacobian(q), compute_uv=False)[-1] for q in (start, end)
        )
        changes_branch = start_value >= MIN_SINGULAR_VALUE / 2 and kinematics.get_branch(
            end
        ) != kinematics.get_branch(start)
        if changes_branch or end_value < min(start_value, MIN_SINGULAR_VALUE):
            return False
        result = validator.checker.check_trajectory(
            JointTrajectory.from_line(start, end),
            validator.scene,
            payloads,
            1e-7,
            build_servo_timeline(validator.scene),
        )
        exceeds_retreat_speed = (
            np.abs(state.velocities) > RETREAT_SPEED_FRACTION * limits.max_velocities
        ).any()
        return result.collision is None and not (
            result.retreat_end_time is not None and exceeds_retreat_speed
        )
