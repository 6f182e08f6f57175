"""Decides whether a goal may still start, given what happened since it was sent."""

import threading
import time
from collections import deque
from collections.abc import Callable

from rclpy.node import Node
from rclpy.task import Future

from cvae_dmp_planner.errors import BusyError, CanceledError, PlannerError
from cvae_dmp_planner.nodes.executor.command_thread import CommandThread

STALL_TIMEOUT = 2.0  # s without a tick of the main thread, which count as a stall of the process
# The time in s after a stall in which DDS delivers what was sent during it: from its queues, and at worst by a
# retransmission, whose default period in Fast DDS is 3 s. Heartbeats are never retransmitted.
QUEUE_DELIVERY_TIME, RETRANSMISSION_TIME = 0.5, 3.5
HEARTBEAT_RETENTION = 10.0  # s


class GoalGate:
    """The main thread reports events, and the command thread asks before it starts a goal.

    A request has no send time. So after a stop, every goal is refused until the command thread has found all
    goal queues empty once.
    """

    def __init__(self, node: Node, thread: CommandThread, on_refusal: Callable[[PlannerError], None]) -> None:
        self._thread, self._on_refusal, self._lock = thread, on_refusal, threading.Lock()
        self._refusal: PlannerError | None = None
        self._may_have_queued_goals = False
        self._drain_futures: list[Future] = []
        self._guard = node.create_guard_condition(self._continue_draining, thread.callback_group)
        self._tick_time, self._stall_end, self._stall_duration = float("inf"), -float("inf"), 0.0
        self._heartbeat_times: dict[str, float] = {}
        self._canceled_ids: deque[str] = deque(maxlen=100)

    def tick(self) -> None:
        """Record that the main thread is responsive."""
        self._detect_stall()
        self._tick_time = time.monotonic()

    def refuse_queued_goals(self, cause: PlannerError) -> None:
        """Refuse, with `cause`, every goal that was sent before now and has not started."""
        with self._lock:
            self._refusal, self._may_have_queued_goals = cause, True
        self._guard.trigger()

    async def wait_until_drained(self) -> None:
        """Return once a newly sent goal is no longer refused."""
        with self._lock:
            if self._refusal is None:
                return
            self._drain_futures.append(future := self._thread.create_future())
        await future

    def record_heartbeat(self, heartbeat_id: str) -> None:
        """Record that `heartbeat_id` has just arrived."""
        now = time.monotonic()
        recent = {
            key: received
            for key, received in self._heartbeat_times.items()
            if now - received < HEARTBEAT_RETENTION
        }
        self._heartbeat_times = recent | {heartbeat_id: now}

    def get_heartbeat_age(self, heartbeat_id: str) -> float:
        """Return the time in s since `heartbeat_id` last arrived, or infinity."""
        return time.monotonic() - self._heartbeat_times.get(heartbeat_id, -float("inf"))

    def record_cancel(self, command_id: str) -> None:
        """Record a cancel request that the action server has not processed yet."""
        self._canceled_ids.append(command_id)

    def check_goal(self, command_id: str, accept_time: float, has_heartbeat: bool) -> None:
        """Raise unless the goal that was accepted at the monotonic `accept_time` in s may start now."""
        self._detect_stall()
        if refusal := self._refusal:
            self._may_have_queued_goals = True
            raise refusal
        if command_id in tuple(self._canceled_ids):
            raise CanceledError("the goal was canceled before it began")
        if accept_time < self._stall_end + (QUEUE_DELIVERY_TIME if has_heartbeat else RETRANSMISSION_TIME):
            raise BusyError(
                f"the executor was unresponsive for {self._stall_duration:.1f} s, so this goal may be outdated; "
                "send it again"
            )

    def _detect_stall(self) -> None:
        tick_time, now = self._tick_time, time.monotonic()
        if now - tick_time > STALL_TIMEOUT:
            self._stall_end, self._stall_duration = now, now - tick_time

    def _continue_draining(self) -> None:
        # The executor takes one goal of each action before it runs a guard condition's callback.
        if refusal := self._refusal:
            self._on_refusal(refusal)
        with self._lock:
            if self._may_have_queued_goals:
                self._may_have_queued_goals = False
                self._guard.trigger()
                return
            self._refusal, futures, self._drain_futures = None, self._drain_futures, []
        for future in futures:
            self._thread.resolve_future(future, None)
