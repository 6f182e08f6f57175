import numpy as np
import pytest
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Quaternion
from rcl_interfaces.srv import DescribeParameters, ListParameters
from running_nodes import start_nodes, wait_until
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import JointState
from visualization_msgs.msg import MarkerArray

from cvae_dmp_planner import Demonstration, Waypoint, msg, train
from cvae_dmp_planner.msg import ExecutorStatus
from cvae_dmp_planner.nodes.client import ArmError
from cvae_dmp_planner.nodes.qos import LATCHED_QOS
from cvae_dmp_planner.robot.robot_loader import build_robot
from cvae_dmp_planner.robot.ur.ur_kinematics import JOINT_NAMES
from cvae_dmp_planner.settings import load_settings
from cvae_dmp_planner.srv import GenerateTrajectory, ListTasks

Request, Response = GenerateTrajectory.Request, GenerateTrajectory.Response


def write_waypoint(x, y, z, **rest):
    return msg.Waypoint(position=Point(x=float(x), y=float(y), z=float(z)), **rest)


def generate(client, task_id="reach", **fields):
    return client.call(GenerateTrajectory, "generate_trajectory", Request(task_id=task_id, **fields))


def test_list_tasks_includes_objects(client):
    listing = client.call(ListTasks, "list_tasks", ListTasks.Request())
    assert listing.task_ids == ["grasp", "push", "reach", "wipe"]
    assert {(task.dimensions, *task.objects) for task in listing.tasks} == {(3, "can"), (3, "spot")}
    assert [task.cycle_count > 1 for task in listing.tasks] == [False, False, False, True]


def test_response_is_standard_trajectory_and_arm_stays_still(client, robot):
    reply = generate(
        client, goal=[write_waypoint(0.4, 0.3, 0.2)], via_points=[write_waypoint(0.5, 0.2, 0.45)]
    )
    assert (reply.success, reply.error_code) == (True, Response.SUCCESS)
    assert tuple(reply.trajectory.joint_names) == JOINT_NAMES
    assert reply.trajectory.header.stamp == Time()
    joints = np.array([point.positions for point in reply.trajectory.points])
    assert joints[0] == pytest.approx(robot.home)
    path = robot.kinematics.compute_tool_poses(joints)[:, :3, 3]
    assert path.ravel() == pytest.approx(reply.tool_positions)
    assert path[-1] == pytest.approx([0.4, 0.3, 0.2])
    assert max(reply.goal_error, *reply.via_errors) < 1e-4
    assert reply.gripper_trajectory.points[-1].time_from_start.sec == int(reply.duration)
    assert client.tool_pose().position == pytest.approx([0.55, 0, 0.4], abs=1e-4)


def test_seed_gives_reproducible_variant(client):
    default, first, again = (
        generate(client, goal=[write_waypoint(0.4, 0.3, 0.2)], seed=seed) for seed in ([], [3], [3])
    )
    assert first.trajectory == again.trajectory != default.trajectory


def test_fine_tuning_does_not_affect_next_request(client):
    fields = {"goal": [write_waypoint(0.4, 0.3, 0.2)], "via_points": [write_waypoint(0.5, 0.2, 0.4)]}
    before, tuned, after = (generate(client, **fields, fine_tuning=t) for t in ([], [msg.FineTuning()], []))
    assert tuned.success, tuned.message
    assert max(tuned.goal_error, *tuned.via_errors) < 0.0025
    assert before.trajectory == after.trajectory != tuned.trajectory


def test_base_frame_is_base_link_rotated_by_pi(client):
    down = Rotation.from_quat([1, 0, 0, 0]) * Rotation.from_euler("z", 0.4)
    turned = (Rotation.from_euler("z", np.pi) * down).as_quat()
    own = client.plan("reach", goal=Waypoint([0.5, 0.2, 0.3], down.as_quat()))
    theirs = client.plan("reach", goal=Waypoint([-0.5, -0.2, 0.3], turned), frame_id="base")
    assert theirs.trajectory.points[-1].positions == pytest.approx(own.trajectory.points[-1].positions)


