import numpy as np
import pytest

from cvae_dmp_planner.robot.poses import pose_from_rpy


def test_idle_simulation_rests_with_current_measurements(arm):
    assert not arm.loop.is_at_rest
    arm.advance_time(1.2)
    assert arm.loop.is_at_rest
    first, second = (arm.loop.get_snapshot().measured for _ in range(2))
    assert second.timestamp > first.timestamp
    arm.loop.set_twist(np.zeros(6), None)
    assert not arm.loop.is_at_rest


def test_simulation_rests_only_after_dropped_object_has_landed(arm):
    arm.advance_time(1.2)
    resting_height = arm.loop.get_object_poses()["can"][2, 3]
    arm.loop.place_object("can", pose_from_rpy([0.8, 0.2, 2.0], [0, 0, 0]))
    for _ in range(round(10 / arm.period)):
        if arm.loop.is_at_rest:
            break
        arm.tick()
    assert arm.loop.is_at_rest
    assert arm.loop.get_object_poses()["can"][2, 3] == pytest.approx(resting_height, abs=0.01)
