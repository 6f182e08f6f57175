"""The state of the control loop at one tick."""

from dataclasses import dataclass
from enum import StrEnum, auto

from cvae_dmp_planner.collision.payload import Payload
from cvae_dmp_planner.errors import PlannerError
from cvae_dmp_planner.execution.backend import Measurement
from cvae_dmp_planner.robot.trajectory import JointState


class ExecutorState(StrEnum):
    """The values equal the constants of the message ExecutorStatus."""

    DISABLED = auto()
    IDLE = auto()
    EXECUTING = auto()
    SERVOING = auto()
    FREEDRIVE = auto()
    FAULT = auto()


@dataclass(frozen=True)
class Snapshot:
    """`clock` in s, `outcome` and the IDs are of the latest move. Once it has ended, no outcome means success.

    `opening` is the commanded one. If not `connected`, `measured` is the last measurement that was received.
    """

    state: ExecutorState
    fault: PlannerError | None
    measured: Measurement
    setpoint: JointState
    opening: float
    clock: float
    outcome: PlannerError | None
    previous_outcome: PlannerError | None
    payloads: tuple[Payload, ...] = ()
    command_id: str = ""
    trajectory_id: str = ""
    connected: bool = True

    @property
    def is_executing(self) -> bool:
        """Whether a move is in progress."""
        return self.state is ExecutorState.EXECUTING
