"""Work stays on its object, and the user can correct which part is work."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from user_tasks import BOARD, BOX, LID, script_lid, script_wipe

from cvae_dmp_planner import Planner, PlannerError, Waypoint, train
from cvae_dmp_planner.cli import main

STEPS = 1001


@pytest.fixture(scope="module")
def planner():
    return train(
        {
            "wipe": script_wipe(0.6, {"board": BOARD, "lamp": [-1, 0, 0]}),
            "scrub": script_wipe(0.3, starts_on_board=True),
            "open": script_lid({"lid": LID, "box": BOX + np.array([0, -0.2, 0.2])}),
        }
    )


def measure_rigid_error(planner, task, rotation, shift, first, last, **options):
    """The largest error in m between two phases, with all of the task's followed objects moved together."""
    shown = planner.generate(task, steps=STEPS)
    objects = {
        name: Waypoint(rotation.apply(pose.position) + shift, rotation.as_quat())
        for name, pose in shown.objects.items()
    }
    motion = planner.generate(task, objects=objects, steps=STEPS, **options)
    rows = slice(round(first * 1000), round(last * 1000) + 1)
    turns = (
        Rotation.from_quat(motion.orientations[rows])
        * (rotation * Rotation.from_quat(shown.orientations[rows])).inv()
    )
    assert turns.magnitude().max() < 1e-3
    return np.linalg.norm(
        motion.positions[rows] - rotation.apply(shown.positions[rows]) - shift, axis=1
    ).max()


@pytest.mark.parametrize("task", ["wipe", "scrub", "open"])
@pytest.mark.parametrize("seed", range(4))
def test_work_moves_rigidly_to_a_tenth_of_a_millimetre(planner, task, seed):
    rotation, shift = Rotation.random(random_state=seed), np.random.default_rng(seed).uniform(-0.5, 0.5, 3)
    segments = planner.get_segments(task)
    assert (
        measure_rigid_error(planner, task, rotation, shift, segments[0].approach, segments[-1].leave) < 1e-4
    )


def test_explicit_start_bends_only_the_beginning_of_work_that_starts_on_its_object(planner):
    start, rotation = np.array([0.3, 0.3, 0.5]), Rotation.from_euler("x", 0.5)
    assert planner.generate("scrub", start).positions[0] == pytest.approx(start)
    assert measure_rigid_error(planner, "scrub", rotation, 0.1, 0.25, 0.8, start=start) < 1e-4


def test_training_names_object_without_a_part(planner, caplog):
    train({"wipe": planner.demonstrations("wipe")})
    assert "no part of task 'wipe' follows 'lamp'" in caplog.text


def test_corrected_segments_are_followed_and_survive_saving_and_retraining(planner, tmp_path):
    planner.with_segments("wipe", [("lamp", 0.0, 0.5)]).save(tmp_path / "model")
    loaded = Planner.load(tmp_path / "model")
    retrained = loaded.retrained({"wipe": loaded.demonstrations("wipe")})
    assert [str(segment) for segment in retrained.get_segments("wipe")] == [
        "follows lamp from phase 0.00 to 0.50"
    ]
    assert measure_rigid_error(retrained, "wipe", Rotation.from_euler("z", 1.0), 0.2, 0.0, 0.5) < 1e-4
    assert loaded.with_segments("wipe", None).get_segments("wipe") == planner.get_segments("wipe")


@pytest.mark.parametrize(
    ("segments", "cause"),
    [
        ([("mop", 0, 1)], "no object 'mop'"),
        ([("board", 0.5, 0.2)], "end phase"),
        ([("board", 0.1, 0.6), ("lamp", 0.5, 0.9)], "must travel"),
        (["board"], "list of"),
    ],
)
def test_invalid_correction_is_rejected(planner, segments, cause):
    with pytest.raises(PlannerError, match=cause):
        planner.with_segments("wipe", segments)


def test_segment_command_changes_what_inspect_shows(planner, tmp_path, capsys):
    planner.save(model := tmp_path / "model.safetensors")
    assert main(["segment", str(model), "wipe", "board=0.1:1"]) == 0
    capsys.readouterr()
    assert main(["inspect", str(model), "--task", "wipe", "--plot", str(tmp_path / "wipe.png")]) == 0
    assert "follows board from phase 0.10 to 1.00\n     no part follows lamp" in capsys.readouterr().out
