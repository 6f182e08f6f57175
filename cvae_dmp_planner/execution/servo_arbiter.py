"""Decides which source's servo commands move the arm, so that a refused stream never takes over later."""

import time
from collections.abc import Callable

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import BusyError, PlannerError
from cvae_dmp_planner.execution.loop_process import LoopHandle
from cvae_dmp_planner.execution.snapshot import ExecutorState

STREAM_TIMEOUT = 0.3  # s without a command, which end a stream
MAX_TICK_INTERVAL = 0.1  # s


class ReceiverClock:
    """A clock that excludes the receiver's own stalls, during which no command can be received."""

    def __init__(self, get_time: Callable[[], float] = time.monotonic) -> None:
        self._get_time, self._tick_time, self._elapsed = get_time, get_time(), 0.0

    def __call__(self) -> float:
        return self._elapsed + min(self._get_time() - self._tick_time, MAX_TICK_INTERVAL)

    def tick(self) -> None:
        """Record that the receiver is responsive."""
        self._elapsed, self._tick_time = self(), self._get_time()


class ServoArbiter:
    """A stream is the commands of one source up to a timeout. A refusal lasts until it sends a zero command."""

    def __init__(self, loop: LoopHandle, get_time: Callable[[], float]) -> None:
        self._loop, self._get_time, self._owner = loop, get_time, ""
        self._command_times: dict[str, float] = {}
        self._refusals: dict[str, PlannerError] = {}

    def submit_command(self, source: str, twist: Array, opening: float | None) -> None:
        """Forward the command to the loop, or raise the cause. Any source may command the gripper alone."""
        self._remove_expired_streams()
        self._command_times[source] = self._get_time()
        if is_zero := opening is None and not twist.any():
            self._refusals.pop(source, None)
        elif refusal := self._refusals.get(source):
            raise type(refusal)(f"these commands were refused ({refusal}); pause them, then start again")
        try:
            if source == self._owner or self._loop.get_snapshot().state is not ExecutorState.SERVOING:
                self._loop.set_twist(twist, opening)
                self._owner = source
            elif twist.any():
                raise BusyError(f"the arm is following the servo_command of {self._owner or 'another node'}")
            elif opening is not None:
                self._loop.set_opening(opening)
        except PlannerError as error:
            if not is_zero:
                self._refusals[source] = error
            raise

    def refuse_all_sources(self, cause: PlannerError) -> None:
        """Refuse every current stream with `cause`."""
        self._remove_expired_streams()
        self._refusals = dict.fromkeys(tuple(self._command_times), cause)

    def _remove_expired_streams(self) -> None:
        now = self._get_time()
        for source in [
            source
            for source, received in tuple(self._command_times.items())
            if now - received >= STREAM_TIMEOUT
        ]:
            self._command_times.pop(source, None)
            self._refusals.pop(source, None)
