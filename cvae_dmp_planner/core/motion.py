"""A generated motion in tool space."""

from dataclasses import dataclass, field

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.waypoint import Waypoint

type Grasps = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class ObjectSegment:
    """The part of a motion that is fixed in one object's frame, from the phase `approach` to `leave`.

    `contact` to `contact_end` spans the work on the object. `grasps` holds the (closed,
    released) phases of each grasp of the object; `released` is infinite if the gripper stays closed.
    """

    name: str
    approach: float
    contact: float
    contact_end: float
    leave: float
    grasps: Grasps = ()

    def __str__(self) -> str:
        verb = "grasps" if self.grasps else "follows"
        return f"{verb} {self.name} from phase {self.approach:.2f} to {self.leave:.2f}"


@dataclass(frozen=True, eq=False)
class Motion:
    """Samples of one twice-differentiable function of time, one row per step.

    `times` (steps,) runs uniformly from 0 to the duration in s. `positions` is (steps, dimensions) in m, and
    `velocities` and `accelerations` are its exact derivatives. `orientations` is (steps, 4) unit xyzw
    quaternions without sign flips; the angular rates are (steps, 3) in rad/s and rad/s^2, in the base frame.
    `gripper` (steps,) runs from 0 (closed) to 1 (open). Channels that were not demonstrated are None.

    `via_phases` holds the fraction of the duration at which each via-point is passed. `visits` are the object
    segments, and `objects` their poses. `grasps` covers the whole motion, including unnamed objects.
    """

    times: Array
    positions: Array
    velocities: Array
    accelerations: Array
    via_phases: Array
    orientations: Array | None = None
    angular_velocities: Array | None = None
    angular_accelerations: Array | None = None
    gripper: Array | None = None
    visits: tuple[ObjectSegment, ...] = ()
    objects: dict[str, Waypoint] = field(default_factory=dict)
    grasps: Grasps = ()

    @property
    def duration(self) -> float:
        """The duration in s."""
        return float(self.times[-1])
