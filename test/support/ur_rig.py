"""The real ur_rtde against the emulator."""

import fcntl
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from running_nodes import wait_until

from cvae_dmp_planner.backends.ur_rtde.emulator.emulated_gripper import EmulatedGripper
from cvae_dmp_planner.backends.ur_rtde.emulator.emulated_robot import EmulatedRobot
from cvae_dmp_planner.backends.ur_rtde.emulator.server import EmulatorProcess
from cvae_dmp_planner.backends.ur_rtde.supervisor import Supervisor
from cvae_dmp_planner.execution.executor import Executor
from cvae_dmp_planner.robot.robot_loader import build_robot
from cvae_dmp_planner.settings import load_settings, read_parameter_file
from cvae_dmp_planner.storage.resources import get_resource_path

CELL = get_resource_path("config") / "cells" / "example.yaml"
# A loaded test machine must not trigger the link timeout.
EXTENDED_TIMEOUTS = {"link_timeout": 0.5, "freedrive_timeout": 1.0, "heartbeat_timeout": 1.0}
LOOKAHEAD = load_settings().values["servo_lookahead"]
PARAMETERS = {"robot_ip": "127.0.0.1", "real_cell": True, "gripper_yaw": 0.0, **EXTENDED_TIMEOUTS}


def build_settings(**changes):
    return load_settings(read_parameter_file(CELL) | PARAMETERS | changes)


def start_supervisor(settings):
    return Supervisor(settings, parent_timeout=np.inf)


@contextmanager
def lock_emulator_ports():
    """The ports are fixed, so one test of this machine has them at a time."""
    with Path(tempfile.gettempdir(), "cvae_dmp_planner_emulator.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def run_emulator(robot, gripper=None, **fields):
    """Yield an EmulatorLog of an emulator of `robot`, at home."""
    arm = EmulatedRobot(**{"kinematics": robot.kinematics, "positions": robot.home} | fields)
    with lock_emulator_ports(), closing(EmulatorProcess(arm, gripper or EmulatedGripper())) as emulator:
        yield EmulatorLog(emulator, robot, arm.period)


@contextmanager
def connect_executor(**changes):
    values = build_settings(**changes)
    with closing(start_supervisor(values)) as loop:
        yield Executor(build_robot(values.robot), loop)


def wait_until_idle(arm):
    """Wait until the arm is free, and raise the cause if its last move failed."""
    wait_until(lambda: arm.loop.get_snapshot().state not in ("executing", "servoing"))
    if outcome := arm.loop.get_snapshot().outcome:
        raise outcome


class EmulatorLog:
    """What reached the emulated controller since `clear`."""

    def __init__(self, emulator, robot, period):
        self.emulator, self.robot, self.period = emulator, robot, period
        self._entries, self._target = [], None

    def get_entries(self):
        while True:
            self._entries += map(self._remove_lead, new := self.emulator.pop_log(200))
            if len(new) < 200:
                return self._entries

    def _remove_lead(self, entry):
        """Replace a servoJ target by the position that an ideal arm reaches, after the default lookahead."""
        *times, event, detail = entry
        if event == "servoJ":
            previous = np.array(detail) if self._target is None else self._target
            self._target = detail = previous - (detail - previous) * np.expm1(-self.period / LOOKAHEAD)
        elif event in ("servoStop", "script"):
            self._target = None
        return *times, event, detail

    def clear(self):
        self.get_entries().clear()

    def get_events(self):
        """Without setWatchdog, which brackets every servoStop."""
        return [event for _, _, event, _ in self.get_entries() if event != "setWatchdog"]

    def get_targets(self):
        return np.reshape(
            [detail for _, _, event, detail in self.get_entries() if event == "servoJ"], (-1, 6)
        )

    def get_positions(self):
        return self.emulator.get_field("robot.positions")

    def wait_for(self, event):
        wait_until(lambda: event in self.get_events())

    def wait_for_motion(self, angle=0.05):
        start = self.get_positions()
        wait_until(lambda: np.abs(self.get_positions() - start).max() > angle)

    def wait(self, seconds):
        """On the controller's clock."""
        end = self.emulator.get_field("robot.time") + seconds
        wait_until(lambda: self.emulator.get_field("robot.time") > end)

    def measure_streaming_after(self, event):
        """For how long targets went on arriving, less any time for which either side was not scheduled."""
        entries = self.get_entries()
        later = entries[[entry[2] for entry in entries].index(event) :]
        return len({clock for _, clock, name, _ in later if name == "servoJ"}) * self.period

    def assert_within_speed_limits(self):
        limits, targets = self.robot.limits, self.get_targets()
        assert len(targets) > 1
        assert (np.abs(np.diff(targets, axis=0)) <= limits.max_velocities * self.period * 1.001).all()
        steps = np.diff(self.robot.kinematics.compute_tool_poses(targets)[:, :3, 3], axis=0)
        assert np.linalg.norm(steps, axis=1).max() <= limits.max_tool_speed * self.period * 1.001

    def assert_on_the_line_to(self, goal):
        offsets, direction = self.get_targets() - self.robot.home, goal - self.robot.home
        along = offsets @ direction / (direction @ direction)
        assert np.abs(offsets - np.outer(along, direction)).max() < 1e-3
