import json

import numpy as np
import pytest
from arm_helpers import solve_joints
from scipy.spatial.transform import Rotation

from cvae_dmp_planner import Box, PlannerError, Scene, Waypoint
from cvae_dmp_planner.cli import main
from cvae_dmp_planner.errors import CollisionError, GraspMissedError
from cvae_dmp_planner.evaluation.task_trials import run_trial
from cvae_dmp_planner.planning.arm_planner import ArmPlanner
from cvae_dmp_planner.planning.arm_request import ArmRequest
from cvae_dmp_planner.robot.poses import pose_matrix

CAN_HEIGHT = 0.03925


def build_table_pose(x, y, yaw=0.0):
    return Waypoint(np.array([x, y, CAN_HEIGHT]), Rotation.from_euler("z", yaw).as_quat())


def place_can(cell, place):
    cell.arm.simulation.place_object("can", pose_matrix(place.position, place.orientation))
    return place


def run_without_touching(cell, request):
    touches = []
    cell.arm.on_tick = lambda: touches.append(cell.arm.simulation.touches_obstacle())
    plan = cell.run_request(request)
    assert touches and not any(touches)
    return plan


@pytest.fixture
def long_search_time(cell, other_cell):
    """The search is bounded by the clock, which a test must not depend on."""
    for each in (cell, other_cell):
        each.planner.search_time = 60.0


def test_evaluate_reports_every_trial(bundled_planner, capfd):
    assert main(["evaluate", "--trials", "3", "--seed", "5", "--json"]) == 0
    results = json.loads(capfd.readouterr().out)
    assert {task: result["successes"] for task, result in results.items()} == {
        "reach": 3,
        "push": 3,
        "grasp": 3,
    }
    for push, grasp in zip(results["push"]["trials"], results["grasp"]["trials"], strict=True):
        assert np.subtract(push["can_end"], push["can_start"]) == pytest.approx([0.12, 0, 0], abs=0.005)
        assert grasp["can_end"][2] > grasp["can_start"][2] + 0.05


@pytest.mark.parametrize("task", ["reach", "push", "grasp"])
def test_trial_with_large_pose_error_reports_failure(cell, task):
    trial = run_trial(cell, task, seed=1, position_error=0.15)
    assert not trial.success and trial.failure
    assert run_trial(cell, task, seed=1).success


@pytest.mark.parametrize("seed", [0, 1, 2, 16, 20])  # in the last two, the can is apt to stick to a pad
def test_pick_and_place_succeeds_from_demonstration(other_cell, seed):
    random = np.random.default_rng(seed)
    can, place = (
        build_table_pose(random.uniform(0.35, 0.8), side * random.uniform(0.1, 0.45), random.uniform(-3, 3))
        for side in (1, -1)
    )
    other_cell.run_request(
        ArmRequest("pick_and_place", objects={"can": place_can(other_cell, can), "place": place})
    )
    end = other_cell.arm.simulation.object_poses()["can"]
    assert end[:3, 3] == pytest.approx(place.position, abs=0.001)
    assert abs(end[:3, 0] @ Rotation.from_quat(place.orientation).as_matrix()[:, 0]) > 0.999


def test_grasp_missed_is_raised_only_for_demonstrated_grasp(cell):
    nowhere = {"can": build_table_pose(0.5, -0.3)}
    cell.run_request(ArmRequest("reach", objects=nowhere))
    with pytest.raises(GraspMissedError):
        cell.run_request(ArmRequest("grasp", objects=nowhere))


def test_grasp_tolerates_object_settling(cell):
    assert run_trial(cell, "grasp", 1926395654, position_error=0.005, yaw_error=np.radians(5)).failure is None


def test_symmetric_object_pose_gives_same_plan(cell):
    straight, flipped = (
        cell.plan_request(ArmRequest("grasp", objects={"can": build_table_pose(0.6, 0.2, yaw)}))
        for yaw in (0.3, 0.3 - np.pi)
    )
    assert flipped.trajectory.positions == pytest.approx(straight.trajectory.positions)


def test_approach_avoids_target_object(cell, long_search_time):
    cell.run_request(ArmRequest("reach", goal=Waypoint([0.75, 0.1, 0.03])))
    can = place_can(cell, build_table_pose(0.65, 0.1))
    cell.run_request(ArmRequest("push", objects={"can": can}))
    assert cell.arm.simulation.object_poses()["can"][:3, 3] == pytest.approx(
        [0.77, 0.1, CAN_HEIGHT], abs=0.002
    )


