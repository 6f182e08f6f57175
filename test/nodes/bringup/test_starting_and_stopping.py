"""The commands that users type, as processes of their own."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from as_written import ROOT, open_terminal, read_commands
from PIL import Image
from rcl_interfaces.srv import GetParameters
from running_nodes import is_alive, list_descendants, start_nodes, wait_until

from cvae_dmp_planner.msg import Setpoint
from cvae_dmp_planner.nodes.bringup.discovery import get_profile_environment
from cvae_dmp_planner.nodes.bringup.node_group import NodeGroup
from cvae_dmp_planner.nodes.client import ArmClient, ArmError

COMMAND = [sys.executable, "-m", "cvae_dmp_planner"]
pytestmark = pytest.mark.usefixtures("bundled_planner")


def test_ctrl_c_aborts_goal_and_terminates_processes(namespace, tmp_path):
    log, command = tmp_path / "log", [*COMMAND, "sim", "--headless", "--namespace", namespace]
    with open_terminal(command, log) as window, ArmClient(namespace) as client:
        running = client.send(client.plan("reach", duration=60))
        wait_until(lambda: client.wait_for_message(Setpoint, "setpoint").clock > 0.3)
        assert len(list_descendants(window.job.pid)) == 3
        window.press_ctrl_c()
        with pytest.raises(ArmError, match="disabled"):
            running.wait()
    assert window.output.count("discovery: this machine only") == 2


@pytest.mark.parametrize("processes", [2, 3])
def test_ctrl_c_during_startup_terminates_processes(namespace, tmp_path, processes):
    with open_terminal([*COMMAND, "sim", "--namespace", namespace], tmp_path / "log") as window:
        wait_until(lambda: len(list_descendants(window.job.pid)) >= processes)
        window.press_ctrl_c()


def test_nodes_exit_when_parent_is_killed(namespace, tmp_path):
    with open_terminal([*COMMAND, "sim", "--namespace", namespace], tmp_path / "log") as window:
        wait_until(lambda: "is ready" in window.output)
        processes = list_descendants(window.job.pid)
        window.job.kill()
        assert wait_until(lambda: not any(map(is_alive, processes)))


def test_killed_control_loop_aborts_goal_and_node():
    with start_nodes() as (nodes, client):
        running, executor = client.send(client.plan("reach", duration=60)), nodes.processes["executor"]
        wait_until(lambda: client.wait_for_message(Setpoint, "setpoint").running)
        os.kill(list_descendants(executor.pid)[0], signal.SIGKILL)
        with pytest.raises(ArmError) as raised:
            running.wait()
        assert (raised.value.code, executor.wait(30)) == ("BACKEND_LOST", 1)


def test_two_arms_keep_separate_limits(client, tmp_path):
    config = tmp_path / "slow.yaml"
    config.write_text("/**: {ros__parameters: {max_velocities: [0.2, 0.2, 0.2, 0.2, 0.2, 0.2]}}")
    with start_nodes(config=str(config)) as (_, slow):
        plans = [
            arm.plan("reach", goal=[0.55, y, 0.35], duration=0.5) for arm, y in ((client, -0.1), (slow, 0.1))
        ]
        assert plans[0].duration < plans[1].duration
        for running in [client.send(plans[0]), slow.send(plans[1])]:
            running.wait()
        assert [arm.tool_pose().position[1] for arm in (client, slow)] == pytest.approx(
            [-0.1, 0.1], abs=0.001
        )


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ("max_velocitys: [1.0]", "unknown parameter max_velocitys"),
        ("model: /no/such.safetensors", "such.safetensors"),
    ],
)
def test_bad_configuration_exits_with_cause(namespace, tmp_path, parameters, cause):
    (tmp_path / "bad.yaml").write_text(f"/**: {{ros__parameters: {{{parameters}}}}}")
    command = [*COMMAND, "sim", "--namespace", namespace, "--config", str(tmp_path / "bad.yaml")]
    with open_terminal(command, tmp_path / "log") as window:
        assert window.job.wait(60) == 1
    assert cause in window.output
    assert "Traceback" not in window.output
    assert "nanobind" not in window.output


def test_inherited_discovery_range_is_replaced_in_the_nodes(namespace, monkeypatch):
    # OFF disables discovery, so the client finds the node only if the node replaces the value.
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "OFF")
    with NodeGroup(["executor"], namespace=namespace, options=["--peers=127.0.0.1, localhost"]) as nodes:
        monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
        with ArmClient(namespace, timeout=90.0) as client:
            assert not client.wait_for_message(Setpoint, "setpoint").running
        (control_loop,) = list_descendants(nodes.processes["executor"].pid)
        environment = Path(f"/proc/{control_loop}/environ").read_text().split("\0")
    assert {"ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST", "ROS_STATIC_PEERS=127.0.0.1;localhost"} <= set(
        environment
    )


def test_integers_in_a_list_of_floats_reach_the_node(tmp_path):
    (config := tmp_path / "cell.yaml").write_text(
        "/**: {ros__parameters: {obstacles: {wall: {size: [0.05, 2, 1], position: [-1, 5e-3, 0.5]}}}}"
    )
    with start_nodes(["executor"], config=str(config)) as (_, client):
        request = GetParameters.Request(names=["obstacles.wall.size", "obstacles.wall.position"])
        values = client.call(GetParameters, "executor/get_parameters", request).values
    assert [list(value.double_array_value) for value in values] == [[0.05, 2, 1], [-1, 0.005, 0.5]]


PROFILE_VARIABLES = {2: "FASTRTPS_DEFAULT_PROFILES_FILE", 3: "FASTDDS_DEFAULT_PROFILES_FILE"}


@pytest.fixture
def no_user_profile(monkeypatch):
    for variable in PROFILE_VARIABLES.values():
        monkeypatch.delenv(variable, raising=False)


@pytest.mark.usefixtures("no_user_profile")
def test_both_fastdds_versions_get_the_same_settings():
    settings = [
        [
            (element.tag.partition("}")[2].replace("_", "").lower(), element.attrib, element.text.strip())
            for element in ElementTree.parse(get_profile_environment(version)[variable]).iter()
        ]
        for version, variable in PROFILE_VARIABLES.items()
    ]
    assert settings[0] == settings[1]


@pytest.mark.usefixtures("no_user_profile")
@pytest.mark.parametrize("version", PROFILE_VARIABLES)
@pytest.mark.parametrize("user_variable", PROFILE_VARIABLES.values())
def test_user_profile_in_either_variable_takes_precedence(version, user_variable, monkeypatch):
    monkeypatch.setenv(user_variable, "mine.xml")
    nonempty = {name: value for name, value in get_profile_environment(version).items() if value}
    assert nonempty == {PROFILE_VARIABLES[version]: "mine.xml"}


def test_executor_does_not_import_torch():
    modules = ", ".join(f"cvae_dmp_planner.nodes.executor.{name}_node" for name in ("simulation", "ur10"))
    code = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=False).returncode == 0


@pytest.fixture
def without_ur_rtde(tmp_path, monkeypatch):
    """Makes ur_rtde's modules unimportable in child processes."""
    modules = ["rtde_control", "rtde_receive", "dashboard_client"]
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({modules}))")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


