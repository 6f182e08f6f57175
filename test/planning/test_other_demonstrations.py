"""Demonstrations that differ in kind from the bundled ones."""

import numpy as np
import pytest
from arm_helpers import DOWN
from scipy.spatial.transform import Rotation

from cvae_dmp_planner import Demonstration, Planner, PlannerError, Waypoint, train
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.errors import GraspMissedError
from cvae_dmp_planner.evaluation.task_trials import SimulatedCell
from cvae_dmp_planner.planning.arm_request import ArmRequest, RobotState
from cvae_dmp_planner.robot.trajectory import JointState

HOME, CAN, ABOVE = (0.55, 0, 0.4), (0.93, 0.1, 0.03925), (0.93, 0.1, 0.17)
PICK = [(*HOME, 1, 0), (*ABOVE, 1, 0), (*CAN, 1, 0), (*CAN, 0, 0), (*ABOVE, 0, 0)]


def script_demonstration(keys, objects=True, gripper=lambda opening: opening, holding=None):
    """A second and a half from each (x, y, z, opening, yaw) to the next."""
    times = np.arange(150 * (len(keys) - 1) + 1) / 100
    stage = np.floor(times / 1.5) + evaluate_minimum_jerk(times / 1.5 % 1)
    *position, opening, yaw = (np.interp(stage, range(len(keys)), column) for column in np.transpose(keys))
    turns = Rotation.from_euler("z", yaw[:, None]) * Rotation.from_quat(DOWN)
    return Demonstration(
        np.transpose(position),
        times,
        turns.as_quat(),
        gripper(opening),
        {"can": Waypoint(CAN)} if objects else None,
        holding and holding(opening),
    )


@pytest.fixture(scope="module")
def planner():
    return train(
        {
            "stairs": script_demonstration(
                PICK, gripper=lambda opening: opening[np.arange(len(opening)) // 10 * 10]
            ),
            "measured width": script_demonstration(PICK, gripper=lambda opening: np.maximum(opening, 0.62)),
            "twice": script_demonstration([*PICK, (*CAN, 0, 0), (*CAN, 1, 0), *PICK[1:]]),
            "fetch": script_demonstration([*PICK, (*HOME, 0, 0)]),
            "mixed": [
                script_demonstration(PICK),
                script_demonstration(PICK),
                script_demonstration(PICK, objects=False),
            ],
            "felt": script_demonstration(
                PICK, False, lambda opening: np.maximum(opening, 0.62), lambda opening: opening < 0.6
            ),
            "fist": script_demonstration(PICK, holding=np.zeros_like),
            "dial": script_demonstration(
                [(*HOME, 1, 0), (0.6, 0, 0.4, 1, 2), (0.65, 0, 0.4, 1, 0)], objects=False
            ),
        }
    )


@pytest.mark.parametrize("task", ["stairs", "measured width"])
def test_grasp_is_detected_in_quantized_or_measured_signal(planner, task):
    cell = SimulatedCell(planner)
    with pytest.raises(GraspMissedError):
        cell.run_request(ArmRequest(task, objects={"can": Waypoint([0.6, 0.2, CAN[2]])}))
    cell.arm.loop.reset_scene()
    cell.run_request(ArmRequest(task))
    assert cell.arm.simulation.object_poses()["can"][:3, 3] == pytest.approx(ABOVE, abs=0.003)


def test_holding_channel_defines_grasp_without_object(planner, tmp_path):
    planner.save(tmp_path / "model")
    cell = SimulatedCell(Planner.load(tmp_path / "model"))
    gripper = cell.plan_request(ArmRequest("felt")).move.gripper
    assert (gripper.grips[0], gripper.grips[-1], gripper.openings[-1]) == (False, True, pytest.approx(0.52))
    with pytest.raises(GraspMissedError):
        cell.run_request(ArmRequest("felt", goal=Waypoint([0.6, 0.2, 0.17])))
    assert planner.generate("felt", goal=Waypoint(ABOVE, gripper=1.0)).grasps == ()
    holding = RobotState(JointState.at_rest(cell.planner.robot.home), 0.0, 0.5, is_holding=True)
    with pytest.raises(PlannerError, match="would drop the object"):
        cell.planner.plan_request(ArmRequest("felt"), cell.arm.scene, holding)


def test_closing_without_holding_is_not_a_grasp(planner):
    assert not SimulatedCell(planner).plan_request(ArmRequest("fist")).move.gripper.grips.any()


def test_repeated_grasps_are_all_detected(planner):
    (closed, released), (again, never) = planner.generate("twice").visits[0].grasps
    assert (closed, released, again, never) == pytest.approx((3 / 10, 5 / 10, 9 / 10, np.inf), abs=0.04)


def test_round_trip_task_ends_at_start_for_any_object_pose(planner):
    can = Waypoint([0.35, 0, CAN[2]], Rotation.from_euler("z", -1.4).as_quat())
    assert SimulatedCell(planner).plan_request(ArmRequest("fetch", objects={"can": can})).tool_poses[
        -1, :3, 3
    ] == pytest.approx(HOME)


def test_variants_use_only_demonstrations_with_objects(planner):
    for seed in range(12):
        lowest = min(
            planner.generate("mixed", objects={"can": [0.6, 0.2, 0.04]}, seed=seed).positions,
            key=lambda p: p[2],
        )
        assert lowest == pytest.approx([0.6, 0.2, 0.04], abs=0.001)


@pytest.mark.parametrize("wrist_angle", [-2 * np.pi + 0.3, 2 * np.pi - 0.3])
def test_demonstrated_wrist_rotation_is_never_reversed(planner, wrist_angle):
    cell = SimulatedCell(planner)
    robot, joints = cell.planner.robot, np.append(cell.planner.robot.home[:5], wrist_angle)
    state, pose = RobotState(JointState.at_rest(joints)), robot.compute_tool_pose(joints)
    plan = cell.planner.plan_request(ArmRequest("dial"), cell.arm.scene, state)
    wrist = plan.trajectory.positions[plan.phases >= 0, 5]
    assert wrist[0] - wrist.min() == pytest.approx(2, abs=0.1)
    turn = Rotation.from_matrix(pose[:3, :3]).as_quat()
    from_here = ArmRequest("dial", Waypoint(pose[:3, 3], turn), Waypoint([0.65, 0, 0.4], turn))
    if wrist_angle < 0:
        with pytest.raises(PlannerError, match=r"wrist_3_joint .* beyond its range"):
            cell.planner.plan_request(from_here, cell.arm.scene, state)
    else:
        plan = cell.planner.plan_request(from_here, cell.arm.scene, state)
        assert np.ptp(plan.trajectory.positions[:, 5]) == pytest.approx(2, abs=0.1)
