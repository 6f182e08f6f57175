import pytest

from cvae_dmp_planner.skills import bundled_skills


def test_cache_key_covers_recordings_and_nested_training_sources(monkeypatch):
    monkeypatch.setattr(bundled_skills, "load_cached_model", lambda _, sources, *callbacks: sources)
    names = {file.name for file in bundled_skills.load_planner()}
    assert names >= {"reach.csv", "interpolation.py", "csv_reader.py", "dmp.py", "cvae.py", "skill_model.py"}


def test_load_planner_rejects_missing_source_package(monkeypatch):
    monkeypatch.setattr(bundled_skills, "SOURCE_PACKAGES", ("core", "renamed_package"))
    with pytest.raises(FileNotFoundError, match="renamed_package"):
        bundled_skills.load_planner()
