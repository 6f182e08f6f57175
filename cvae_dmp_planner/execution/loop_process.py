"""Runs the control loop in a child process, where nothing else competes for the interpreter.

The child serves calls between ticks. When the connection ends, for any reason, it brakes and exits.
"""

import gc
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, Concatenate

from cvae_dmp_planner.errors import BackendLostError, CanceledError
from cvae_dmp_planner.execution.child_process import ChildProcess, exit_child, forward_method, serve_call
from cvae_dmp_planner.execution.control_loop import ControlLoop

# A simulation catches up on late ticks, unless they are this many periods late.
MAX_BACKLOG = 4
# A burst of targets would jerk a real arm, so its ticks are at least this many periods apart.
MIN_TICK_SPACING = 0.96
CALL_GUARD_TIME = 0.0005  # s before a tick, in which no call is served
REST_PERIOD = 0.25  # s between the ticks of a loop at rest


class LoopProxy:
    """The methods of a `ControlLoop` that runs in `child`."""

    def __init__(self, child: ChildProcess) -> None:
        self.child = child

    def call[**P, R](
        self, method: Callable[Concatenate[Any, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Call `method` on the loop."""
        return self.child.call(method, *args, **kwargs)

    def close(self) -> None:
        """Brake the arm and end the process."""
        self.child.close()

    get_period = forward_method(ControlLoop.get_period)
    get_scene = forward_method(ControlLoop.get_scene)
    get_snapshot = forward_method(ControlLoop.get_snapshot)
    start_move = forward_method(ControlLoop.start_move)
    set_twist = forward_method(ControlLoop.set_twist)
    set_opening = forward_method(ControlLoop.set_opening)
    update_obstacles = forward_method(ControlLoop.update_obstacles)
    set_objects = forward_method(ControlLoop.set_objects)
    feed_heartbeat = forward_method(ControlLoop.feed_heartbeat)
    cancel_move = forward_method(ControlLoop.cancel_move)
    stop = forward_method(ControlLoop.stop)
    enable = forward_method(ControlLoop.enable)
    disable = forward_method(ControlLoop.disable)
    reset_fault = forward_method(ControlLoop.reset_fault)
    activate_gripper = forward_method(ControlLoop.activate_gripper)
    require_idle = forward_method(ControlLoop.require_idle)


type LoopHandle = ControlLoop | LoopProxy


def start_loop_process(
    build_loop: Callable[[], ControlLoop], *, is_simulated: bool, parent_timeout: float, **timeouts: float
) -> ChildProcess:
    """Run the loop that the picklable `build_loop` returns. `timeouts` are those of `ChildProcess`.

    The arm brakes after `parent_timeout` s without a call, because a stalled parent cannot forward a stop.
    """
    return ChildProcess(
        "the control loop", partial(_run_loop, build_loop, is_simulated, parent_timeout), **timeouts
    )


def _run_loop(
    build_loop: Callable[[], ControlLoop], is_simulated: bool, parent_timeout: float, connection: Connection
) -> None:
    with closing(build_loop()) as loop:
        gc.freeze()  # a full collection would take several periods
        period, spacing = loop.get_period(), -MAX_BACKLOG if is_simulated else MIN_TICK_SPACING
        next_tick, is_connected, unserved_time = time.monotonic(), True, 0.0
        connection.send(None)
        try:
            while is_connected or loop.is_busy:
                next_tick = max(next_tick + period, time.monotonic() + spacing * period)
                loop.tick(period)
                if is_connected and loop.is_at_rest:
                    is_connected = _serve_calls_at_rest(connection, loop)
                    next_tick, unserved_time = time.monotonic(), 0.0
                    continue
                call_count = (
                    _serve_calls(connection, loop, next_tick - CALL_GUARD_TIME) if is_connected else 0
                )
                unserved_time = 0.0 if call_count else unserved_time + period
                if call_count is None:
                    is_connected = False
                    loop.stop(CanceledError("the executor is shutting down"))
                elif unserved_time > parent_timeout:
                    loop.stop(CanceledError(f"the executor node was unresponsive for {parent_timeout:g} s"))
                time.sleep(max(next_tick - time.monotonic(), 0.0))
        except BackendLostError as error:
            # Closing a broken backend may crash, so the cause is sent first.
            with suppress(ConnectionError):
                connection.send(error)
    exit_child()


def _serve_calls_at_rest(connection: Connection, loop: ControlLoop) -> bool:
    """Serve calls for REST_PERIOD, or until one ends the rest. Return whether the parent is still connected."""
    deadline = time.monotonic() + REST_PERIOD
    return _serve_calls(connection, loop, deadline, while_at_rest=True) is not None


def _serve_calls(
    connection: Connection, loop: ControlLoop, deadline: float, while_at_rest: bool = False
) -> int | None:
    """Serve calls until `deadline`, and return their number; None if the parent has disconnected."""
    call_count = 0
    try:
        while serve_call(connection, loop, deadline - time.monotonic()):
            call_count += 1
            if time.monotonic() >= deadline or (while_at_rest and not loop.is_at_rest):
                break
    except (EOFError, OSError):
        return None
    return call_count
