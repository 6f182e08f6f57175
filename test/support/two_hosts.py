"""A robot's computer and a workstation, each in a network namespace, with a cable between them to pull."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import ur_rig
from running_nodes import wait_until

from cvae_dmp_planner.msg import ExecutorStatus, ServoCommand
from cvae_dmp_planner.nodes.bringup.discovery import build_discovery_environment
from cvae_dmp_planner.nodes.bringup.node_group import NodeGroup
from cvae_dmp_planner.nodes.client import ArmClient, ArmError
from cvae_dmp_planner.nodes.qos import LATCHED_QOS, LATEST_QOS
from cvae_dmp_planner.robot.robot_loader import build_robot

ROBOT, WORKSTATION = "10.63.0.1", "10.63.0.2"


def run_shell(command):
    subprocess.run(command, shell=True, check=True)


def configure_host(address, device, peer):
    # DDS would otherwise go round the cable, through shared memory.
    run_shell(f"mount -t tmpfs none /dev/shm && ip link set lo up && ip addr add {address}/24 dev {device}")
    run_shell(f"ip link set {device} up")
    os.environ.update(build_discovery_environment(peers=peer))
    return {"options": [f"--peers={peer}"], "config": str(ur_rig.CELL)}


def wait_for_carrier(device):
    """DDS looks for interfaces once, as it starts."""
    wait_until(lambda: b"state UP" in subprocess.check_output(["ip", "link", "show", device]))


def robot(result):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    other = subprocess.Popen(
        ["unshare", "--net", "--mount", sys.executable, __file__, "workstation"], **pipes
    )

    def send_order(order):
        print(order, file=other.stdin)
        return json.loads(other.stdout.readline())

    def set_cable(state):
        # A lost route, unlike a lost carrier, leaves the interfaces as DDS found them.
        run_shell(f"ip route {'add' if state == 'cut' else 'del'} blackhole {WORKSTATION}/32")
        run_shell(
            f"nsenter -t {other.pid} -n ip route {'add' if state == 'cut' else 'del'} blackhole {ROBOT}/32"
        )

    other.stdout.readline()
    run_shell(f"ip link add near type veth peer name far netns {other.pid}")
    options, results = configure_host(ROBOT, "near", WORKSTATION), {}
    print("plugged", file=other.stdin)
    wait_for_carrier("near")
    with (
        ur_rig.run_emulator(build_robot(ur_rig.build_settings().robot)) as log,
        NodeGroup(["ur10"], parameters=ur_rig.PARAMETERS, **options),
        ArmClient() as client,
    ):
        try:
            client.trigger("enable")
            goal = np.array(send_order("reach"))
            log.wait_for_motion(0.01)
            set_cable("cut")
            results["left_at_cut"] = np.abs(log.get_positions() - goal).max()
            log.wait_for("servoStop")
            results["left_at_end"] = np.abs(log.get_positions() - goal).max()
            set_cable("whole")
            results["simulator"] = send_order("simulator")
            client.trigger("enable")
            send_order("servo")
            log.wait_for_motion(0.01)
            log.clear()
            set_cable("cut")
            log.wait_for("servoStop")
            log.wait(0.3)
            results["after_servo"] = log.get_events()[-2:]
            results["state"] = client.wait_for_message(ExecutorStatus, "status", LATCHED_QOS).state
        finally:
            other.kill()
    Path(result).write_text(json.dumps(results))


def workstation():
    def send_reply(value):
        print(json.dumps(value), flush=True)

    send_reply("ready")
    input()
    options = configure_host(WORKSTATION, "far", ROBOT)
    wait_for_carrier("far")
    with (
        NodeGroup(["planner"], parameters=ur_rig.PARAMETERS, log=sys.stderr, **options),
        ArmClient() as client,
    ):
        input()
        client.wait_for_message(ExecutorStatus, "status", LATCHED_QOS)
        plan = wait_until(lambda: try_plan(client))
        client.send(plan)
        send_reply(list(plan.trajectory.points[-1].positions))
        input()
        with tempfile.TemporaryFile("w+") as log, NodeGroup(["executor"], log=log, **options) as rival:
            rival.processes["executor"].wait(60)
            log.seek(0)
            send_reply(log.read())
        input()
        publisher, command = (
            client.node.create_publisher(ServoCommand, "servo_command", LATEST_QOS),
            ServoCommand(),
        )
        command.twist.linear.z = 0.03
        send_reply("streaming")
        while True:
            publisher.publish(command)
            time.sleep(0.01)


def try_plan(client):
    """None until the planner has found the arm."""
    with suppress(ArmError):
        return client.plan("reach", duration=3.0)
    return None


if __name__ == "__main__":
    {"robot": robot, "workstation": workstation}[sys.argv[1]](*sys.argv[2:])
