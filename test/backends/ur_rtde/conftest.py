import pytest
import ur_rig
from running_nodes import wait_until

from cvae_dmp_planner.backends.ur_rtde.status import ProgramState
from cvae_dmp_planner.robot.robot_loader import build_robot


@pytest.fixture(scope="session")
def real_robot():
    return build_robot(ur_rig.build_settings().robot)


@pytest.fixture(scope="module")
def connection(real_robot):
    with ur_rig.run_emulator(real_robot) as log, ur_rig.connect_executor() as arm:
        yield arm, log


@pytest.fixture
def ur(connection):
    """The executor, enabled and at home, and the emulator's log. A module's tests share the processes."""
    arm, log = connection
    log.emulator.inject_event("clear")
    log.emulator.set_fields({"robot.slider": 1.0, "robot.guided_velocities": (0.0,) * 6})
    arm.loop.disable()
    wait_until(lambda: arm.loop.get_snapshot().state in ("disabled", "fault"))
    if arm.loop.get_snapshot().fault:
        log.emulator.set_fields({"robot.program": ProgramState.STOPPED})
    arm.reset_fault()
    log.wait(0.1)
    log.emulator.set_fields({"robot.positions": arm.robot.home})
    wait_until(lambda: abs(arm.loop.get_snapshot().setpoint.positions - arm.robot.home).max() < 1e-9)
    arm.loop.enable()
    log.clear()
    return arm, log
