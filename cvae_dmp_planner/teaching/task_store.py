"""Changes to the tasks of a model file. Each is atomic, keeps the previous model, and returns a report."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from cvae_dmp_planner.demonstrations.demonstration import Demonstration
from cvae_dmp_planner.demonstrations.loading import read_recordings
from cvae_dmp_planner.demonstrations.read_options import ReadOptions
from cvae_dmp_planner.errors import DemonstrationError, InvalidRequestError, ModelFileError, UnknownTaskError
from cvae_dmp_planner.skills.planner import Planner
from cvae_dmp_planner.teaching.merging import merge_demonstrations
from cvae_dmp_planner.teaching.model_storage import get_previous_path, load_current, lock_model, save_model
from cvae_dmp_planner.teaching.recording_store import RecordingStore, check_storable_name

type Tasks = dict[str, list[Demonstration]]


def learn_recordings(
    model: Path, recordings: Sequence[Path], task: str, replace: bool, options: ReadOptions
) -> str:
    """Add `recordings` to `task`, or to the tasks that they name. With `replace`, they replace its others."""
    recorded = read_recordings(recordings, options)
    new: Tasks = {}
    for name, demonstration, _ in recorded:
        new.setdefault(check_storable_name(task) if task else name, []).append(demonstration)
    with lock_model(model):
        planner, damage = load_current(model)
        before = _get_tasks(planner)
        tasks = before | {
            name: merge_demonstrations([] if replace else before.get(name, []), new[name]) for name in new
        }
        if tasks != before:
            save_model(planner := planner.retrained(tasks), model, is_damaged=bool(damage))
    results = [_describe_result(planner, name, changed=tasks[name] != before.get(name)) for name in new]
    warnings = [warning for _, _, report in recorded for warning in report.format_warnings()]
    return _add_note("; ".join(results + warnings), damage)


def learn_newest(
    model: Path, recordings: RecordingStore, task: str, replace: bool, options: ReadOptions
) -> str:
    """Learn the newest recording of `task`, or of all."""
    task, path = recordings.find_newest(task)
    return f"{learn_recordings(model, [path], task, replace, options)} (read {path})"


def forget_task(model: Path, task: str) -> str:
    """Remove `task` from the model. Its recordings stay."""
    with lock_model(model):
        planner, damage = load_current(model)
        if task not in (tasks := _get_tasks(planner)):
            raise UnknownTaskError.from_known_tasks(task, tasks)
        del tasks[task]
        if not tasks:
            raise DemonstrationError(
                f"{task!r} is the only task, and a model cannot be empty; replace it instead"
            )
        save_model(planner.retrained(tasks), model, is_damaged=bool(damage))
    return _add_note(f"forgot {task}", damage)


def rename_task(model: Path, recordings: RecordingStore, task: str, new_name: str) -> str:
    """Rename `task` in the model and among its `recordings`."""
    with lock_model(model):
        planner, damage = load_current(model)
        renamed = planner.renamed(task, check_storable_name(new_name))
        note = save_model(renamed, model, partial(recordings.rename, task, new_name), bool(damage))
    return _add_note(f"renamed {task} to {new_name}{note}", damage)


def undo_change(model: Path, recordings: RecordingStore) -> str:
    """Swap the model with the previous one, so that a second call restores it."""
    with lock_model(model):
        if not get_previous_path(model).exists():
            raise InvalidRequestError("there is nothing to undo")
        previous, names, damage = Planner.load(get_previous_path(model)), None, ""
        with suppress(ModelFileError):  # Undo must also replace a foreign or newer model.
            current, damage = load_current(model)
            names = _find_renaming(current, previous)
        note = save_model(
            previous, model, partial(recordings.rename, *names) if names else None, bool(damage)
        )
    return f"went back to the previous model{note}"


def _describe_result(planner: Planner, name: str, changed: bool) -> str:
    task = planner.describe(name)
    count = f"{task.demonstrations} demonstration{'s' * (task.demonstrations > 1)}"
    if not changed:
        return f"nothing changed: {name} already has this among its {count}"
    report = f"learned {name} from {count}"
    if len(averaged := task.routes[0]) > 1:
        numbers = ", ".join(str(index + 1) for index in averaged)
        report += (
            "; it runs their mean"
            if len(averaged) == task.demonstrations
            else f"; it runs the mean of {numbers}"
        )
    elif task.demonstrations > 1:
        reason = "newest" if task.typical == task.demonstrations - 1 else "most central"
        report += f"; it runs demonstration {task.typical + 1}, the {reason}"
    if missing := sorted(task.objects.keys() - planner.demonstrations(name)[task.typical].objects.keys()):
        report += f", or another for a request that gives {' or '.join(missing)}"
    periodicity = f"it is periodic, with {task.cycle_count} cycles" if task.cycle_count else ""
    remarks = periodicity, planner.format_outliers(name), planner.format_unused_objects(name)
    return "; ".join(filter(None, (report, *remarks)))


def _find_renaming(before: Planner, after: Planner) -> tuple[str, str] | None:
    """Return the old and the new name, if the models differ by a renaming."""
    removed, new = set(before.tasks) - set(after.tasks), set(after.tasks) - set(before.tasks)
    if len(removed) != 1 or len(new) != 1:
        return None
    names = removed.pop(), new.pop()
    old_demonstrations, new_demonstrations = before.demonstrations(names[0]), after.demonstrations(names[1])
    return names if np.array_equal(old_demonstrations[0].positions, new_demonstrations[0].positions) else None


def _get_tasks(planner: Planner) -> Tasks:
    return {task: planner.demonstrations(task) for task in planner.tasks}


def _add_note(report: str, note: str) -> str:
    return f"{report} ({note})" if note else report
