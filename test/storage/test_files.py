from pathlib import Path

import pytest

from cvae_dmp_planner.storage.files import get_cache_directory, get_data_directory, write_atomically


def test_failed_write_keeps_old_file_and_removes_temporary_file(tmp_path):
    target = tmp_path / "model"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(target) as temporary_path:
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert target.read_text() == "old"
    assert list(tmp_path.iterdir()) == [target]


def test_write_follows_symlink_and_creates_directories(tmp_path):
    link, target = tmp_path / "link", tmp_path / "new" / "model"
    link.symlink_to(target)
    with write_atomically(link) as temporary_path:
        temporary_path.write_text("new")
    assert link.is_symlink()
    assert target.read_text() == "new"


@pytest.mark.parametrize(
    ("get_directory", "variable", "default"),
    [
        (get_cache_directory, "XDG_CACHE_HOME", ".cache"),
        (get_data_directory, "XDG_DATA_HOME", ".local/share"),
    ],
)
def test_user_directory_follows_xdg_variable(get_directory, variable, default, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv(variable, raising=False)
    assert get_directory() == tmp_path / default / "cvae_dmp_planner"
    for value in ("", str(tmp_path / "xdg"), "relative"):
        monkeypatch.setenv(variable, value)
        assert get_directory() == Path(value or tmp_path / default, "cvae_dmp_planner")
    assert list(tmp_path.iterdir()) == []
