"""The inputs of arm planning: the request, and the state of the robot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cvae_dmp_planner.collision.payload import Payload
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.learning.fine_tuning_options import FineTuning
from cvae_dmp_planner.robot.trajectory import JointState


@dataclass(frozen=True)
class ArmRequest:
    """The arguments of `Planner.generate`, in base_link. With no `start`, the plan begins at the robot state.

    A value of `objects` may be the name of an object of the scene.
    With `retarget`, the active plan converges to the motion that this request would have given from its start.
    """

    task: str
    start: Waypoint | None = None
    goal: Waypoint | None = None
    via_points: Sequence[Waypoint] = ()
    objects: Mapping[str, Waypoint | str] = field(default_factory=dict)
    symmetries: Mapping[str, int] = field(default_factory=dict)
    steps: int | None = None
    duration: float | None = None
    seed: int | None = None
    fine_tuning: FineTuning | None = None
    retarget: bool = False
    allow_drop: bool = False
    cycles: int | None = None
    tool_speed: float | None = None


@dataclass(frozen=True)
class RobotState:
    """The commanded joint state and the state of the gripper, whose openings run from 0 to 1.

    `clock` is the time in s into the trajectory `trajectory_id`, which is executing or was the last to execute.
    """

    joints: JointState
    commanded_opening: float | None = None
    measured_opening: float | None = None
    is_holding: bool = False
    trajectory_id: str = ""
    is_executing: bool = False
    clock: float = 0.0
    payloads: tuple[Payload, ...] = ()

    @property
    def grasp_opening(self) -> float | None:
        """The measured opening while an object is held."""
        return self.measured_opening if self.is_holding else None


@dataclass(frozen=True)
class StartState:
    """The joints (joints,) in rad, waypoint and xyzw orientation that a motion starts from.

    Without a waypoint, the arm travels to the task's own start. With `keeps_grasp`, the plan has no gripper trajectory.
    """

    joints: Array
    waypoint: Waypoint | None
    orientation: Array
    keeps_grasp: bool = False
