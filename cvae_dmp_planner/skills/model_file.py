"""Saves and loads skill models. docs/reference/file-formats.md lists the file's contents."""

import json
from pathlib import Path
from typing import Any

import torch

from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.learning.cvae import Decoder
from cvae_dmp_planner.learning.decoder_export import serialize_exported_program, serialize_torchscript
from cvae_dmp_planner.primitives.curve import Curve
from cvae_dmp_planner.primitives.fitted_demonstration import FittedDemonstration
from cvae_dmp_planner.skills.model_format import FORMAT_VERSION, MODEL_TYPE
from cvae_dmp_planner.skills.skill_model import Model, Skill
from cvae_dmp_planner.storage.container import Tensors, read_container, write_container
from cvae_dmp_planner.storage.files import PathLike, write_atomically

_CHANNELS = ("positions", "times", "orientations", "gripper", "holding")


def save_model(model: Model, path: PathLike) -> None:
    """Atomically write `model`, with its demonstrations and their fitted curves."""
    tensors = {f"decoder/{name}": value.numpy() for name, value in model.decoder.state_dict().items()}
    tasks = []
    for name, skill in model.skills.items():
        for index, (demonstration, fitted) in enumerate(zip(skill.demonstrations, skill.fits, strict=True)):
            tensors |= _collect_tensors(demonstration, fitted, f"takes/{skill.first_label + index}/")
        objects = [list(demonstration.objects) for demonstration in skill.demonstrations]
        spans = [fitted.object_spans for fitted in skill.fits]
        tasks.append({"name": name, "typical": skill.medoid_index, "objects": objects, "segments": spans})
    write_container(path, MODEL_TYPE, FORMAT_VERSION, tasks, tensors)


def load_model(path: PathLike) -> Model:
    """Read the model at `path`, or raise a ModelFileError."""
    return read_container(path, MODEL_TYPE, FORMAT_VERSION, _build_model)


def export_decoder(model: Model, path: PathLike) -> None:
    """Write a `torch.export` program for the suffix .pt2, otherwise TorchScript.

    The extra file `tasks.json` lists each task's labels.
    """
    tasks = {
        name: {
            "labels": list(range(skill.first_label, skill.first_label + len(skill.fits))),
            "typical": skill.first_label + skill.medoid_index,
            "dimensions": len(skill.fits[0].start.position),
        }
        for name, skill in model.skills.items()
    }
    serialize = serialize_exported_program if Path(path).suffix.lower() == ".pt2" else serialize_torchscript
    with write_atomically(path) as temporary:
        temporary.write_bytes(serialize(model.decoder, {"tasks.json": json.dumps(tasks)}))


def _collect_tensors(demonstration: Demonstration, fitted: FittedDemonstration, prefix: str) -> Tensors:
    tensors = {f"recorded/{channel}": getattr(demonstration, channel) for channel in _CHANNELS}
    for index, pose in enumerate(demonstration.objects.values()):
        tensors |= {
            f"objects/{index}/position": pose.position,
            f"objects/{index}/orientation": pose.orientation,
        }
    for name, curve in (
        ("position", fitted.path.curve),
        ("orientation", fitted.orientation),
        ("gripper", fitted.gripper),
    ):
        if curve is not None:
            tensors |= {f"{name}/knots": curve.knots, f"{name}/controls": curve.controls}
    tensors |= {"holds": fitted.stationary_intervals, "held": fitted.contact_intervals}
    return {prefix + name: value for name, value in tensors.items() if value is not None}


def _build_model(tasks: list[dict[str, Any]], tensors: Tensors) -> Model:
    skills, label = {}, 0
    for task in tasks:
        spans = task.get("segments", [None] * len(task["objects"]))
        pairs = [
            _build_demonstration(tensors, f"takes/{label + index}/", names, spans[index])
            for index, names in enumerate(task["objects"])
        ]
        demonstrations, fits = zip(*pairs, strict=True)
        skills[task["name"]] = Skill(demonstrations, fits, task["typical"], label)
        label += len(fits)
    with torch.random.fork_rng(devices=[]):
        decoder = Decoder(label, tensors["decoder/force_range"].shape[2])
    decoder.load_state_dict({name: torch.tensor(tensors[f"decoder/{name}"]) for name in decoder.state_dict()})
    return Model(skills, decoder.eval().requires_grad_(False))


def _build_demonstration(
    tensors: Tensors, prefix: str, object_names: list[str], spans: list[Any] | None
) -> tuple[Demonstration, FittedDemonstration]:
    def get_tensor(name: str) -> Any:
        return tensors.get(prefix + name)

    def build_curve(name: str) -> Any:
        return (
            None
            if get_tensor(f"{name}/knots") is None
            else Curve(get_tensor(f"{name}/knots"), get_tensor(f"{name}/controls"))
        )

    objects = {
        name: Waypoint(get_tensor(f"objects/{index}/position"), get_tensor(f"objects/{index}/orientation"))
        for index, name in enumerate(object_names)
    }
    recorded = {channel: get_tensor(f"recorded/{channel}") for channel in _CHANNELS}
    fitted = FittedDemonstration(
        build_curve("position"),
        get_tensor("holds"),
        build_curve("orientation"),
        build_curve("gripper"),
        get_tensor("held"),
        None if spans is None else tuple(map(tuple, spans)),
    )
    return Demonstration(**recorded, objects=objects), fitted
