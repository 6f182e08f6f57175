import errno
import os
import signal
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from running_nodes import wait_until
from scripted_bags import EPOCH

from cvae_dmp_planner import (
    Demonstration,
    Planner,
    PlannerError,
    load_demonstrations,
    read_csv,
    train,
    write_csv,
)
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.demonstrations.preprocessing.cleaning import preprocess_demonstration
from cvae_dmp_planner.demonstrations.read_options import ReadOptions
from cvae_dmp_planner.demonstrations.rosbag.bag_writer import BagWriter
from cvae_dmp_planner.learning.cvae import Decoder
from cvae_dmp_planner.settings import load_settings
from cvae_dmp_planner.skills import skill_model as learning
from cvae_dmp_planner.storage import transaction
from cvae_dmp_planner.storage.container import write_container
from cvae_dmp_planner.teaching import model_storage, task_store
from cvae_dmp_planner.teaching.background_training import BackgroundUpdates
from cvae_dmp_planner.teaching.merging import merge_demonstrations
from cvae_dmp_planner.teaching.recording_store import RecordingStore, check_storable_name, list_learned_tasks


@pytest.fixture
def model(bundled_planner, tmp_path, monkeypatch):
    """Medoid motions do not use the decoder, so these tests leave it untrained."""
    monkeypatch.setattr(
        learning, "train_decoder", lambda demonstrations, *_: Decoder(len(demonstrations), 3).eval()
    )
    return tmp_path / "skills.safetensors"


TIMES = np.linspace(0, 6, 300)


def build_hop(height):
    s = evaluate_minimum_jerk((TIMES - 2) / 2)
    return np.c_[0.5 + 0.2 * s, 0 * s, 0.2 + height * np.sin(np.pi * s)]


def learn_hop(model, height, task="hop", replace=False, scale=1.0, **channels):
    write_csv(
        Demonstration(scale * build_hop(height), TIMES, **channels), file := model.with_name("recording.csv")
    )
    return task_store.learn_recordings(model, [file], task, replace, ReadOptions(robot=load_settings().robot))


def record_hop(recordings, task, height, day=0, close=True):
    start = EPOCH + day * 86_400 * 10**9
    bag = BagWriter(recordings.find_unused_bag_path(task), task, start)
    for time, position in zip(TIMES, build_hop(height), strict=True):
        bag.write_pose("tool_pose", start + round(time * 1e9), position, [1.0, 0.0, 0.0, 0.0])
    bag.close() if close else bag.flush()
    return bag


def read_recorded_heights(path):
    return {
        task: [round(np.ptp(demonstration.positions[:, 2]), 2) for demonstration in demonstrations]
        for task, demonstrations in load_demonstrations(path).items()
    }


def generate_height(model, task="hop", **request):
    return round(np.ptp(Planner.load(model).generate(task, **request).positions[:, 2]), 2)


def list_heights(model, task="hop"):
    return [
        round(np.ptp(demonstration.positions[:, 2]), 2)
        for demonstration in Planner.load(model).demonstrations(task)
    ]


def test_add_replace_rename_forget_and_undo(model, bundled_planner):
    assert learn_hop(model, 0.1) == "learned hop from 1 demonstration"
    assert Planner.load(model_storage.get_previous_path(model)).tasks == bundled_planner.tasks
    learn_hop(model, 0.2)
    assert learn_hop(model, 0.2) == "nothing changed: hop already has this among its 2 demonstrations"
    assert (list_heights(model), list_heights(model_storage.get_previous_path(model))) == ([0.1, 0.2], [0.1])
    learn_hop(model, 0.3, replace=True)
    motion = Planner.load(model).generate("hop", seed=3).positions
    task_store.rename_task(model, RecordingStore(model.parent), "hop", "vault")
    np.testing.assert_array_equal(Planner.load(model).generate("vault", seed=3).positions, motion)
    task_store.forget_task(model, "vault")
    assert Planner.load(model).tasks == bundled_planner.tasks
    task_store.undo_change(model, RecordingStore(model.parent))
    assert list_heights(model, "vault") == [0.3]
    for task in bundled_planner.tasks:
        np.testing.assert_array_equal(
            Planner.load(model).generate(task).positions, bundled_planner.generate(task).positions
        )


