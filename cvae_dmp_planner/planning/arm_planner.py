"""The public entry point of arm planning. The planner node and the evaluation also use it."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from cvae_dmp_planner.collision.checker import CollisionChecker
from cvae_dmp_planner.collision.scene import Scene
from cvae_dmp_planner.core.arrays import as_number
from cvae_dmp_planner.core.waypoint import Vector, Waypoint
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.learning.fine_tuning_options import FineTuning
from cvae_dmp_planner.planning.active_plan import PlanCache, PlanRecord
from cvae_dmp_planner.planning.arm_plan import ArmPlan
from cvae_dmp_planner.planning.arm_request import ArmRequest, RobotState
from cvae_dmp_planner.planning.joint_motion import build_joint_move, validate_joint_positions
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.planning.pose_motion import plan_pose_motion
from cvae_dmp_planner.planning.problem import PlanningProblem, build_problem
from cvae_dmp_planner.planning.remedies import find_remedy
from cvae_dmp_planner.planning.search import ROUTE_ERRORS, PlanSearch
from cvae_dmp_planner.planning.tool_speed_timing import ToolSpeedError
from cvae_dmp_planner.planning.validator import MoveValidator
from cvae_dmp_planner.robot.model import Robot
from cvae_dmp_planner.robot.trajectory import JointState
from cvae_dmp_planner.skills.motion_request import MAX_VIA_POINTS

if TYPE_CHECKING:
    from cvae_dmp_planner.skills.planner import Planner


class ArmPlanner:
    """Plans joint trajectories for one robot, without ROS. Use one instance per thread.

    `planner` holds the learned tasks, and may be None for joint motions. `search_time` is the time limit in s
    of each search: for a detour, for another way, and for a remedy.
    """

    def __init__(self, robot: Robot, planner: "Planner | None" = None, search_time: float = 1.0) -> None:
        self._robot, self.planner = robot, planner
        self.search_time = as_number(search_time, -float("inf"), float("inf"), "search_time")
        self._checker, self._plan_cache = CollisionChecker(robot), PlanCache()

    @property
    def robot(self) -> Robot:
        """The robot to plan for."""
        return self._robot

    def set_robot(self, robot: Robot) -> None:
        """Plan for `robot` from now on."""
        if robot.kinematics is not self._robot.kinematics:
            self._checker, self._plan_cache = CollisionChecker(robot), PlanCache()
        self._robot = robot

    def set_limits(self, **changes: object) -> None:
        """Plan with other limits from now on, such as `max_tool_speed=0.25` in m/s; see `Robot.replace_limits`."""
        self._robot = self._robot.replace_limits(**changes)

    def plan(
        self,
        task: str,
        start_joints: ArrayLike,
        scene: Scene,
        goal: Waypoint | Vector | None = None,
        via_points: Iterable[Waypoint | Vector] = (),
        objects: Mapping[str, Waypoint | Vector | str] | None = None,
        steps: int | None = None,
        duration: float | None = None,
        seed: int | None = None,
        fine_tuning: FineTuning | None = None,
        symmetries: Mapping[str, int] | None = None,
        allow_drop: bool = False,
        cycles: int | None = None,
        tool_speed: float | None = None,
    ) -> ArmPlan:
        """Plan `task` from rest at `start_joints` (joints,) in rad, or raise a PlannerError that names the cause.

        The other arguments are those of `Planner.generate`, in base_link. A value of `objects` may also be the
        name of an object of the scene, which gives its pose and size. The scene's other objects are obstacles.
        `allow_drop` permits a release above its support that was not demonstrated.
        """
        joints = validate_joint_positions(self._robot, start_joints, "start_joints")
        roles = _require_mapping(objects, "objects").items()
        try:
            waypoints = [_as_waypoint(via) for via in islice(via_points, MAX_VIA_POINTS + 1)]
        except TypeError:
            raise InvalidRequestError("via_points must be a list of waypoints or positions") from None
        request = ArmRequest(
            task,
            goal=None if goal is None else _as_waypoint(goal),
            via_points=waypoints,
            objects={role: value if isinstance(value, str) else _as_waypoint(value) for role, value in roles},
            symmetries=_require_mapping(symmetries, "symmetries"),
            steps=steps,
            duration=duration,
            seed=seed,
            fine_tuning=fine_tuning,
            allow_drop=allow_drop,
            cycles=cycles,
            tool_speed=tool_speed,
        )
        return self.plan_request(request, scene, RobotState(JointState.at_rest(joints)))

    def plan_joint_motion(self, start_joints: ArrayLike, goal_joints: ArrayLike, scene: Scene) -> Move:
        """Plan a rest-to-rest line in joint space between positions (joints,) in rad.

        The scene's objects are obstacles too. A line that collides raises CollisionError.
        """
        start = validate_joint_positions(self._robot, start_joints, "start_joints")
        goal = validate_joint_positions(self._robot, goal_joints, "goal_joints")
        validator = self._build_validator(scene)
        move = build_joint_move(validator, start, goal)
        validator.check_move(move)
        return move

    def plan_pose_motion(self, start_joints: ArrayLike, goal: Waypoint | Vector, scene: Scene) -> Move:
        """Plan a collision-free move in joint space from rest at `start_joints` (joints,) in rad to the pose `goal`.

        Without an orientation, the tool keeps its present one.
        """
        joints = validate_joint_positions(self._robot, start_joints, "start_joints")
        return self.plan_pose_request(_as_waypoint(goal), scene, RobotState(JointState.at_rest(joints)))

    def plan_pose_request(self, goal: Waypoint, scene: Scene, state: RobotState) -> Move:
        """Plan as `plan_pose_motion` does, from a robot `state` that may be holding an object."""
        return plan_pose_motion(self._build_validator(scene, state), state, goal, self.search_time)

    def plan_request(self, request: ArmRequest, scene: Scene, state: RobotState | None) -> ArmPlan:
        """Plan from a robot `state` that may be moving or holding an object, as the planner node does."""
        problem = self._build_problem(request, scene, state)
        try:
            plan = PlanSearch(problem, self.search_time).find_plan()
        except ROUTE_ERRORS as error:
            # A moving arm needs the refusal at once, and that of a tool speed names its own remedy.
            if (state and state.joints.is_moving) or isinstance(error, ToolSpeedError):
                raise

            def plan_shifted(shifted: ArmRequest, shifted_scene: Scene) -> ArmPlan:
                return PlanSearch(self._build_problem(shifted, shifted_scene, state), 0.0).find_plan()

            raise type(error)(
                f"{error}{find_remedy(problem, scene, plan_shifted, self.search_time)}"
            ) from None
        poses = problem.motion_request.object_poses
        self._plan_cache.add_record(PlanRecord(problem.request, problem.start, poses, plan))
        return plan

    def _build_problem(self, request: ArmRequest, scene: Scene, state: RobotState | None) -> PlanningProblem:
        if self.planner is None:
            raise InvalidRequestError(
                f"task {request.task!r} needs a trained model: pass a planner to ArmPlanner"
            )
        active_plan = self._plan_cache.find_active_plan(state) if state else None
        return build_problem(self.planner, self._build_validator(scene, state), request, state, active_plan)

    def _build_validator(self, scene: Scene, state: RobotState | None = None) -> MoveValidator:
        if not isinstance(scene, Scene):
            raise InvalidRequestError(f"scene must be a Scene, not {type(scene).__name__}")
        opening = 1.0 if state is None or state.commanded_opening is None else state.commanded_opening
        return MoveValidator(self._robot, scene, self._checker, opening)


def _as_waypoint(value: Waypoint | Vector) -> Waypoint:
    return value if isinstance(value, Waypoint) else Waypoint(value)


def _require_mapping[T](value: Mapping[str, T] | None, name: str) -> Mapping[str, T]:
    if value is not None and not isinstance(value, Mapping):
        raise InvalidRequestError(f"{name} must be a dictionary by object name, not {type(value).__name__}")
    return value or {}
