import numpy as np
import pytest
from arm_helpers import assert_within_limits, record_commands

from cvae_dmp_planner.errors import LimitError, StartMismatchError
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.robot.trajectory import JointTrajectory


def build_bang_bang_trajectory(start):
    """As MoveIt's time-optimal parameterization gives it: 5 rad/s^2 at the base, sampled at 10 Hz."""
    times = np.linspace(0, 0.8, 9)
    remaining = np.minimum(times, 0.8 - times)
    angles = np.where(times <= 0.4, 2.5 * remaining**2, 0.8 - 2.5 * remaining**2)
    columns = (angles, 5 * remaining, np.where(times < 0.39, 5.0, -5.0))
    positions, velocities, accelerations = (np.outer(column, [1, 0, 0, 0, 0, 0]) for column in columns)
    return JointTrajectory(times, start + positions, velocities, accelerations)


@pytest.mark.parametrize("offset", [0.0, 0.01])
def test_fast_trajectory_with_offset_start_is_slowed_and_joined(arm, offset):
    trajectory, commands = build_bang_bang_trajectory(arm.robot.home + offset), record_commands(arm)
    arm.run_move(arm.build_adapted_move(Move(trajectory)))
    assert commands[-1] == pytest.approx(trajectory.positions[-1], abs=1e-9)
    assert np.abs(np.array(commands)[:, 1:] - arm.robot.home[1:]).max() <= offset + 1e-6
    assert arm.time < 2.0
    assert_within_limits(arm, commands)


def test_distant_start_is_rejected(arm):
    with pytest.raises(StartMismatchError, match="plan from the current state"):
        arm.build_adapted_move(Move(build_bang_bang_trajectory(arm.robot.home + 0.06)))


def test_limit_error_gives_sufficient_time_scale(arm):
    trajectory = build_bang_bang_trajectory(arm.robot.home)
    with pytest.raises(LimitError, match="multiply all times by") as error:
        arm.execute(Move(trajectory))
    arm.run_move(Move(trajectory.scale_time(float(str(error.value).split()[-1]))))
    assert arm.simulation.read_state().positions == pytest.approx(trajectory.positions[-1], abs=3e-4)