@pytest.mark.parametrize(
    ("update", "cause"),
    [
        (partial(learn_hop, height=0.2, scale=1000.0), "too large to be in metres"),
        (partial(learn_hop, height=0.2, scale=0.001), "no motion"),
        (
            partial(learn_hop, height=0.2, gripper=np.ones(300)),
            "demonstration 2 has 3-D position, gripper, but",
        ),
        (partial(task_store.forget_task, task="hip"), "unknown task 'hip'"),
        (
            partial(task_store.rename_task, recordings=None, task="hop", new_name="push"),
            "already a task 'push'",
        ),
    ],
)
def test_rejected_change_preserves_model(update, cause, model):
    learn_hop(model, 0.1)
    before = model.read_bytes()
    with pytest.raises(PlannerError, match=cause):
        update(model)
    assert model.read_bytes() == before


def test_failed_save_preserves_both_models(model, monkeypatch):
    def fail_with_enospc(_, target):
        Path(target).write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    learn_hop(model, 0.1)
    before = {file: file.read_bytes() for file in model.parent.glob("*.safetensors")}
    monkeypatch.setattr(model_storage.shutil, "copyfile", fail_with_enospc)
    with pytest.raises(OSError, match="No space"):
        learn_hop(model, 0.2)
    assert {file: file.read_bytes() for file in model.parent.glob("*.safetensors")} == before


def test_killed_trainer_preserves_model_and_is_replaced(model):
    learn_hop(model, 0.1)
    before, background = model.read_bytes(), BackgroundUpdates(model)
    killed = background.submit(partial(task_store.forget_task, task="hop"))
    os.kill(wait_until(lambda: background._child).process.pid, signal.SIGKILL)
    assert "signal 9" in str(killed.exception())
    assert model.read_bytes() == before
    assert (
        "hop"
        not in background.submit(partial(task_store.undo_change, recordings=RecordingStore(model.parent)))
        .result()[1]
        .tasks
    )


def test_task_names_are_escaped_and_bag_paths_are_unique(tmp_path):
    recordings, paths = RecordingStore(tmp_path), set()
    for task in ("..", "../x", "a/b", "a%2Fb", ".hidden", "-rf", "Gießen 2", "Gießen 2"):
        (path := recordings.find_unused_bag_path(task)).mkdir(parents=True)
        assert path.resolve().parents[1] == tmp_path / "recordings"
        paths.add(path)
    assert (len(paths), len({path.parent for path in paths})) == (8, 7)
    assert (tmp_path / "recordings" / "Gießen 2").is_dir()
    for task in (" ", "a\nb", "x" * 81):
        with pytest.raises(PlannerError, match="printable text"):
            check_storable_name(task)


def test_relearning_with_other_options_replaces_demonstration(model, rng):
    times = np.linspace(0, 8, 400)
    path = (
        0.3 + 0.2 * evaluate_minimum_jerk((times[:, None] - [3, 3.5, 4]) / 2) + rng.normal(0, 1e-4, (400, 3))
    )
    write_csv(Demonstration(path, times, gripper=1.0 * (times < 1)), file := model.with_name("hop.csv"))
    task_store.learn_recordings(model, [file], "", False, ReadOptions())
    options = ReadOptions(gripper_range=(1.0, 0.0))
    assert (
        task_store.learn_recordings(model, [file], "", False, options) == "learned hop from 1 demonstration"
    )
    (demonstration,) = Planner.load(model).demonstrations("hop")
    np.testing.assert_array_equal(
        demonstration.gripper, preprocess_demonstration(read_csv(file, options=options)).gripper
    )
    assert task_store.learn_recordings(model, [file], "", False, options).startswith("nothing changed")


def test_unused_task_name_avoids_recorded_and_learned_tasks(model):
    recordings = RecordingStore(model.parent)
    assert recordings.find_unused_task_name(list_learned_tasks(model)) == "skill_1"
    learn_hop(model, 0.1, task="skill_1")
    recordings.find_unused_bag_path("skill_2").mkdir(parents=True)
    assert recordings.find_unused_task_name(list_learned_tasks(model)) == "skill_3"


