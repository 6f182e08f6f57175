"""The emulator's ports, its clock, and the faults that can be injected."""

import gc
import select
import socket
import struct
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from cvae_dmp_planner.backends.ur_rtde.connection import DASHBOARD_PORT, RTDE_PORT, SCRIPT_PORT
from cvae_dmp_planner.backends.ur_rtde.emulator.emulated_gripper import EmulatedGripper
from cvae_dmp_planner.backends.ur_rtde.emulator.emulated_robot import EmulatedRobot
from cvae_dmp_planner.backends.ur_rtde.emulator.rtde_session import RtdeSession
from cvae_dmp_planner.backends.ur_rtde.status import RUNNING, ProgramState, SafetyStatus
from cvae_dmp_planner.errors import BusyError
from cvae_dmp_planner.execution.child_process import ChildProcess, forward_method, serve_call
from cvae_dmp_planner.execution.scheduling import request_realtime_priority

ADDRESS = "127.0.0.1"
GRIPPER_PORT = 63352
PRIORITY = 60
SO_TIMESTAMPNS = 35  # the kernel stamps each packet, however late this process reads it
SCRIPT_END = b"RTDE Control Script Terminated"
EVENTS: dict[str, dict[str, Any]] = {
    "protective_stop": {"robot.safety": SafetyStatus.PROTECTIVE_STOP},
    "safeguard_stop": {"robot.safety": SafetyStatus.SAFEGUARD_STOP, "robot.program": ProgramState.PAUSED},
    "emergency_stop": {"robot.safety": SafetyStatus.EMERGENCY_STOP, "gripper.powered": False},
    "power_off": {"robot.mode": 3},
    "stop_program": {"robot.program": ProgramState.STOPPED},
    "block_arm": {"robot.blocked": True},
    "stale_state": {"sends_state": False},
    "cut_link": {"sends_state": False, "listens": False},
    "drop_connections": {"dropping": True},
    "gripper_fault": {"gripper.fault": 0x0E},
    "silent_gripper": {"gripper.answers": False},
    "clear": {
        **{"robot.safety": SafetyStatus.NORMAL, "robot.mode": RUNNING, "robot.blocked": False},
        **{"gripper.powered": True, "gripper.answers": True, "sends_state": True, "listens": True},
    },
}


