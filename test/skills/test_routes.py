import logging

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cvae_dmp_planner import Demonstration, Planner, Waypoint
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk, resample_linear

PHASES = np.linspace(0, 1, 200)
DISTANCES = np.array([0.2, 0.3, 0.4, 0.5, 0.6, 0.7])
HEIGHTS = {"linear": lambda distance: 0.02 + 0.4 * distance, "quadratic": lambda distance: 0.6 * distance**2}
CUP, UP = np.array([0.6, 0.1, 0.05]), np.array([0.0, 0.0, 0.15])


def build_arc(distance=0.5, height=0.1, side=0.0, pace=1.0):
    progress = evaluate_minimum_jerk(PHASES**pace)
    bow = np.sin(np.pi * progress)
    return Demonstration(np.c_[distance * progress, side * bow, height * bow], 3 * PHASES)


def build_lift(cup, aim_error, closed, yaw, wait):
    """Return a demonstration that pauses at `cup` + `aim_error` for `wait` s, closes to `closed`, and lifts."""
    grasp = cup + aim_error
    key_times, times = np.cumsum([0, 2, 1, wait, 1]), np.linspace(0, 4 + wait, 400)
    stage = np.interp(times, key_times, range(5))
    stage = np.floor(stage) + evaluate_minimum_jerk(stage % 1)
    positions = resample_linear(
        stage, range(5), np.array([[0.3, -0.2, 0.4], grasp + UP, grasp, grasp, grasp + UP])
    )
    orientations = Rotation.from_euler("z", yaw * stage.clip(0, 1)[:, None]).as_quat()
    gripper = np.interp(times, 3 + wait * np.array([0.7, 0.7]) + [-0.1, 0.1], [1, closed])
    return Demonstration(positions, times, orientations, gripper, {"cup": cup})


@pytest.fixture(scope="module")
def demos():
    sides = [-0.02, 0.01, 0.0, 0.03, -0.01]
    agreeing = [build_arc(side=side, pace=1 + 10 * side) for side in sides]
    partly_agreeing = [
        Demonstration(
            arc.positions
            + np.outer(evaluate_minimum_jerk(2.5 * x) - evaluate_minimum_jerk(4 * x - 1.2), [0, side, 0])
        )
        for side in sides
        for arc in [build_arc()]
        for x in [2 * arc.positions[:, 0]]
    ]
    return {
        **{
            name: [build_arc(d, height(d), pace=0.7 + d) for d in DISTANCES]
            for name, height in HEIGHTS.items()
        },
        "agreeing": agreeing,
        "with outlier": [*agreeing[:2], build_arc(side=0.25), *agreeing[2:]],
        "partly agreeing": partly_agreeing,
        "two routes": [build_arc(side=side) for side in (-0.05, 0.05, -0.06, 0.04, 0.06)],
        "lift": [
            build_lift(CUP, np.array([0.004, 0, 0]), 0.2, 0.1, 1.0),
            build_lift(CUP + np.array([0.1, 0.1, 0]), np.array([-0.006, 0.003, 0]), 0.3, 0.2, 2.0),
            build_lift(CUP + np.array([-0.1, 0.15, 0]), np.array([0.002, -0.003, 0]), 0.55, 0.6, 0.6),
        ],
    }


@pytest.fixture(scope="module")
def planner(demos, train_without_variants):
    return train_without_variants(demos)


def measure_side(motion):
    return motion.positions[np.abs(motion.positions[:, 1]).argmax(), 1]


@pytest.mark.parametrize("task", HEIGHTS)
def test_height_follows_goal_distance(planner, task):
    for distance in (0.22, 0.35, 0.45, 0.55, 0.68):
        motion = planner.generate(task, [0, 0, 0], [distance, 0, 0])
        assert motion.positions[:, 2].max() == pytest.approx(HEIGHTS[task](distance), abs=0.003)
        np.testing.assert_allclose(motion.positions[[0, -1]], [[0, 0, 0], [distance, 0, 0]], atol=1e-12)


def test_distant_goal_falls_back_smoothly_to_bounded_adaptation(planner):
    distances = np.arange(0.7, 2.0, 0.01)
    goals = np.outer(distances, [1, 0, 0])
    paths = planner.generate_batch("linear", [0, 0, 0], goals)
    heights = paths[..., 2].max(axis=1)
    assert np.abs(np.diff(heights)).max() < 0.015
    assert heights[-1] == pytest.approx(HEIGHTS["linear"](DISTANCES.mean()), abs=0.005)
    np.testing.assert_allclose(
        paths[5], planner.generate("linear", [0, 0, 0], goals[5]).positions, atol=1e-12
    )


def test_default_is_mean_of_one_route(planner):
    assert measure_side(planner.generate("agreeing")) == pytest.approx(0.002, abs=5e-4)
    assert planner.describe("two routes").routes == ((1, 3, 4), (0, 2))
    assert measure_side(planner.generate("two routes")) == pytest.approx(0.05, abs=1e-3)
    sides = np.array([measure_side(planner.generate("two routes", seed=seed)) for seed in range(100)])
    assert np.abs(sides).min() > 0.02
    assert 0.25 < np.mean(sides < 0) < 0.55


