"""The immutable planning scene."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array, as_number
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.robot.poses import quaternion_from_rpy
from cvae_dmp_planner.settings import BoxSettings, Settings

MAX_SHAPES = 1000
COLLISION_MARGIN_RANGE = (0.001, 0.6)  # m
EMPTY_CELL_MESSAGE = (
    "the cell is not described: copy config/cells/example.yaml, enter your own table and obstacles, and "
    "pass it as config; or call the executor's set_obstacles"
)


@dataclass(frozen=True, eq=False)
class Scene:
    """Fixed `obstacles` and movable `objects` by name, in base_link.

    Links keep `collision_margin` in m from obstacles and from each other. `symmetries` gives an object's order
    of rotational symmetry about its z axis. The pose of a `tracked` object is measured, so a request does not
    replace it. The box of an `unsized` one is a guess.
    """

    obstacles: Mapping[str, Box] = field(default_factory=dict)
    objects: Mapping[str, Box] = field(default_factory=dict)
    collision_margin: float = 0.005
    symmetries: Mapping[str, int] = field(default_factory=dict)
    tracked: frozenset[str] = frozenset()
    unsized: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        for group in ("obstacles", "objects"):
            object.__setattr__(self, group, _validate_shapes(getattr(self, group), group))
        object.__setattr__(self, "symmetries", MappingProxyType(dict(self.symmetries)))
        as_number(self.collision_margin, *COLLISION_MARGIN_RANGE, "collision_margin")

    def __reduce__(self) -> tuple[Any, ...]:
        # A mapping proxy cannot be pickled.
        return type(self), (
            dict(self.obstacles),
            dict(self.objects),
            self.collision_margin,
            dict(self.symmetries),
            self.tracked,
            self.unsized,
        )

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Build the scene of the parameters `obstacles`, `objects` and `collision_margin`."""
        return cls(
            {name: _build_box(name, box) for name, box in settings.obstacles.items()},
            {name: _build_box(name, box) for name, box in settings.objects.items()},
            settings.robot.collision_margin,
            {name: box.symmetry for name, box in settings.objects.items()},
        )

    @cached_property
    def obstacle_bounds(self) -> Array:
        """The axis-aligned bounding boxes (obstacles, 2, 3), in m."""
        return np.reshape([box.bounds for box in self.obstacles.values()], (-1, 2, 3))

    def replace_objects(
        self,
        objects: Mapping[str, Box],
        tracked: Iterable[str] | None = None,
        unsized: Iterable[str] | None = None,
    ) -> Self:
        """Return a copy with other objects, in time that does not depend on the number of obstacles."""
        scene = object.__new__(type(self))
        vars(scene).update(
            vars(self),
            obstacle_bounds=self.obstacle_bounds,
            objects=_validate_shapes(objects, "objects"),
            tracked=self.tracked if tracked is None else frozenset(tracked),
            unsized=self.unsized if unsized is None else frozenset(unsized),
        )
        return scene

    def update_obstacles(self, add: Mapping[str, Box] | None = None, remove: Iterable[str] = ()) -> Self:
        """Return a copy without the obstacles named in `remove`, and with those of `add` added or replaced."""
        obstacles = dict(self.obstacles)
        for name in dict.fromkeys(remove):
            if obstacles.pop(name, None) is None:
                known = ", ".join(self.obstacles) or "none"
                raise InvalidRequestError(
                    f"there is no obstacle {name!r} to remove; known obstacles: {known}"
                )
        return replace(self, obstacles={**obstacles, **(add or {})})


def _validate_shapes(shapes: Mapping[str, Box], group: str) -> Mapping[str, Box]:
    if not isinstance(shapes, Mapping):
        raise InvalidRequestError(
            f"{group} must be a dictionary of shapes by name, not {type(shapes).__name__}"
        )
    if len(shapes) > MAX_SHAPES:
        raise InvalidRequestError(f"{len(shapes)} {group} are more than the limit of {MAX_SHAPES}")
    for name, shape in shapes.items():
        if not (isinstance(name, str) and name):
            raise InvalidRequestError(
                f"each of the {group} needs a name that is non-empty text, not {name!r}"
            )
        if not isinstance(shape, Box):
            raise InvalidRequestError(f"{group}[{name!r}] must be a Box, not {type(shape).__name__}")
    return MappingProxyType(dict(shapes))


def build_named_box(name: str, size: Any, position: Any, orientation: Any) -> Box:
    """Build a `Box`; a validation error also gives its `name`."""
    try:
        return Box(size, position, orientation)
    except InvalidRequestError as error:
        raise InvalidRequestError(f"{name!r}: {error}") from None


def _build_box(name: str, settings: BoxSettings) -> Box:
    return build_named_box(name, settings.size, settings.position, quaternion_from_rpy(settings.rpy))
