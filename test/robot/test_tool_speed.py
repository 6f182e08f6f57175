import numpy as np
import pytest
from arm_helpers import build_line_to

from cvae_dmp_planner import Scene
from cvae_dmp_planner.errors import ConfigurationError, LimitError
from cvae_dmp_planner.planning.arm_planner import ArmPlanner
from cvae_dmp_planner.robot.robot_loader import build_robot
from cvae_dmp_planner.robot.tool_speed import compute_peak_tool_speed
from cvae_dmp_planner.robot.trajectory import JointTrajectory
from cvae_dmp_planner.settings import load_settings


def sample_peak_speed(kinematics, trajectory):
    times = np.linspace(trajectory.times[0], trajectory.duration, 20_001)
    points = kinematics.compute_tool_poses(trajectory.sample_positions(times))[:, :3, 3]
    return np.linalg.norm(np.diff(points, axis=0), axis=1).max() / (times[1] - times[0])


@pytest.mark.parametrize("seed", range(8))
def test_peak_tool_speed_matches_dense_sampling(robot, seed):
    random = np.random.default_rng(seed)
    count, size = random.integers(2, 30), 10 ** random.uniform(-2.5, 0)
    positions, velocities, accelerations = random.normal(0, size, (3, count, 6))
    times = np.cumsum(random.uniform(0.2, 1, count))
    trajectory = JointTrajectory(times, robot.home + positions, velocities, accelerations)
    peak, _ = compute_peak_tool_speed(robot.kinematics, trajectory)
    assert peak == pytest.approx(sample_peak_speed(robot.kinematics, trajectory), rel=3e-3)


@pytest.mark.parametrize(
    ("parameters", "limit"),
    [({}, np.inf), ({"real_cell": True}, 0.25), ({"real_cell": True, "max_tool_speed": 0.6}, 0.6)],
)
def test_real_cell_limits_tool_speed_by_default(parameters, limit):
    assert build_robot(load_settings(parameters).robot).limits.max_tool_speed == limit


def test_settings_reject_negative_max_tool_speed():
    with pytest.raises(ConfigurationError, match="max_tool_speed must be from 0"):
        load_settings({"max_tool_speed": -1.0})


def test_check_trajectory_enforces_tool_speed_limit():
    robot = build_robot(load_settings({"max_tool_speed": 0.1}).robot)
    line = build_line_to(robot, [0.3, 0.5, 0.3], speed_fraction=1.0)
    robot.limits.check_trajectory(line)
    assert sample_peak_speed(robot.kinematics, line) == pytest.approx(0.1, rel=1e-3)
    with pytest.raises(LimitError, match=r"the tool reaches 0\.101 m/s .* max_tool_speed is 0\.1 m/s"):
        robot.limits.check_trajectory(line.scale_time(0.99))


@pytest.mark.parametrize("task", ["reach", "push", "grasp"])
def test_plan_slows_only_segments_above_tool_speed_limit(robot, bundled_planner, task):
    planners = (
        ArmPlanner(robot.replace_limits(max_tool_speed=limit), bundled_planner) for limit in (np.inf, 0.15)
    )
    fast, slow = (planner.plan(task, robot.home, Scene()).trajectory for planner in planners)
    kinematics = robot.kinematics
    assert 0.13 < sample_peak_speed(kinematics, slow) <= 0.15
    assert slow.duration < 0.9 * fast.duration * sample_peak_speed(kinematics, fast) / 0.15
