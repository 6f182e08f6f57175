"""The controller's side of one RTDE connection: big-endian packets of a length, a type and a payload."""

import struct
from collections.abc import Callable
from typing import Any

from cvae_dmp_planner.backends.ur_rtde.emulator.emulated_robot import EmulatedRobot

FORMATS = {"DOUBLE": "d", "INT32": "i", "UINT32": "I", "VECTOR6D": "6d"}
VECTORS = ("actual_q", "actual_qd", "actual_TCP_pose", "joint_temperatures", "external_force_torque")
SCALARS = ("timestamp", "speed_scaling", "target_speed_fraction")
WORDS = ("runtime_state", "robot_status_bits", "safety_status_bits")


class RtdeSession:
    """The protocol state of one client."""

    def __init__(self, robot: EmulatedRobot, are_registers_in_use: Callable[[], bool]) -> None:
        self._robot, self._are_registers_in_use = robot, are_registers_in_use
        self.recipes: list[tuple[list[str], struct.Struct]] = []
        self.started, self.arrival_time = False, 0.0
        self._outputs: list[tuple[str, str]] = []
        self._buffer = b""

    def handle_data(self, data: bytes) -> bytes:
        """Return the replies to the packets that `data` completes."""
        self._buffer += data
        replies = b""
        while len(self._buffer) >= (size := max(int.from_bytes(self._buffer[:2]), 3)):
            packet_type, payload, self._buffer = self._buffer[2:3], self._buffer[3:size], self._buffer[size:]
            if packet_type == b"U":
                self._write_inputs(payload)
            else:
                replies += _build_packet(packet_type, self._build_reply(packet_type, payload))
        return replies

    def build_state_packet(self, state: dict[str, Any]) -> bytes:
        """Return the output packet with the subscribed fields of `state`."""
        fields = (
            struct.pack(f">{field_format}", *(state[name] if name in VECTORS else [state.get(name, 0)]))
            for name, field_format in self._outputs
        )
        return _build_packet(b"U", b"\x01" + b"".join(fields))

    def _build_reply(self, packet_type: bytes, payload: bytes) -> bytes:
        if packet_type == b"v":
            return struct.pack(">4I", *self._robot.version, 0, 0)
        if packet_type == b"O":
            names = _parse_names(payload[8:])
            self._outputs = [
                (name, FORMATS[_get_field_type(name)]) for name in names if _get_field_type(name) in FORMATS
            ]
            return b"\x01" + ",".join(map(_get_field_type, names)).encode()
        if packet_type == b"I":
            if not self.recipes and self._are_registers_in_use():
                return b"\x00IN_USE"
            names = _parse_names(payload)
            self.recipes.append(
                (names, struct.Struct(">" + "".join(FORMATS[_get_field_type(n)] for n in names)))
            )
            return bytes([len(self.recipes)]) + ",".join(map(_get_field_type, names)).encode()
        self.started = packet_type == b"S"
        return b"\x01"

    def _write_inputs(self, payload: bytes) -> None:
        names, layout = self.recipes[payload[0] - 1]
        values = layout.unpack(payload[1:])
        doubles = [value for name, value in zip(names, values, strict=False) if "double" in name]
        self._robot.write_inputs(values[0], doubles, self.arrival_time)


def _get_field_type(name: str) -> str:
    if name in VECTORS:
        return "VECTOR6D"
    if name in SCALARS or "_double_register_" in name:
        return "DOUBLE"
    if name == "robot_mode" or "_int_register_" in name:
        return "INT32"
    return "UINT32" if name in WORDS else "NOT_FOUND"


def _parse_names(payload: bytes) -> list[str]:
    return payload.decode("latin-1").rstrip(",").split(",")


def _build_packet(packet_type: bytes, payload: bytes) -> bytes:
    return (len(payload) + 3).to_bytes(2) + packet_type + payload
