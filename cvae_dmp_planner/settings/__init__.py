"""Parameter declarations and parameter files. The default values are in config/."""

from cvae_dmp_planner.settings.declaration import Numbers, format_unit_hint, parameter
from cvae_dmp_planner.settings.parameter_file import normalize_parameter_file, read_parameter_file
from cvae_dmp_planner.settings.sections import (
    BoxSettings,
    ExecutorSettings,
    ObjectSettings,
    PlannerSettings,
    RobotSettings,
)
from cvae_dmp_planner.settings.values import Settings, load_settings

__all__ = [
    "BoxSettings",
    "ExecutorSettings",
    "Numbers",
    "ObjectSettings",
    "PlannerSettings",
    "RobotSettings",
    "Settings",
    "format_unit_hint",
    "load_settings",
    "normalize_parameter_file",
    "parameter",
    "read_parameter_file",
]
