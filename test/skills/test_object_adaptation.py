"""Adaptation to object poses. The objects are renamed, to show that no rule depends on a name."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cvae_dmp_planner import Demonstration, FineTuning, Planner, PlannerError, Waypoint, read_csv, train
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk

ROOT = Path(__file__).parents[2]
STEPS = 1001


def build_yawed_pose(position, angle):
    return Waypoint(np.array(position), Rotation.from_euler("z", angle).as_quat())


def rename_objects(demonstrated, shift=0.0):
    objects = {
        "cup": demonstrated.objects["can"],
        "tray": demonstrated.objects["place"],
        "far": Waypoint([-1.0, 1.0, 0.0]),
    }
    objects = {
        name: Waypoint(np.add(pose.position, shift), pose.orientation) for name, pose in objects.items()
    }
    return Demonstration(
        demonstrated.positions + shift,
        demonstrated.times,
        demonstrated.orientations,
        demonstrated.gripper,
        objects,
    )


@pytest.fixture(scope="module")
def planner():
    demonstrated = read_csv(ROOT / "examples/demonstrations/pick_and_place.csv")
    # A planar motion to a peg and onwards, with almost no pause.
    time = np.linspace(0, 2, 200)[:, None]
    sweep = evaluate_minimum_jerk(time) * [0.5, 0.1] + evaluate_minimum_jerk(time - 1) * [0.0, 0.4]
    tap = Demonstration(sweep, objects={"peg": Waypoint([0.52, 0.1])})
    return train(
        {
            "serve": rename_objects(demonstrated),
            "twice": [rename_objects(demonstrated), rename_objects(demonstrated, 0.05)],
            "tap": tap,
        }
    )


def express_in_object_frame(pose, motion, begin, end):
    rows = slice(round((begin + 0.01) * (STEPS - 1)), round((end - 0.01) * (STEPS - 1)))
    frame = Rotation.from_quat(pose.orientation).inv()
    rotations = (frame * Rotation.from_quat(motion.orientations[rows])).as_matrix()
    return np.c_[
        frame.apply(motion.positions[rows] - pose.position), rotations.reshape(-1, 9), motion.gripper[rows]
    ]


def assert_same_segments(motion, demonstrated):
    for segment in motion.visits:
        phases = (segment.approach, segment.leave)
        actual, expected = (
            express_in_object_frame(source.objects[segment.name], source, *phases)
            for source in (motion, demonstrated)
        )
        assert actual == pytest.approx(expected, abs=2e-5)


def test_segments_contacts_and_grasps_are_detected(planner):
    motion = planner.generate("serve", steps=STEPS)
    cup, tray = motion.visits
    assert (cup.name, tray.name, tray.grasps) == ("cup", "tray", ())
    ((grasp, release),) = cup.grasps
    assert cup.approach < cup.contact < grasp < cup.leave < tray.approach < tray.contact < release
    for phase, name in ((grasp, "cup"), (release, "tray")):
        assert motion.positions[round(phase * 1000)] == pytest.approx(
            motion.objects[name].position, abs=0.001
        )


@pytest.mark.parametrize("seed", range(8))
def test_segments_move_rigidly_with_objects(planner, seed):
    rng, demonstrated = np.random.default_rng(seed), planner.generate("serve", steps=STEPS)
    objects = {
        name: build_yawed_pose(rng.uniform(-0.5, 0.9, 3), rng.uniform(-3, 3)) for name in ("cup", "tray")
    }
    start = Waypoint(rng.uniform(0, 0.8, 3), Rotation.random(random_state=seed).as_quat())
    variant = seed if seed % 2 else None
    reference = planner.generate("serve", start, objects=objects, steps=STEPS, seed=variant)
    via_points = [reference.positions[index] + rng.normal(0, 0.03, 3) for index in (60, 550)]
    motion = planner.generate("serve", start, None, via_points, objects, steps=STEPS, seed=variant)
    assert_same_segments(motion, demonstrated)
    assert motion.positions[0] == pytest.approx(start.position)
    for via, phase in zip(via_points, motion.via_phases, strict=True):
        assert [np.interp(phase * 1000, range(STEPS), axis) for axis in motion.positions.T] == pytest.approx(
            via, abs=1e-3
        )
    assert np.gradient(motion.positions, motion.times, axis=0) == pytest.approx(motion.velocities, abs=0.05)


def test_omitted_objects_keep_demonstrated_poses(planner):
    demonstrated = planner.generate("serve", steps=STEPS)
    motion = planner.generate(
        "serve", [0.3, 0.3, 0.5], objects={"tray": [0.4, 0.4, 0.1], "far": [-1.0, 1.0, 0.0]}, steps=STEPS
    )
    assert motion.objects["cup"].position == pytest.approx(demonstrated.objects["cup"].position)
    assert_same_segments(motion, demonstrated)


def test_goal_deforms_only_path_after_last_contact(planner):
    demonstrated, goal = planner.generate("serve", steps=STEPS), [0.2, 0.1, 0.5]
    motion = planner.generate("serve", goal=goal, steps=STEPS)
    assert motion.positions[-1] == pytest.approx(goal)
    assert_same_segments(motion, demonstrated)
    assert planner.generate_batch("serve", demonstrated.positions[0], [goal], STEPS)[0] == pytest.approx(
        motion.positions
    )


def test_gripper_via_point_moves_contact(planner):
    grasp = planner.generate("serve").visits[0].grasps[0][0]
    motion = planner.generate("serve", via_points=[Waypoint([0.5, 0.4, 0.04], gripper=0.0)], steps=STEPS)
    assert motion.positions[round(grasp * 1000)] == pytest.approx([0.5, 0.4, 0.04], abs=0.002)


def test_fine_tuning_preserves_object_segments(planner):
    demonstrated = planner.generate("serve", steps=STEPS)
    via = Waypoint(demonstrated.positions[70] + [0, 0.03, 0], phase=0.07)
    motion = planner.generate("serve", via_points=[via], steps=STEPS, fine_tuning=FineTuning())
    assert motion.positions[70] == pytest.approx(via.position, abs=0.0025)
    assert_same_segments(motion, demonstrated)


def test_symmetric_orientations_give_same_motion(planner):
    upright, flipped = (
        planner.generate(
            "serve", objects={"cup": build_yawed_pose([0.5, 0.2, 0.04], yaw)}, symmetries={"cup": 2}
        )
        for yaw in (0.4, 0.4 + np.pi)
    )
    assert flipped.positions == pytest.approx(upright.positions)
    assert flipped.orientations == pytest.approx(upright.orientations)


def test_all_variants_reach_same_object_pose(planner):
    cup = planner.describe("twice").objects["cup"].position
    for seed in range(8):
        motion = planner.generate("twice", steps=STEPS, seed=seed)
        assert motion.positions[round(motion.visits[0].grasps[0][0] * 1000)] == pytest.approx(cup, abs=0.001)


def test_contact_without_pause_is_preserved_in_2d(planner):
    motion = planner.generate("tap", objects={"peg": [0.22, -0.3]}, steps=STEPS)
    assert motion.positions[500] == pytest.approx([0.2, -0.3], abs=1e-3)
    assert motion.positions[-1] == pytest.approx([0.2, 0.1], abs=1e-6)


def test_saved_model_keeps_objects(planner, tmp_path):
    planner.save(tmp_path / "model.safetensors")
    objects = {"cup": build_yawed_pose([0.5, 0.2, 0.04], 1.0)}
    loaded = Planner.load(tmp_path / "model.safetensors").generate("serve", objects=objects)
    assert loaded.positions == pytest.approx(planner.generate("serve", objects=objects).positions)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"objects": {"mug": [0, 0, 0]}}, "no object 'mug'; .*cup, tray"),
        ({"objects": {"cup": [0, np.nan, 0]}}, "object 'cup' position"),
        ({"objects": {"cup": Waypoint([0, 0, 0], [0, 0, 0, 0])}}, "object 'cup' orientation"),
        ({"objects": {"far": [0, 0, 0]}}, "never stops near 'far'"),
        ({"objects": [[0, 0, 0]]}, "dictionary"),
        ({"symmetries": {"cup": 0}}, "symmetry of 'cup'"),
    ],
)
def test_generate_rejects_invalid_objects(planner, options, cause):
    with pytest.raises(PlannerError, match=cause):
        planner.generate("serve", **options)
