import shutil

import pytest
from as_written import ROOT


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for directory in ("demonstrations", "examples"):
        shutil.copytree(ROOT / directory, tmp_path / directory)
    monkeypatch.chdir(tmp_path)
    return tmp_path
