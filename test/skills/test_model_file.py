import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

from cvae_dmp_planner import Planner
from cvae_dmp_planner.errors import ModelFileError
from cvae_dmp_planner.learning.cvae import Decoder
from cvae_dmp_planner.learning.decoder_export import ScriptedDecoder
from cvae_dmp_planner.skills.model_file import load_model


def test_loaded_model_has_same_motions_and_demonstrations(scripted_planner, scripted_model, scripted_demos):
    loaded = Planner.load(scripted_model)
    assert loaded.tasks == sorted(scripted_demos)
    for seed in (None, 5):
        first, second = (
            planner.generate("pick", via_points=[[0.6, 0, 0.3]], seed=seed)
            for planner in (loaded, scripted_planner)
        )
        for channel in ("times", "positions", "orientations", "gripper"):
            np.testing.assert_array_equal(getattr(first, channel), getattr(second, channel))
    (demonstration,) = loaded.demonstrations("pick")
    np.testing.assert_array_equal(demonstration.positions, scripted_demos["pick"].positions)
    assert demonstration.objects["can"].orientation.tolist() == [0, 0, 0, 1]
    assert demonstration.objects["shelf"].position.tolist() == [0.5, -0.3, 0.05]
    assert demonstration.objects["shelf"].orientation is None


def build_foreign_file(metadata):
    return lambda _: safetensors.numpy.save({"weight": np.ones(3)}, metadata)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda _: b"", "truncated"),
        (lambda data: data[:-100], "truncated"),
        (lambda _: b"t,x,y\n0,1,2\n", "not a model file"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "checksum"),
        (build_foreign_file(None), "another program"),
        (build_foreign_file({"cvae_dmp_planner": '{"format_version": 2}'}), "version 2, newer"),
        (build_foreign_file({"cvae_dmp_planner": "{"}), "damaged"),
    ],
)
def test_load_rejects_invalid_file(scripted_model, tmp_path, damage, cause):
    (tmp_path / "bad").write_bytes(damage(scripted_model.read_bytes()))
    with pytest.raises(ModelFileError, match=cause):
        Planner.load(tmp_path / "bad")


@pytest.mark.filterwarnings("error")
def test_scripted_decoder_matches_eager_decoder_without_warnings():
    decoder, noise = Decoder(3, 2).eval(), torch.randn(4, 16)
    assert torch.equal(ScriptedDecoder(decoder)(noise, 2), decoder(noise, 2))


def test_exported_program_accepts_any_batch_size_and_label(scripted_planner, scripted_model, tmp_path):
    scripted_planner.export_decoder(tmp_path / "decoder.pt2")
    extra = {"tasks.json": ""}
    decoder = torch.export.load(tmp_path / "decoder.pt2", extra_files=extra).module()
    tasks, expected = json.loads(extra["tasks.json"]), load_model(scripted_model).decoder
    assert sorted(tasks) == scripted_planner.tasks
    for batch_size, task in enumerate(tasks.values(), 1):
        noise = torch.randn(batch_size, decoder.prior_mean.shape[1])
        torch.testing.assert_close(decoder(noise, task["typical"]), expected(noise, task["typical"]))
    arc = tasks["arc"]
    forces = decoder(torch.eye(4, decoder.prior_mean.shape[1]), arc["typical"])
    assert forces.shape == (4, 50, 7)
    assert forces[..., : arc["dimensions"]].std(dim=0).mean() > 0.01
    assert not forces[..., arc["dimensions"] :].any()


def test_exported_torchscript_runs_in_libtorch(scripted_planner, scripted_model, tmp_path):
    scripted_planner.export_decoder(tmp_path / "decoder.pt")
    root, executable = Path(torch.__file__).parent, tmp_path / "run_decoder"
    compiler = ["c++", "-std=c++20", "-w", f"-I{root}/include", Path(__file__).with_name("run_decoder.cpp")]
    libraries = [f"-L{root}/lib", f"-Wl,-rpath,{root}/lib", "-ltorch_cpu", "-lc10"]
    subprocess.run([*compiler, *libraries, "-o", executable], check=True)
    output = subprocess.check_output([executable, tmp_path / "decoder.pt", "3"], text=True)
    tasks, *forces = output.splitlines()
    assert sorted(json.loads(tasks)) == scripted_planner.tasks
    decoder = load_model(scripted_model).decoder
    expected = decoder(torch.eye(4, decoder.prior_mean.shape[1]), 3).flatten()
    np.testing.assert_allclose(np.array(forces, dtype=float), expected, rtol=1e-4, atol=1e-5)
