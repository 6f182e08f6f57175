"""The emulated Robotiq 2F-85. It grasps an object if the fingertips are inside its box."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from cvae_dmp_planner.backends.robotiq import BLOCKED_CLOSING, CLOSED, MOVING, OPEN, READY, RESET
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.robot.gripper import STROKE
from cvae_dmp_planner.robot.poses import invert_pose

ACTIVATING, ARRIVED = 1, 3
ACTIVATION_TIME, REGISTER_DELAY = 0.5, 0.05  # s


@dataclass
class EmulatedGripper:
    """Any field may be changed while it runs."""

    objects: list[Box] = field(default_factory=list)
    status: int = READY
    fault: int = 0
    powered: bool = True
    answers: bool = True
    position: float = OPEN
    requested: int = 0
    speed_factor: float = 1.0
    closed_position: float = CLOSED  # below CLOSED, the empty pads meet early and OBJ reports contact

    def __post_init__(self) -> None:
        self._speed, self._contact, self._activation_time = 255, ARRIVED, 0.0
        self._activation_bit, self._requested_bit, self._write_delay = 1, 1, 0.0
        self._grasp_transform: Array | None = None  # the held object's pose in the tool's frame

    def handle_request(self, line: str) -> str:
        """Return the reply to one line of the URCap's protocol."""
        verb, *words = line.split() or [""]
        if verb == "SET":
            self._set_registers(dict(zip(words[::2], map(int, words[1::2]), strict=False)))
            return "ack"
        name = "".join(words)
        values = {
            "ACT": self._activation_bit,
            "STA": self.status,
            "FLT": f"{self.fault:02}",
            "PRE": f"{self.requested:03}",
            "OBJ": self._contact,
            "POS": round(self.position),
        }
        return f"{name} {values.get(name, '?') if self.powered else '?'}\n"

    def tick(self, dt: float, get_tool_pose: Callable[[], Array]) -> None:
        """Advance the fingers by `dt` s."""
        if not self.powered:
            self.status = RESET
        self._write_delay -= dt
        if self._write_delay <= 0 and self._requested_bit != self._activation_bit:
            # Only a rising edge activates, so a 0 that is overwritten within the delay has no effect.
            self._activation_bit, self._activation_time = self._requested_bit, 0.0
            self.status, self.fault = (ACTIVATING, self.fault) if self._activation_bit else (RESET, 0)
        if self.status == ACTIVATING:
            self._activation_time += dt
            if self._activation_time > ACTIVATION_TIME:
                self.status, self.position, self.requested = READY, OPEN, 0
        goal = min(max(self.requested, OPEN), CLOSED)
        if self.status != READY or self.fault or goal == self.position:
            return
        stop = self._find_stop_position(get_tool_pose(), goal)
        step = (
            np.interp(self._speed, (0, 255), (0.02, 0.15)) / STROKE * (CLOSED - OPEN) * dt * self.speed_factor
        )
        self.position = min(max(stop, self.position - step), self.position + step)
        self._contact = MOVING if self.position != stop else ARRIVED if stop == goal else BLOCKED_CLOSING

    def _set_registers(self, values: dict[str, int]) -> None:
        if "ACT" in values:
            self._requested_bit, self._write_delay = values["ACT"], REGISTER_DELAY
        self.requested, self._speed = values.get("POS", self.requested), values.get("SPE", self._speed)

    def _find_stop_position(self, tool: Array, goal: float) -> float:
        for index, box in enumerate(self.objects):
            width = CLOSED - box.size[:2].min() / STROKE * (CLOSED - OPEN)
            if self._grasp_transform is not None and self.position == width:
                self.objects[index] = box = Box.from_pose(box.size, tool @ self._grasp_transform)
            is_between_fingers = (np.abs(invert_pose(box.pose) @ tool)[:3, 3] <= box.size / 2).all()
            if is_between_fingers and self.position <= width < goal:
                self._grasp_transform = invert_pose(tool) @ box.pose if self.position == width else None
                return float(width)
        self._grasp_transform = None
        return min(goal, self.closed_position)
