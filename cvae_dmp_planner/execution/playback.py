"""Plays one checked move: its clock, its playback rate, and the waits for the gripper."""

from typing import Self

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import GraspMissedError, ObjectLostError, PlannerError, StartMismatchError
from cvae_dmp_planner.execution.backend import Measurement
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.planning.time_parameterization import compute_linear_joint_move
from cvae_dmp_planner.robot.limits import REST_SPEED, Limits
from cvae_dmp_planner.robot.trajectory import JointState, JointTrajectory

MAX_RATE_CHANGE = 25.0  # 1/s
BRAKING_FRACTION = 0.98  # of the acceleration limits
GRIPPER_WAIT_SPEED = 0.1  # rad/s, below which the arm waits for the fingers
SETTLING_TRAVEL = 0.1  # of the stroke
CONTACT_TIMEOUT = 0.1  # s; contact reports are intermittent
RELEASE_MARGIN = 0.05  # of the stroke; a command this close to the object's width is a release
SPLICE_WINDOW = 1.0  # s of a new trajectory that are searched for the current state
SPLICE_SPEED_TOLERANCE = 0.15  # rad/s
SPLICE_DURATIONS = (0.25, 0.5, 0.125, 1.0)  # s, tried in order


class Playback:
    """The `rate`, from 0 to 1, scales the clock, so braking and waiting keep the arm on the checked path."""

    def __init__(
        self, move: Move, limits: Limits, clock: float, offset: JointTrajectory, opening: float
    ) -> None:
        """`offset` is added to the trajectory from `clock` in s on; it decays from the initial position error."""
        self.move, self.clock, self.opening = move, clock, opening
        self.rate = 1.0
        self.stop_cause: PlannerError | None = None
        self.is_done, self.wait_time = False, 0.0
        self._limits, self._offset, self._offset_start = limits, offset, clock
        self._grasp_opening: float | None = None
        self._time_without_contact = 0.0
        self.state = self._sample_states(clock)

    @classmethod
    def from_rest(
        cls,
        move: Move,
        limits: Limits,
        commanded: JointState,
        measured: Measurement,
        opening: float,
        tolerance: float,
    ) -> Self:
        """Start `move`, whose first point must be within `tolerance` in rad of the measured position."""
        first = move.trajectory.get_state(0)
        _check_offset(first.positions - measured.positions, tolerance, "rad from where the arm is", limits)
        _check_offset(first.velocities, REST_SPEED, "rad/s from the arm, which is at rest", limits)
        check_keeps_grasp(move, measured)
        offset = commanded.positions - first.positions
        lead_in = compute_linear_joint_move(
            offset, np.zeros_like(offset), limits, speed_fraction=0.3, min_duration=1e-3
        )
        return cls(move, limits, -lead_in.duration, lead_in, opening)

    @classmethod
    def from_splice(
        cls, move: Move, limits: Limits, running: "Playback", measured: Measurement, tolerance: float
    ) -> Self:
        """Enter `move` at the point that `running` has reached, which must be within `tolerance` in rad."""
        check_keeps_grasp(move, measured)
        current, trajectory = running.state, move.trajectory
        clocks = np.linspace(
            trajectory.times[0], min(trajectory.times[0] + SPLICE_WINDOW, trajectory.duration), 1001
        )
        candidates = trajectory.sample_states(clocks)
        position_errors = np.linalg.norm(current.positions - candidates.positions, axis=1)
        velocity_errors = np.linalg.norm(current.velocities - candidates.velocities, axis=1)
        # The last term selects the earliest of equal points, as in a pause, so that nothing is skipped.
        clock = float(clocks[(position_errors + 0.02 * velocity_errors + 1e-5 * clocks).argmin()])
        offset = JointState(*map(np.subtract, current, trajectory.sample_states(clock)))
        _check_offset(offset.positions, tolerance, "rad from the running motion", limits)
        _check_offset(offset.velocities, SPLICE_SPEED_TOLERANCE, "rad/s from the running motion", limits)
        for duration in SPLICE_DURATIONS:
            playback = cls(
                move, limits, clock, JointTrajectory.from_decaying_offset(offset, duration), running.opening
            )
            times = np.linspace(0.0, duration, 50)
            if (
                limits.compute_time_scale(JointTrajectory(times, *playback._sample_states(clock + times)))
                <= 1
            ):
                playback.rate, playback._grasp_opening = running.rate, running._grasp_opening
                return playback
        raise StartMismatchError(
            "the trajectory cannot be joined to the running motion within the joint limits"
        )

    @property
    def is_at_end(self) -> bool:
        """Whether the clock has passed the last point. `is_done` also requires the gripper to have stopped."""
        return self.clock >= max(self.move.duration, self._offset_start + self._offset.duration)

    @property
    def is_stopped(self) -> bool:
        """Whether braking after `stop` is complete."""
        return self.stop_cause is not None and self.rate == 0

    def stop(self, cause: PlannerError) -> None:
        """Start braking. The first cause is kept."""
        self.stop_cause = self.stop_cause or cause

    def advance(self, dt: float, measured: Measurement) -> JointState:
        """Advance by `dt` s, and return the joint target with derivatives in real time."""
        must_wait = self._update_gripper(dt, measured)
        self.is_done = self.is_at_end and not must_wait
        self.wait_time = self.wait_time + dt if must_wait or self.is_at_end or self.is_stopped else 0.0
        previous_rate = self.rate
        self.rate = self._compute_next_rate(dt, 0.0 if must_wait or self.stop_cause else 1.0)
        self.clock += dt * (previous_rate + self.rate) / 2
        self.state = self._sample_states(self.clock)
        positions, velocities, accelerations = self.state
        return JointState(positions, velocities * self.rate, accelerations * self.rate**2)

    def _sample_states(self, clock: float | Array) -> JointState:
        state = self.move.trajectory.sample_states(clock)
        if np.min(clock) >= self._offset_start + self._offset.duration:
            return state
        return JointState(*map(np.add, state, self._offset.sample_states(clock - self._offset_start)))

    def _compute_next_rate(self, dt: float, target: float) -> float:
        if self.rate == target or not (self.state.is_moving or self.state.accelerations.any()):
            return target
        # A joint accelerates at q'' rate^2 + q' rate', which is bounded at both ends of this tick.
        direction = np.sign(target - self.rate)
        _, velocities, accelerations = self._sample_states(self.clock + np.array([0.0, dt * self.rate]))
        used = np.maximum(direction * np.sign(velocities) * accelerations, 0.0) * max(self.rate, target) ** 2
        max_slopes = (BRAKING_FRACTION * self._limits.max_accelerations - used) / (np.abs(velocities) + 1e-9)
        change = min(max(max_slopes.min(), 0.0), MAX_RATE_CHANGE) * dt
        return target if change >= abs(target - self.rate) else float(self.rate + direction * change)

    def _update_gripper(self, dt: float, measured: Measurement) -> bool:
        """Update the commanded opening, stop if a grasp failed, and return whether the arm must wait."""
        gripper, clock = self.move.gripper, max(self.clock, 0.0)
        if self.stop_cause:
            return False
        previous_opening, is_constant, requires_grasp = self.opening, True, False
        if gripper and clock >= gripper.times[0]:
            self.opening, requires_grasp = gripper.sample_opening(clock), gripper.requires_grasp(clock)
            is_constant = abs(gripper.sample_opening(clock + 0.05) - self.opening) < 1e-3
        is_lagging = measured.fingers_moving or abs(self.opening - previous_opening) > 0.02
        if measured.holding:
            self._grasp_opening, self._time_without_contact = measured.opening, 0.0
        if self._grasp_opening is not None and self.opening > self._grasp_opening - RELEASE_MARGIN:
            self._grasp_opening = None
        if measured.holding or not (requires_grasp or self._grasp_opening is not None):
            # A moving arm continues; it waits for the fingers only where it stops anyway.
            return (
                is_lagging and is_constant and bool(np.abs(self.state.velocities).max() < GRIPPER_WAIT_SPEED)
            )
        # An object that rotates or settles between the fingers lets them close slightly, and is not lost.
        is_settling = (
            measured.fingers_moving and measured.opening > (self._grasp_opening or np.inf) - SETTLING_TRAVEL
        )
        self._time_without_contact += 0.0 if is_settling else dt
        if self._time_without_contact > CONTACT_TIMEOUT and self._grasp_opening is not None:
            self.stop(ObjectLostError(f"the object left the gripper after {clock:.2f} s"))
        elif self._time_without_contact > CONTACT_TIMEOUT and not is_lagging:
            self.stop(GraspMissedError(f"the gripper closed on nothing after {clock:.2f} s"))
        return self.is_at_end or self._grasp_opening is None


def check_keeps_grasp(move: Move, measured: Measurement) -> None:
    """Raise StartMismatchError if `move` would open the gripper at once while it holds an object."""
    gripper = move.gripper
    if measured.holding and gripper and gripper.times[0] == 0 and gripper.openings[0] > measured.opening:
        raise StartMismatchError(
            f"the gripper trajectory starts at {gripper.openings[0]:.2f}, "
            f"which would drop the object held at {measured.opening:.2f}"
        )


def _check_offset(offset: Array, tolerance: float, description: str, limits: Limits) -> None:
    joint = int(np.abs(offset).argmax())
    if abs(offset[joint]) > tolerance:
        raise StartMismatchError(
            f"the trajectory starts with {limits.kinematics.joint_names[joint]} {abs(offset[joint]):.3g} "
            f"{description}; the tolerance is {tolerance:g}, so plan from the current state"
        )