def test_one_marked_demonstration_suffices_to_follow_object(model):
    s = evaluate_minimum_jerk(np.linspace(0, 1, 100))
    arcs = [np.c_[0.5 + 0.2 * s, 0 * s, 0.2 + height * np.sin(np.pi * s)] for height in (0.1, 0.12, 0.14)]
    marked = Demonstration(arcs[0], objects={"cup": arcs[0][-1]})
    planner = train({"hop": [Demonstration(arcs[1]), Demonstration(arcs[2]), marked]})
    moved = arcs[0][-1] + [0.0, 0.1, 0.0]
    np.testing.assert_allclose(
        planner.generate("hop", objects={"cup": moved}).positions[-1], moved, atol=1e-6
    )


def test_report_names_the_medoid_demonstration(model):
    learn_hop(model, 0.1)
    assert learn_hop(model, 0.2) == "learned hop from 2 demonstrations; it runs demonstration 2, the newest"
    assert generate_height(model) == 0.2
    assert (
        learn_hop(model, 0.35)
        == "learned hop from 3 demonstrations; it runs demonstration 2, the most central"
    )
    assert generate_height(model) == 0.2


def test_report_names_the_averaged_demonstrations_and_the_outlier(model):
    heights = {"a.csv": 0.1, "b.csv": 0.3, "c.csv": 0.11}
    for name, height in heights.items():
        write_csv(Demonstration(build_hop(height), TIMES), model.with_name(name))
    report = task_store.learn_recordings(
        model, list(map(model.with_name, heights)), "hop", False, ReadOptions()
    )
    assert "3 demonstrations; it runs the mean of 1, 3; in task 'hop', demonstration 2 is far" in report
    assert np.ptp(Planner.load(model).generate("hop").positions[:, 2]) == pytest.approx(0.105, abs=1e-3)


def test_requested_object_selects_demonstration_that_has_it(model):
    cup = {"cup": build_hop(0.1)[-1]}
    learn_hop(model, 0.1, objects=cup)
    assert learn_hop(model, 0.2).endswith(
        "demonstration 2, the newest, or another for a request that gives cup"
    )
    assert (generate_height(model), generate_height(model, objects=cup)) == (0.2, 0.1)
    assert list(Planner.load(model).describe("hop").objects) == ["cup"]
    assert np.ptp(Planner.load(model).as_shown("hop", ["cup"]).positions[:, 2]) == pytest.approx(
        0.1, abs=1e-3
    )


def test_first_demonstration_replaces_bundled_one(model):
    assert learn_hop(model, 0.1, task="push") == "learned push from 1 demonstration"
    assert generate_height(model, "push") == 0.1


def test_stored_task_keeps_medoid_when_others_are_learned(model):
    stored = Planner.load(Path(__file__).parents[1] / "formats" / "skills-1.safetensors")
    stored.save(model)
    learn_hop(model, 0.1)
    task_store.rename_task(model, RecordingStore(model.parent), "arc", "bow")
    np.testing.assert_array_equal(
        Planner.load(model).generate("bow").positions, stored.generate("arc").positions
    )


def test_duplicate_is_detected_despite_rounding(rng):
    learned = preprocess_demonstration(demonstration := Demonstration(build_hop(0.1), TIMES))
    positions = learned.positions.copy()
    positions[1:-1] += rng.normal(0, 1e-13, positions[1:-1].shape)
    stored = [Demonstration(positions, learned.times)]
    assert merge_demonstrations(stored, [demonstration]) == stored


def test_rename_and_undo_move_recordings(model):
    recordings, name = RecordingStore(model.parent), "pour / fast"
    record_hop(recordings, "skill_1", 0.1)
    task_store.learn_newest(model, recordings, "", False, ReadOptions())
    record_hop(recordings, name, 0.3, day=1)  # of a task that was forgotten
    for change in (partial(task_store.rename_task, task="skill_1", new_name=name), task_store.undo_change):
        assert "the earlier recordings of pour / fast are now in" in change(model, recordings)
        assert (
            read_recorded_heights(recordings.root)
            == read_recorded_heights(recordings.find_newest()[1])
            == {name: [0.1]}
        )
        assert task_store.learn_newest(model, recordings, "", False, ReadOptions()).startswith(
            "nothing changed"
        )
        task_store.undo_change(model, recordings)
        assert read_recorded_heights(recordings.root) == {"skill_1": [0.1], name: [0.3]}
        assert read_recorded_heights(recordings.find_newest("skill_1")[1]) == {"skill_1": [0.1]}


