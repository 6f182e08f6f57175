"""Supervises the process that communicates with the robot, which ur_rtde can crash or hang."""

import signal
import socket
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Concatenate, override

from cvae_dmp_planner.backends.ur_rtde.connection import build_no_state_error
from cvae_dmp_planner.backends.ur_rtde.ur_loop import UrLoop
from cvae_dmp_planner.backends.ur_rtde.ur_settings import UrSettings
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.errors import BackendLostError, ConfigurationError, DisabledError, PlannerError
from cvae_dmp_planner.execution.child_process import ChildProcess, ProcessEndedError, forward_method
from cvae_dmp_planner.execution.control_loop import build_latched_fault_error
from cvae_dmp_planner.execution.loop_process import LoopProxy, start_loop_process
from cvae_dmp_planner.execution.snapshot import ExecutorState, Snapshot
from cvae_dmp_planner.settings import Settings
from cvae_dmp_planner.storage.process_lock import acquire_process_lock

START_TIMEOUT, CALL_TIMEOUT = 14.0, 2.0  # s


class Supervisor(LoopProxy):
    """The proxy of a `UrLoop`. The exit of its process is a latched fault, and every reset starts a new one.

    A reset therefore repeats all checks of a first connection, and no state of the library survives a fault.
    The new loop is disabled and has the configured obstacles; `Executor.reset_fault` restores the current ones.
    """

    def __init__(self, settings: Settings, parent_timeout: float) -> None:
        if not settings.robot.real_cell:
            raise ConfigurationError("a real arm needs real_cell: the simulator's table is not its cell")
        self._settings, self._ur_settings = settings, settings.get_section(UrSettings)
        self._parent_timeout = parent_timeout
        address = self._ur_settings.robot_ip
        # The controller's registers exclude other clients too, but not between a fault and its reset.
        self._lock = acquire_process_lock(
            f"arm {_resolve_address(address)}", f"another executor already serves the arm at {address}"
        )
        self._process_error: PlannerError | None = None
        try:
            super().__init__(self._start_process())
            self._snapshot = self.call(UrLoop.get_snapshot)
        except PlannerError:
            self._lock.close()
            raise

    get_diagnostics = forward_method(UrLoop.get_diagnostics)
    set_freedrive = forward_method(UrLoop.set_freedrive)
    set_freedrive_deadman = forward_method(UrLoop.set_freedrive_deadman)
    check_gripper = forward_method(UrLoop.check_gripper)

    @override
    def call[**P, R](
        self, method: Callable[Concatenate[Any, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        if self._process_error:
            raise build_latched_fault_error(self._process_error)
        child = self.child
        try:
            return child.call(method, *args, **kwargs)
        except BackendLostError as error:
            if child is self.child:  # not one that a reset in another thread has replaced
                self._process_error = self._process_error or error
            raise

    @override
    def get_snapshot(self) -> Snapshot:
        with suppress(BackendLostError, DisabledError):
            self._snapshot = self.call(UrLoop.get_snapshot)
        if error := self._process_error:
            return replace(
                self._snapshot, state=ExecutorState.FAULT, fault=error, outcome=error, connected=False
            )
        return self._snapshot

    @override
    def disable(self) -> None:
        self._call_if_running(UrLoop.disable)

    @override
    def update_obstacles(self, add: Mapping[str, Box], remove: Iterable[str]) -> None:
        self._call_if_running(UrLoop.update_obstacles, add, remove)

    @override
    def reset_fault(self) -> None:
        snapshot = self.get_snapshot()
        if snapshot.fault is None:
            return
        # While the robot is still stopped, the old process keeps reporting the joint positions.
        self._call_if_running(UrLoop.require_no_safety_fault)
        self._process_error = (
            snapshot.fault
        )  # other threads' calls are refused until the new loop is complete
        self.child.close()
        try:
            child = self._start_process()
            child.call(UrLoop.restore_state, snapshot)
        except PlannerError as error:
            self._process_error = error
            raise
        self.child, self._process_error = child, None

    @override
    def close(self) -> None:
        super().close()
        self._lock.close()

    def _start_process(self) -> ChildProcess:
        try:
            return start_loop_process(
                partial(UrLoop, self._settings),
                is_simulated=False,
                parent_timeout=self._parent_timeout,
                start_timeout=START_TIMEOUT,
                call_timeout=CALL_TIMEOUT + 2 * self._ur_settings.link_timeout,
            )
        except ProcessEndedError as error:
            if error.status != -signal.SIGALRM:
                raise
            raise build_no_state_error(self._ur_settings.robot_ip) from None

    def _call_if_running[**P](
        self, method: Callable[Concatenate[Any, P], None], /, *args: P.args, **kwargs: P.kwargs
    ) -> None:
        if not self._process_error:
            with suppress(BackendLostError):
                self.call(method, *args, **kwargs)


def _resolve_address(address: str) -> str:
    if not address:
        raise ConfigurationError("the robot has no default address: set robot_ip (--robot-ip), or dry_run")
    try:
        return socket.gethostbyname(address)
    except (OSError, UnicodeError):
        raise ConfigurationError(
            f"robot_ip, {address!r}, is neither an IPv4 address nor a known host"
        ) from None
