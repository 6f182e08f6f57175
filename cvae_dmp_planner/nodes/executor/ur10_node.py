"""The executor node of a real UR arm."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, override

from rclpy.task import Future
from std_msgs.msg import Bool
from std_srvs.srv import SetBool, Trigger

from cvae_dmp_planner.backends.ur_rtde.emulator.emulated_gripper import EmulatedGripper
from cvae_dmp_planner.backends.ur_rtde.emulator.emulated_robot import EmulatedRobot
from cvae_dmp_planner.backends.ur_rtde.emulator.server import ADDRESS, EVENTS, EmulatorProcess
from cvae_dmp_planner.backends.ur_rtde.supervisor import Supervisor
from cvae_dmp_planner.backends.ur_rtde.ur_settings import UrSettings
from cvae_dmp_planner.collision.scene import EMPTY_CELL_MESSAGE, Scene
from cvae_dmp_planner.errors import BusyError, PlannerError
from cvae_dmp_planner.nodes.executor.diagnostics import DiagnosticsPublisher
from cvae_dmp_planner.nodes.executor.executor_node import ExecutorNode
from cvae_dmp_planner.nodes.executor.goal_gate import STALL_TIMEOUT
from cvae_dmp_planner.nodes.qos import LATEST_QOS
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.settings import Settings

DIAGNOSTICS_PERIOD = 1.0  # s
DISCOVERY_TIME = 1.0  # s to discover an executor on another machine
MODEL_ERROR_WARNING = 0.001  # m


class Ur10Node(ExecutorNode[Supervisor]):
    """Adds freedrive, diagnostics and, in a dry run, the emulator."""

    fixed_parameters: ClassVar[Mapping[str, Any]] = {"real_cell": True}

    def __init__(self) -> None:
        self._emulator: EmulatorProcess | None = None
        self._pending_activations: list[Future] = []
        super().__init__(UrSettings)
        self._diagnostics = DiagnosticsPublisher(
            self, "emulator" if self._emulator else self._ur_settings.robot_ip
        )
        self._add_command(SetBool, "freedrive", lambda request: self._loop.set_freedrive(request.data))
        self.create_subscription(Bool, "freedrive_deadman", self._handle_deadman, LATEST_QOS)
        if self._emulator:
            for event in EVENTS:
                self._add_command(Trigger, f"emulator/{event}", partial(_inject_event, self._emulator, event))
        self.create_timer(DIAGNOSTICS_PERIOD, self._publish_diagnostics)
        self._log_connection()

    @property
    @override
    def is_simulated(self) -> bool:
        return self._emulator is not None

    @override
    def _start_loop(self) -> Supervisor:
        self._ur_settings, settings = self.settings.get_section(UrSettings), self.settings
        if self._ur_settings.dry_run:
            if self._ur_settings.robot_ip not in ("", ADDRESS):
                self.get_logger().info(f"this is a dry run: {self._ur_settings.robot_ip} is not contacted")
            settings = Settings(settings.values | {"robot_ip": ADDRESS})
            self._emulator = EmulatorProcess(
                EmulatedRobot(self._robot.kinematics, self._robot.home),
                EmulatedGripper(list(Scene.from_settings(settings).objects.values())),
                self._ur_settings.gripper_port,
            )
            self._cleanups.callback(self._emulator.close)
        self._namespace_lock.check_for_conflict(DISCOVERY_TIME)
        return Supervisor(settings, STALL_TIMEOUT)

    def _log_connection(self) -> None:
        logger, diagnostics = self.get_logger(), self._loop.get_diagnostics()
        location = "in the emulator" if self._emulator else f"at {self._ur_settings.robot_ip}"
        logger.info(
            f"the {self._robot.name} {location} is connected at {1 / diagnostics.period:.0f} Hz, "
            f"with its tool limited to {self._robot.limits.max_tool_speed:g} m/s; call enable to let it move"
        )
        logger.info(describe_gripper_mounting(self.settings.robot.gripper_yaw))
        if diagnostics.model_error > MODEL_ERROR_WARNING:
            logger.warning(
                f"our model is up to {diagnostics.model_error * 1000:.3g} mm off the controller's, and the collision "
                "margin is that much wider; set the parameter calibration"
            )
        if not diagnostics.has_realtime_priority and self._ur_settings.realtime_priority:
            logger.warning("real-time priority is not allowed here, so a busy machine will delay the stream")
        if diagnostics.gripper_error:
            logger.warning(diagnostics.gripper_error)
        if not self._arm.scene.obstacles:
            logger.warning(EMPTY_CELL_MESSAGE)

    @override
    def _build_gripper_move(self, goal: Any) -> Move:
        self._loop.check_gripper()
        return super()._build_gripper_move(goal)

    @override
    def _add_gripper_activation(self) -> None:
        self._add_async_command("activate_gripper", self._activate_gripper)

    async def _activate_gripper(self) -> PlannerError | None:
        if error := self.call_safely(self._loop.activate_gripper):
            return error
        self._pending_activations.append(future := Future(executor=self.executor))
        return await future

    @override
    def _tick(self) -> None:
        super()._tick()
        if self._pending_activations:
            error = self.call_safely(self._loop.check_gripper)
            while self._pending_activations and not isinstance(error, BusyError):
                self._pending_activations.pop().set_result(error)

    def _handle_deadman(self, message: Any) -> None:
        self.call_safely(lambda: self._loop.set_freedrive_deadman(message.data))

    def _publish_diagnostics(self) -> None:
        diagnostics = None
        with suppress(PlannerError):  # the snapshot carries the fault
            diagnostics = self._loop.get_diagnostics()
        self._diagnostics.publish(self._loop.get_snapshot(), diagnostics, self._arm.scene.collision_margin)


def describe_gripper_mounting(gripper_yaw: float) -> str:
    """Return the instruction that confirms `gripper_yaw` in rad on the pendant."""
    x, y = round(-math.sin(gripper_yaw), 3) + 0.0, round(math.cos(gripper_yaw), 3) + 0.0
    axis = "x" if y == 0 else "y" if x == 0 else f"({x:g}, {y:g}, 0)"
    return (
        f"gripper_yaw={gripper_yaw:.4g} models the fingers as opening along {axis} of tool0; confirm it by jogging "
        "along that axis in the pendant's Tool feature, with a TCP that is not rotated"
    )


def _inject_event(emulator: EmulatorProcess, event: str, _: Any) -> None:
    emulator.inject_event(event)
