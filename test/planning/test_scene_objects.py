"""Every known object is an obstacle, except where the task works on it."""

from dataclasses import replace

import numpy as np
import pytest
from arm_helpers import solve_joints

from cvae_dmp_planner import ArmPlanner, Box, PlannerError, Scene, Waypoint
from cvae_dmp_planner.errors import CollisionError
from cvae_dmp_planner.evaluation.task_trials import SimulatedCell
from cvae_dmp_planner.planning.arm_request import ArmRequest
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.robot.poses import pose_matrix
from cvae_dmp_planner.settings import load_settings

CAN_SIZE, Z = np.array([0.0966, 0.0526, 0.0785]), 0.03925
PICK, PLACE = np.array([0.6, 0.3, Z]), np.array([0.6, -0.3, Z])


def build_scene(**objects):
    boxes = {name: box if isinstance(box, Box) else Box(CAN_SIZE, box) for name, box in objects.items()}
    return Scene({"table": Box([3.2, 3.2, 0.2], [0, 0, -0.1])}, boxes)


@pytest.fixture
def plan_transfer(robot, other_tasks):
    def plan(scene, can="can", place=PLACE, **options):
        objects = {"can": can, "place": place}
        return ArmPlanner(robot, other_tasks, 0.0).plan(
            "pick_and_place", robot.home, scene, objects=objects, **options
        )

    return plan


def test_transfer_goes_round_an_unnamed_bottle(other_tasks):
    bottle = {"objects.bottle.size": (0.06, 0.06, 0.25), "objects.bottle.position": (0.6, 0.0, 0.125)}
    cell, contacts = SimulatedCell(other_tasks, load_settings(bottle)), set()
    cell.planner.search_time = 60
    cell.arm.simulation.place_object("can", pose_matrix(PICK))
    cell.arm.on_tick = lambda: contacts.update(cell.arm.simulation.list_contacts())
    plan = cell.run_request(ArmRequest("pick_and_place", objects={"can": "can", "place": Waypoint(PLACE)}))
    assert contacts == {("bottle", "table"), ("can", "table"), ("can", "fingers")}
    assert cell.arm.scene.objects["can"].position == pytest.approx(PLACE, abs=0.002)
    assert any("detour" in note for note in plan.notes)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (PICK + np.array([0, 0.07, 0]), "gripper .* other"),
        (PLACE, "(carried can|gripper) .* other"),
        (PLACE + np.array([0.095, 0, 0]), "carried can hits other"),
    ],
)
def test_neighbour_in_the_way_is_refused(plan_transfer, other, cause):
    with pytest.raises(CollisionError, match=cause):
        plan_transfer(build_scene(can=PICK, other=other))


def test_fingers_fit_between_close_neighbours(plan_transfer):
    scene = build_scene(can=PICK, left=PICK + np.array([0, 0.09, 0]), front=PLACE + np.array([0.099, 0, 0]))
    assert [payload.name for payload in plan_transfer(scene).move.payloads] == ["can"]


def test_role_is_filled_by_name_or_by_pose_with_that_size(plan_transfer):
    scene = build_scene(can=[0.9, 0, Z], can_b=Box([0.04, 0.04, 0.0785], PICK))
    for value in ("can_b", PICK):
        (payload,) = plan_transfer(scene, value).move.payloads
        assert (payload.name, payload.box.size[0]) == ("can_b", 0.04)


@pytest.mark.parametrize("size", [[0.1, 0.088, 0.0785], [0.05, 0.05, 0.2]])
def test_substitute_that_does_not_fit_the_gripper_is_refused(plan_transfer, size):
    with pytest.raises(CollisionError, match="gripper hits large"):
        plan_transfer(
            build_scene(large=Box(size, [0.6, 0.3, size[2] / 2])), "large", [0.6, -0.3, size[2] / 2]
        )


def test_work_moves_to_the_surface_of_a_taller_substitute(robot, bundled_planner):
    scene = build_scene(can=PICK, tall=Box([0.05, 0.05, 0.2], [0.7, -0.2, 0.1]))
    plan = ArmPlanner(robot, bundled_planner).plan("reach", robot.home, scene, objects={"can": "tall"})
    assert plan.tool_poses[-1, :3, 3] == pytest.approx([0.7, -0.2, 0.201], abs=0.0005)


