import re

import numpy as np
import pytest

from cvae_dmp_planner import ArmPlanner, Box, Scene, Waypoint, load_robot
from cvae_dmp_planner.errors import InvalidRequestError, LimitError
from cvae_dmp_planner.planning.arm_request import ArmRequest

TABLE = Box(size=[2, 2, 0.1], position=[0, 0, -0.05])
SCENE, SPOT, RADIUS = Scene({"table": TABLE}), np.array([0.7, -0.2, 0.0]), 0.064


@pytest.fixture
def arm_planner(bundled_planner):
    return ArmPlanner(load_robot(), bundled_planner, search_time=60.0)


def plan_wipe(arm_planner, **arguments):
    return arm_planner.plan("wipe", arm_planner.robot.home, SCENE, objects={"spot": SPOT}, **arguments)


def sample_tool(robot, plan):
    """Return the tool's positions and speeds, by forward kinematics at every 2 ms."""
    times = np.arange(0, plan.trajectory.duration, 0.002)
    positions = robot.kinematics.compute_tool_poses(plan.trajectory.sample_positions(times))[:, :3, 3]
    return positions, np.linalg.norm(np.gradient(positions, times, axis=0), axis=1)


def count_turns(positions):
    offsets = positions[positions[:, 2] < 0.025] - SPOT
    angles = np.unwrap(np.arctan2(offsets[:, 1], offsets[:, 0]))
    np.testing.assert_allclose(np.linalg.norm(offsets[:, :2], axis=1), RADIUS, atol=0.006)
    return (angles - angles[0]) / (2 * np.pi)


@pytest.mark.parametrize("cycles", [1, 20])
def test_bundled_wipe_circles_its_spot(arm_planner, cycles):
    assert arm_planner.planner.describe("wipe").cycle_count == 3
    positions, _ = sample_tool(arm_planner.robot, plan_wipe(arm_planner, cycles=cycles))
    assert count_turns(positions)[-1] == pytest.approx(cycles, abs=0.05)


@pytest.mark.parametrize(("speed", "steps"), [(0.05, None), (0.25, None), (0.1, 1500)])
def test_arm_holds_tool_speed(arm_planner, speed, steps):
    plan = plan_wipe(arm_planner, cycles=2, tool_speed=speed, steps=steps)
    positions, speeds = sample_tool(arm_planner.robot, plan)
    is_circling = np.abs(count_turns(positions) - 1) < 0.8
    np.testing.assert_allclose(speeds[positions[:, 2] < 0.025][is_circling], speed, rtol=0.02)
    assert steps in (None, len(plan.trajectory.times))


@pytest.mark.parametrize(
    ("max_tool_speed", "cause"), [(np.inf, "acceleration limit of"), (0.2, "max_tool_speed")]
)
def test_refusal_names_location_and_possible_speed(arm_planner, max_tool_speed, cause):
    arm_planner.set_limits(max_tool_speed=max_tool_speed)
    with pytest.raises(
        LimitError, match=rf"tool_speed=1 m/s cannot be held: the path .* at \(.*{cause}"
    ) as caught:
        plan_wipe(arm_planner, tool_speed=1.0)
    possible = float(re.search(r"([\d.]+) m/s is possible", str(caught.value))[1])
    assert (
        sample_tool(arm_planner.robot, plan_wipe(arm_planner, tool_speed=possible))[1].max() > 0.98 * possible
    )
    with pytest.raises(LimitError):
        plan_wipe(arm_planner, tool_speed=1.25 * possible)


def test_detour_keeps_tool_speed(arm_planner):
    scene = Scene({"table": TABLE, "post": Box(size=[0.04, 0.04, 0.3], position=[0.62, -0.2, 0.15])})
    plan = arm_planner.plan("reach", arm_planner.robot.home, scene, goal=[0.7, -0.45, 0.1], tool_speed=0.1)
    speeds = sample_tool(arm_planner.robot, plan)[1]
    assert any("detour" in note for note in plan.notes)
    np.testing.assert_allclose(speeds[200 : len(speeds) // 3], 0.1, rtol=0.02)


def test_retarget_keeps_cycles_and_tool_speed(cell):
    first = cell.plan_request(ArmRequest("wipe", cycles=2, tool_speed=0.15))
    cell.arm.execute(first.move)
    cell.arm.advance_time(0.5)
    with pytest.raises(InvalidRequestError, match="cannot change cycles"):
        cell.plan_request(ArmRequest("wipe", cycles=3, retarget=True))
    plan = cell.plan_request(ArmRequest("wipe", objects={"spot": Waypoint(SPOT)}, retarget=True))
    positions, speeds = sample_tool(cell.arm.robot, plan)
    turns = count_turns(positions)
    assert turns[-1] == pytest.approx(2, abs=0.05)
    np.testing.assert_allclose(speeds[positions[:, 2] < 0.025][np.abs(turns - 1) < 0.8], 0.15, rtol=0.02)


def test_tool_speed_rejects_moving_start(arm_planner):
    start, goal = Waypoint([0.6, 0, 0.4], velocity=[0, 0.2, 0]), Waypoint([0.7, 0.3, 0.2])
    with pytest.raises(InvalidRequestError, match="needs a start at rest"):
        arm_planner.plan_request(ArmRequest("reach", start, goal, tool_speed=0.1), SCENE, None)
