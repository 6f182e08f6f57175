"""The container of all model files: safetensors, which holds no code, with a version and a checksum."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from cvae_dmp_planner.errors import ModelFileError, PlannerError
from cvae_dmp_planner.storage.files import PathLike, write_atomically

type Tensors = dict[str, np.ndarray]

_METADATA_KEY = "cvae_dmp_planner"
# A model's type is the key of its contents in the header.
_MODEL_TYPES = {"tasks": "a skill model", "handover": "a handover model"}


class DamagedModelError(ModelFileError):
    """A model file's contents are corrupt, as opposed to missing, foreign or newer."""


def write_container(path: PathLike, model_type: str, version: int, contents: Any, tensors: Tensors) -> None:
    """Atomically write JSON-serializable `contents` and `tensors`. `model_type` is "tasks" or "handover"."""
    tensors = {name: np.ascontiguousarray(value) for name, value in tensors.items()}
    header = {"format_version": version, model_type: contents, "sha256": _compute_checksum(contents, tensors)}
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(safetensors.numpy.save(tensors, {_METADATA_KEY: json.dumps(header)}))


def read_container[T](path: PathLike, model_type: str, version: int, build: Callable[[Any, Tensors], T]) -> T:
    """Return `build(contents, tensors)` for a file of `model_type` with a format of at most `version`.

    Every failure, including one in `build`, raises a ModelFileError.
    """
    if not Path(path).is_file():
        raise ModelFileError(f"{path}: no such model file")
    try:
        with safe_open(path, framework="numpy") as file:
            header = _read_header(file.metadata() or {}, path, model_type, version)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["sha256"] != _compute_checksum(header[model_type], tensors):
            raise ValueError("its checksum does not match")
        return build(header[model_type], tensors)
    except ModelFileError:
        raise
    except SafetensorError as error:
        raise DamagedModelError(f"{path} is truncated, or is not a model file ({error})") from None
    except (PlannerError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise DamagedModelError(f"{path} is damaged: {error}") from None
    except OSError as error:
        raise ModelFileError(f"{path} cannot be read: {error}") from None


def _read_header(metadata: dict[str, str], path: PathLike, model_type: str, version: int) -> dict[str, Any]:
    if _METADATA_KEY not in metadata:
        raise ModelFileError(f"{path} is a safetensors file of another program, not a cvae-dmp model")
    header = json.loads(metadata[_METADATA_KEY])
    if (actual_type := next((key for key in _MODEL_TYPES if key in header), model_type)) != model_type:
        raise ModelFileError(
            f"{path} is {_MODEL_TYPES[actual_type]}, but {_MODEL_TYPES[model_type]} is needed here"
        )
    if header["format_version"] > version:
        raise ModelFileError(
            f"{path} has format version {header['format_version']}, newer than the {version} "
            "that this release reads; upgrade cvae_dmp_planner"
        )
    return header


def _compute_checksum(contents: Any, tensors: Tensors) -> str:
    digest = hashlib.sha256(json.dumps(contents).encode())
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()
