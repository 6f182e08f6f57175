import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cvae_dmp_planner import Waypoint


def compute_angles(first, second):
    return (Rotation.from_quat(np.array(first)) * Rotation.from_quat(np.array(second)).inv()).magnitude()


def rotate_waypoint(waypoint, rotation_vector, scale=1):
    rotation = Rotation.from_rotvec(rotation_vector) * Rotation.from_quat(waypoint.orientation)
    return Waypoint(waypoint.position, scale * rotation.as_quat())


def test_orientation_is_synchronized_with_position(scripted_planner, scripted_demos):
    motion = scripted_planner.generate("twist", steps=300)
    assert compute_angles(motion.orientations, scripted_demos["twist"].orientations).max() < np.radians(0.3)


@pytest.mark.parametrize("extra", [-30, 0, 30, 120])
def test_rotation_beyond_180_degrees_is_preserved(scripted_planner, extra):
    goal = rotate_waypoint(scripted_planner.describe("twist").goal, [0, 0, np.radians(extra)])
    motion = scripted_planner.generate("twist", goal=goal)
    total = motion.angular_velocities[:, 2].sum() * motion.times[1]
    assert np.degrees(total) == pytest.approx(270 + extra, abs=0.5)


def test_offset_follows_shortest_arc_for_any_quaternion_scale(scripted_planner, rng):
    task, demonstrated = scripted_planner.describe("twist"), scripted_planner.generate("twist").orientations
    for vector in rng.normal(size=(20, 3)):
        motions = [
            scripted_planner.generate("twist", goal=rotate_waypoint(task.goal, vector, scale))
            for scale in (1, -3)
        ]
        np.testing.assert_allclose(motions[0].orientations, motions[1].orientations, atol=1e-12)
        assert (
            compute_angles(motions[0].orientations, demonstrated).max()
            <= Rotation.from_rotvec(vector).magnitude() + 1e-9
        )
        assert np.all(np.sum(motions[0].orientations[1:] * motions[0].orientations[:-1], axis=1) > 0.99)


def test_end_offsets_near_180_degrees_add_no_revolution(scripted_planner):
    task = scripted_planner.describe("twist")
    motion = scripted_planner.generate(
        "twist", rotate_waypoint(task.start, [0, 0, 3.1]), rotate_waypoint(task.goal, [0, 0, -3.1])
    )
    assert np.degrees(motion.angular_velocities[:, 2].sum() * motion.times[1]) == pytest.approx(275, abs=1)


def test_start_rotation_leaves_goal_orientation_unchanged(scripted_planner):
    task = scripted_planner.describe("twist")
    motion = scripted_planner.generate("twist", rotate_waypoint(task.start, [0.5, 0, 0]))
    assert compute_angles(motion.orientations[-1], task.goal.orientation) < 1e-12
