"""Fits the curves of a movement primitive to a demonstration."""

from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.demonstrations.preprocessing.cleaning import preprocess_demonstration
from cvae_dmp_planner.primitives.fitted_demonstration import FittedDemonstration, fit_channels
from cvae_dmp_planner.primitives.object_segments import find_object_segments


def fit_demonstration(cleaned: Demonstration) -> FittedDemonstration:
    """Fit curves to a demonstration whose times increase strictly from 0."""
    assert cleaned.times is not None
    return fit_channels(
        cleaned.times / cleaned.duration,
        cleaned.positions,
        cleaned.orientations,
        cleaned.gripper,
        cleaned.holding,
    )


def has_grasp(recording: Demonstration) -> bool:
    """Return whether a motion learned from `recording` has a grasp, by its holding channel or its objects."""
    if recording.gripper is None or (recording.holding is None and not recording.objects):
        return False
    fitted = fit_demonstration(preprocess_demonstration(recording))
    return bool(fitted.grasps) or any(
        segment.grasps for segment in find_object_segments(fitted, recording.objects)
    )
