import errno
import fcntl
from concurrent.futures import ThreadPoolExecutor

import pytest

from cvae_dmp_planner import Planner
from cvae_dmp_planner.storage.model_cache import load_cached_model


def test_concurrent_requests_train_model_once(scripted_planner, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    trainings = []

    def load_model(_):
        return load_cached_model(
            "test", [], Planner.load, lambda: trainings.append(1) or scripted_planner, print
        )

    with ThreadPoolExecutor(4) as pool:
        assert [model.tasks for model in pool.map(load_model, range(4))] == [scripted_planner.tasks] * 4
    assert trainings == [1]


@pytest.mark.parametrize("error_number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_model_is_cached_without_file_locks(error_number, scripted_planner, tmp_path, monkeypatch):
    def reject_lock(*_):
        raise OSError(error_number, "no locks")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(fcntl, "flock", reject_lock)
    assert (
        load_cached_model("test", [], Planner.load, lambda: scripted_planner, pytest.fail) is scripted_planner
    )
    assert (
        load_cached_model("test", [], Planner.load, pytest.fail, pytest.fail).tasks == scripted_planner.tasks
    )


def test_unwritable_cache_is_reported_and_model_is_returned(scripted_planner, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    messages = []
    model = load_cached_model("test", [], Planner.load, lambda: scripted_planner, messages.append)
    assert model is scripted_planner
    (message,) = messages
    assert "cannot cache the model" in message
