import pytest

from cvae_dmp_planner.errors import ModelFileError
from cvae_dmp_planner.skills.model_format import FORMAT_VERSION, MODEL_TYPE, read_task_names
from cvae_dmp_planner.storage.container import write_container


def test_read_task_names_lists_trained_tasks(scripted_model, scripted_demos):
    assert read_task_names(scripted_model) == sorted(scripted_demos)


def test_read_task_names_rejects_newer_format(tmp_path):
    write_container(tmp_path / "model", MODEL_TYPE, FORMAT_VERSION + 1, [{"name": "reach"}], {})
    with pytest.raises(ModelFileError, match=f"format version {FORMAT_VERSION + 1}, newer"):
        read_task_names(tmp_path / "model")