def test_outlier_is_reported_and_ignored(planner, demos, train_without_variants, caplog):
    assert planner.describe("with outlier").outliers == (2,)
    for seed in (None, 0, 1, 2):
        np.testing.assert_array_equal(
            *(planner.generate(task, seed=seed).positions for task in ("with outlier", "agreeing"))
        )
    with caplog.at_level(logging.WARNING):
        train_without_variants({task: demos[task] for task in ("with outlier", "two routes")})
    (message,) = caplog.messages
    assert "task 'with outlier', demonstration 3 is far from the others" in message


def test_variants_have_demonstrated_spread_at_every_point(planner, demos):
    variants = np.array([planner.generate("partly agreeing", seed=seed).positions for seed in range(300)])
    demonstrated = np.array([demonstration.positions for demonstration in demos["partly agreeing"]])
    x = variants[..., 0].mean(axis=0)
    expected = np.interp(x, demonstrated[0, :, 0], demonstrated[..., 1].std(axis=0, ddof=1))
    np.testing.assert_allclose(variants[..., 1].std(axis=0), expected, rtol=0.15, atol=0.001)
    assert expected.max() > 0.015
    assert variants[:, x > 0.35].std(axis=0).max() < 0.001


def test_grasp_is_averaged_in_object_frame_and_stays_crisp(planner):
    cup = np.array([0.55, 0.2, 0.1])
    motion = planner.generate("lift", objects={"cup": cup}, steps=1000)
    is_closing = (motion.gripper < 0.99) & (motion.gripper > 0.36)
    assert planner.describe("lift").routes == ((0, 1, 2),)
    assert np.ptp(motion.times[is_closing]) < 0.22
    assert np.abs(motion.positions[is_closing] - cup).max() < 5e-4
    assert np.abs(motion.velocities[is_closing]).max() < 1e-5
    assert motion.gripper[-1] == pytest.approx(0.35, abs=0.005)
    assert Rotation.from_quat(motion.orientations[-1]).as_rotvec()[2] == pytest.approx(0.3, abs=0.005)
    assert len(motion.grasps) == 1


@pytest.mark.parametrize("seed", [None, 3])
def test_object_segment_stays_rigid(planner, seed):
    rotation, cup = Rotation.from_euler("z", 0.2), CUP + np.array([0.05, 0.1, 0.02])
    fixed = planner.generate("lift", objects={"cup": CUP})
    request = planner.validate_request("lift", objects={"cup": Waypoint(cup, rotation.as_quat())})
    moved = planner.sample_motion(request, seed=seed)
    assert request.segments == moved.visits == fixed.visits
    rows = moved.visits[0].approach <= PHASES
    np.testing.assert_allclose(
        moved.positions[rows], rotation.apply(fixed.positions[rows] - CUP) + cup, atol=1e-4
    )


def test_segment_correction_applies_to_route(planner, tmp_path):
    planner.with_segments("lift", [("cup", 0.3, 1.0)], demonstration=2).save(tmp_path / "model")
    corrected = Planner.load(tmp_path / "model")
    assert corrected.describe("lift").routes == ((0, 1, 2),)
    assert [(segment.approach, segment.leave) for segment in corrected.generate("lift").visits] == [
        (0.3, 1.0)
    ]


def test_other_tasks_change_neither_default_nor_variants(planner, demos, train_without_variants):
    alone = train_without_variants({"linear": demos["linear"]})
    for seed in (None, 1):
        np.testing.assert_array_equal(
            *(model.generate("linear", seed=seed).positions for model in (alone, planner))
        )


PROGRESS = evaluate_minimum_jerk(PHASES)[:, None]
DEGENERATE_TASKS = {
    "identical": lambda _: build_arc(),
    "two samples": lambda scale: Demonstration([[0.0], [scale]]),
    "closed loop": lambda scale: Demonstration(
        scale * np.c_[np.cos(2 * np.pi * PROGRESS), np.sin(2 * np.pi * PROGRESS)]
    ),
    "rotation only": lambda scale: Demonstration(
        np.ones((200, 3)), PHASES, Rotation.from_euler("z", 4 * scale * PROGRESS).as_quat()
    ),
    "gripper only": lambda scale: Demonstration(
        np.ones((200, 2)), PHASES, gripper=1 - 0.5 * scale * PROGRESS
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", DEGENERATE_TASKS)
def test_mean_of_symmetric_set_is_its_middle_demonstration(train_without_variants, name):
    demonstrations = [DEGENERATE_TASKS[name](scale) for scale in (0.97, 1.0, 1.03)]
    planner = train_without_variants({"all": demonstrations, "middle": demonstrations[1]})
    assert planner.describe("all").routes == ((0, 1, 2),)
    ends = demonstrations[1].positions[[0, -1]]
    mean, expected = (planner.generate(task, *ends) for task in ("all", "middle"))
    for channel in ("positions", "orientations", "gripper"):
        if getattr(expected, channel) is not None:
            np.testing.assert_allclose(getattr(mean, channel), getattr(expected, channel), atol=0.01)
    assert np.isfinite(planner.generate("all", seed=0).accelerations).all()
