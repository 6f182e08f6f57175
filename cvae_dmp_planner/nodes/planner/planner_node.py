"""The planner node: learned tasks in, checked joint trajectories out. It never moves the robot."""

import gc
import time
from typing import Any

import torch
from visualization_msgs.msg import MarkerArray

from cvae_dmp_planner.errors import NoRobotStateError
from cvae_dmp_planner.msg import PlanIntent, TaskInfo
from cvae_dmp_planner.nodes.configured_node import ConfiguredNode
from cvae_dmp_planner.nodes.conversions.markers import write_markers
from cvae_dmp_planner.nodes.conversions.plan_messages import (
    read_request,
    read_waypoint,
    write_move,
    write_response,
)
from cvae_dmp_planner.nodes.conversions.trajectory_messages import TrajectoryWriter
from cvae_dmp_planner.nodes.planner.learning_services import LearningServices
from cvae_dmp_planner.nodes.planner.robot_monitor import RobotMonitor
from cvae_dmp_planner.nodes.qos import INTENT_QOS, LATCHED_QOS
from cvae_dmp_planner.nodes.transform_lookup import TransformLookup
from cvae_dmp_planner.planning.arm_plan import ArmPlan
from cvae_dmp_planner.planning.arm_planner import ArmPlanner
from cvae_dmp_planner.robot.robot_loader import build_robot
from cvae_dmp_planner.settings import PlannerSettings
from cvae_dmp_planner.skills.planner import Planner
from cvae_dmp_planner.srv import GenerateTrajectory, ListTasks, PlanToPose
from cvae_dmp_planner.teaching.teaching_settings import LearningSettings

MARKER_PERIOD = 0.2  # s


class PlannerNode(ConfiguredNode):
    """Serves generate_trajectory, plan_to_pose, list_tasks and the learning services."""

    def __init__(self) -> None:
        super().__init__("planner", PlannerSettings, LearningSettings)
        torch.set_num_threads(1)  # leaves the other cores to the control loop
        self._learning = LearningServices(self)
        self._cleanups.callback(self._learning.close)
        self._planner, robot = self._learning.load_planner(), build_robot(self.settings.robot)
        self._arm_planner = ArmPlanner(robot, self._planner, self.settings.planner.search_time)
        self._monitor, self._transforms = RobotMonitor(self, self._arm_planner), TransformLookup(self)
        self._writer = TrajectoryWriter(robot)
        self._latest_plan: ArmPlan | None = None
        self._marker_content: Any = None
        self._marker_publisher = self.create_publisher(MarkerArray, "markers", LATCHED_QOS)
        self._intent_publisher = self.create_publisher(PlanIntent, "plan_intents", INTENT_QOS)
        self.create_timer(MARKER_PERIOD, self._publish_markers)
        # A client that has waited for the service expects the robot state to be known.
        self._startup_deadline = time.monotonic() + self.settings.planner.robot_wait
        self._startup_timer = self.create_timer(0.02, self._start_services_when_ready)

    def _start_services_when_ready(self) -> None:
        if not self._monitor.has_executor and time.monotonic() < self._startup_deadline:
            return
        self._startup_timer.cancel()
        for seed in range(3):  # TorchScript optimizes the decoder during its first calls
            self._planner.generate(self._planner.tasks[0], seed=seed)
        gc.freeze()  # a full collection would traverse all of torch's objects during a request
        self._cleanups.callback(gc.unfreeze)  # libraries report frozen objects as leaks at exit
        self._learning.start_services(self._set_planner)
        self.add_service(GenerateTrajectory, "generate_trajectory", self._generate_trajectory)
        self.add_service(PlanToPose, "plan_to_pose", self._plan_to_pose, codes=GenerateTrajectory.Response)
        self.create_service(ListTasks, "list_tasks", self._list_tasks)
        self.get_logger().info(f"ready to plan {', '.join(self._planner.tasks)}")

    def _set_planner(self, planner: Planner) -> None:
        self._planner = self._arm_planner.planner = planner

    def _generate_trajectory(self, request: Any, response: Any) -> None:
        arm_request = read_request(request, self._transforms)
        self._latest_plan = self._arm_planner.plan_request(
            arm_request, self._monitor.scene, self._monitor.get_state()
        )
        write_response(self._latest_plan, response, self._writer)
        move = self._latest_plan.move
        needs_gripper = move.gripper is not None and (move.needs_gripper or bool(move.gripper.grips.any()))
        if move.contacts or needs_gripper:
            self._intent_publisher.publish(
                PlanIntent(
                    trajectory_id=move.trajectory.digest,
                    contacts=response.contacts,
                    needs_gripper=needs_gripper,
                )
            )

    def _plan_to_pose(self, request: Any, response: Any) -> None:
        goal = read_waypoint(request.goal, self._transforms.get_transform(request.frame_id), "goal")
        if (state := self._monitor.get_state()) is None:
            raise NoRobotStateError("no recent joint_states or setpoint message; start the executor")
        write_move(
            self._arm_planner.plan_pose_request(goal, self._monitor.scene, state), response, self._writer
        )

    def _list_tasks(self, _: Any, response: Any) -> Any:
        response.task_ids = self._planner.tasks
        response.tasks = [
            TaskInfo(
                name=task.name,
                dimensions=task.dimensions,
                demonstrations=task.demonstrations,
                duration=task.duration,
                cycle_count=task.cycle_count,
                has_orientation=task.has_orientation,
                has_gripper=task.has_gripper,
                objects=list(task.objects),
            )
            for task in map(self._planner.describe, response.task_ids)
        ]
        return response

    def _publish_markers(self) -> None:
        content = (self._latest_plan, self._monitor.scene)
        if content != self._marker_content and self._marker_publisher.get_subscription_count():
            self._marker_content = content
            self._marker_publisher.publish(write_markers(*content))
