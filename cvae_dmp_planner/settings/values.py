"""The values of all parameters: the defaults in config/, merged with overrides."""

from collections.abc import Mapping
from dataclasses import fields
from difflib import get_close_matches
from typing import Any

from cvae_dmp_planner.errors import ConfigurationError
from cvae_dmp_planner.settings.declaration import validate_parameter
from cvae_dmp_planner.settings.parameter_file import read_parameter_file
from cvae_dmp_planner.settings.sections import (
    BoxSettings,
    ExecutorSettings,
    ObjectSettings,
    PlannerSettings,
    RobotSettings,
)
from cvae_dmp_planner.storage.resources import get_resource_path

GROUPS = {"obstacles": BoxSettings, "objects": ObjectSettings}


class Settings:
    """Validated sections of `values`, which is keyed by dotted ROS names such as `objects.can.mass`."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = dict(values)
        self.robot = self.get_section(RobotSettings)
        self.planner = self.get_section(PlannerSettings)
        self.executor = self.get_section(ExecutorSettings)
        self.obstacles = self._get_group("obstacles", BoxSettings)
        self.objects = self._get_group("objects", ObjectSettings)

    def get_section[T](self, section_type: type[T], prefix: str = "") -> T:
        """Return the validated values of a dataclass whose fields are declared with `parameter`."""
        return section_type(
            *(
                validate_parameter(
                    prefix + field.name, self.values.get(prefix + field.name, field.default), field
                )
                for field in fields(section_type)  # type: ignore[arg-type]
            )
        )

    def describe_parameters(self, *section_types: type) -> list[tuple[str, Any, str]]:
        """Return (name, value, description) for the robot, the scene and the given sections."""
        sections = [("", section) for section in (self.robot, *map(self.get_section, section_types))]
        sections += [
            (f"{group}.{name}.", box) for group in GROUPS for name, box in getattr(self, group).items()
        ]
        return [
            (prefix + field.name, getattr(section, field.name), field.metadata["description"])
            for prefix, section in sections
            for field in fields(section)
        ]

    def _get_group[T](self, group: str, section_type: type[T]) -> dict[str, T]:
        names = dict.fromkeys(key.split(".")[1] for key in self.values if key.startswith(f"{group}."))
        return {name: self.get_section(section_type, f"{group}.{name}.") for name in names}


def load_settings(overrides: Mapping[str, Any] | None = None) -> Settings:
    """Load the defaults in config/ and apply `overrides`. An unknown name raises ConfigurationError."""
    overrides = overrides or {}
    defaults: dict[str, Any] = {}
    for path in sorted(get_resource_path("config").glob("*.yaml")):
        if not (path.name == "scene.yaml" and overrides.get("real_cell")):
            defaults |= read_parameter_file(path)
    if overrides.get("real_cell"):
        defaults |= read_parameter_file(get_resource_path("config") / "overlays" / "real_cell.yaml")
    for key in overrides:
        group, *subkeys = key.split(".")
        members = [field.name for field in fields(GROUPS[group])] if group in GROUPS else []
        if key not in defaults and not (len(subkeys) == 2 and subkeys[1] in members):
            # ROS ignores unknown names, which would leave a misspelt limit at its default.
            nearest = [f"{group}.NAME.{member}" for member in members] or get_close_matches(
                key, defaults, cutoff=0
            )
            raise ConfigurationError(f"unknown parameter {key}; the nearest are {', '.join(nearest)}")
    return Settings({**defaults, **overrides})
