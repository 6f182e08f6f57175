import numpy as np
import pytest
from scipy.spatial import KDTree

from cvae_dmp_planner import Demonstration, PlannerError, Waypoint
from cvae_dmp_planner.core.interpolation import resample_linear


def compute_speeds(motion):
    return np.linalg.norm(motion.velocities, axis=1)


@pytest.mark.parametrize("speed", [0.01, 0.2, 3.0])
@pytest.mark.parametrize("task", ["reach", "arc", "loop", "twist"])
def test_speed_is_constant_between_the_ramps_on_the_same_path(scripted_planner, task, speed):
    motion = scripted_planner.generate(task, tool_speed=speed, steps=2000)
    path = scripted_planner.generate(task, steps=20_000).positions
    lengths = np.linalg.norm(np.diff(motion.positions, axis=0), axis=1)
    is_inside = np.abs(np.cumsum(lengths) / lengths.sum() - 0.5) < 0.42
    np.testing.assert_allclose(lengths[is_inside] / motion.times[1], speed, rtol=0.005)
    np.testing.assert_allclose(compute_speeds(motion)[1:][is_inside], speed, rtol=0.005)
    assert compute_speeds(motion).max() < 1.02 * speed
    assert KDTree(path).query(motion.positions)[0].max() < 1e-4 * lengths.sum()
    np.testing.assert_allclose(motion.positions[[0, -1]], path[[0, -1]], atol=1e-12)
    assert not motion.velocities[[0, -1]].any()


def test_pauses_waypoints_and_segments_survive(scripted_planner):
    request = {"via_points": [Waypoint([0.6, 0.0, 0.35], [0, 0, 0.4, 1])], "steps": 10_000}
    demonstrated = scripted_planner.generate("pick", **request)
    motion = scripted_planner.generate("pick", tool_speed=0.1, **request)
    phases = motion.times / motion.duration
    via_position = resample_linear(motion.via_phases, phases, motion.positions)[0]
    np.testing.assert_allclose(via_position, [0.6, 0.0, 0.35], atol=1e-6)
    is_moving_gripper = np.abs(np.gradient(motion.gripper)) > 1e-6
    assert compute_speeds(motion)[is_moving_gripper].max() < 1e-4
    is_at_can = np.linalg.norm(motion.positions - [0.6, 0.2, 0.05], axis=1) < 1e-4
    assert np.ptp(motion.times[is_at_can]) == pytest.approx(1.6, abs=0.2)
    for expected, segment in zip(demonstrated.visits, motion.visits, strict=True):
        np.testing.assert_allclose(
            resample_linear([segment.approach, segment.contact, segment.leave], phases, motion.positions),
            resample_linear(
                [expected.approach, expected.contact, expected.leave], phases, demonstrated.positions
            ),
            atol=1e-4,
        )
    np.testing.assert_allclose(np.interp(motion.grasps[0], phases, motion.gripper), 0.3, atol=0.01)
    assert np.linalg.norm(motion.accelerations, axis=1).max() < 1.5
    yaw_rates = np.gradient(2 * np.arctan2(*motion.orientations[:, 2:].T), motion.times)
    np.testing.assert_allclose(motion.angular_velocities[:, 2], yaw_rates, atol=0.01)


def test_only_sharp_corners_are_slowed(train_without_variants):
    corners = np.array([[0, 0], [0.3, 0], [0.3, 0.2], [0.3, 0.05]])
    planner = train_without_variants(
        {"seam": Demonstration(resample_linear(np.linspace(0, 3, 601), range(4), corners))}
    )
    motion = planner.generate("seam", tool_speed=0.05, steps=3000)
    is_far = KDTree(corners).query(motion.positions)[0] > 0.015
    np.testing.assert_allclose(compute_speeds(motion)[is_far], 0.05, rtol=0.02)
    assert np.linalg.norm(motion.accelerations, axis=1).max() < 0.6


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"tool_speed": 0}, "tool_speed must be a number"),
        ({"tool_speed": np.nan}, "tool_speed must be a number"),
        ({"tool_speed": 0.1, "duration": 3}, "omit duration"),
        ({"tool_speed": 0.1, "start": Waypoint([0, 0], velocity=[1, 0])}, "start at rest"),
    ],
)
def test_invalid_tool_speed_is_refused(scripted_planner, arguments, cause):
    with pytest.raises(PlannerError, match=cause):
        scripted_planner.generate("arc", **arguments)
