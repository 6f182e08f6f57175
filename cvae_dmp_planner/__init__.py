"""Learn robot motions from a demonstration, and generate them for new starts, goals and via-points."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING

# Run from a checkout, the source would hide the msg, srv and action modules that the build generates.
__path__ = extend_path(__path__, __name__)

# Names are imported on first use, so that `--help` and the executor do not import torch.
_MODULES = {
    "ArmPlanner": "planning.arm_planner",
    "Box": "collision.shapes",
    "Scene": "collision.scene",
    "load_robot": "robot.robot_loader",
    "Demonstration": "demonstrations.demonstration",
    "FineTuning": "learning.fine_tuning_options",
    "Motion": "core.motion",
    "Planner": "skills.planner",
    "PlannerError": "errors",
    "ReadOptions": "demonstrations.read_options",
    "TaskDescription": "skills.planner",
    "Waypoint": "core.waypoint",
    "load_demonstrations": "demonstrations.loading",
    "read_csv": "demonstrations.csv.csv_reader",
    "train": "skills.planner",
    "write_csv": "demonstrations.csv.csv_writer",
}
__all__ = [
    "ArmPlanner",
    "Box",
    "Demonstration",
    "FineTuning",
    "Motion",
    "Planner",
    "PlannerError",
    "ReadOptions",
    "Scene",
    "TaskDescription",
    "Waypoint",
    "load_demonstrations",
    "load_robot",
    "read_csv",
    "train",
    "write_csv",
]

if TYPE_CHECKING:
    from cvae_dmp_planner.collision.scene import Scene
    from cvae_dmp_planner.collision.shapes import Box
    from cvae_dmp_planner.core.motion import Motion
    from cvae_dmp_planner.core.waypoint import Waypoint
    from cvae_dmp_planner.demonstrations.csv.csv_reader import read_csv
    from cvae_dmp_planner.demonstrations.csv.csv_writer import write_csv
    from cvae_dmp_planner.demonstrations.demonstration import Demonstration
    from cvae_dmp_planner.demonstrations.loading import load_demonstrations
    from cvae_dmp_planner.demonstrations.read_options import ReadOptions
    from cvae_dmp_planner.errors import PlannerError
    from cvae_dmp_planner.learning.fine_tuning_options import FineTuning
    from cvae_dmp_planner.planning.arm_planner import ArmPlanner
    from cvae_dmp_planner.robot.robot_loader import load_robot
    from cvae_dmp_planner.skills.planner import Planner, TaskDescription, train
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        return value
