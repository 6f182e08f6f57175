"""Starts the real nodes, and waits for things without fixed sleeps."""

import time
import uuid
from contextlib import contextmanager
from pathlib import Path

from cvae_dmp_planner.nodes.bringup.node_group import SIMULATION_NODES, NodeGroup
from cvae_dmp_planner.nodes.client import ArmClient


@contextmanager
def start_nodes(names=SIMULATION_NODES, **options):
    """Yield the nodes, in a namespace of their own, and a client there."""
    namespace = f"test_{uuid.uuid4().hex[:8]}"
    with NodeGroup(names, namespace=namespace, **options) as nodes, ArmClient(namespace) as client:
        if set(SIMULATION_NODES) <= set(names):
            wait_until(lambda: nodes.check_processes() or client.ready)
        yield nodes, client


def wait_until(condition, timeout=90.0):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition still false after timeout={timeout} s"
        time.sleep(0.02)
    return result


def list_descendants(pid):
    children = [
        int(child)
        for task in Path(f"/proc/{pid}/task").iterdir()
        for child in (task / "children").read_text().split()
    ]
    return children + [grandchild for child in children for grandchild in list_descendants(child)]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
