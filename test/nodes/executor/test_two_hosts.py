import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ISOLATED = ["unshare", "--user", "--map-root-user", "--net", "--mount"]
HOSTS = Path(__file__).parents[2] / "support" / "two_hosts.py"


def can_make_hosts():
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        return False
    probe = [
        *ISOLATED,
        "sh",
        "-c",
        "ip link add near type veth peer name far && mount -t tmpfs none /dev/shm",
    ]
    return subprocess.run(probe, capture_output=True).returncode == 0


@pytest.mark.skipif(not can_make_hosts(), reason="needs network namespaces")
def test_link_loss_brakes_servo_but_completes_trajectory(bundled_planner, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(HOSTS.parents[2]), prepend=os.pathsep)
    subprocess.run(
        [*ISOLATED, sys.executable, HOSTS, "robot", tmp_path / "seen.json"], check=True, timeout=300
    )
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert "another executor" in seen["simulator"]
    assert seen["left_at_cut"] > 0.1
    assert seen["left_at_end"] < 3e-4
    assert seen["after_servo"] == ["servoJ", "servoStop"]
    assert seen["state"] == "idle"
