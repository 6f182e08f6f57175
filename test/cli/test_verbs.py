import numpy as np
import pytest
import torch

from cvae_dmp_planner import Planner, read_csv, write_csv
from cvae_dmp_planner.cli import main
from cvae_dmp_planner.cli.outputs import write_output


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))


def test_train_inspect_and_export(scripted_demos, scripted_planner, tmp_path, capsys):
    write_csv(scripted_demos["pick"], "demos/$pick^$/1.csv")
    scripted_planner.save("model.safetensors")
    assert main(["train", "demos", "-o", "model.safetensors"]) == 0
    assert Planner.load("model.kept.safetensors").tasks == scripted_planner.tasks
    assert Planner.load("model.safetensors").tasks == ["$pick^$"]
    for path in ("demos", "model.safetensors"):
        assert main(["inspect", path, "--plot", f"{path}.png"]) == 0
        assert "1801 samples in 18 s: 3-D position, orientation, gripper" in capsys.readouterr().out
        assert (tmp_path / f"{path}.png").read_bytes().startswith(b"\x89PNG")
    assert main(["export", "model.safetensors", "-o", "decoder.pt"]) == 0
    assert (tmp_path / "decoder.pt").read_bytes().startswith(b"PK")
    assert main(["export", "model.safetensors", "-o", "decoder.pt2"]) == 0
    assert torch.export.load("decoder.pt2").module().prior_mean.shape[0] == 1


def test_generate_repeats_cycles_at_tool_speed(bundled_planner, capsys):
    bundled_planner.save("model.safetensors")
    assert main(["inspect", "model.safetensors", "--task", "wipe"]) == 0
    assert "periodic, with 3 cycles" in capsys.readouterr().out
    durations = []
    for cycles in ("1", "2"):
        options = ["--cycles", cycles, "--tool-speed", "0.1", "-o", "wipe.csv"]
        assert main(["generate", "model.safetensors", "wipe", *options]) == 0
        durations.append(read_csv("wipe.csv").duration)
    assert durations[1] - durations[0] == pytest.approx(2 * np.pi * 0.066 / 0.1, rel=0.03)


@pytest.mark.parametrize(("options", "tolerance"), [("", 1e-9), ("--fine-tune", 2.5e-3)])
def test_generate_prints_requested_motion(scripted_model, tmp_path, capsys, options, tolerance):
    request = (
        "--goal 0.5 -2e-1 0.3 orientation=1,0,0,0 --via 0.6 0.1 0.3 phase=0.5 gripper=0 --steps 11 --plot"
    )
    assert main(["generate", str(scripted_model), "pick", *request.split(), *options.split()]) == 0
    (tmp_path / "out.csv").write_text(capsys.readouterr().out)
    motion = read_csv("out.csv")
    np.testing.assert_allclose(motion.positions[[5, 10]], [[0.6, 0.1, 0.3], [0.5, -0.2, 0.3]], atol=tolerance)
    assert abs(motion.orientations[-1, 0]) == pytest.approx(1)
    assert motion.gripper[5] == pytest.approx(0)
    assert (tmp_path / "motion.png").exists()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("generate MODEL wave", "known tasks are: arc"),
        ("generate MODEL arc --goal 1 two", "goal: 'two' is not a number"),
        ("generate MODEL arc --fine-tune 1", "P1 P2 P3"),
        ("generate MODEL arc --plot arc.doc", "image format"),
        ("generate MODEL arc -o a.png --plot a.png", "choose two names"),
        ("inspect MODEL --base-frame base", "the reading options are for recordings"),
        ("generate missing arc", "no such model file"),
        ("export MODEL -o MODEL", "would overwrite the input"),
        ("teleop --attach --data-folder mine", "data_folder are those of the running nodes"),
        ("train demos -o demos/reach.csv", "named like a recording"),
    ],
)
def test_invalid_command_prints_error_and_exits_with_1(scripted_model, capsys, command, cause):
    assert main([str(scripted_model) if word == "MODEL" else word for word in command.split()]) == 1
    assert cause in capsys.readouterr().err


def test_generate_overwrites_own_output_and_backs_up_recording(
    scripted_model, scripted_demos, tmp_path, capsys
):
    command = ["generate", str(scripted_model), "reach", "-o", "reach.csv", "--steps"]
    assert (main([*command, "5"]), main([*command, "7"])) == (0, 0)
    assert len(read_csv("reach.csv").positions) == 7
    write_csv(scripted_demos["reach"], "reach.csv")
    assert main([*command, "5"]) == 0
    assert "kept as reach.kept.csv" in capsys.readouterr().err
    np.testing.assert_array_equal(read_csv("reach.kept.csv").positions, scripted_demos["reach"].positions)
    assert sorted(file.name for file in tmp_path.iterdir()) == [".cache", "reach.csv", "reach.kept.csv"]


@pytest.mark.parametrize("command", ["generate MODEL arc --plot", "inspect MODEL --task arc --plot"])
def test_plot_backs_up_foreign_file(command, scripted_model, tmp_path):
    (tmp_path / "mine.png").write_text("mine")
    assert main([*command.replace("MODEL", str(scripted_model)).split(), "mine.png"]) == 0
    assert (tmp_path / "mine.kept.png").read_text() == "mine"
    assert (tmp_path / "mine.png").read_bytes().startswith(b"\x89PNG")


def test_write_output_backs_up_every_foreign_file(tmp_path):
    model = tmp_path / "skills.safetensors"
    for foreign_text in ("first", "second"):
        model.write_text(foreign_text)
        for output_text in ("once", "again"):
            with write_output(model) as file:
                file.write_text(output_text)
    assert {file.name: file.read_text() for file in tmp_path.glob("*.safetensors")} == {
        "skills.safetensors": "again",
        "skills.kept.safetensors": "first",
        "skills.kept-2.safetensors": "second",
    }


def test_study_meets_targets(tmp_path):
    assert main(["study", "-o", "study"]) == 0
    sections = (tmp_path / "study" / "study.md").read_text().split("## ")

    def read_table(title, columns):
        (section,) = (text for text in sections if text.startswith(title))
        rows = [line.split("|")[1:] for line in section.splitlines() if line.startswith("|")][2:]
        return np.array([[float(row[column]) for column in columns] for row in rows if "Paper" not in row[0]])

    assert np.all(read_table("Closed form", [1, 2, 3]) < [1e-6, 1e-6, 0.015])
    assert np.all(read_table("Eq. 9", [1, 2, 3]) < [0.0025, 0.0025, 0.015])
    assert read_table("Over-scaling", [2]).max() < 1.3 < 4 < read_table("Over-scaling", [1]).max()
    _, _, small_set_error, large_set_error = read_table("Baselines", [3])
    assert large_set_error < small_set_error
    errors, spreads, ratios = read_table("Many tasks", [1, 2, 3]).T
    assert errors[0] == errors[1]
    assert errors.max() < 0.2 and spreads.min() > 0.5 and ratios.min() > 0.5
    assert len(list((tmp_path / "study").glob("*.png"))) == 6
