"""Runs all of docs/tutorial.md, then the samples of docs/how-to/teach-a-task.md on the same nodes."""

import re
import subprocess
import time

import numpy as np
import pytest
from as_written import ROOT, build_environment, call_service, open_terminal, read_code_blocks, read_commands
from running_nodes import wait_until

from cvae_dmp_planner import Demonstration, Waypoint, write_csv
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.nodes.client import ArmClient
from cvae_dmp_planner.srv import LearnTask, MarkObject, RenameTask

PAGE, TEACHING_PAGE = "docs/tutorial.md", "docs/how-to/teach-a-task.md"
KEY_REPEAT_PERIOD = 1 / 30  # s


def run_shell(block):
    process = subprocess.run(
        ["bash", "-ec", block], env=build_environment(), stdout=subprocess.PIPE, check=True
    )
    return process.stdout.decode()


def hold_key(terminal, arm, key, seconds):
    """Retry until the arm has moved: a stall on a loaded machine stops it until the key is pressed again."""
    start = arm.tool_pose().position

    def press_key():
        for _ in range(round(seconds / KEY_REPEAT_PERIOD)):
            terminal.type(key)
            time.sleep(KEY_REPEAT_PERIOD)
        time.sleep(0.5)
        return np.linalg.norm(arm.tool_pose().position - start) > 0.05 * seconds

    wait_until(press_key)


def demonstrate_hop(terminal, arm):
    key_durations = re.findall(r"^\| `(\w)` \| (\d) s \|", (ROOT / PAGE).read_text(), re.M)
    assert [key for key, _ in key_durations] == ["r", "a", "f"]
    wait_until(lambda: terminal.type("b") or time.sleep(0.5) or "recording hop to" in terminal.output)
    for key, seconds in key_durations:
        hold_key(terminal, arm, key, int(seconds))
    terminal.type("n")
    terminal.wait_for("learned hop from 1 ")


def run_teaching_samples(arm, directory):
    down, up = (
        evaluate_minimum_jerk(np.linspace(start, start + 2.2, 120).clip(0, 1))[:, None] for start in (0, -1.2)
    )
    path = [0.55, 0, 0.4] + down * [0.1, 0, -0.15] + up * [0, 0, 0.1]
    write_csv(
        Demonstration(path, objects={"object": Waypoint([0.65, 0, 0.25])}),
        csv_path := directory / "demonstration.csv",
    )
    assert arm.call(
        LearnTask, "learn_task", LearnTask.Request(task_id="skill_1", recordings=[str(csv_path)])
    ).success
    assert call_service(arm, *read_commands(TEACHING_PAGE, "ros2 service call")).success
    assert arm.call(RenameTask, "rename_task", RenameTask.Request(task_id="pour", new_task_id="lift")).success
    marked = arm.tool_pose().position
    assert arm.call(MarkObject, "mark_object", MarkObject.Request()).success
    exec(*read_code_blocks(TEACHING_PAGE, "python"), {})
    assert arm.tool_pose().position == pytest.approx(marked + np.array([0, 0, 0.1]), abs=0.003)


def test_tutorial_teaches_hop_and_new_planner_loads_it(bundled_planner, checkout):
    _, run_block, inspect_block, _ = read_code_blocks(PAGE)
    with (
        open_terminal(*read_commands(PAGE, "cvae-dmp teleop"), checkout / "log") as terminal,
        ArmClient(timeout=300) as arm,
    ):
        terminal.wait_for("ready to plan grasp, push, reach")
        demonstrate_hop(terminal, arm)
        printed = np.array(run_shell(run_block).strip("[]\n").split(), dtype=float)
        assert printed == pytest.approx([0.8, -0.3, 0.15], abs=0.002)
        summary = run_shell(inspect_block).splitlines()
        assert summary[0] == "hop: 1 demonstration"
        assert summary[2].strip().startswith("from (")
        start, end = np.array(re.findall(r"-?\d[\d.e-]*", summary[2]), dtype=float).reshape(2, 3)
        assert start == pytest.approx([0.55, 0, 0.4], abs=0.002)
        assert end[1] > 0.1  # the least that hold_key accepts for 2 s of `a`
        assert (checkout / "hop.png").read_bytes().startswith(b"\x89PNG")
        run_teaching_samples(arm, checkout)
        terminal.press_ctrl_c()
    with open_terminal(*read_commands(PAGE, "cvae-dmp sim"), checkout / "log") as terminal:
        terminal.wait_for("ready to plan grasp, hop, lift, push, reach")
