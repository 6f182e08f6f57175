"""Every error that the package raises for a cause that the caller can act on.

Each class has a `code`, which is also a constant of the ROS interfaces.
"""

from collections.abc import Iterable
from typing import Self


class PlannerError(Exception):
    """Base class of all errors below."""

    code = "INVALID_REQUEST"

    def __reduce__(self) -> tuple[object, ...]:
        # Errors cross process boundaries, and the default would call a subclass's __init__ with only the message.
        return Exception.__new__, (type(self), *self.args), vars(self)


class InvalidRequestError(PlannerError):
    """A start, goal, via-point or option cannot be used as given."""


class UnknownTaskError(PlannerError):
    """The model has no task of that name. The message lists the known tasks."""

    code = "UNKNOWN_TASK"

    @classmethod
    def from_known_tasks(cls, task: object, known: Iterable[str]) -> Self:
        """Build the error for a `task` that is not in `known`."""
        return cls(f"unknown task {task!r}; the known tasks are: {', '.join(known)}")


class DemonstrationError(PlannerError):
    """A recording cannot be read or learned from."""


class ModelFileError(PlannerError):
    """A model file is missing, damaged, of another program or of a newer format version."""


class InvalidTrajectoryError(PlannerError):
    """A joint or gripper trajectory is malformed."""


class ConfigurationError(PlannerError):
    """A parameter, or a file that a parameter names, cannot be used."""

    code = "BAD_CONFIGURATION"


class UnknownFrameError(PlannerError):
    """No transform from the frame to base_link is available."""

    code = "UNKNOWN_FRAME"


class NoRobotStateError(PlannerError):
    """The request has no start, and no recent robot state is available."""

    code = "NO_ROBOT_STATE"


class UnreachableError(PlannerError):
    """A tool pose has no inverse-kinematics solution."""

    code = "UNREACHABLE"


class SingularityError(PlannerError):
    """The path starts in or crosses a kinematic singularity."""

    code = "SINGULARITY"


class LimitError(PlannerError):
    """A joint position, velocity, acceleration or tool speed limit is exceeded."""

    code = "LIMIT_EXCEEDED"


class CollisionError(PlannerError):
    """A link or payload comes within the collision margin of an obstacle or another link."""

    code = "COLLISION"


class StartMismatchError(PlannerError):
    """The trajectory does not start at the current state of the arm or gripper."""

    code = "START_MISMATCH"


class BusyError(PlannerError):
    """Another command source or process holds the resource."""

    code = "BUSY"


class DisabledError(PlannerError):
    """The arm is disabled, or a fault is latched."""

    code = "DISABLED"


class CanceledError(PlannerError):
    """The goal was canceled."""

    code = "CANCELED"


class ReplacedError(PlannerError):
    """A newer trajectory was spliced into this one."""

    code = "REPLACED"


class TrackingError(PlannerError):
    """The measured position deviates from the commanded one by more than the tolerance."""

    code = "TRACKING_ERROR"


class GraspMissedError(PlannerError):
    """The gripper closed without contacting an object."""

    code = "GRASP_MISSED"


class ObjectLostError(PlannerError):
    """A grasped object left the gripper."""

    code = "OBJECT_LOST"


class ProtectiveStopError(PlannerError):
    """The controller reports a protective or safeguard stop."""

    code = "PROTECTIVE_STOP"


class EmergencyStopError(PlannerError):
    """The controller reports an emergency stop."""

    code = "EMERGENCY_STOP"


class NotReadyError(PlannerError):
    """The controller's mode or program state does not allow motion."""

    code = "ROBOT_NOT_READY"


class GripperError(PlannerError):
    """The gripper is missing, inactive or reports a fault."""

    code = "GRIPPER_FAULT"


class BackendLostError(PlannerError):
    """The connection to the controller or to a child process has ended."""

    code = "BACKEND_LOST"


class InternalError(PlannerError):
    """An unexpected exception, which is a defect of this package."""

    code = "INTERNAL_ERROR"