@pytest.mark.usefixtures("without_ur_rtde")
@pytest.mark.parametrize(
    "arguments",
    [
        "cvae_dmp_planner ur10 --robot-ip 127.0.0.1",
        "cvae_dmp_planner ur10 --dry-run",
        "cvae_dmp_planner teleop --dry-run --device joystick",
        "cvae_dmp_planner handover --dry-run",
        "cvae_dmp_planner.nodes ur10",
    ],
)
def test_missing_ur_rtde_reports_the_install_command(arguments):
    command = [sys.executable, "-m", *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert line.endswith("pip install 'ur-rtde>=1.6.6'")


@pytest.mark.usefixtures("without_ur_rtde")
def test_demo_runs_three_tasks_and_saves_gif(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))  # a first run, in which the planner trains
    with open_terminal([*COMMAND, "demo", "-o", str(tmp_path / "demo.gif")], tmp_path / "log") as window:
        assert window.job.wait(600) == 0
    assert not re.search(r"build time|nanobind|Warning|WARN|Error|ERROR|deprecated", window.output)
    errors = re.findall(r"(\w+): success;.* tool_error_mm ([\d.]+)", window.output)
    assert {task: float(error) < 1 for task, error in errors} == {"reach": True, "push": True, "grasp": True}
    with Image.open(tmp_path / "demo.gif") as animation:
        assert animation.n_frames > 50


@pytest.mark.skipif(not shutil.which("ros2"), reason="needs ROS 2's own command line")
def test_readme_launch_and_service_call_work_under_ros2(tmp_path):
    (launch,), (call,) = (read_commands("README.md", f"ros2 {verb}") for verb in ("launch", "service"))
    with open_terminal(launch, tmp_path / "log") as window:
        assert "success=True" in subprocess.check_output(call, text=True, timeout=120)
        window.press_ctrl_c()
