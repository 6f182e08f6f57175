"""The trained model, and its training from demonstrations."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.demonstrations.fitting import fit_demonstration
from cvae_dmp_planner.demonstrations.preprocessing.cleaning import preprocess_demonstration
from cvae_dmp_planner.errors import DemonstrationError
from cvae_dmp_planner.learning.augmentation import Augmenter, build_augmenters, find_medoid_index
from cvae_dmp_planner.learning.cvae import Decoder
from cvae_dmp_planner.learning.training import choose_device, train_decoder
from cvae_dmp_planner.primitives.fitted_demonstration import FittedDemonstration

MAX_DEMONSTRATIONS = 2000

type Demonstrations = Mapping[str, Sequence[Demonstration] | Demonstration]


@dataclass(frozen=True)
class Skill:
    """One task. `fits[i]` is fitted to `demonstrations[i]`, and has the decoder label `first_label + i`."""

    demonstrations: tuple[Demonstration, ...]
    fits: tuple[FittedDemonstration, ...]
    medoid_index: int
    first_label: int

    def find_medoid_for_objects(self, objects: Collection[str]) -> int:
        """Return the index of the medoid among the demonstrations that have the most of `objects`."""
        counts = [
            sum(name in demonstration.objects for name in objects) for demonstration in self.demonstrations
        ]
        if counts[self.medoid_index] == (max_count := max(counts)):
            return self.medoid_index
        eligible = tuple(index for index, count in enumerate(counts) if count == max_count)
        if eligible not in self._medoid_cache:
            paths = [self.fits[index].path for index in eligible]
            self._medoid_cache[eligible] = eligible[find_medoid_index(paths)]
        return self._medoid_cache[eligible]

    @cached_property
    def _medoid_cache(self) -> dict[tuple[int, ...], int]:
        return {}


@dataclass(frozen=True)
class Model:
    """The skills by task name, in the order of their labels, and their shared decoder."""

    skills: dict[str, Skill]
    decoder: Decoder


def train_model(
    demonstrations: Demonstrations,
    seed: int,
    device: str | None,
    progress: bool,
    previous: Model | None = None,
) -> Model:
    """Preprocess and fit `demonstrations`, and train a decoder on them.

    Demonstrations from the `previous` model keep their fit, and its unchanged tasks keep their medoid.
    """
    previous_skills = list(previous.skills.values()) if previous else []
    previous_fits = {
        demonstration: fitted
        for skill in previous_skills
        for demonstration, fitted in zip(skill.demonstrations, skill.fits, strict=True)
    }
    previous_medoids = {skill.demonstrations: skill.medoid_index for skill in previous_skills}
    tasks, chosen_device = _validate_tasks(demonstrations), choose_device(device)
    skills = {}
    augmenters: list[Augmenter] = []
    for name, recordings in tasks.items():
        cleaned = tuple(
            demonstration if demonstration in previous_fits else preprocess_demonstration(demonstration)
            for demonstration in recordings
        )
        fits = tuple(
            previous_fits.get(demonstration) or fit_demonstration(demonstration) for demonstration in cleaned
        )
        paths = [fitted.path for fitted in fits]
        medoid_index = previous_medoids[cleaned] if cleaned in previous_medoids else find_medoid_index(paths)
        skills[name] = Skill(cleaned, fits, medoid_index, len(augmenters))
        augmenters += build_augmenters(paths)
    return Model(skills, train_decoder(augmenters, len(skills), seed, chosen_device, progress))


def check_task_name(name: str) -> str:
    """Return `name`, or raise a DemonstrationError unless it is a non-empty string."""
    if not isinstance(name, str) or not name:
        raise DemonstrationError(f"a task's name must be text that is not empty, not {name!r}")
    return name


def _validate_tasks(demonstrations: Demonstrations) -> dict[str, Sequence[Demonstration]]:
    """Validate the tasks, and sort them by name so that dictionary order cannot change the model."""
    if not isinstance(demonstrations, Mapping) or not demonstrations:
        raise DemonstrationError("training needs at least one task, as {task: [Demonstration, ...]}")
    tasks = {}
    for name, value in demonstrations.items():
        check_task_name(name)
        recordings = [value] if isinstance(value, Demonstration) else value
        if (
            not isinstance(recordings, Sequence)
            or not recordings
            or not all(isinstance(item, Demonstration) for item in recordings)
        ):
            raise DemonstrationError(f"task {name!r} needs a list of one or more Demonstration objects")
        for number, recording in enumerate(recordings, 1):
            if recording.format_channels() != recordings[0].format_channels():
                raise DemonstrationError(
                    f"task {name!r}: demonstration {number} has {recording.format_channels()}, "
                    f"but demonstration 1 has {recordings[0].format_channels()}"
                )
        tasks[name] = recordings
    if (total := sum(map(len, tasks.values()))) > MAX_DEMONSTRATIONS:
        raise DemonstrationError(
            f"{total:,} demonstrations are over the limit of {MAX_DEMONSTRATIONS:,} for one model"
        )
    return dict(sorted(tasks.items()))
