"""The control loop on a real arm, with the rules and the commands that only a real arm has."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import override

import numpy as np

from cvae_dmp_planner.backends.robotiq import RobotiqDriver
from cvae_dmp_planner.backends.ur_rtde.status import UrDiagnostics
from cvae_dmp_planner.backends.ur_rtde.ur_backend import UrBackend
from cvae_dmp_planner.backends.ur_rtde.ur_settings import UrSettings
from cvae_dmp_planner.collision.checker import CollisionChecker
from cvae_dmp_planner.collision.scene import EMPTY_CELL_MESSAGE, Scene
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import BusyError, DisabledError, GripperError, NotReadyError, PlannerError
from cvae_dmp_planner.execution.control_loop import ControlLoop
from cvae_dmp_planner.execution.scheduling import request_realtime_priority
from cvae_dmp_planner.execution.snapshot import ExecutorState, Snapshot
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.planning.validator import MoveValidator
from cvae_dmp_planner.robot.robot_loader import build_robot
from cvae_dmp_planner.robot.trajectory import JointState
from cvae_dmp_planner.settings import Settings

DRIFT_TOLERANCE = 3e-4  # rad by which an idle arm may leave its target before the target is updated


class UrLoop(ControlLoop):
    """A fault ends our program on the robot, and with it the use of this loop: see `Supervisor`."""

    _backend: UrBackend

    def __init__(self, settings: Settings, get_time: Callable[[], float] = time.monotonic) -> None:
        robot, self._ur_settings = build_robot(settings.robot), settings.get_section(UrSettings)
        # Loading the meshes takes longer than the watchdog allows, so it precedes the connection.
        scene, checker = Scene.from_settings(settings), CollisionChecker(robot)
        # ur_rtde's threads inherit the higher priority, because the loop spins while it waits for them.
        priority = self._ur_settings.realtime_priority
        self._has_realtime_priority = request_realtime_priority(priority and priority + 1)
        backend = UrBackend(robot, self._ur_settings)
        # The real arm may be nearer to an obstacle than the model by the model error.
        scene = replace(scene, collision_margin=scene.collision_margin + backend.connection.model_error)
        super().__init__(MoveValidator(robot, scene, checker), backend, settings.executor, get_time)
        if self._has_realtime_priority:
            request_realtime_priority(priority)
        self._is_freedrive, self._deadman_time = False, -np.inf
        self._track_idle_arm()

    @override
    def get_period(self) -> float:
        return self._backend.period

    @override
    def tick(self, dt: float) -> None:
        """Compute each target one period ahead, so that the computation does not delay its transmission."""
        self._send_target(dt)
        self._advance_target(dt)

    @override
    def get_snapshot(self) -> Snapshot:
        snapshot = super().get_snapshot()
        return replace(snapshot, state=ExecutorState.FREEDRIVE) if self._is_freedrive else snapshot

    def get_diagnostics(self) -> UrDiagnostics:
        """Return the health of the controller, the stream and the gripper."""
        return self._backend.get_diagnostics(self._has_realtime_priority)

    def restore_state(self, snapshot: Snapshot) -> None:
        """Continue from the last `snapshot` of the loop that a fault has ended. The arm stays disabled."""
        self._clock, self._payloads, self._grasp_opening = (
            snapshot.clock,
            snapshot.payloads,
            self._measured.opening,
        )
        self._command_id, self._trajectory_id, self._outcome = (
            snapshot.command_id,
            snapshot.trajectory_id,
            snapshot.outcome,
        )

    @override
    def update_obstacles(self, add: Mapping[str, Box], remove: Iterable[str]) -> None:
        super().update_obstacles(add, remove)
        if not self.get_scene().obstacles:
            self._enabled = False
            self.stop(DisabledError(f"the last obstacle was removed, so {EMPTY_CELL_MESSAGE}"))

    def require_no_safety_fault(self) -> None:
        """Raise the controller's safety fault, if it does not clear shortly."""
        self._backend.connection.wait_for_fault_to_clear()

    @override
    def enable(self) -> None:
        if not self.get_scene().obstacles:
            raise DisabledError(EMPTY_CELL_MESSAGE)
        super().enable()

    @override
    def start_move(
        self, move: Move, replace: bool = False, command_id: str = "", hold_to_run: bool = False
    ) -> None:
        self._require_enabled()
        if move.gripper and (self._backend.gripper or move.gripper.grips.any()):
            self.check_gripper()
        elif move.gripper:
            move = Move(move.trajectory, None, move.payloads, move.contacts)
        super().start_move(move, replace, command_id, hold_to_run)

    @override
    def set_twist(self, twist: Array, opening: float | None) -> None:
        self._require_enabled()
        if (opening := opening if self._backend.gripper else None) is not None:
            self.check_gripper()
        if not self._is_freedrive or twist.any():
            super().set_twist(twist, opening)
        elif opening is not None:
            self._require_gripper().set_opening(opening)

    @override
    def set_opening(self, opening: float) -> None:
        self.check_gripper()
        super().set_opening(opening)

    @override
    def stop(self, cause: PlannerError) -> None:
        super().stop(cause)
        self.set_freedrive(False)

    def set_freedrive_deadman(self, is_held: bool) -> None:
        """Record the deadman's state, which expires after freedrive_timeout."""
        self._deadman_time = self._get_time() if is_held else -np.inf

    def set_freedrive(self, enabled: bool) -> None:
        """Start or end hand guiding. Starting needs an idle arm and a held deadman."""
        if enabled and not self._is_freedrive:
            self._require_enabled()
            self.require_idle()
            if not self._is_deadman_held():
                raise DisabledError("freedrive needs its deadman: keep publishing true on freedrive_deadman")
            if not self._backend.request_command("teachMode"):
                raise NotReadyError("the controller refused freedrive; is its program paused?")
            self._is_freedrive = True
        elif self._is_freedrive and not enabled:
            self._is_freedrive = False
            if not self._backend.request_command("endTeachMode"):
                self._latch_fault(
                    NotReadyError("the controller did not end freedrive, so its program was stopped")
                )

    @override
    def activate_gripper(self) -> None:
        self._require_gripper()
        super().activate_gripper()

    def check_gripper(self) -> None:
        """Raise unless there is a gripper and it is ready."""
        self._require_no_fault()
        if self._require_gripper().is_activating:
            raise BusyError("the gripper is activating")
        if message := self._require_gripper().error_message:
            raise GripperError(message)

    @override
    def require_idle(self) -> None:
        super().require_idle()
        if self._is_freedrive:
            raise BusyError("the arm is in freedrive")
        if self._backend.gripper and self._backend.gripper.is_activating:
            raise BusyError("the gripper is activating")

    @override
    def _update_state(self) -> None:
        if not self.is_busy:
            self._track_idle_arm()
        super()._update_state()
        if self._is_freedrive and not self._is_deadman_held():
            self.set_freedrive(False)

    @override
    def _latch_fault(self, fault: PlannerError) -> None:
        self._is_freedrive = False
        super()._latch_fault(fault)

    def _track_idle_arm(self) -> None:
        """No command holds an idle arm at the target, so the next motion starts from the measured position."""
        if (
            self._is_freedrive
            or np.abs(self._measured.positions - self._target.positions).max() > DRIFT_TOLERANCE
        ):
            self._target = JointState.at_rest(self._measured.positions)
        if self._backend.gripper:
            self._opening = self._backend.gripper.requested_opening

    def _require_gripper(self) -> RobotiqDriver:
        if self._backend.gripper is None:
            raise GripperError("this needs a gripper, but no_gripper is set")
        return self._backend.gripper

    def _is_deadman_held(self) -> bool:
        return self._get_time() - self._deadman_time < self._ur_settings.freedrive_timeout
