"""The commands of docs/how-to/run-a-real-arm.md, against the emulator."""

import shutil

import pytest
import ur_rig
import yaml
from as_written import (
    build_node_command,
    call_service,
    open_terminal,
    read_code_blocks,
    read_commands,
    start_publishing,
)
from rclpy.action import ActionServer
from running_nodes import wait_until
from sensor_msgs.msg import JointState

from cvae_dmp_planner.msg import ExecutorStatus
from cvae_dmp_planner.nodes.client import ArmClient
from cvae_dmp_planner.nodes.qos import LATCHED_QOS
from cvae_dmp_planner.robot.ur.ur_kinematics import JOINT_NAMES
from cvae_dmp_planner.settings import read_parameter_file

PAGE = "docs/how-to/run-a-real-arm.md"
pytestmark = pytest.mark.usefixtures("bundled_planner")


@pytest.fixture
def cell_file(checkout):
    cell = read_parameter_file(ur_rig.CELL) | ur_rig.EXTENDED_TIMEOUTS
    (checkout / "my_cell.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": cell}}))


def get_state(arm):
    return arm.wait_for_message(ExecutorStatus, "status", LATCHED_QOS).state


def test_dry_run_connects_and_exits_on_ctrl_c(checkout):
    with (
        ur_rig.lock_emulator_ports(),
        open_terminal(*read_commands(PAGE, "cvae-dmp ur10 --dry"), checkout / "log") as terminal,
    ):
        terminal.wait_for("ready to plan")
        terminal.wait_for("in the emulator is connected at 125 Hz")
        terminal.press_ctrl_c()


def test_two_machine_commands_reach_goal_and_enable_freedrive(robot, cell_file, checkout):
    (executor,), (planner, _) = (
        read_commands(PAGE, "cvae-dmp ur10 --robot-ip"),
        read_commands(PAGE, "ros2 run"),
    )
    enable, freedrive = read_commands(PAGE, "ros2 service call")
    with (
        ur_rig.run_emulator(robot),
        open_terminal(executor, checkout / "robot"),
        open_terminal(build_node_command(planner), checkout / "workstation"),
        ArmClient() as arm,
    ):
        assert call_service(arm, enable).success
        wait_until(lambda: arm.ready)
        arm.run("reach", goal=[0.6, 0, 0.35], duration=1.0)
        assert arm.tool_pose().position == pytest.approx([0.6, 0, 0.35], abs=0.001)
        start_publishing(arm, *read_commands(PAGE, "ros2 topic pub"))
        wait_until(lambda: call_service(arm, freedrive).success)
        assert get_state(arm) == "freedrive"


def test_planner_sends_trajectory_to_external_driver(robot, cell_file, checkout):
    action = pytest.importorskip("control_msgs.action").FollowJointTrajectory
    received = []

    def execute_goal(goal):
        received.append(goal.request.trajectory)
        goal.succeed()
        return action.Result()

    with (
        open_terminal(build_node_command(read_commands(PAGE, "ros2 run")[1]), checkout / "log") as terminal,
        ArmClient() as driver,
    ):
        states = driver.node.create_publisher(JointState, "joint_states", 1)
        driver.node.create_timer(
            0.02, lambda: states.publish(JointState(name=JOINT_NAMES, position=robot.home))
        )
        server = ActionServer(
            driver.node, action, "scaled_joint_trajectory_controller/follow_joint_trajectory", execute_goal
        )
        terminal.wait_for("ready to plan")
        wait_until(states.get_subscription_count)
        exec(*read_code_blocks(PAGE, "python"), {})
        server.destroy()
    assert received[0].points[0].positions == pytest.approx(robot.home)


@pytest.mark.skipif(not shutil.which("ros2"), reason="needs ROS 2's own command line")
def test_launch_file_connects(robot, cell_file, checkout):
    with (
        ur_rig.run_emulator(robot),
        open_terminal(*read_commands(PAGE, "ros2 launch"), checkout / "log") as terminal,
    ):
        terminal.wait_for("at 127.0.0.1 is connected")
        terminal.press_ctrl_c()


@pytest.mark.skipif(not shutil.which("ros2"), reason="needs ROS 2's own command line")
@pytest.mark.parametrize("name", ["ur10", "teleop", "handover"])
def test_dry_run_launch_uses_emulator_despite_robot_ip(name, checkout):
    launch = [
        "ros2",
        "launch",
        "cvae_dmp_planner",
        f"{name}.launch.py",
        "dry_run:=true",
        "robot_ip:=127.0.0.1",
    ]
    with ur_rig.lock_emulator_ports(), open_terminal(launch, checkout / "log") as terminal:
        terminal.wait_for("in the emulator is connected")
        terminal.press_ctrl_c()
