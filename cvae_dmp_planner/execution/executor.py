"""The only path to the arm: checks every command before the control loop receives it."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import batched, zip_longest

import numpy as np

from cvae_dmp_planner.collision.checker import CollisionChecker
from cvae_dmp_planner.collision.scene import Scene
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array, format_vector
from cvae_dmp_planner.errors import (
    CollisionError,
    DisabledError,
    InvalidRequestError,
    InvalidTrajectoryError,
    LimitError,
    PlannerError,
)
from cvae_dmp_planner.execution.loop_process import LoopHandle
from cvae_dmp_planner.execution.object_store import ObjectStore
from cvae_dmp_planner.execution.playback import check_keeps_grasp
from cvae_dmp_planner.execution.servo_arbiter import ServoArbiter
from cvae_dmp_planner.execution.snapshot import Snapshot
from cvae_dmp_planner.execution.trajectory_adaptation import adapt_trajectory
from cvae_dmp_planner.planning.arm_request import RobotState
from cvae_dmp_planner.planning.joint_motion import build_joint_move, validate_joint_positions
from cvae_dmp_planner.planning.move import Move, attach_until_release
from cvae_dmp_planner.planning.time_parameterization import compute_linear_joint_move
from cvae_dmp_planner.planning.validator import MoveValidator
from cvae_dmp_planner.robot.model import Robot
from cvae_dmp_planner.robot.trajectory import GripperTrajectory, check_opening

OBSTACLE_BATCH_SIZE = 10  # per call, so that the control loop keeps its period
OBJECT_PERIOD = 0.1  # s between calls of `update_objects` and `recheck_objects`
MAX_TWIST = 1e6  # m/s and rad/s; the servo scales a twist down to the limits
# The planner keeps the full margin, so a tracker's noise does not stop its plans.
OBJECT_MARGIN_FRACTION = 0.5
MISSING_GRIPPER_MESSAGE = "the trajectory grasps or releases an object, so it needs its gripper_trajectory"


class Executor:
    """A check can take longer than a control period, so `loop` may run in another process."""

    def __init__(
        self,
        robot: Robot,
        loop: LoopHandle,
        get_time: Callable[[], float] = time.monotonic,
        measure_objects: Callable[[], Mapping[str, Array]] = dict,
    ) -> None:
        """`measure_objects` returns the poses (4, 4) of the objects that the backend itself knows."""
        self.robot, self.loop, self._measure_objects = robot, loop, measure_objects
        scene = loop.get_scene()
        self._validator = MoveValidator(robot, scene, CollisionChecker(robot), 1.0, OBJECT_MARGIN_FRACTION)
        self.objects = ObjectStore(scene, robot.gripper.stroke)
        self._sent_objects = self._checked_objects = self.objects.scene
        self.move: Move | None = None
        self._handled_names: set[str] = set()
        self._arbiter = ServoArbiter(loop, get_time)

    @property
    def validator(self) -> MoveValidator:
        """The checks for a move that starts now, with the objects at their latest poses."""
        snapshot = self.loop.get_snapshot()
        self.update_objects(snapshot)
        return replace(
            self._validator, scene=self.objects.apply_to(self._validator.scene), opening=snapshot.opening
        )

    @property
    def scene(self) -> Scene:
        """The scene that commands are checked against."""
        self.objects.update_poses(self._measure_objects(), is_measured=True)
        return self.objects.apply_to(self._validator.scene)

    def update_objects(self, snapshot: Snapshot) -> None:
        """Measure the objects, and move an untracked one with the gripper that holds it. Any thread may call it."""
        self.objects.update_poses(self._measure_objects(), is_measured=True)
        if snapshot.payloads:
            tool_pose = self.robot.compute_tool_pose(snapshot.measured.positions)
            poses = {payload.name: tool_pose @ payload.box.pose for payload in snapshot.payloads}
            self.objects.update_poses(poses, is_measured=False)
        if (scene := self.objects.scene) is not self._sent_objects:
            with suppress(PlannerError):  # a loop that a fault has ended gets them at the reset
                self.loop.set_objects(dict(scene.objects), scene.unsized)
                self._sent_objects = scene

    def recheck_objects(self) -> None:
        """Stop a running move that would hit an object which has moved, unless the move itself handles it."""
        scene, previous = self.objects.scene, self._checked_objects
        self._checked_objects = scene
        if scene is previous or self.move is None:
            return
        moved = {
            name: box
            for name, box in scene.objects.items()
            if previous.objects.get(name) is not box and name not in self._handled_names
        }
        if moved:
            self._recheck_move(
                replace(scene, objects=moved, collision_margin=self._validator.scene.collision_margin),
                "an object moved",
            )

    def get_robot_state(self, snapshot: Snapshot) -> RobotState:
        """Return the part of `snapshot` that the planner starts from."""
        return RobotState(
            snapshot.setpoint,
            commanded_opening=snapshot.opening,
            measured_opening=snapshot.measured.opening,
            is_holding=snapshot.measured.holding,
            trajectory_id=snapshot.trajectory_id,
            is_executing=snapshot.is_executing,
            clock=snapshot.clock,
            payloads=snapshot.payloads,
        )

    def execute(self, move: Move, replace: bool = False) -> None:
        """Check and start `move`, or raise the cause. With `replace`, splice it into a running one."""
        self.start_move(self.check_move(move), replace)

    def check_move(self, move: Move) -> Move:
        """Return `move` with whatever the gripper holds as a payload, or raise if it may not be executed."""
        if move.gripper is None and move.needs_gripper:
            raise InvalidTrajectoryError(MISSING_GRIPPER_MESSAGE)
        snapshot = self.loop.get_snapshot()
        check_keeps_grasp(move, snapshot.measured)
        if not move.get_attached_payloads(0.0):
            held = attach_until_release(snapshot.payloads, move.gripper, snapshot.measured.opening)
            move = replace(move, payloads=move.payloads + held)
        self.validator.check_move(move)
        _ = move.trajectory.digest  # cached now, so that the control loop does not compute it
        return move

    def start_move(
        self, move: Move, replace: bool = False, command_id: str = "", hold_to_run: bool = False
    ) -> None:
        """Start a result of `check_move`; see `ControlLoop.start_move`."""
        self.loop.start_move(move, replace, command_id, hold_to_run)
        self.move, self._handled_names = move, self.validator.predict_manipulation(move).handled_names

    def build_joint_move(self, positions: Array | None = None) -> Move:
        """Return the line in joint space from the idle arm to `positions` (joints,) in rad, by default to home."""
        goal = (
            self.robot.home
            if positions is None
            else validate_joint_positions(self.robot, positions, "the joint positions")
        )
        return build_joint_move(self.validator, self._get_idle_positions(), goal)

    def build_gripper_move(self, opening: float) -> Move:
        """Return the move of the gripper to `opening`, from 0 to 1, with the idle arm at rest."""
        positions = self._get_idle_positions()
        gripper = GripperTrajectory(np.array([0.01]), np.array([opening]), np.array([False]))
        return Move(compute_linear_joint_move(positions, positions, self.robot.limits), gripper)

    def build_adapted_move(self, move: Move) -> Move:
        """Return another sender's `move`, joined to the idle arm and slowed to the limits."""
        trajectory = adapt_trajectory(move.trajectory, self._get_idle_positions(), self.robot.limits)
        # The adaptation only delays, so each contact is extended by the whole delay.
        delay = max(trajectory.duration - move.trajectory.duration, 0.0)
        return Move(
            trajectory, contacts=tuple(replace(c, end_time=c.end_time + delay) for c in move.contacts)
        )

    def move_to_joints(self, positions: Array | None = None) -> None:
        """Execute `build_joint_move`."""
        self.execute(self.build_joint_move(positions))

    def move_gripper(self, opening: float) -> None:
        """Execute `build_gripper_move`."""
        self.execute(self.build_gripper_move(opening))

    def follow(self, twist: Array, opening: float | None = None, source: str = "") -> None:
        """Move the tool at `twist` (6,), in m/s and rad/s along base_link's axes, for the next 100 ms."""
        if not (np.abs(twist) < MAX_TWIST).all():
            raise InvalidRequestError(f"the twist is {format_vector(twist)}; it must be finite")
        if opening is not None:
            check_opening(opening)
        self._arbiter.submit_command(source, twist, opening)

    def reset_fault(self) -> None:
        """Clear a latched fault. A servo stream that began before it stays refused."""
        if self.loop.get_snapshot().fault is not None:
            self._arbiter.refuse_all_sources(DisabledError("they began before reset_fault"))
            self.loop.reset_fault()
            # A real arm's loop is new, with the configured obstacles and a margin for the model error measured now.
            loop_scene = self.loop.get_scene()
            scene = replace(self._validator.scene, collision_margin=loop_scene.collision_margin)
            self._validator, self._sent_objects = replace(self._validator, scene=scene), loop_scene
            self._send_obstacle_changes(loop_scene.obstacles)

    def update_obstacles(self, add: Mapping[str, Box] | None = None, remove: Iterable[str] = ()) -> None:
        """Change the scene atomically, and stop a running move that would now collide."""
        previous = self._validator.scene
        self._validator = replace(self._validator, scene=previous.update_obstacles(add, remove))
        self._send_obstacle_changes(previous.obstacles)
        self._recheck_move(self._validator.scene.replace_objects({}), "the obstacles changed")

    def _recheck_move(self, scene: Scene, cause: str) -> None:
        snapshot = self.loop.get_snapshot()
        if self.move and snapshot.is_executing:
            # The handled objects are not where the move found them.
            remainder = replace(self.move.trim_before(snapshot.clock), contacts=())
            try:
                replace(self._validator, scene=scene, opening=snapshot.opening).check_move(remainder)
            except (CollisionError, LimitError) as error:
                self.loop.stop(CollisionError(f"{cause}: {error}"))

    def _send_obstacle_changes(self, previous: Mapping[str, Box]) -> None:
        obstacles = self._validator.scene.obstacles
        added = [name for name, box in obstacles.items() if previous.get(name) is not box]
        removed = [name for name in previous if name not in obstacles]
        # New names go first, so that the loop's scene is never empty or over its size limit in between.
        added.sort(key=previous.__contains__)
        for names, removals in zip_longest(
            batched(added, OBSTACLE_BATCH_SIZE), batched(removed, OBSTACLE_BATCH_SIZE), fillvalue=()
        ):
            self.loop.update_obstacles({name: obstacles[name] for name in names}, removals)

    def _get_idle_positions(self) -> Array:
        self.loop.require_idle()
        return self.loop.get_snapshot().setpoint.positions
