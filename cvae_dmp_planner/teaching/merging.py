"""Adds new demonstrations to those of a task."""

from typing import Any

import numpy as np

from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.demonstrations.loading import load_demonstrations
from cvae_dmp_planner.demonstrations.preprocessing.cleaning import preprocess_demonstration
from cvae_dmp_planner.storage.resources import get_resource_path

_ROUNDING_TOLERANCE = 1e-9  # Another NumPy or SciPy may have preprocessed the stored demonstrations.


def merge_demonstrations(stored: list[Demonstration], new: list[Demonstration]) -> list[Demonstration]:
    """Return a task's preprocessed `stored` demonstrations with the `new` recordings.

    A duplicate would bias the medoid, so a recording with the path of a stored one replaces it.
    """
    result, added, repeated_indices = list(stored), [], set()
    for recording in new:
        preprocessed = preprocess_demonstration(recording)
        if (index := _find_same_path(preprocessed, stored)) is None:
            added.append(recording)
            continue
        repeated_indices.add(index)
        if not _has_same_channels(preprocessed, stored[index]):
            result[index] = recording
    if added and stored:
        # The bundled demonstrations are scripted placeholders, which the first real one replaces.
        bundled = [
            preprocess_demonstration(demonstration)
            for demonstrations in load_demonstrations(get_resource_path("demonstrations")).values()
            for demonstration in demonstrations
        ]
        result = [
            demonstration
            for index, demonstration in enumerate(result)
            if index in repeated_indices or _find_same_path(demonstration, bundled) is None
        ]
    return result + added


def _find_same_path(demonstration: Demonstration, candidates: list[Demonstration]) -> int | None:
    matches = (_are_equal(demonstration.positions, other.positions) for other in candidates)
    return next((index for index, is_match in enumerate(matches) if is_match), None)


def _has_same_channels(first: Demonstration, second: Demonstration) -> bool:
    def list_channels(demonstration: Demonstration) -> list[Any]:
        poses = [pose for _, pose in sorted(demonstration.objects.items())]
        return [
            *(getattr(demonstration, name) for name in ("times", "orientations", "gripper", "holding")),
            *(part for pose in poses for part in (pose.position, pose.orientation)),
        ]

    return first.objects.keys() == second.objects.keys() and all(
        map(_are_equal, list_channels(first), list_channels(second))
    )


def _are_equal(first: Any, second: Any) -> bool:
    if first is None or second is None:
        return first is second
    return np.shape(first) == np.shape(second) and np.allclose(
        first, second, rtol=0, atol=_ROUNDING_TOLERANCE
    )
