"""The control loop on a simulation, with the commands that only a simulation has."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import override

import numpy as np

from cvae_dmp_planner.backends.pybullet.simulation import Simulation
from cvae_dmp_planner.collision.scene import Scene
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import BackendLostError
from cvae_dmp_planner.execution.child_process import forward_method
from cvae_dmp_planner.execution.control_loop import ControlLoop
from cvae_dmp_planner.execution.loop_process import LoopProxy, start_loop_process
from cvae_dmp_planner.execution.snapshot import Snapshot
from cvae_dmp_planner.planning.validator import MoveValidator
from cvae_dmp_planner.robot.bullet_client import pybullet
from cvae_dmp_planner.settings import Settings

# The simulation is at rest once no coordinate has changed by REST_TOLERANCE, in m, rad or strokes, for REST_TIME s.
# The tolerance exceeds the solver's drift, which turns a resting object by 2e-4 rad/s.
REST_TOLERANCE, REST_TIME = 2e-4, 0.5


class SimulatedLoop(ControlLoop):
    """The loop for the robot and the scene of `settings`, optionally with PyBullet's `window`."""

    def __init__(
        self, settings: Settings, window: bool = False, get_time: Callable[[], float] = time.monotonic
    ) -> None:
        self.simulation = Simulation(settings, window)
        validator = MoveValidator.from_scene(self.simulation.robot, Scene.from_settings(settings))
        super().__init__(validator, self.simulation, settings.executor, get_time)
        self._rest_coordinates, self._rest_time = self._read_coordinates(), 0.0

    @property
    @override
    def is_at_rest(self) -> bool:
        return not self.is_busy and self._rest_time >= REST_TIME

    @override
    def get_snapshot(self) -> Snapshot:
        snapshot = super().get_snapshot()
        if self.is_at_rest:  # the last measurement is still current, however long ago the tick was
            return replace(snapshot, measured=replace(snapshot.measured, timestamp=time.monotonic()))
        return snapshot

    @override
    def tick(self, dt: float) -> None:
        try:
            super().tick(dt)
            self._update_rest_time(dt)
        except pybullet.error:
            if self.simulation.bullet.getConnectionInfo()["isConnected"]:
                raise
            raise BackendLostError("the simulation's window was closed") from None

    @override
    def update_obstacles(self, add: Mapping[str, Box], remove: Iterable[str]) -> None:
        super().update_obstacles(add, remove)
        self.simulation.update_obstacles(add, remove)
        self._rest_time = 0.0

    def reset_scene(self) -> None:
        """Put the idle arm and the objects at their configured poses, and clear any fault."""
        self.require_idle()
        self.simulation.reset()
        self._rest_time = 0.0
        self.resume_from_measured(include_gripper=True)
        self.reset_fault()

    def place_object(self, name: str, pose: Array) -> None:
        """Set an object's `pose` (4, 4) in base_link."""
        self.simulation.place_object(name, pose)
        self._rest_time = 0.0

    def show_hand(self, position: Array) -> None:
        """Draw the tracked hand at `position` (3,) in m."""
        self.simulation.show_hand(position)

    def get_object_poses(self) -> dict[str, Array]:
        """Return each object's pose (4, 4) in base_link."""
        return self.simulation.object_poses()

    def _update_rest_time(self, dt: float) -> None:
        if self.is_busy:
            self._rest_time = 0.0
            return
        coordinates = self._read_coordinates()
        if np.abs(coordinates - self._rest_coordinates).max() < REST_TOLERANCE:
            self._rest_time += dt
        else:
            self._rest_coordinates, self._rest_time = coordinates, 0.0

    def _read_coordinates(self) -> Array:
        """Return the joint positions, the gripper's opening and the objects' poses as one vector."""
        poses = self.get_object_poses().values()
        return np.concatenate([self._measured.positions, [self._measured.opening], *poses], axis=None)


class SimulatedLoopProxy(LoopProxy):
    """Starts a `SimulatedLoop` in a child process."""

    def __init__(self, settings: Settings, window: bool, parent_timeout: float) -> None:
        super().__init__(
            start_loop_process(
                partial(SimulatedLoop, settings, window), is_simulated=True, parent_timeout=parent_timeout
            )
        )

    reset_scene = forward_method(SimulatedLoop.reset_scene)
    place_object = forward_method(SimulatedLoop.place_object)
    show_hand = forward_method(SimulatedLoop.show_hand)
    get_object_poses = forward_method(SimulatedLoop.get_object_poses)
