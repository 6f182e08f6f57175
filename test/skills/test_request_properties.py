"""Every request gives finite, exact values or a PlannerError."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cvae_dmp_planner import PlannerError, Waypoint


def sample_request(rng, task):
    """Degenerate cases are frequent: points repeat, lie on the demonstration, or have extreme scales."""
    scale = 10.0 ** rng.choice([-12, -3, 0, 0, 0, 6])
    pool = [
        task.start.position,
        task.goal.position,
        *(task.start.position + scale * rng.normal(size=(2, task.dimensions))),
    ]

    def sample_waypoint(phase=None):
        orientation = Rotation.random(random_state=int(rng.integers(3))).as_quat()
        return Waypoint(
            pool[rng.integers(4)],
            orientation if task.has_orientation and rng.random() < 0.5 else None,
            rng.choice([0.0, 0.3, 1.0]) if task.has_gripper and rng.random() < 0.3 else None,
            phase,
        )

    phases = (
        np.sort(rng.choice(np.arange(1, 199), rng.choice([0, 1, 2, 2, 3, 5, 8, 30]), replace=False)) / 199
    )
    timed_fraction = rng.choice([0, 0, 0.3, 1])
    return {
        "start": sample_waypoint(),
        "goal": sample_waypoint(),
        "via_points": [sample_waypoint(phase if rng.random() < timed_fraction else None) for phase in phases],
        "objects": {name: pool[rng.integers(4)] for name in task.objects if rng.random() < 0.5},
        "duration": rng.choice([None, 1e-3, 86_400.0]),
        "seed": rng.choice([None, 1]),
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("task", ["reach", "arc", "loop", "twist", "seven axes", "pick", "unanchored pick"])
def test_random_request_is_exact_or_refused(scripted_planner, task, rng):
    exact_count = 0
    for _ in range(150):
        request = sample_request(rng, scripted_planner.describe(task))
        try:
            motion = scripted_planner.generate(task, steps=598, **request)
        except PlannerError:
            continue
        arrays = [value for value in vars(motion).values() if isinstance(value, np.ndarray)]
        assert all(np.isfinite(array).all() for array in arrays), request
        assert (np.diff([0, *motion.via_phases, 1]) > 0).all(), request
        waypoints, rows = (
            [request["start"], *request["via_points"], request["goal"]],
            np.r_[0, motion.via_phases, 1] * 597,
        )
        scale = 1 + max(np.abs(waypoint.position).max() for waypoint in waypoints)
        for waypoint, row in zip(waypoints, rows, strict=True):
            if abs(row - round(row)) < 1e-6:
                assert motion.positions[round(row)] == pytest.approx(waypoint.position, abs=1e-6 * scale), (
                    request
                )
                if waypoint.orientation is not None:
                    assert abs(motion.orientations[round(row)] @ waypoint.orientation) == pytest.approx(1), (
                        request
                    )
        exact_count += 1
    assert exact_count > 120


def test_equal_via_points_are_passed_twice(scripted_planner):
    motion = scripted_planner.generate("reach", via_points=[[0.5, 0.3, 0.4]] * 2)
    assert motion.via_phases[0] < motion.via_phases[1]
    assert motion.positions[np.round(motion.via_phases * 199).astype(int)] == pytest.approx(
        np.array([[0.5, 0.3, 0.4]] * 2)
    )


@pytest.mark.parametrize("orientation", [[180, 0, 90, 1], [3.14, 0, 0, 1], [0, 0, 0.5, 1], [90, 0, 0, 0]])
def test_angles_in_quaternion_fields_are_rejected(scripted_planner, orientation):
    with pytest.raises(PlannerError, match=r"goal orientation .* has norm .* not angles"):
        scripted_planner.generate("twist", goal=Waypoint([0.3, 0, 0], orientation))
