"""The public interface in tool space: train, save, load and generate."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike

from cvae_dmp_planner.core.arrays import MAX_SEED, Array, as_integer, as_number
from cvae_dmp_planner.core.motion import Motion, ObjectSegment
from cvae_dmp_planner.core.waypoint import Vector, Waypoint
from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.errors import InvalidRequestError, UnknownTaskError
from cvae_dmp_planner.learning.decoder_export import ScriptedDecoder
from cvae_dmp_planner.learning.fine_tuning import fine_tune
from cvae_dmp_planner.learning.fine_tuning_options import FineTuning
from cvae_dmp_planner.primitives.constant_speed import DENSE_STEP_COUNT, retime_to_speed
from cvae_dmp_planner.primitives.fitted_demonstration import ObjectSpan
from cvae_dmp_planner.primitives.motion_builder import MotionBuilder
from cvae_dmp_planner.primitives.target import Target
from cvae_dmp_planner.skills.model_file import export_decoder, load_model, save_model
from cvae_dmp_planner.skills.motion_request import (
    DURATION_RANGE,
    MAX_CYCLES,
    MAX_STEPS,
    MotionRequest,
    validate_batch,
    validate_end_waypoint,
    validate_tool_speed,
    validate_via_points,
)
from cvae_dmp_planner.skills.segment_correction import replace_object_spans
from cvae_dmp_planner.skills.skill_model import Demonstrations, Model, Skill, check_task_name, train_model
from cvae_dmp_planner.skills.task_routes import TaskRoutes
from cvae_dmp_planner.storage.files import PathLike

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskDescription:
    """A task's channels and defaults. `demonstrations` is their count.

    `routes` holds the indices of the demonstrations on each route, the default route first, and `outliers` those
    that are ignored. `duration` in s, `cycle_count` and the positions of `start` and `goal` come from the default
    route's medoid, whose index is `typical`; `cycle_count` is 0 if the task is not periodic. `objects` holds every
    object that a request may name, at its demonstrated pose.
    """

    name: str
    dimensions: int
    has_orientation: bool
    has_gripper: bool
    duration: float
    demonstrations: int
    start: Waypoint
    goal: Waypoint
    objects: dict[str, Waypoint]
    typical: int
    cycle_count: int
    routes: tuple[tuple[int, ...], ...]
    outliers: tuple[int, ...]


def train(
    demos: Demonstrations, seed: int = 0, progress: bool = False, device: str | None = None
) -> "Planner":
    """Train one model on `demos`, {task: [Demonstration, ...]}. The same `seed` gives the same model.

    `device` is a torch device, such as "cpu" or "cuda:1"; by default CUDA is used if it is available.
    `progress` shows a progress bar. A warning is logged for an object that no part of its task follows, and
    for a demonstration that is far from the others.
    """
    planner = Planner(train_model(demos, as_integer(seed, 0, MAX_SEED, "seed"), device, progress))
    for task in planner.tasks:
        for message in filter(None, (planner.format_unused_objects(task), planner.format_outliers(task))):
            _logger.warning(message)
    return planner


class Planner:
    """A trained model. It is immutable, so any number of threads may share it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._decode = ScriptedDecoder(model.decoder).forward
        self._latent_size = model.decoder.prior_mean.shape[1]
        self._routes: dict[str, TaskRoutes] = {}

    @classmethod
    def load(cls, path: PathLike) -> "Planner":
        """Load a model file, or raise a ModelFileError."""
        return cls(load_model(path))

    def save(self, path: PathLike) -> None:
        """Atomically write the model, with its demonstrations, as a safetensors file."""
        save_model(self._model, path)

    def retrained(self, demos: Demonstrations, seed: int = 0) -> "Planner":
        """Train a new model of `demos`.

        A task passed as `demonstrations(task)` keeps its typical motion exactly.
        """
        return Planner(train_model(demos, as_integer(seed, 0, MAX_SEED, "seed"), "cpu", False, self._model))

    def renamed(self, task: str, new_name: str) -> "Planner":
        """Return the model with `task` named `new_name`. Nothing is trained, and no motion changes."""
        self._get_skill(task)
        if check_task_name(new_name) in self._model.skills:
            raise InvalidRequestError(f"there is already a task {new_name!r}")
        # The order determines the decoder's labels, so it is preserved.
        skills = {new_name if name == task else name: skill for name, skill in self._model.skills.items()}
        return Planner(Model(skills, self._model.decoder))

    def with_segments(
        self, task: str, segments: Iterable[ObjectSpan] | None, demonstration: int | None = None
    ) -> "Planner":
        """Return the model in which `segments`, each (object, begin phase, end phase), follow their objects.

        They replace those of the demonstration with that index, by default the typical one. None restores the
        detected segments. Nothing is trained.
        """
        skill = replace_object_spans(
            self._get_skill(task), self._resolve_index(task, demonstration), segments
        )
        return Planner(Model({**self._model.skills, task: skill}, self._model.decoder))

    def get_segments(self, task: str, demonstration: int | None = None) -> tuple[ObjectSegment, ...]:
        """Return the object segments of the demonstration with that index, by default of the typical one."""
        index = self._resolve_index(task, demonstration)
        return self._get_routes(task).adapters[index].segments

    def format_unused_objects(self, task: str) -> str:
        """Return a message that names the objects which no part of `task` follows; it is empty if there are none."""
        routes = self._get_routes(task)
        unused = [
            repr(name)
            for name in self.describe(task).objects
            if name not in routes.find_route([name]).adapter.segment_names
        ]
        remedy = "if one should, correct it with `cvae-dmp segment`"
        return f"no part of task {task!r} follows {', '.join(unused)}; {remedy}" if unused else ""

    def format_outliers(self, task: str) -> str:
        """Return a message that names the demonstrations of `task` which are ignored; it is empty if there are none."""
        numbers = [str(index + 1) for index in self._get_routes(task).outliers]
        subject = (
            f"demonstration {numbers[0]} is"
            if len(numbers) == 1
            else f"demonstrations {', '.join(numbers)} are"
        )
        remedy = "to keep such a route for variants, demonstrate it once more"
        return f"in task {task!r}, {subject} far from the others, and ignored; {remedy}" if numbers else ""

    def export_decoder(self, path: PathLike) -> None:
        """Write the decoder alone: as a `torch.export` program if `path` ends in .pt2, else as TorchScript."""
        export_decoder(self._model, path)

    @property
    def tasks(self) -> list[str]:
        """The task names, sorted."""
        return sorted(self._model.skills)

    def demonstrations(self, task: str) -> list[Demonstration]:
        """Return the preprocessed demonstrations that `task` was trained on."""
        return list(self._get_skill(task).demonstrations)

    def describe(self, task: str) -> TaskDescription:
        """Return the channels, duration, end poses and objects of `task`."""
        skill, routes = self._get_skill(task), self._get_routes(task)
        default = routes.default
        fitted, demonstration = default.adapter.fitted, skill.demonstrations[default.reference_index]
        others = [
            route.indices
            for route in routes.routes
            if route is not default and route.indices[0] not in routes.outliers
        ]
        names = dict.fromkeys(
            name for demonstrated in (demonstration, *skill.demonstrations) for name in demonstrated.objects
        )
        return TaskDescription(
            name=task,
            dimensions=len(fitted.start.position),
            has_orientation=fitted.orientation is not None,
            has_gripper=fitted.gripper is not None,
            duration=demonstration.duration,
            demonstrations=len(skill.fits),
            start=_convert_to_waypoint(fitted.start),
            goal=_convert_to_waypoint(fitted.goal),
            objects={
                name: skill.demonstrations[routes.find_route([name]).reference_index].objects[name]
                for name in names
            },
            typical=default.reference_index,
            cycle_count=default.adapter.cycle_count,
            routes=(default.indices, *others),
            outliers=tuple(routes.outliers),
        )

    def generate(
        self,
        task: str,
        start: Waypoint | Vector | None = None,
        goal: Waypoint | Vector | None = None,
        via_points: Iterable[Waypoint | Vector] = (),
        objects: Mapping[str, Waypoint | Vector] | None = None,
        steps: int = 200,
        duration: float | None = None,
        seed: int | None = None,
        fine_tuning: FineTuning | None = None,
        symmetries: Mapping[str, int] | None = None,
        cycles: int | None = None,
        tool_speed: float | None = None,
    ) -> Motion:
        """Generate the motion of `task` from `start`, through `via_points` in order, to `goal`.

        Positions are (dimensions,) in m, and `duration` is in s. The result has `steps` rows. Omitted values
        are as demonstrated. Without a `seed` the motion is the typical one; an integer samples a variant.
        Waypoints are met exactly, unless `fine_tuning` selects the paper's Eq. 9.

        Each object segment moves rigidly with its pose in `objects`. `symmetries` gives the order of an
        object's rotational symmetry about its z axis; the equivalent pose nearest to the demonstrated one is
        used.

        `cycles` is the number of repetitions of a periodic task's repeated part. `tool_speed` in m/s replaces
        `duration` and the demonstrated pace, except in the ramps at the ends, in pauses and at sharp corners.
        """
        request = self.validate_request(
            task, start, goal, via_points, objects, duration, fine_tuning, symmetries, cycles
        )
        if tool_speed is None:
            return self.sample_motion(request, steps, seed)
        speed = validate_tool_speed(tool_speed, duration, start)
        steps = as_integer(steps, 2, MAX_STEPS, "steps")
        return retime_to_speed(self.sample_motion(request, DENSE_STEP_COUNT, seed), speed, steps)

    def validate_request(
        self,
        task: str,
        start: Waypoint | Vector | None = None,
        goal: Waypoint | Vector | None = None,
        via_points: Iterable[Waypoint | Vector] = (),
        objects: Mapping[str, Waypoint | Vector] | None = None,
        duration: float | None = None,
        fine_tuning: FineTuning | None = None,
        symmetries: Mapping[str, int] | None = None,
        cycles: int | None = None,
    ) -> MotionRequest:
        """Validate the arguments of `generate` once, for any number of calls of `sample_motion`."""
        routes = self._get_routes(task)
        route = routes.default
        if objects is not None or symmetries is not None:
            mappings = [mapping for mapping in (objects, symmetries) if isinstance(mapping, Mapping)]
            route = routes.find_route([name for mapping in mappings for name in mapping])
        adapter = route.adapter
        if cycles is not None:
            cycles = as_integer(cycles, 1, MAX_CYCLES, "cycles")
            if not adapter.cycle_count:
                raise InvalidRequestError(
                    f"cycles={cycles} needs a periodic task, but {task!r} is not periodic: "
                    "its demonstration does not repeat a movement at least twice"
                )
            adapter = adapter.repeat_cycles(cycles)
        poses = (
            adapter.resolve_poses(objects, symmetries) if objects is not None or symmetries else adapter.poses
        )
        start_target = validate_end_waypoint(start, adapter.compute_start(poses), "start")
        goal_target = validate_end_waypoint(goal, adapter.compute_goal(poses), "goal")
        via_targets = validate_via_points(via_points, adapter.fitted.start)
        if duration is None:
            duration = routes.durations[route.reference_index] * adapter.duration_ratio
        else:
            duration = as_number(duration, *DURATION_RANGE, "duration")
        if fine_tuning is not None and not isinstance(fine_tuning, FineTuning):
            raise InvalidRequestError(f"fine_tuning must be a FineTuning or None, not {fine_tuning!r}")
        return MotionRequest(
            task,
            route.reference_index,
            start_target,
            goal_target,
            goal is not None,
            via_targets,
            poses,
            adapter.get_segments(goal is not None),
            adapter.is_point_to_point,
            duration,
            fine_tuning,
            cycles,
        )

    def sample_motion(self, request: MotionRequest, steps: int = 200, seed: int | None = None) -> Motion:
        """Generate the motion of `request` with `steps` samples. A `seed` samples a variant.

        `request` is not modified, so it can be reused.
        """
        steps = as_integer(steps, 2, MAX_STEPS, "steps")
        routes, via_points = self._get_routes(request.task), request.via_points
        route, cycles = routes.routes_by_index[request.demonstration_index], request.cycles
        fine_tuning, rng, noise = request.fine_tuning, None, None
        if seed is not None:
            rng = np.random.default_rng(as_integer(seed, 0, MAX_SEED, "seed"))
            noise = torch.from_numpy(rng.standard_normal((1, self._latent_size), dtype=np.float32))
            cycles = cycles or route.adapter.cycle_count
            route = routes.sample_route(route, rng)
        adapter = route.adapter.repeat_cycles(cycles) if cycles else route.adapter
        start, goal, poses = request.start, request.goal, request.object_poses
        builder = adapter.create_builder(start, goal, request.has_explicit_goal, request.duration, poses)
        label = routes.first_label + route.reference_index
        if route.decoder:
            force, noise = route.decode_force(start.position, goal.position, poses, rng), None
            builder.terms.append((builder.fitted.path.variation, force))
        elif noise is not None:
            force = self._decode(noise, label).numpy()[0, :, : len(start.position)]
            builder.terms.append((builder.fitted.path.variation, force.astype(np.float64)))
        via_phases = builder.resolve_via_phases(via_points)
        if fine_tuning is not None:
            self._fine_tune(builder, noise, label, via_points, via_phases, fine_tuning)
        return builder.sample(steps, via_points, via_phases, apply_via_offsets=fine_tuning is None)

    def as_shown(self, task: str, objects: Iterable[str] = (), cycles: int | None = None) -> Motion:
        """Return the typical motion for a request that names `objects`, with all poses as demonstrated."""
        return self.generate(
            task, symmetries=dict.fromkeys(objects, 1), cycles=cycles, steps=200 + 50 * (cycles or 0)
        )

    def generate_batch(self, task: str, starts: ArrayLike, goals: ArrayLike, steps: int = 200) -> Array:
        """Return the positions (n, steps, dimensions) of the typical motion between `starts` and `goals`.

        Each is (n, dimensions) in m, or a single position that is broadcast.
        """
        route = self._get_routes(task).default
        path = route.adapter.get_explicit_goal_path()
        steps = as_integer(steps, 2, MAX_STEPS, "steps")
        start_rows, goal_rows = validate_batch(starts, goals, len(path.start), steps)
        positions = path.features.sample_derivatives(steps)[0] @ path.compute_weights(start_rows, goal_rows)
        if route.decoder:
            response = path.variation.sample_derivatives(steps)[0]
            for row, start, goal in zip(positions, start_rows, goal_rows, strict=True):
                row += response @ route.decode_force(start, goal, {})
        return positions

    def _get_routes(self, task: str) -> TaskRoutes:
        """Return the routes of `task`, which are derived from its demonstrations at first use."""
        try:
            return self._routes[task]
        except (KeyError, TypeError):
            routes = TaskRoutes(self._get_skill(task))
        return self._routes.setdefault(task, routes)

    def _get_skill(self, task: str) -> Skill:
        try:
            return self._model.skills[task]
        except (KeyError, TypeError):
            raise UnknownTaskError.from_known_tasks(task, self.tasks) from None

    def _resolve_index(self, task: str, demonstration: int | None) -> int:
        skill = self._get_skill(task)
        if demonstration is None:
            return self._get_routes(task).default.reference_index
        return as_integer(demonstration, 0, len(skill.fits) - 1, "demonstration")

    def _fine_tune(
        self,
        builder: MotionBuilder,
        noise: torch.Tensor | None,
        label: int,
        via_points: list[Target],
        via_phases: Array,
        options: FineTuning,
    ) -> None:
        decoder = self._model.decoder
        logits = decoder.sample_logits(torch.zeros(1, self._latent_size) if noise is None else noise, label)
        logits = logits.view(decoder.force_range.shape[1:])[:, : len(builder.start.position)]
        fine_tune(builder, logits.double().numpy(), via_points, via_phases, options)


def _convert_to_waypoint(target: Target) -> Waypoint:
    orientation = None if target.orientation is None else target.orientation.copy()
    return Waypoint(target.position.copy(), orientation, target.gripper)
