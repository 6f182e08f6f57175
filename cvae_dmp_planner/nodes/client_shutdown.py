"""Cancels the goals of every open client when the process is interrupted, terminated or exits."""

import atexit
import signal
import threading
import weakref
from functools import partial
from types import FrameType
from typing import Any, Protocol

from rclpy import signals as ros_signals

ACKNOWLEDGEMENT_TIMEOUT = 1.0  # s for which a terminating process waits for its cancel requests
_ROS_OPTIONS = {
    signal.SIGINT: (ros_signals.SignalHandlerOptions.SIGINT, ros_signals.SignalHandlerOptions.ALL),
    signal.SIGTERM: (ros_signals.SignalHandlerOptions.SIGTERM, ros_signals.SignalHandlerOptions.ALL),
    signal.SIGHUP: (),
}


class Client(Protocol):
    """What this module needs of `ArmClient`."""

    def request_cancel(self) -> threading.Event:
        """Have the client's own thread cancel its goals, and return an event that is set when it has."""

    def close(self) -> None:
        """Cancel the goals, and release the node."""


_clients: weakref.WeakSet[Any] = weakref.WeakSet()


def register_client(client: Client) -> None:
    """Cover `client`. Python installs signal handlers only in the main thread; the previous ones still run."""
    _clients.add(client)
    if threading.current_thread() is not threading.main_thread():
        return
    # rclpy's handlers are invisible to Python, and chain to what they replace, so they are installed last.
    ros_options = ros_signals.get_current_signal_handlers_options()
    ros_signals.uninstall_signal_handlers()
    for number, options in _ROS_OPTIONS.items():
        previous = signal.getsignal(number)
        if previous not in (signal.SIG_IGN, None) and getattr(previous, "func", None) is not _handle_signal:
            signal.signal(number, partial(_handle_signal, previous, options))
    ros_signals.install_signal_handlers(ros_options)


def _handle_signal(previous: Any, ros_options: tuple[Any, ...], number: int, frame: FrameType | None) -> None:
    # The interrupted code may hold one of rclpy's locks, so the requests are sent from the clients' threads.
    events = [client.request_cancel() for client in list(_clients)]
    if callable(previous):
        previous(number, frame)
    elif ros_signals.get_current_signal_handlers_options() not in ros_options:  # else rclpy ends the program
        for event in events:
            event.wait(ACKNOWLEDGEMENT_TIMEOUT)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


@atexit.register
def _close_clients() -> None:
    for client in list(_clients):
        client.close()
