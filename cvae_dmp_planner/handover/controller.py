"""Runs the policy on an arm: frame conversion, limits, input timeouts and the enable state."""

import math
from enum import Enum, auto

import numpy as np

from cvae_dmp_planner.core.arrays import Array, format_vector
from cvae_dmp_planner.errors import ConfigurationError, InvalidRequestError, PlannerError
from cvae_dmp_planner.handover.anchor import PERIOD
from cvae_dmp_planner.handover.guard import Guard
from cvae_dmp_planner.handover.hand_track import HandLostError, HandTrack
from cvae_dmp_planner.handover.handover_settings import HandoverSettings
from cvae_dmp_planner.handover.policy import HandoverPolicy
from cvae_dmp_planner.robot.poses import transform_points

WRIST_LENGTH = 0.15  # m behind the flange that count as part of the tool
ENABLE_TOLERANCE = 0.005  # m outside the workspace within which enable accepts the tool
MAX_GOAL_OVERSHOOT = 0.15  # m outside the workspace beyond which a goal is ignored


class HandoverState(Enum):
    """BRAKING lasts from a stop until the commanded velocity is zero."""

    DISABLED = auto()
    ENABLED = auto()
    BRAKING = auto()


class HandoverController:
    """Computes tool velocities without ROS. Vectors are in base_link, and `now` is a monotonic time in s.

    Every stop is latched until the next `enable`, so the arm does not restart when a lost hand reappears.
    `tool_offset` is the distance in m from the flange to the fingertips.
    """

    def __init__(self, policy: HandoverPolicy, settings: HandoverSettings, tool_offset: float) -> None:
        self._policy, self._settings, self._guard = policy, settings, Guard(settings)
        self._hand = HandTrack(settings.handover_timeout, settings.handover_max_hand_speed)
        self._tool_pose, self._tool_pose_time = np.eye(4), -math.inf
        self._tool_length = tool_offset + WRIST_LENGTH
        frame_pose = settings.get_recording_frame_pose(policy.in_base_link)
        self._rotation, self._origin = frame_pose[:3, :3], frame_pose[:3, 3]
        self.meeting_position = transform_points(frame_pose, policy.anchor.meeting)
        if not self._guard.contains(self.meeting_position):
            raise ConfigurationError(
                f"the model meets the hand at {format_vector(self.meeting_position)}, "
                f"outside {self._guard.format_workspace()}; "
                "set handover_origin and handover_yaw, or the workspace"
            )
        self.state, self.stop_cause = HandoverState.DISABLED, "not enabled yet"
        self._velocity, self._last_step_time = np.zeros(3), -math.inf

    @property
    def is_enabled(self) -> bool:
        """Whether the policy controls the velocity."""
        return self.state is HandoverState.ENABLED

    @property
    def is_moving(self) -> bool:
        """Whether `compute_velocity` must still be called: while enabled or braking."""
        return self.state is not HandoverState.DISABLED

    def update_hand(self, now: float, position: Array, stamp: float = 0.0) -> None:
        """Add a hand `position` (3,) in m, and stop if it is invalid. `stamp` is the tracker's time in s, or 0."""
        try:
            self._hand.add_sample(now, position, stamp)
        except HandLostError as error:
            self.stop(str(error))

    def invalidate_hand(self, cause: str) -> None:
        """Discard the hand position and stop with `cause`."""
        self._hand.invalidate()
        self.stop(cause)

    def update_tool_pose(self, now: float, pose: Array) -> None:
        """Set the measured tool `pose` (4, 4)."""
        self._tool_pose, self._tool_pose_time = pose, now

    def enable(self, now: float) -> None:
        """Reset the policy and start it. Raise a PlannerError if braking, or if an input is stale or invalid."""
        if self.is_enabled:
            return
        if self.state is HandoverState.BRAKING:
            raise InvalidRequestError("the arm is still braking")
        self._hand.get_position(now)
        tool = self._predict_tool_position(now)
        if not self._guard.contains(tool, ENABLE_TOLERANCE):
            raise InvalidRequestError(
                f"the tool at {format_vector(tool)} is outside {self._guard.format_workspace()}"
            )
        seed = self._settings.handover_seed
        self._policy.reset(None if seed < 0 else seed)
        self.state, self.stop_cause, self._last_step_time = HandoverState.ENABLED, "", now

    def stop(self, cause: str) -> None:
        """Start braking and set `stop_cause`. Only an enabled controller is affected."""
        if self.is_enabled:
            self.state = HandoverState.BRAKING if self._velocity.any() else HandoverState.DISABLED
            self.stop_cause = cause

    def compute_velocity(self, now: float) -> Array:
        """Advance to `now`, and return the tool velocity (3,) in m/s."""
        if now - self._last_step_time > (timeout := self._settings.handover_timeout):
            # The executor has braked meanwhile, so resuming or braking from the old velocity would be a new motion.
            self._velocity = np.zeros(3)
            self.stop(f"the handover node stalled for more than handover_timeout={timeout:g} s")
        # No command was sent during a stall, so its duration must not become one large velocity step.
        dt, self._last_step_time = min(now - self._last_step_time, PERIOD), now
        if self.is_enabled:
            try:
                self._velocity = self._step_policy(now, dt)
            except PlannerError as error:
                self.stop(str(error))
        if self.state is HandoverState.BRAKING:
            self._velocity = self._guard.brake(self._velocity, dt)
            if not self._velocity.any():
                self.state = HandoverState.DISABLED
        return self._velocity

    def _step_policy(self, now: float, dt: float) -> Array:
        hand, tool, rotation = self._hand.get_position(now), self._predict_tool_position(now), self._rotation
        local_hand = (hand - self._origin) @ rotation
        goal = self._origin + rotation @ self._policy.anchor.compute_goal(local_hand)
        if not self._guard.contains(goal, MAX_GOAL_OVERSHOOT):
            return self._guard.brake(self._velocity, dt)
        acceleration = rotation @ self._policy.step(
            now, local_hand, (tool - self._origin) @ rotation, self._velocity @ rotation
        )
        to_hand, axis = self._hand.latest_position - tool, self._tool_pose[:3, 2]
        to_hand -= min(max(float(to_hand @ axis), -self._tool_length), 0.0) * axis
        return self._guard.limit_velocity(tool, self._velocity, acceleration, to_hand, dt)

    def _predict_tool_position(self, now: float) -> Array:
        age = now - self._tool_pose_time
        if age > self._settings.handover_timeout:
            raise InvalidRequestError(
                f"there is no fresh tool_pose within handover_timeout={self._settings.handover_timeout:g} s; "
                "is the executor running?"
            )
        return self._tool_pose[:3, 3] + age * self._velocity
