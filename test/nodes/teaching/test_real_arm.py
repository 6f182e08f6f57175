"""`cvae-dmp teleop --attach` beside the real arm's executor, which drives the emulator."""

import subprocess
import sys

import numpy as np
import ur_rig
from running_nodes import start_nodes
from scripted_operator import Operator

from cvae_dmp_planner import load_demonstrations


def test_jogging_needs_enable_and_freedrive_is_recorded(robot, tmp_path):
    config = tmp_path / "long_timeout.yaml"
    config.write_text(f"/**: {{ros__parameters: {{joy_timeout: 1.0, data_folder: {tmp_path}}}}}")
    command = [
        sys.executable,
        "-m",
        "cvae_dmp_planner",
        "teleop",
        "--attach",
        "--device=joystick",
        "--task=guided",
    ]
    with (
        ur_rig.run_emulator(robot, guided_velocities=(0.1, 0, 0, 0, 0, 0)),
        start_nodes(["ur10"], parameters=ur_rig.PARAMETERS, config=str(ur_rig.CELL)) as (_, client),
        subprocess.Popen(
            [*command, "--config", config, "--namespace", client.node.get_namespace()]
        ) as teleop,
    ):
        try:
            with Operator(client) as operator:
                operator.hold_until(lambda: operator.recording, "record", "deadman", up=1.0)
                start = operator.position
                for service in ("enable", "activate_gripper"):
                    client.trigger(service)
                assert np.abs(operator.position - start).max() < 1e-4
                operator.hold_until(lambda: operator.position[2] > start[2] + 0.02, "deadman", up=0.5)
                operator.release_controls()
                operator.hold_until(lambda: operator.position[1] > start[1] + 0.03, "freedrive")
                operator.hold_until(lambda: operator.setpoint.gripper < 0.1, "freedrive", "close")
                operator.release_controls()
                client.trigger("stop_recording")
        finally:
            teleop.terminate()
    assert teleop.returncode == 0
    (demonstration,) = load_demonstrations(tmp_path / "recordings")["guided"]
    assert (demonstration.positions[-1, 1:] - demonstration.positions[0, 1:] > [0.03, 0.02]).all()
    assert demonstration.gripper[-1] < 0.1 < demonstration.gripper.max()
