"""The executor on a simulation in this process, stepped faster than real time."""

from collections.abc import Callable

from cvae_dmp_planner.backends.pybullet.simulated_loop import SimulatedLoop
from cvae_dmp_planner.execution.executor import OBJECT_PERIOD, Executor
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.settings import Settings, load_settings


class OfflineExecutor(Executor):
    """Timeouts count the simulated `time` in s. `on_tick` is called after every control `period`."""

    loop: SimulatedLoop

    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or load_settings()
        self.time, self.period = 0.0, 1 / settings.executor.control_rate
        self.on_tick: Callable[[], None] = lambda: None
        loop = SimulatedLoop(settings, get_time=lambda: self.time)
        self.simulation = loop.simulation
        super().__init__(self.simulation.robot, loop, lambda: self.time, self.simulation.object_poses)
        self._next_object_check = 0.0

    def tick(self) -> None:
        """Simulate one control period."""
        self.loop.tick(self.period)
        self.time += self.period
        if self.time >= self._next_object_check:
            self._next_object_check = self.time + OBJECT_PERIOD
            self.update_objects(self.loop.get_snapshot())
            self.recheck_objects()
        self.on_tick()

    def advance_time(self, duration: float) -> None:
        """Simulate `duration` s."""
        for _ in range(round(duration / self.period)):
            self.tick()

    def wait_until_idle(self) -> None:
        """Simulate until no source commands the arm, and raise the cause if the last move failed."""
        while self.loop.is_busy:
            self.tick()
        if outcome := self.loop.get_snapshot().outcome:
            raise outcome

    def run_move(self, move: Move) -> None:
        """Execute `move` to its end."""
        self.execute(move)
        self.wait_until_idle()
