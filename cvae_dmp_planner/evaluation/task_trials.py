"""Seeded trials through the nodes' own planning and execution code, faster than real time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.errors import PlannerError
from cvae_dmp_planner.evaluation.tasks import CAN, TASKS, FinalState
from cvae_dmp_planner.execution.offline import OfflineExecutor
from cvae_dmp_planner.planning.arm_plan import ArmPlan
from cvae_dmp_planner.planning.arm_planner import ArmPlanner
from cvae_dmp_planner.planning.arm_request import ArmRequest
from cvae_dmp_planner.robot.poses import pose_from_rpy, quaternion_of
from cvae_dmp_planner.settings import Settings, load_settings
from cvae_dmp_planner.skills.planner import Planner

SETTLING_TIME = 0.1  # s before the can's pose is read
HOLD_CHECK_PERIOD = 0.04  # s


class SimulatedCell:
    """The planner and the executor, without ROS between them."""

    def __init__(self, planner: Planner, settings: Settings | None = None) -> None:
        settings = settings or load_settings()
        self.arm = OfflineExecutor(settings)
        self.planner = ArmPlanner(self.arm.robot, planner, settings.planner.search_time)

    def plan_request(self, request: ArmRequest) -> ArmPlan:
        """Plan from the executor's current state and scene."""
        return self.planner.plan_request(
            request, self.arm.scene, self.arm.get_robot_state(self.arm.loop.get_snapshot())
        )

    def run_request(self, request: ArmRequest) -> ArmPlan:
        """Plan, execute to the end, and return the plan."""
        plan = self.plan_request(request)
        self.arm.run_move(plan.move)
        return plan


@dataclass(frozen=True)
class Trial:
    """Positions are in m. `failure` is the cause if the trial did not succeed. The fields are JSON keys."""

    success: bool
    seed: int
    can_start: list[float]
    can_end: list[float]
    tool_end: list[float]
    measures: dict[str, float]
    failure: str | None


def generate_trial_seeds(seed: int, count: int) -> Iterator[int]:
    """Yield `count` seeds. The first is `seed` itself, so a single trial with a failure's seed reproduces it."""
    yield seed
    yield from np.random.default_rng(seed).integers(2**32, size=count - 1).tolist()


def run_trial(
    cell: SimulatedCell, name: str, seed: int, position_error: float = 0.0, yaw_error: float = 0.0
) -> Trial:
    """Run task `name` once. The planner gets the can's pose within `position_error` (m) and `yaw_error` (rad)."""
    task, arm, simulation = TASKS[name], cell.arm, cell.arm.simulation
    rng, size = np.random.default_rng([seed, list(TASKS).index(name)]), arm.scene.objects[CAN].size
    arm.loop.reset_scene()
    simulation.place_object(CAN, task.sample_can_pose(rng, size))
    arm.advance_time(SETTLING_TIME)
    start, failure, is_grasped = simulation.object_poses()[CAN], None, True
    try:
        cell.run_request(
            ArmRequest(name, objects={CAN: _perturb_pose(start, rng, position_error, yaw_error)})
        )
        end_time = arm.time + task.hold_time
        while arm.time < end_time:
            arm.advance_time(HOLD_CHECK_PERIOD)
            is_grasped &= simulation.touches_both_fingers(CAN)
    except PlannerError as error:
        failure = f"{error.code}: {error}"
    final = FinalState(size, start, simulation.object_poses()[CAN], simulation.tool_pose(), is_grasped)
    success, measures = task.evaluate_success(final)
    if not success and failure is None:
        failure = ", ".join(f"{key} {value:.3g}" for key, value in measures.items())
    can_start, can_end, tool_end = (pose[:3, 3].tolist() for pose in (start, final.can_end, final.tool_end))
    return Trial(failure is None, seed, can_start, can_end, tool_end, measures, failure)


def _perturb_pose(pose: Array, rng: np.random.Generator, position_error: float, yaw_error: float) -> Waypoint:
    radius, direction = position_error * np.sqrt(rng.uniform()), rng.uniform(0, 2 * np.pi)
    rotated = pose_from_rpy(np.zeros(3), [0, 0, rng.uniform(-yaw_error, yaw_error)]) @ pose
    return Waypoint(
        pose[:3, 3] + radius * np.array([np.cos(direction), np.sin(direction), 0]), quaternion_of(rotated)
    )
