import pytest

from cvae_dmp_planner.handover import bundled_policy


def test_cache_key_covers_the_training_sources(monkeypatch):
    monkeypatch.setattr(bundled_policy, "load_cached_model", lambda _, sources, *callbacks: sources)
    names = {f"{file.parent.name}/{file.name}" for file in bundled_policy.load_policy()}
    assert names >= {
        "core/interpolation.py",
        "handover/objective.py",
        "learning/training.py",
        "preprocessing/cleaning.py",
    }


def test_missing_source_package_is_an_error(monkeypatch):
    monkeypatch.setattr(bundled_policy, "_SOURCE_PACKAGES", ("core", "renamed_package"))
    with pytest.raises(FileNotFoundError, match="renamed_package"):
        bundled_policy.load_policy()
