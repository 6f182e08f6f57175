"""Machine-wide locks by name. An abstract socket needs no file, and the kernel releases it on any exit."""

import hashlib
import socket

from cvae_dmp_planner.errors import BusyError


def acquire_process_lock(name: str, error_message: str) -> socket.socket:
    """Lock `name` until the result is closed, or raise BusyError with `error_message`."""
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0cvae_dmp_planner/{hashlib.sha256(name.encode()).hexdigest()}")
    except OSError:
        lock.close()
        raise BusyError(error_message) from None
    return lock
