import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import ur_rig


def test_default_freedrive_and_link_timeouts(monkeypatch):
    script = Path(ur_rig.__file__).with_name("ur_timeouts.py")
    monkeypatch.setenv("PYTHONPATH", str(script.parents[2]), prepend=os.pathsep)
    # The exit code is arbitrary: ur_rtde may abort when the emulator closes, after the result is printed.
    output = subprocess.run([sys.executable, script], stdout=subprocess.PIPE, timeout=120, check=False).stdout
    timeouts = json.loads(next(line for line in output.splitlines() if line.startswith(b"{")))
    assert timeouts == pytest.approx({"freedrive": 0.3, "link": 0.1}, abs=0.008)
