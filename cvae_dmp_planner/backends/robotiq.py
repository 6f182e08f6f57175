"""A Robotiq 2F-85 behind its URCap's text protocol. Nothing here blocks once it is connected."""

import re
import socket
import time
from collections.abc import Generator, Iterator

import numpy as np

from cvae_dmp_planner.errors import GripperError

OPEN, CLOSED = 3, 230  # the positions that it reports at the ends of its stroke
RESET, READY = 0, 3  # values of STA
MOVING, BLOCKED_CLOSING = 0, 2  # values of OBJ
EMPTY_COUNTS = 3  # from CLOSED; the pads then press on each other, which OBJ may report as contact
# These clear by themselves. Activation would open the fingers and drop the object.
MINOR_FAULTS = {
    0x08: "it is overheated: let it cool down, then call reset_fault",
    0x09: "it received nothing for a second: check its cable, then call reset_fault",
}
SLIP_COUNTS = 3  # counts by which the fingers may give while they hold
OPENING_TOLERANCE = 0.02  # of the stroke
REPLY_TIMEOUT, ACTIVATION_TIMEOUT = 2.0, 10.0  # s
type Steps = Generator[None, None, None]


class RobotiqDriver:
    """`finger_speed` is in m/s and `grip_force` in N. It only reads until `set_opening` or `activate`."""

    def __init__(self, address: str, port: int, finger_speed: float, grip_force: float) -> None:
        self._endpoint = f"{address}, port {port}"
        speed = round(np.interp(finger_speed, (0.02, 0.15), (0, 255)))
        force = round(np.interp(grip_force, (20, 235), (0, 255)))
        self._motion_settings = f"SPE {speed} FOR {force} GTO 1"
        self.opening, self.opening_speed, self.requested_opening = 1.0, 0.0, 1.0
        self.holding = self.is_activating = self._moving = self._needs_activation = False
        self.error_message: str | None = None
        self._sent_count: int | None = None
        self._has_pending_request, self._grasp_count, self._read_time = False, 0, -np.inf
        try:
            self._socket = socket.create_connection((address, port), REPLY_TIMEOUT)
        except OSError as error:
            raise self._build_connection_error(error.strerror or error) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setblocking(False)
        for _ in self._read_status():
            time.sleep(0.001)
        self._steps = self._run_protocol()

    @property
    def is_moving(self) -> bool:
        """Whether the fingers are far from their target. The arm need not wait for noise in a learned opening."""
        remaining = self.requested_opening - self.opening
        return self.is_activating or (
            (self._moving or self._has_pending_request)
            and (remaining > OPENING_TOLERANCE or (remaining < -OPENING_TOLERANCE and not self.holding))
        )

    def set_opening(self, opening: float) -> None:
        """Request an `opening` from 0 (closed) to 1 (open)."""
        if opening != self.requested_opening:
            self.requested_opening, self._has_pending_request = (
                opening,
                _opening_to_count(opening) != self._sent_count,
            )

    def activate(self) -> None:
        """Start the activation, which runs the whole stroke. It is skipped unless needed, since it drops an object."""
        self.is_activating = self._needs_activation

    def poll(self) -> None:
        """Advance the protocol; call it every control period. It raises GripperError once when the gripper fails."""
        next(self._steps, None)

    def _run_protocol(self) -> Iterator[None]:
        try:
            while True:
                if self.is_activating:
                    yield from self._activate()
                if self._has_pending_request:
                    self._has_pending_request, self._moving, self._sent_count = (
                        False,
                        True,
                        _opening_to_count(self.requested_opening),
                    )
                    yield from self._send_request(
                        f"SET POS {self._sent_count} {self._motion_settings}", "ack"
                    )
                was_ready = self.error_message is None
                yield from self._read_status()
                if self.error_message and was_ready:
                    raise GripperError(self.error_message)
        except GripperError as error:
            self.error_message, self.is_activating = str(error), False
            raise

    def _read_status(self) -> Steps:
        values = []
        for name in ("STA", "FLT", "PRE", "OBJ", "POS"):  # OBJ is of the request that PRE echoes
            values.append((yield from self._read_register(name)))
        status, fault, echoed, contact, position = values
        self._needs_activation = status != READY or (fault != 0 and fault not in MINOR_FAULTS)
        if min(values) < 0:
            self.error_message = "the gripper has no power or is unplugged, as after an emergency stop"
            return
        if status != READY:
            self.error_message = "the gripper is not activated: clear its stroke, then call activate_gripper"
        else:
            remedy = MINOR_FAULTS.get(fault, "call activate_gripper")
            self.error_message = f"the gripper reports fault {fault:#04x}: {remedy}" if fault else None
        now, opening = time.monotonic(), _count_to_opening(position)
        self.opening_speed = (opening - self.opening) / (now - self._read_time)
        self.opening, self._read_time = opening, now
        if self._sent_count is None and not self._has_pending_request:
            self.requested_opening = _count_to_opening(echoed) if contact == BLOCKED_CLOSING else opening
        self._moving = self._sent_count is not None and (echoed != self._sent_count or contact == MOVING)
        if not self._moving:
            self.holding = contact == BLOCKED_CLOSING and position < CLOSED - EMPTY_COUNTS
            self._grasp_count = position
        elif abs(position - self._grasp_count) > SLIP_COUNTS:  # a tighter request alone loses no object
            self.holding = False

    def _activate(self) -> Steps:
        deadline = time.monotonic() + ACTIVATION_TIMEOUT
        for request, expected in (("SET ACT 0 ATR 0", (0, RESET)), ("SET ACT 1", (1, READY))):
            yield from self._send_request(request, "ack")
            while (
                (yield from self._read_register("ACT")),
                (yield from self._read_register("STA")),
            ) != expected:
                if time.monotonic() > deadline:
                    raise GripperError(f"the gripper did not activate within {ACTIVATION_TIMEOUT:g} s")
        self._sent_count, self._has_pending_request = None, False
        yield from self._read_status()
        self.is_activating = False

    def _read_register(self, name: str) -> Generator[None, None, int]:
        """Return -1 if the gripper answers with a question mark."""
        value = (yield from self._send_request(f"GET {name}", rf"{name} (\d+|\?+)\s*\n"))[1]
        return int(value) if value.isdigit() else -1

    def _send_request(self, request: str, pattern: str) -> Generator[None, None, re.Match[str]]:
        reply, deadline = "", time.monotonic() + REPLY_TIMEOUT
        try:
            self._socket.sendall(f"{request}\n".encode())
            while not (match := re.fullmatch(rf"\s*{pattern}\s*", reply)):
                if time.monotonic() > deadline or len(reply) > 100:
                    raise self._build_connection_error(
                        f"it answered {reply[:40]!r} to {request}" if reply else "no reply"
                    )
                yield
                try:
                    if not (received := self._socket.recv(256)):
                        raise self._build_connection_error("it closed the connection")
                    reply += received.decode("latin-1")
                except BlockingIOError:
                    pass
        except OSError as error:
            raise self._build_connection_error(error.strerror) from None
        return match

    def _build_connection_error(self, cause: object) -> GripperError:
        return GripperError(
            f"no Robotiq gripper answers at {self._endpoint} ({cause}); "
            "check its URCap and gripper_port, or set no_gripper (--no-gripper)"
        )


def _count_to_opening(count: int) -> float:
    return min(max((CLOSED - count) / (CLOSED - OPEN), 0.0), 1.0)


def _opening_to_count(opening: float) -> int:
    return 0 if opening == 1 else 255 if opening == 0 else round(CLOSED - opening * (CLOSED - OPEN))
