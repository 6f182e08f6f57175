"""The ur10 node as users start it."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import ur_rig
import yaml
from arm_helpers import solve_joints
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from running_nodes import is_alive, list_descendants, start_nodes, wait_until
from std_msgs.msg import Bool, String
from std_srvs.srv import SetBool, Trigger

from cvae_dmp_planner.action import MoveToJoints
from cvae_dmp_planner.backends.ur_rtde.emulator.emulated_gripper import EmulatedGripper
from cvae_dmp_planner.collision.scene import Scene
from cvae_dmp_planner.msg import ExecutorStatus
from cvae_dmp_planner.nodes.bringup.node_group import NodeGroup
from cvae_dmp_planner.nodes.client import ArmClient, ArmError
from cvae_dmp_planner.nodes.executor import namespace_lock
from cvae_dmp_planner.nodes.qos import LATCHED_QOS

COMMAND = [sys.executable, "-m", "cvae_dmp_planner"]
FAR = [0.35, 0.5, 0.3]


def get_status(client):
    return client.wait_for_message(ExecutorStatus, "status", LATCHED_QOS)


@contextmanager
def start_motion(robot):
    """Yield the node's process, its client, a goal in mid-motion and the emulator's log."""
    options = {"parameters": ur_rig.PARAMETERS, "config": str(ur_rig.CELL)}
    with ur_rig.run_emulator(robot) as log, start_nodes(["ur10"], **options) as (nodes, client):
        client.trigger("enable")
        target = MoveToJoints.Goal(positions=solve_joints(robot, FAR))
        goal = client.send_goal(MoveToJoints, "move_to_joints", target)
        log.wait_for_motion()
        yield nodes.processes["ur10"], client, goal, log
        log.assert_within_speed_limits()


def test_bundled_tasks_run_through_ur_rtde(robot, bundled_planner):
    can = Scene.from_settings(ur_rig.build_settings()).objects["can"]
    options = {"parameters": ur_rig.PARAMETERS, "config": str(ur_rig.CELL)}
    with (
        ur_rig.run_emulator(robot, EmulatedGripper([can])) as log,
        start_nodes(["ur10", "planner"], **options) as (nodes, client),
    ):
        wait_until(lambda: nodes.check_processes() or client.ready)
        found = get_status(client)
        assert (found.state, found.simulated, found.max_tool_speed) == ("disabled", False, 0.25)
        assert [box.name for box in found.obstacles] == ["bench", "wall"]
        for task in ("reach", "push", "grasp"):
            client.trigger("disable")
            log.emulator.set_fields(
                {"robot.positions": robot.home, "gripper.position": 3, "gripper.requested": 0}
            )
            log.wait(0.2)
            wait_until(lambda: abs(client.tool_pose().position - [0.55, 0, 0.4]).max() < 1e-5)
            log.clear()
            client.trigger("enable")
            plan = client.plan(task, duration=3.0)  # the tool's speed limit stretches it
            assert client.execute(plan).holding == (task == "grasp")
            assert log.get_positions() == pytest.approx(
                np.array(plan.trajectory.points[-1].positions), abs=3e-4
            )
            log.assert_within_speed_limits()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_arm_brakes_along_path_when_node_exits(robot, number):
    with start_motion(robot) as (node, _, goal, log):
        (child,) = list_descendants(node.pid)
        node.send_signal(number)
        wait_until(lambda: not is_alive(child))
        assert log.get_events()[-3:] == ["servoStop", "stopScript", "ended"]
        log.assert_on_the_line_to(solve_joints(robot, FAR))
        accelerations = np.abs(np.diff(log.get_targets(), 2, axis=0)) / log.period**2
        assert (accelerations <= 1.001 * robot.limits.max_accelerations).all()
        if number == signal.SIGTERM:
            with pytest.raises(ArmError, match="disabled"):
                goal.wait()
            assert node.wait(30) == 0


@pytest.mark.parametrize("target_process", ["planner", "launcher"])
def test_arm_brakes_when_planner_or_launcher_is_killed(
    robot, bundled_planner, namespace, tmp_path, target_process
):
    cell = ur_rig.read_parameter_file(ur_rig.CELL) | ur_rig.PARAMETERS
    (tmp_path / "cell.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": cell}}))
    command = [*COMMAND, "ur10", "--namespace", namespace, "--config", str(tmp_path / "cell.yaml")]
    with (
        ur_rig.run_emulator(robot) as log,
        subprocess.Popen(command) as launcher,
        ArmClient(namespace) as client,
    ):
        try:
            wait_until(lambda: client.ready)
            client.trigger("enable")
            client.send(client.plan("reach", goal=FAR, duration=30.0))
            log.wait_for_motion()
            processes = list_descendants(launcher.pid)
            planner = next(
                pid for pid in processes if b"\0planner\0" in Path(f"/proc/{pid}/cmdline").read_bytes()
            )
            os.kill(planner if target_process == "planner" else launcher.pid, signal.SIGKILL)
            wait_until(lambda: not any(map(is_alive, processes)))
        finally:
            launcher.terminate()
        wait_until(lambda: log.get_events()[-3:] == ["servoStop", "stopScript", "ended"])
        assert np.abs(log.get_positions() - solve_joints(robot, FAR)).max() > 0.1
        log.assert_within_speed_limits()


def test_node_survives_child_exit_and_reports_fault(robot):
    with start_motion(robot) as (node, client, goal, log):
        os.kill(list_descendants(node.pid)[0], signal.SIGKILL)
        with pytest.raises(ArmError, match="signal 9") as aborted:
            goal.wait()
        assert (aborted.value.code, get_status(client).state, get_status(client).error_code) == (
            "BACKEND_LOST",
            "fault",
            17,
        )
        health = wait_until(
            lambda: [
                entry
                for entry in client.wait_for_message(DiagnosticArray, "/diagnostics").status
                if entry.name.startswith(client.node.get_namespace()[1:]) and "signal 9" in entry.message
            ]
        )
        assert (health[0].level, health[0].hardware_id) == (DiagnosticStatus.ERROR, "127.0.0.1")
        log.wait_for("watchdog")
        log.emulator.inject_event("clear")
        client.trigger("reset_fault")
        client.trigger("enable")
        client.move_to_joints()
        assert log.get_positions() == pytest.approx(robot.home, abs=3e-4)
        # Executors on other machines that discovery finds late: a younger one, then an older one.
        identities = client.node.create_publisher(String, namespace_lock.TOPIC, namespace_lock.QOS)
        identities.publish(String(data="9 elsewhere"))
        wait_until(lambda: get_status(client).state == "disabled")
        identities.publish(String(data="0 elsewhere"))
        assert node.wait(60) == 1


def test_dry_run_supports_faults_and_freedrive_and_excludes_simulator(namespace, tmp_path):
    cell = tmp_path / "my cell.yaml"
    cell.write_text(
        ur_rig.CELL.read_text() + "".join(f"    {k}: {v}\n" for k, v in ur_rig.EXTENDED_TIMEOUTS.items())
    )
    command = [*COMMAND, "ur10", "--dry-run", "--no-planner", "--namespace", namespace, "--config", cell]
    with ur_rig.lock_emulator_ports(), ArmClient(namespace) as client, subprocess.Popen(command) as launcher:
        try:
            client.trigger("enable")
            assert get_status(client).simulated
            with (
                (tmp_path / "log").open("w") as log,
                NodeGroup(["executor"], namespace=namespace, log=log) as other,
            ):
                assert other.processes["executor"].wait(60) == 1
            assert "another executor" in (tmp_path / "log").read_text()
            client.trigger("emulator/emergency_stop")
            wait_until(lambda: "emergency stop" in get_status(client).message)
            for service in ("emulator/clear", "reset_fault", "enable", "activate_gripper"):
                client.trigger(service)
            client.move_gripper(0.8)
            deadman = client.node.create_publisher(Bool, "freedrive_deadman", 1)
            start = SetBool.Request(data=True)
            wait_until(
                lambda: deadman.publish(Bool(data=True)) or client.call(SetBool, "freedrive", start).success
            )
            wait_until(lambda: get_status(client).state == "idle")
        finally:
            processes = list_descendants(launcher.pid)
            launcher.kill()
            wait_until(lambda: not any(map(is_alive, processes)))


def test_missing_address_error_names_remedy(namespace):
    result = subprocess.run(
        [*COMMAND, "ur10", "--no-planner", "--namespace", namespace],
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert result.returncode == 1
    assert "set robot_ip" in result.stderr
    assert "Traceback" not in result.stderr


def test_goal_sent_during_reset_is_rejected_and_arm_stays_disabled(robot):
    with start_motion(robot) as (_, client, goal, log):
        log.emulator.inject_event("emergency_stop")
        with pytest.raises(ArmError, match="emergency stop"):
            goal.wait()
        log.emulator.inject_event("clear")
        positions, service = log.get_positions(), client.node.create_client(Trigger, "reset_fault")
        wait_until(service.service_is_ready)
        reset = service.call_async(Trigger.Request())
        with pytest.raises(ArmError) as error:
            client.move_to_joints()
        wait_until(reset.done)
        log.wait(0.5)
        assert (reset.result().success, error.value.code, get_status(client).state) == (
            True,
            "DISABLED",
            "disabled",
        )
        assert (log.get_positions() == positions).all()