def test_failed_rename_is_rolled_back(model, monkeypatch):
    recordings, replace = RecordingStore(model.parent), Path.replace
    learn_hop(model, 0.1)
    before, bag = model.read_bytes(), record_hop(recordings, "hop", 0.1, close=False)
    with pytest.raises(PlannerError, match="is being recorded"):
        task_store.rename_task(model, recordings, "hop", "leap")
    bag.close()
    monkeypatch.setattr(Path, "replace", lambda file, to: replace(file, "/no/such" if to == model else to))
    with pytest.raises(FileNotFoundError):
        task_store.rename_task(model, recordings, "hop", "leap")
    assert (model.read_bytes(), read_recorded_heights(bag.path)) == (before, {"hop": [0.1]})


@pytest.mark.parametrize("is_committed", [False, True])
def test_interrupted_rename_is_settled_by_the_next_process(is_committed, model, monkeypatch):
    def replace_until_killed(file, target):
        if target == (model_storage.get_previous_path(model) if is_committed else model):
            raise SystemExit
        return replace(file, target)

    recordings, replace = RecordingStore(model.parent), Path.replace
    learn_hop(model, 0.1)
    record_hop(recordings, "hop", 0.1)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", replace_until_killed)
        patch.setattr(transaction, "recover_transaction", lambda _: None)
        task_store.rename_task(model, recordings, "hop", "leap")
    assert model_storage.recover_change(model) == is_committed
    name = "leap" if is_committed else "hop"
    assert (list_heights(model, name), read_recorded_heights(recordings.root)) == ([0.1], {name: [0.1]})
    assert read_recorded_heights(recordings.find_newest()[1]) == {name: [0.1]}
    assert ("hop" in Planner.load(model_storage.get_previous_path(model)).tasks) == is_committed


def test_previous_model_stands_in_for_damaged_one(model):
    learn_hop(model, 0.1)
    learn_hop(model, 0.2)
    model.write_bytes(damaged := model.read_bytes()[:-100])
    planner, note = model_storage.load_current(model)
    assert len(planner.demonstrations("hop")) == 1
    assert "skills.previous.safetensors, which lacks the last change" in note
    assert note in learn_hop(model, 0.3)
    assert (list_heights(model), list_heights(model_storage.get_previous_path(model))) == ([0.1, 0.3], [0.1])
    assert model.with_name("skills.damaged.safetensors").read_bytes() == damaged


def test_newer_model_is_not_taken_for_damaged(model):
    learn_hop(model, 0.1)
    write_container(model, "tasks", 999, [], {})
    with pytest.raises(PlannerError, match="format version 999"):
        model_storage.load_current(model)


def test_learning_report_names_dropped_samples(model):
    positions = np.where(np.arange(300)[:, None] == 150, 0, build_hop(0.1))
    write_csv(Demonstration(positions, TIMES), file := model.with_name("hop.csv"))
    assert "dropped 1 sample" in task_store.learn_recordings(model, [file], "", False, ReadOptions())
    assert generate_height(model) == 0.1


def test_find_newest_skips_open_bags_and_ignores_mtime(tmp_path):
    recordings = RecordingStore(tmp_path)
    crashed = record_hop(recordings, "b", 0.1, day=2, close=False)
    crashed.abort()
    older = record_hop(recordings, "a", 0.1, day=1)
    os.utime(crashed.path, (0, 0))
    unfinished = record_hop(recordings, "a", 0.1, day=3, close=False)
    assert (recordings.find_newest(), recordings.find_newest("a")) == (("b", crashed.path), ("a", older.path))
    unfinished.close()
    assert recordings.find_newest() == ("a", unfinished.path)


def test_from_address_accepts_only_this_host(tmp_path):
    assert (
        RecordingStore.from_address(RecordingStore(tmp_path / "a:b").address).root
        == tmp_path / "a:b" / "recordings"
    )
    assert RecordingStore.from_address(f"elsewhere.invalid:{tmp_path}") is None