@pytest.mark.parametrize(
    ("fields", "code", "cause"),
    [
        ({"task_id": "dance"}, "UNKNOWN_TASK", "'dance'; the known tasks are: grasp, push, reach"),
        ({"goal": [write_waypoint(0.5, np.nan, 0.2)]}, "INVALID_REQUEST", "NaN"),
        ({"start": [write_waypoint(np.inf, 0, 0.2)]}, "INVALID_REQUEST", "start position"),
        (
            {"goal": [write_waypoint(0.5, 0, 0.2, orientation=[Quaternion(w=0.0)])]},
            "INVALID_REQUEST",
            "goal orientation",
        ),
        ({"goal": [write_waypoint(0.5, 0, 0.2, gripper=[1.5])]}, "INVALID_REQUEST", "goal gripper"),
        ({"goal": [write_waypoint(2, 0, 0.2)]}, "UNREACHABLE", "the goal at (2, 0, 0.2)"),
        ({"goal": [write_waypoint(0.5, 0, -0.1)]}, "COLLISION", "table"),
        (
            {"via_points": [write_waypoint(0.6, 0, 0.3, phase=[p]) for p in (0.2, 0.1)]},
            "INVALID_REQUEST",
            "out of order",
        ),
        ({"via_points": [write_waypoint(0.6, 0, 0.3)] * 101}, "INVALID_REQUEST", "limit is 100"),
        ({"steps": 100_001}, "INVALID_REQUEST", "100,000"),
        ({"steps": -1}, "INVALID_REQUEST", "steps"),
        ({"duration": float("nan")}, "INVALID_REQUEST", "duration"),
        ({"seed": [-1]}, "INVALID_REQUEST", "seed"),
        ({"frame_id": "camera"}, "UNKNOWN_FRAME", "'camera'"),
        ({"objects": [msg.NamedPose(name="cup")]}, "INVALID_REQUEST", "no object 'cup'"),
        ({"objects": [msg.NamedPose(name="can")] * 2}, "INVALID_REQUEST", "given twice"),
    ],
)
def test_invalid_request_returns_code_and_cause(client, fields, code, cause):
    reply = generate(client, **fields)
    assert (reply.success, reply.error_code) == (False, getattr(Response, code))
    assert cause in reply.message
    assert not reply.trajectory.points
    assert generate(client).success


def test_planner_uses_executor_obstacles(client):
    client.add_obstacle("crate", [0.5, 0.4, 0.1], [0.2, 0.2, 0.2])
    try:
        reply = wait_until(lambda: generate(client, goal=[write_waypoint(0.5, 0.4, 0.1)]).message)
        assert "crate" in reply
    finally:
        client.remove_obstacle("crate")
    wait_until(lambda: generate(client, goal=[write_waypoint(0.5, 0.4, 0.1)]).success)


def test_latest_plan_is_published_as_markers(client):
    client.plan("reach", goal=[0.4, 0.3, 0.2], via_points=[[0.5, 0.2, 0.45]])
    markers = {
        marker.ns: marker for marker in client.wait_for_message(MarkerArray, "markers", LATCHED_QOS).markers
    }
    assert (markers["via_points"].points[0].z, markers["path"].points[-1].z) == pytest.approx(
        (0.45, 0.2), abs=0.002
    )


@pytest.mark.parametrize("node", ["planner", "executor"])
def test_every_parameter_has_description(client, node):
    names = client.call(ListParameters, f"{node}/list_parameters", ListParameters.Request()).result.names
    own = [name for name in names if name not in ("use_sim_time", "start_type_description_service")]
    assert {"max_velocities", "obstacles.table.size"} < set(own)
    described = client.call(
        DescribeParameters, f"{node}/describe_parameters", DescribeParameters.Request(names=own)
    )
    assert all(descriptor.description for descriptor in described.descriptors)


def test_planner_uses_joint_states_of_other_driver(tmp_path, robot):
    line = np.linspace([0.5, 0.0, 0.4], [0.6, 0.1, 0.3], 50)
    train({"line": Demonstration(line), "flat": Demonstration(line[:, :2])}).save(
        model := tmp_path / "my skills.safetensors"
    )
    with start_nodes(["planner"], parameters={"model": str(model), "robot_wait": 0, "state_timeout": 30}) as (
        _,
        client,
    ):
        with pytest.raises(ArmError, match="2 dimensions"):
            client.plan("flat")
        assert generate(client, "line").error_code == Response.NO_ROBOT_STATE
        joints, publisher = robot.home + 0.1, client.node.create_publisher(JointState, "joint_states", 1)
        state = JointState(name=JOINT_NAMES[::-1], position=joints[::-1], velocity=[0.001] * 6)
        wait_until(lambda: publisher.publish(state) or generate(client, "line").success)
        first = client.plan("line").trajectory.points[0]
        assert (first.positions, first.velocities) == (pytest.approx(joints), pytest.approx([0] * 6))
        fast = client.plan("line", duration=0.1)
        assert fast.duration > np.linalg.norm(line[-1] - fast.tool_positions[:3]) / 0.25

        longer = build_robot(load_settings({"tool_offset": 0.2}).robot)
        status = ExecutorStatus(geometry=longer.geometry_signature.tolist())
        client.node.create_publisher(ExecutorStatus, "status", LATCHED_QOS).publish(status)
        wait_until(lambda: generate(client, "line").error_code == Response.BAD_CONFIGURATION)
        assert "same urdf, calibration, tool_offset and gripper_yaw" in generate(client, "line").message


def test_position_only_object_keeps_demonstrated_orientation_in_any_frame(client):
    direct = client.plan("push", objects={"can": [0.6, 0.2, 0.04]})
    turned = client.plan("push", objects={"can": [-0.6, -0.2, 0.04]}, frame_id="base")
    assert turned.tool_positions == pytest.approx(direct.tool_positions, abs=1e-6)


def test_cycles_and_tool_speed_reach_the_plan(client):
    once, twice = (client.plan("wipe", cycles=cycles, tool_speed=0.1).duration for cycles in (1, 2))
    assert twice - once == pytest.approx(2 * np.pi * 0.066 / 0.1, rel=0.03)
