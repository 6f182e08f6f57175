"""Scheduling requests that wake a periodic thread on time on a loaded machine."""

import ctypes
import os
import platform
import struct
from contextlib import suppress

SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # Python has no wrapper for this system call
SHORT_SLICE = 500_000  # ns


def request_realtime_priority(priority: int) -> bool:
    """Request SCHED_FIFO `priority` for this thread and its children; return whether it was granted.

    With 0, or without permission, request a short time slice instead.
    """
    with suppress(PermissionError):
        if priority:
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
            return True
    # Since Linux 6.12, any thread may request a short time slice, and then preempts threads with long ones.
    if number := SCHED_SETATTR.get(platform.machine()):
        attributes = struct.pack("IIQiIQQQ", 48, os.SCHED_OTHER, 0, os.nice(0), 0, SHORT_SLICE, 0, 0)
        ctypes.CDLL(None).syscall(number, 0, attributes, 0)
    return False
