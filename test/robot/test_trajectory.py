import numpy as np
import pytest
from arm_helpers import build_line_to

from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.errors import InvalidTrajectoryError, LimitError
from cvae_dmp_planner.planning.time_parameterization import fit_quintic_spline, parameterize_time
from cvae_dmp_planner.robot.trajectory import GripperTrajectory, JointState, JointTrajectory


def build_random_trajectory(seed, points=6):
    random = np.random.default_rng(seed)
    return JointTrajectory(np.cumsum(random.uniform(0.2, 1, points)), *random.normal(size=(3, points, 6)))


@pytest.mark.parametrize("seed", range(5))
def test_interpolation_matches_points_and_finite_differences(seed):
    trajectory = build_random_trajectory(seed)
    assert np.array(trajectory.sample_states(trajectory.times)) == pytest.approx(
        np.array(trajectory.get_state(slice(None)))
    )
    times = np.linspace(trajectory.times[0] + 0.01, trajectory.duration - 0.01, 37)
    differences = (
        np.array(trajectory.sample_states(times + 1e-6)) - trajectory.sample_states(times - 1e-6)
    ) / 2e-6
    assert differences[:2] == pytest.approx(np.array(trajectory.sample_states(times)[1:]), abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_extremes_match_dense_sampling(seed):
    trajectory = build_random_trajectory(seed)
    positions, velocities, accelerations = trajectory.sample_states(
        np.linspace(0, trajectory.duration, 20_000)
    )
    extremes = trajectory.extremes
    assert extremes.highest.max(axis=0) == pytest.approx(positions.max(axis=0), abs=0.01)
    assert extremes.speed.max(axis=0) == pytest.approx(np.abs(velocities).max(axis=0), rel=0.003)
    assert extremes.acceleration.max(axis=0) == pytest.approx(np.abs(accelerations).max(axis=0), rel=0.004)


@pytest.mark.parametrize("points", [3, 6])
def test_trim_before_preserves_motion(points):
    trajectory = build_random_trajectory(0, points)
    assert trajectory.trim_before(1.3).times[0] == 1.3
    times = np.linspace(1.3, trajectory.duration, 50)
    assert np.array(trajectory.trim_before(1.3).sample_states(times)) == pytest.approx(
        np.array(trajectory.sample_states(times))
    )


def test_check_trajectory_finds_violation_between_points(robot):
    with pytest.raises(
        LimitError, match=r"shoulder_pan_joint reaches .* rad/s after 0.00 s; its limit is 2.094"
    ):
        robot.limits.check_trajectory(build_line_to(robot, [0.3, 0.45, 0.4]).scale_time(0.2))
    edge = robot.limits.max_positions - 0.01
    overshoot = JointTrajectory.from_end_states(
        JointState(edge, np.full(6, 0.2), np.zeros(6)), JointState.at_rest(edge), 1
    )
    with pytest.raises(LimitError, match="rad after"):
        robot.limits.check_trajectory(overshoot)


def test_check_trajectory_requires_final_rest(robot):
    moving = JointState(robot.home + 0.1, np.full(6, 0.2), np.zeros(6))
    with pytest.raises(LimitError, match="must end at rest"):
        robot.limits.check_trajectory(
            JointTrajectory.from_end_states(JointState.at_rest(robot.home), moving, 1.0)
        )


@pytest.mark.parametrize(
    ("times", "value", "cause"),
    [
        ([0, 1, 1], 0, "point 3 is at 1 s"),
        ([0, 1, 2], np.nan, "contain nan"),
        ([0], 0, "1 points"),
        ([0, 1e6], 0, "3600"),
    ],
)
def test_constructor_rejects_malformed_trajectory(times, value, cause):
    with pytest.raises(InvalidTrajectoryError, match=cause):
        JointTrajectory(np.array(times, dtype=float), *np.full((3, len(times), 6), value))


def test_remove_redundant_points_preserves_motion():
    times = np.linspace(0, 4, 101)
    gripper = GripperTrajectory(times, 1 - evaluate_minimum_jerk(2 * (times - 2)), times > 3)
    simple = gripper.remove_redundant_points()
    assert len(simple.times) < 25
    for time in np.linspace(0, 5, 333):
        assert (simple.sample_opening(time), simple.requires_grasp(time)) == pytest.approx(
            (gripper.sample_opening(time), gripper.requires_grasp(time))
        )


def test_parameterize_time_scales_only_violating_segment(robot):
    times = np.linspace(0, 8, 801)
    path = np.outer(
        0.5 * evaluate_minimum_jerk(times / 4) + evaluate_minimum_jerk((times - 6) / 0.4), np.ones(6)
    )
    scaled = parameterize_time(times, path, robot.limits)
    assert scaled[:400] == pytest.approx(times[:400])
    assert 0.7 < robot.limits.compute_time_scale(fit_quintic_spline(scaled, path)) <= 1
    assert scaled[-1] < 0.5 * 8 * robot.limits.compute_time_scale(fit_quintic_spline(times, path))


@pytest.mark.parametrize("seed", range(10))
def test_parameterize_time_satisfies_limits(robot, seed):
    random, phases = np.random.default_rng(seed), np.linspace(0, 1, 399)
    path = np.sin(np.outer(evaluate_minimum_jerk(phases), random.uniform(1, 9, 6)))
    times = parameterize_time(phases * 10 ** random.uniform(-2, 0.5), path, robot.limits)
    assert 0.7 < robot.limits.compute_time_scale(fit_quintic_spline(times[::2], path[::2])) <= 1