def test_push_into_a_neighbour_is_refused(robot, bundled_planner):
    scene = build_scene(can=PICK, other=PICK + np.array([0.19, 0, 0]))
    with pytest.raises(CollisionError, match="can hits other"):
        ArmPlanner(robot, bundled_planner, 0.0).plan("push", robot.home, scene, objects={"can": "can"})


def test_release_above_support_needs_allow_drop(plan_transfer):
    scene, high = build_scene(can=PICK), PLACE + np.array([0, 0, 0.15])
    with pytest.raises(PlannerError, match=r"can would be released .* 15\d mm above its support"):
        plan_transfer(scene, place=high)
    assert plan_transfer(scene, place=high, allow_drop=True).move.payloads
    assert plan_transfer(
        build_scene(can=PICK, block=Box([0.2, 0.2, 0.15], [0.6, -0.3, 0.075])), place=high
    ).move.payloads


def test_demonstrated_drop_is_allowed(robot, other_tasks):
    sunken = Scene({"floor": Box([3.2, 3.2, 0.2], [0, 0, -0.3]), "stand": Box([0.2] * 3, [0.93, 0.1, -0.1])})
    plan = ArmPlanner(robot, other_tasks).plan(
        "pick_and_place", robot.home, sunken, objects={"place": [0.5, -0.4, Z]}
    )
    assert plan.notes[0] == "can is left at its demonstrated pose (0.93, 0.1, 0.039)"


def test_executor_refuses_undeclared_contact_and_missing_gripper(cell):
    with pytest.raises(CollisionError, match="can"):
        cell.arm.move_to_joints(solve_joints(cell.arm.robot, [0.93, 0.13, 0.04]))
    grasp, push = (cell.plan_request(ArmRequest(task)).move for task in ("grasp", "push"))
    with pytest.raises(PlannerError, match="needs its gripper_trajectory"):
        cell.arm.execute(replace(grasp, gripper=None))
    with pytest.raises(CollisionError, match=r"gripper .* can"):
        cell.arm.execute(Move(push.trajectory, push.gripper))


def test_open_fingers_may_go_round_an_object_but_not_leave_sideways(arm):
    for position in ([0.93, 0.1, 0.2], [0.93, 0.1, 0.04]):
        arm.move_to_joints(solve_joints(arm.robot, position))
        arm.wait_until_idle()
    with pytest.raises(CollisionError, match=r"gripper .* can"):
        arm.move_to_joints(solve_joints(arm.robot, [0.93, 0.3, 0.04]))
    arm.move_gripper(0.0)
    arm.wait_until_idle()
    assert [payload.name for payload in arm.loop.get_snapshot().payloads] == ["can"]


def test_executor_stops_when_an_object_moves_into_the_path(cell):
    cell.arm.execute(cell.plan_request(ArmRequest("reach", goal=Waypoint([0.6, -0.4, 0.04]))).move)
    cell.arm.advance_time(0.5)
    cell.arm.simulation.place_object("can", pose_matrix([0.6, -0.4, Z]))
    with pytest.raises(CollisionError, match=r"an object moved: gripper .* can"):
        cell.arm.wait_until_idle()
    assert cell.arm.simulation.tool_pose()[2, 3] > 0.2


def test_obstacle_over_an_object_does_not_move_it(arm):
    start = arm.simulation.object_poses()["can"]
    for change in ({"add": {"cover": Box([0.2, 0.2, 0.1], [0.95, 0.1, 0.03])}}, {"remove": ["cover"]}):
        arm.update_obstacles(**change)
        arm.advance_time(0.5)
        assert arm.simulation.object_poses()["can"] == pytest.approx(start, abs=0.0005)
    arm.simulation.place_object("can", pose_matrix([0.5, 0.3, 0.1]))
    arm.advance_time(0.5)
    assert arm.simulation.object_poses()["can"][2, 3] == pytest.approx(Z, abs=0.001)
