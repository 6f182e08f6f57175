"""A second thread for the requests that take long, so that they delay neither a stop nor the state topics."""

import gc
import sys
import threading
from collections.abc import Callable
from typing import Any, override

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.task import Future

SWITCH_INTERVAL = 0.0002  # s for which a thread keeps the GIL once another needs it; the default is 5 ms


class _ThreadCallbackGroup(ReentrantCallbackGroup):
    """Its entities are invisible to the executors of other threads."""

    def __init__(self, thread: threading.Thread) -> None:
        super().__init__()
        self._thread = thread

    @override
    def can_execute(self, entity: Any) -> bool:
        return threading.current_thread() is self._thread


class _GroupExecutor(SingleThreadedExecutor):
    """Spins one callback group of a node that belongs to another executor."""

    def __init__(self, node: Node, group: ReentrantCallbackGroup) -> None:
        super().__init__(context=node.context)
        self._group_node, self._group = node, group

    @override
    def get_nodes(self) -> list[Node]:
        return [self._group_node]

    @override
    def can_execute(self, entity: Any) -> bool:
        return entity.callback_group is self._group and super().can_execute(entity)


class CommandThread:
    """Receives and handles the entities of `callback_group`, one callback at a time.

    rclpy deserializes a request in the thread that spins its entity, which takes seconds for a long trajectory.
    """

    def __init__(self, node: Node) -> None:
        self._node, self._thread = node, threading.Thread(target=self._spin, name="commands", daemon=True)
        self.callback_group = _ThreadCallbackGroup(self._thread)
        self._executor, self._is_running = _GroupExecutor(node, self.callback_group), False

    @property
    def has_failed(self) -> bool:
        """Whether an exception has ended the thread."""
        return self._is_running and not self._thread.is_alive()

    def start(self) -> None:
        """Start spinning. All entities of the group must exist by now."""
        sys.setswitchinterval(SWITCH_INTERVAL)
        # A full collection holds the GIL while it traverses a long trajectory, so the node schedules those itself.
        gc.freeze()
        gc.set_threshold(*gc.get_threshold()[:2], 2**30)
        self._is_running = True
        self._thread.start()

    def stop(self) -> None:
        """Wait for the current callback, and end the thread."""
        if self._is_running:
            self._is_running = False
            self._executor.wake()
            self._thread.join()
            gc.unfreeze()  # libraries report frozen objects as leaks at exit
        self._executor.shutdown()

    def submit(self, function: Callable[[], object]) -> None:
        """Call `function` in this thread."""
        self._executor.create_task(function)

    def create_future(self) -> Future:
        """Return a future for a callback of the main thread to await, and for `resolve_future` to complete."""
        return Future(executor=self._node.executor)

    def resolve_future(self, future: Future, result: object) -> None:
        """Complete `future` from any thread."""
        future.set_result(result)
        if executor := self._node.executor:
            executor.wake()

    def _spin(self) -> None:
        while self._is_running:
            self._executor.spin_once(timeout_sec=0.2)
