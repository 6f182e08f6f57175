import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import numpy as np
import pytest

import cvae_dmp_planner
from cvae_dmp_planner import FineTuning, PlannerError, Waypoint

POSITION = [0.5, 0.0, 0.3]
INVALID_REQUESTS = [
    ({"start": [np.nan, 0, 0]}, "start position .* NaN"),
    ({"goal": [np.inf, 0, 0]}, "goal position .* not finite"),
    ({"goal": [1e300, 0, 0]}, "goal position .* too large"),
    ({"goal": [1, 2]}, "goal position has the wrong dimension: expected 3 numbers, got 2"),
    ({"goal": ["1", "2", "3"]}, "goal position must be an array of real numbers"),
    ({"goal": [1j, 0, 0]}, "goal position must be an array of real numbers"),
    ({"goal": Waypoint(POSITION, [0, 0, 0, 0])}, "goal orientation is a zero quaternion"),
    ({"goal": Waypoint(POSITION, gripper=1.5)}, "goal gripper"),
    ({"goal": Waypoint(POSITION, phase=0.5)}, "goal is at phase 1"),
    ({"goal": Waypoint(POSITION, velocity=[1, 0, 0])}, "goal sets its velocity"),
    ({"start": Waypoint(POSITION, angular_velocity=[1, 0])}, "start angular velocity"),
    ({"via_points": [POSITION, [0, np.nan, 0]]}, "via-point 2 position"),
    ({"via_points": POSITION}, "via-point 1 position"),
    ({"via_points": 3}, "via_points must be a list"),
    ({"via_points": [Waypoint(POSITION, phase=np.nan)]}, "via-point 1 phase"),
    ({"via_points": [Waypoint(POSITION, phase=0)]}, "via-point 1 .* after the start"),
    ({"via_points": [Waypoint(POSITION, phase=1)]}, "via-point 1 .* before the goal"),
    ({"via_points": [Waypoint(POSITION, phase=0.5)] * 2}, "via-point 2 .* after via-point 1"),
    (
        {"via_points": [Waypoint(POSITION, phase=0.6), POSITION, Waypoint(POSITION, phase=0.4)]},
        "out of order: via-point 3",
    ),
    ({"via_points": repeat(POSITION)}, "limit is 100"),
    ({"steps": 100_001}, "steps .* 100,000"),
    ({"steps": 1}, "steps"),
    ({"steps": 20.5}, "steps"),
    ({"duration": 0}, "duration"),
    ({"duration": np.nan}, "duration"),
    ({"seed": -1}, "seed"),
    ({"fine_tuning": True}, "fine_tuning"),
    ({"task": "reach", "start": Waypoint(POSITION, [0, 0, 0, 1])}, "start .* demonstrated no orientation"),
    (
        {"task": "reach", "via_points": [Waypoint(POSITION, gripper=0)]},
        "via-point 1 .* demonstrated no gripper",
    ),
    ({"task": "reach", "objects": {"can": Waypoint(POSITION)}}, "object"),
]


@pytest.mark.parametrize(("arguments", "cause"), INVALID_REQUESTS)
def test_generate_rejects_invalid_request(scripted_planner, arguments, cause):
    with pytest.raises(PlannerError, match=cause) as caught:
        scripted_planner.generate(**{"task": "pick"} | arguments)
    assert caught.value.code == "INVALID_REQUEST"


def test_unknown_task_error_lists_known_tasks(scripted_planner):
    with pytest.raises(PlannerError, match=r"'wave'.* arc, loop, pick, reach") as caught:
        scripted_planner.generate("wave")
    assert caught.value.code == "UNKNOWN_TASK"


def test_describe_reports_demonstrated_channels(scripted_planner):
    pick, arc = scripted_planner.describe("pick"), scripted_planner.describe("arc")
    assert (pick.dimensions, pick.has_orientation, pick.has_gripper, pick.duration) == (3, True, True, 18)
    assert (arc.dimensions, arc.has_orientation, arc.has_gripper, arc.demonstrations) == (2, False, False, 1)
    np.testing.assert_allclose(pick.goal.position, [0.5, -0.3, 0.25])
    motion = scripted_planner.generate("arc")
    assert motion.orientations is motion.angular_velocities is motion.gripper is None


