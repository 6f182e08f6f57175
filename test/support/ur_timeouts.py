"""Prints the default timeouts of a UrLoop in s, measured by ticking it on a simulated clock.

It is a process of its own, because ur_rtde can block in its destructors.
"""

import json
import os
import time
from contextlib import suppress

import ur_rig

from cvae_dmp_planner.backends.ur_rtde.ur_loop import UrLoop
from cvae_dmp_planner.errors import BackendLostError
from cvae_dmp_planner.execution.snapshot import ExecutorState
from cvae_dmp_planner.robot.robot_loader import build_robot
from cvae_dmp_planner.settings import load_settings, read_parameter_file

settings = load_settings(
    read_parameter_file(ur_rig.CELL) | {"robot_ip": "127.0.0.1", "real_cell": True, "no_gripper": True}
)
# The controller's watchdog runs in real time, which would make the result depend on the machine's load.
with ur_rig.run_emulator(build_robot(settings.robot), enforces_watchdog=False) as log:
    clock = 0.0
    loop = UrLoop(settings, lambda: clock)
    period = loop.get_period()
    loop.enable()
    loop.set_freedrive_deadman(True)
    loop.set_freedrive(True)
    while loop.get_snapshot().state is ExecutorState.FREEDRIVE:
        clock += period
        log.wait(period)
        loop.tick(period)
    log.wait(0.2)  # ur_rtde blocks until the state shows that the script is ready for another command
    log.emulator.inject_event("stale_state")
    time.sleep(0.05)  # for the last packets to arrive; ur_rtde aborts after a long silence
    tick_count, timestamp = 0, None
    with suppress(BackendLostError):
        while tick_count < 1000:
            previous, timestamp = timestamp, loop._backend.connection.state.getTimestamp()
            tick_count = tick_count + 1 if timestamp == previous else 0
            loop.tick(period)
    print(json.dumps({"freedrive": clock, "link": tick_count * period}), flush=True)
os._exit(0)
