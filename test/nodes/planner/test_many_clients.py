"""Every request gets its own reply, whatever the service's other clients do."""

import signal
import subprocess
import sys

import numpy as np
import pytest
from geometry_msgs.msg import Point
from running_nodes import wait_until

from cvae_dmp_planner.msg import Waypoint
from cvae_dmp_planner.nodes.qos import SERVICE_QOS
from cvae_dmp_planner.srv import GenerateTrajectory

OTHER_CLIENT = """
import sys
from cvae_dmp_planner.nodes.client import ArmClient
arm = ArmClient(sys.argv[1])
arm.plan("reach")
print("answered", flush=True)
while True:
    arm.plan("reach")
"""


def build_reach_request(y, steps=0):
    goal = Waypoint(position=Point(x=0.5, y=y, z=0.2))
    return GenerateTrajectory.Request(task_id="reach", goal=[goal], steps=steps)


def test_request_burst_is_fully_answered(client):
    service = client.node.create_client(GenerateTrajectory, "generate_trajectory", qos_profile=SERVICE_QOS)
    wait_until(service.service_is_ready)
    sides = np.linspace(-0.3, 0.3, 50).tolist()
    calls = [service.call_async(build_reach_request(y)) for y in sides]
    wait_until(lambda: all(call.done() for call in calls))
    assert [call.result().tool_positions[-2] for call in calls] == pytest.approx(sides)


def test_stalled_and_killed_clients_cause_no_lost_response(client, rng):
    def send_requests(times):
        for y, steps in zip(rng.uniform(-0.3, 0.3, times), rng.integers(100, 500, times), strict=True):
            reply = client.call(GenerateTrajectory, "generate_trajectory", build_reach_request(y, int(steps)))
            assert reply.tool_positions[-2] == pytest.approx(y)

    command = [sys.executable, "-c", OTHER_CLIENT, client.node.get_namespace()]
    for _ in range(2):
        with subprocess.Popen(command, stdout=subprocess.PIPE) as other:
            try:
                assert other.stdout.readline() == b"answered\n"
                other.send_signal(signal.SIGSTOP)
                send_requests(40)
            finally:
                other.kill()
        send_requests(40)