class Emulator:
    """Serves the controller's and the gripper's ports on ADDRESS."""

    def __init__(self, robot: EmulatedRobot, gripper: EmulatedGripper, gripper_port: int) -> None:
        self.robot, self.gripper = robot, gripper
        self.sends_state = self.listens = True
        self.registers_in_use = self.dropping = False
        self._sessions: dict[socket.socket, RtdeSession] = {}
        self._clients: dict[socket.socket, Callable[[bytes], bytes]] = {}
        self._ports = {
            _open_listener(port): port for port in (RTDE_PORT, DASHBOARD_PORT, SCRIPT_PORT, gripper_port)
        }

    def inject_event(self, event: str) -> None:
        """Apply one of EVENTS, and log it."""
        self.robot.log_event(event)
        self.set_fields(EVENTS[event])

    def set_fields(self, values: Mapping[str, Any]) -> None:
        """Set attributes by name, such as `robot.slider`."""
        for name, value in values.items():
            setattr(*self._resolve_field(name), value)

    def get_field(self, name: str) -> Any:
        """Return an attribute by name, such as `robot.positions`."""
        return getattr(*self._resolve_field(name))

    def pop_log(self, max_count: int = 200) -> list[tuple[float, float, str, Any]]:
        """Remove and return the oldest entries. A longer reply would delay the clock."""
        return [self.robot.log.popleft() for _ in range(min(max_count, len(self.robot.log)))]

    def run(self, parent: Connection) -> None:
        """Serve the sockets and tick until `parent` disconnects."""
        period, next_tick = self.robot.period, time.monotonic()
        while True:
            sockets: list[Any] = [parent, *self._ports, *self._clients]
            for ready in select.select(sockets, [], [], max(next_tick - time.monotonic(), 0.0))[0]:
                if ready is parent:
                    serve_call(parent, self)
                elif ready in self._ports:
                    self._accept_client(ready)
                else:
                    self._receive_data(ready)
            if time.monotonic() >= next_tick:
                # Its clock skips what this machine has missed, so that a stall is not taken for a fault.
                next_tick = max(next_tick + period, time.monotonic() + period / 2)
                self._tick()

    def _tick(self) -> None:
        robot = self.robot
        robot.tick()
        self.gripper.tick(robot.period, lambda: robot.kinematics.compute_tool_pose(robot.positions))
        for client in list(self._clients) if self.dropping else []:
            self._drop_client(client)
        self.dropping = False
        if self.sends_state and self._sessions:
            state = robot.get_outputs()
            for client, session in self._sessions.items():
                with suppress(OSError):
                    client.send(session.build_state_packet(state) if session.started else b"")

    def _accept_client(self, listener: socket.socket) -> None:
        client, port = listener.accept()[0], self._ports[listener]
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.setblocking(False)
        if port == RTDE_PORT:
            client.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
            self._sessions[client] = RtdeSession(self.robot, self._are_registers_in_use)
            self._clients[client] = self._sessions[client].handle_data
            return
        replies = {DASHBOARD_PORT: self._handle_dashboard, SCRIPT_PORT: self._handle_script}
        self._clients[client] = _split_into_lines(replies.get(port, self._handle_gripper))
        if port == DASHBOARD_PORT:
            with suppress(OSError):
                client.send(b"Connected: an emulated dashboard\n")

    def _receive_data(self, client: socket.socket) -> None:
        with suppress(OSError, ValueError, LookupError, struct.error):
            data, stamps, _, _ = client.recvmsg(65536, 64)
            if stamps and client in self._sessions:
                seconds, nanoseconds = struct.unpack("ll", stamps[0][2])
                self._sessions[client].arrival_time = seconds + nanoseconds / 1e9
            if data:
                client.send(self._clients[client](data) if self.listens else b"")
                return
        self._drop_client(client)

    def _drop_client(self, client: socket.socket) -> None:
        del self._clients[client]
        self._sessions.pop(client, None)
        client.close()

    def _are_registers_in_use(self) -> bool:
        return self.registers_in_use or any(session.recipes for session in self._sessions.values())

    def _handle_dashboard(self, line: bytes) -> bytes:
        if line == b"stop":
            self.robot.stop_program("dashboard stop")
        replies = {
            b"PolyscopeVersion": "URSoftware {}.{}.0.0".format(*self.robot.version),
            b"get serial number": "0",
            b"is in remote control": str(self.robot.remote).lower(),
            b"stop": "Stopped",
        }
        return f"{replies.get(line, 'could not understand')}\n".encode()

    def _handle_script(self, line: bytes) -> bytes:
        if SCRIPT_END in line:
            self.robot.start_program()
        return b""

    def _handle_gripper(self, line: bytes) -> bytes:
        if line.startswith(b"SET"):
            self.robot.log_event("gripper", line.decode())
        return self.gripper.handle_request(line.decode()).encode() if self.gripper.answers else b""

    def _resolve_field(self, name: str) -> tuple[Any, str]:
        part, _, attribute = name.rpartition(".")
        owner = getattr(self, part) if part else self
        getattr(owner, attribute)  # raises for a misspelt name
        return owner, attribute


class EmulatorProcess(ChildProcess):
    """An `Emulator` in a child process, which ends with this one or on `close`."""

    def __init__(
        self, robot: EmulatedRobot, gripper: EmulatedGripper, gripper_port: int = GRIPPER_PORT
    ) -> None:
        super().__init__("the emulator", partial(_run_emulator, robot, gripper, gripper_port))

    inject_event = forward_method(Emulator.inject_event)
    set_fields = forward_method(Emulator.set_fields)
    get_field = forward_method(Emulator.get_field)
    pop_log = forward_method(Emulator.pop_log)


def _run_emulator(
    robot: EmulatedRobot, gripper: EmulatedGripper, gripper_port: int, parent: Connection
) -> None:
    emulator = Emulator(robot, gripper, gripper_port)
    gc.disable()  # it makes no cycles, and a collection would stall the clock
    request_realtime_priority(PRIORITY)
    parent.send(None)
    emulator.run(parent)


def _open_listener(port: int) -> socket.socket:
    try:
        return socket.create_server((ADDRESS, port))
    except OSError:
        raise BusyError(
            f"the dry run needs port {port} of {ADDRESS}, which is in use: by another dry run, or by URSim"
        ) from None


def _split_into_lines(handle_line: Callable[[bytes], bytes]) -> Callable[[bytes], bytes]:
    remainder = b""

    def handle_data(data: bytes) -> bytes:
        nonlocal remainder
        *lines, remainder = (remainder + data).split(b"\n")
        return b"".join(map(handle_line, lines))

    return handle_data
