"""The command that the planner produces and the executor runs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from cvae_dmp_planner.collision.object_timeline import ObjectInterval
from cvae_dmp_planner.collision.payload import Payload
from cvae_dmp_planner.collision.scene import MAX_SHAPES
from cvae_dmp_planner.errors import InvalidTrajectoryError
from cvae_dmp_planner.robot.trajectory import GripperTrajectory, JointTrajectory


@dataclass(frozen=True)
class Move:
    """The trajectories of the arm and the gripper, the payloads and the contacts, on one clock.

    During one of its `contacts`, the gripper may touch an object.
    """

    trajectory: JointTrajectory
    gripper: GripperTrajectory | None = None
    payloads: tuple[Payload, ...] = ()
    contacts: tuple[ObjectInterval, ...] = ()

    def __post_init__(self) -> None:
        for name, count in (("payloads", len(self.payloads)), ("contacts", len(self.contacts))):
            if count > MAX_SHAPES:
                raise InvalidTrajectoryError(f"{count} {name} are more than the limit of {MAX_SHAPES}")

    @property
    def needs_gripper(self) -> bool:
        """Whether a payload is grasped or released on the way."""
        return any(payload.start_time > 0 or payload.end_time < self.duration for payload in self.payloads)

    @property
    def duration(self) -> float:
        """The time in s at which both trajectories have ended."""
        return max(self.trajectory.duration, float(self.gripper.times[-1]) if self.gripper else 0.0)

    def get_attached_payloads(self, time: float) -> tuple[Payload, ...]:
        """Return the payloads that are attached at `time` in s, without their time bounds."""
        return tuple(Payload(p.name, p.box) for p in self.payloads if p.start_time <= time <= p.end_time)

    def trim_before(self, time: float) -> "Move":
        """Return the move from `time` in s on, on the same clock."""
        return Move(
            self.trajectory.trim_before(time),
            self.gripper,
            tuple(payload for payload in self.payloads if payload.end_time > time),
            tuple(contact for contact in self.contacts if contact.end_time > time),
        )


def attach_until_release(
    payloads: Iterable[Payload], gripper: GripperTrajectory | None, grasp_opening: float | None
) -> tuple[Payload, ...]:
    """Return `payloads`, held at `grasp_opening` from the start, bounded by the time when `gripper` opens."""
    end_time = gripper.find_release_time(grasp_opening) if gripper and grasp_opening is not None else np.inf
    return tuple(replace(payload, start_time=0.0, end_time=end_time) for payload in payloads)