def test_named_object_is_obstacle_before_explicit_goal(cell, long_search_time):
    cell.run_request(ArmRequest("reach", goal=Waypoint([0.6, 0.35, 0.03])))
    can = place_can(cell, build_table_pose(0.6, 0.1))
    cell.run_request(ArmRequest("reach", goal=Waypoint([0.6, -0.2, 0.03]), objects={"can": can}))
    assert cell.arm.simulation.object_poses()["can"][:3, 3] == pytest.approx(can.position, abs=0.001)


def test_avoidance_chooses_nearest_detour(cell, long_search_time):
    request = ArmRequest("reach", goal=Waypoint([0.55, 0.45, 0.4]))
    default = cell.plan_request(request)
    cell.arm.update_obstacles({"wall": Box([0.4, 0.02, 0.42], [0.6, 0.25, 0.21])})
    plan = run_without_touching(cell, request)
    assert 0.02 < np.linalg.norm(plan.path.poses - default.path.poses, axis=(1, 2)).max() < 0.11
    assert plan.goal_error < 1e-9


def test_avoidance_clears_payload(other_cell, long_search_time):
    objects = {"can": place_can(other_cell, build_table_pose(0.6, 0.3)), "place": build_table_pose(0.6, -0.3)}
    other_cell.arm.update_obstacles({"kerb": Box([0.6, 0.02, 0.14], [0.6, 0.0, 0.07])})
    plan = run_without_touching(other_cell, ArmRequest("pick_and_place", objects=objects))
    crossing = np.abs(plan.tool_poses[len(plan.phases) // 3 :, 1, 3]).argmin() + len(plan.phases) // 3
    assert plan.tool_poses[crossing, 2, 3] > 0.14 + CAN_HEIGHT
    assert other_cell.arm.simulation.object_poses()["can"][:3, 3] == pytest.approx(
        objects["place"].position, abs=0.002
    )


def test_payload_of_earlier_task_is_checked_and_kept(cell):
    cell.run_request(ArmRequest("grasp"))
    with pytest.raises(CollisionError, match="the carried can hits table"):
        cell.plan_request(ArmRequest("reach", goal=Waypoint([0.6, 0, 0.02])))
    with pytest.raises(PlannerError, match="would drop the object"):
        cell.plan_request(ArmRequest("grasp"))
    cell.run_request(ArmRequest("reach", goal=Waypoint([0.6, 0, 0.3])))
    assert cell.arm.simulation.object_poses()["can"][:3, 3] == pytest.approx([0.6, 0, 0.3], abs=0.002)


def test_failed_search_error_names_link_and_obstacle(cell):
    cell.arm.update_obstacles({"screen": Box([0.56, 0.56, 2.0], [0.4, 0.4, 1.0])})
    with pytest.raises(
        CollisionError, match=r"collides: \w+ .* screen; no collision-free path within search_time=1 s"
    ):
        cell.plan_request(ArmRequest("reach", goal=Waypoint([-0.3, 0.7, 0.3])))


def test_plan_retreats_slowly_from_inside_margin(cell):
    cell.arm.simulation.set_joint_positions(solve_joints(cell.arm.robot, [0.55, 0, 0.016]), 0.0)
    cell.arm.loop.resume_from_measured(include_gripper=True)
    cell.run_request(ArmRequest("reach", goal=Waypoint([0.4, 0.3, 0.4]), duration=1.0))
    assert cell.arm.simulation.tool_pose()[:3, 3] == pytest.approx([0.4, 0.3, 0.4], abs=0.001)


def test_unsized_grasped_object_is_obstacle_until_approach(robot, other_tasks):
    objects = {"can": build_table_pose(0.6, 0.2), "place": build_table_pose(0.6, -0.2)}
    request = ArmRequest("pick_and_place", start=Waypoint([0.55, 0, 0.4]), objects=objects)
    plan = ArmPlanner(robot, other_tasks).plan_request(request, Scene(), None)
    (contact,) = plan.move.contacts
    assert (contact.name, contact.start_time) == ("can", plan.get_time(plan.path.object_segments[0].approach))
    assert "cube of 0.085 m" in plan.notes[0]
