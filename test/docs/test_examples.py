"""The examples of the README and docs/, executed unchanged."""

import json
import re
import runpy
import subprocess
import sys
from functools import partial

import pytest
import torch
from as_written import ROOT, find_python_block, read_code_blocks, read_commands
from scripted_bags import build_scripted_motion, open_scripted_bag

from cvae_dmp_planner import Planner, read_csv
from cvae_dmp_planner.cli import main
from cvae_dmp_planner.nodes import client as client_module
from cvae_dmp_planner.settings import load_settings, read_parameter_file

PLANNING_PAGE, FORMATS_PAGE = "docs/how-to/plan-arm-motions.md", "docs/reference/file-formats.md"
IMPORT_SCRIPT = """
import importlib, sys
directory, *names = sys.argv[1:]
path = [directory, *sys.path]
for name in names:
    sys.path = path.copy()  # discard the previous module's additions
    importlib.import_module(name)
"""


def run_commands(page):
    statuses = [main(arguments) for _, *arguments in read_commands(page)]
    assert set(statuses) == {0}


@pytest.fixture
def simulation_client(client, monkeypatch):
    """Connect every `ArmClient` of an example to the test's simulation."""
    monkeypatch.setattr(
        client_module, "ArmClient", partial(client_module.ArmClient, client.node.get_namespace())
    )
    return client


def test_library_page_writes_motion_and_exports_decoder(checkout):
    names = {}
    exec("\n".join(read_code_blocks("docs/how-to/use-the-library.md", "python")), names)
    run_commands("docs/how-to/use-the-library.md")
    assert read_csv("reach.csv").positions == pytest.approx(names["motion"].positions)
    names = {"torch": torch, "json": json}
    exec(find_python_block(FORMATS_PAGE, "decoder.pt"), names)
    assert names["force"].shape == (50, 3)


def test_formats_page_reads_chosen_pose_topic(checkout):
    times, _, positions, orientations = build_scripted_motion()
    with open_scripted_bag(checkout / "bag") as bag:
        bag.write_poses("/marker", times, positions + 1, orientations)
        bag.write_poses("/pen", times, positions, orientations)
    (checkout / "bag/bag.mcap").rename("pour.mcap")
    exec(find_python_block(FORMATS_PAGE, "pour.mcap"), names := {})
    assert names["demos"]["pour"][0].positions == pytest.approx(positions)


def test_readme_sample_lifts_can(simulation_client):
    exec(read_code_blocks("README.md", "python")[0], {})
    assert simulation_client.object_pose("can").position == pytest.approx([0.6, -0.2, 0.16], abs=0.003)


def test_planning_page_plans_without_ros(checkout):
    exec(find_python_block(PLANNING_PAGE, "ArmPlanner"), names := {})
    robot = names["robot"]
    reach, retreat, grasp = (names[name].trajectory.positions for name in ("reach", "retreat", "grasp"))
    assert robot.compute_tool_pose(reach[-1])[:3, 3] == pytest.approx([0.6, -0.2, 0.1], abs=1e-6)
    assert retreat[-1] == pytest.approx(robot.home)
    assert robot.compute_tool_pose(grasp[-1])[:2, 3] == pytest.approx([0.6, 0.2], abs=0.005)


def test_planning_page_pushes_can(simulation_client):
    exec(find_python_block(PLANNING_PAGE, "ArmError"), {})
    assert simulation_client.object_pose("can").position[0] == pytest.approx(1.05, abs=0.003)


def test_cell_page_adds_wall(tmp_path):
    (tmp_path / "cell.yaml").write_text(read_code_blocks("docs/how-to/describe-a-cell.md", "yaml")[0])
    assert list(load_settings(read_parameter_file(tmp_path / "cell.yaml")).obstacles) == ["table", "wall"]


def test_planning_page_reaches_moving_goal(client):
    fragments = [block for block in read_code_blocks(PLANNING_PAGE, "python") if "import" not in block]
    try:
        exec("\n".join(fragments), {"arm": client})
    finally:
        client.remove_obstacle("crate")
    assert client.tool_pose().position == pytest.approx([0.7, 0.3, 0.2], abs=0.001)


def test_planning_page_trains_additional_task(checkout):
    run_commands(PLANNING_PAGE)
    assert "pick_and_place" in Planner.load("skills.safetensors").tasks


@pytest.mark.parametrize(
    ("name", "expected_output"),
    [("grasp_the_can", "GRASP_MISSED.*lifted to .0.93"), ("moving_goal", r"arrived at \[ 0.75")],
)
def test_simulation_example_prints_expected_output(simulation_client, capsys, name, expected_output):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert re.search(expected_output, capsys.readouterr().out, re.S)


def test_benchmarks_import_outside_checkout(tmp_path):
    """The peer benchmarks are excluded, because they need other libraries."""
    names = [file.stem for file in (ROOT / "benchmarks").glob("*.py") if not file.stem.startswith("peer")]
    subprocess.run(
        [sys.executable, "-c", IMPORT_SCRIPT, ROOT / "benchmarks", *names], cwd=tmp_path, check=True
    )