def test_generate_batch_matches_generate(scripted_planner, rng):
    starts, goals = rng.normal(size=(2, 5, 7))
    singles = [
        scripted_planner.generate("seven axes", start, goal, steps=50).positions
        for start, goal in zip(starts, goals, strict=True)
    ]
    np.testing.assert_allclose(
        scripted_planner.generate_batch("seven axes", starts, goals, 50), singles, atol=1e-12
    )


@pytest.mark.parametrize(
    ("starts", "goals", "cause"),
    [
        (np.zeros((3, 2)), np.zeros((4, 2)), "3 starts do not match 4 goals"),
        (np.zeros((3, 2)), np.zeros((3, 3)), "goals must have shape"),
        ([0, 0], [[0, 0], [0, np.nan]], "goals: row 2"),
        ([0, 0], np.zeros((700_000, 2)), "split it"),
    ],
)
def test_generate_batch_rejects_invalid_arrays(scripted_planner, starts, goals, cause):
    with pytest.raises(PlannerError, match=cause):
        scripted_planner.generate_batch("arc", starts, goals)


def test_planner_shares_no_arrays_with_caller(scripted_planner):
    goal = Waypoint(np.array(POSITION), np.array([0, 0, 0, -2.0]))
    first = scripted_planner.generate("pick", goal=goal)
    copies = {name: array.copy() for name, array in vars(first).items() if isinstance(array, np.ndarray)}
    shared = [pose.position for pose in first.objects.values()] + [
        scripted_planner.describe("pick").start.position
    ]
    for array in (*(getattr(first, name) for name in copies), *shared):
        array[...] = 7
    assert (goal.position.tolist(), goal.orientation.tolist()) == (POSITION, [0, 0, 0, -2])
    repeated = scripted_planner.generate("pick", goal=goal)
    for name, array in copies.items():
        np.testing.assert_array_equal(getattr(repeated, name), array)


def test_sample_motion_does_not_modify_request(scripted_planner):
    start = Waypoint(POSITION, velocity=[0.1, 0, 0], angular_velocity=[0, 0, 0.2])
    via_points = [Waypoint([0.6, 0.1, 0.3], [0, 0, 0.1, 1], gripper=0.8)]
    for fine_tuning in (None, FineTuning(tolerance=np.inf)):
        request = scripted_planner.validate_request(
            "pick", start, None, via_points, {"can": [0.5, 0.3, 0.05]}, fine_tuning=fine_tuning
        )
        original = pickle.dumps(request)
        for seed in (None, 1):
            scripted_planner.sample_motion(request, 50, seed)
        assert pickle.dumps(request) == original


def test_generate_is_thread_safe(scripted_planner):
    def generate_positions(index):
        return scripted_planner.generate(
            "twist", goal=[index, 0, 0], steps=100 + index % 7, seed=index
        ).positions

    with ThreadPoolExecutor(4) as pool:
        for index, positions in enumerate(pool.map(generate_positions, range(200))):
            np.testing.assert_array_equal(positions, generate_positions(index))


@pytest.mark.parametrize(
    ("imports", "heavy_module"),
    [
        ("PlannerError, errors; import cvae_dmp_planner.storage.files", "numpy"),
        ("Demonstration, Motion, Waypoint, read_csv, write_csv", "torch"),
        ("skills; import cvae_dmp_planner.skills.model_format", "torch"),
    ],
)
def test_lightweight_imports_do_not_load_heavy_modules(imports, heavy_module):
    code = f"import sys; from cvae_dmp_planner import {imports}; sys.exit({heavy_module!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_public_name_resolves():
    assert all(getattr(cvae_dmp_planner, name).__name__ == name for name in cvae_dmp_planner.__all__)
