"""Runs the bundled tasks through the real nodes, measures the results, and records what to draw."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.evaluation.tasks import CAN, TASKS, FinalState
from cvae_dmp_planner.nodes.client import ArmClient
from cvae_dmp_planner.nodes.conversions.geometry import read_pose
from cvae_dmp_planner.nodes.qos import LATEST_QOS
from cvae_dmp_planner.robot.gripper import STROKE
from cvae_dmp_planner.robot.poses import pose_from_rpy, pose_matrix, quaternion_of
from cvae_dmp_planner.visualization.rendering import FRAME_RATE, FrameState

# x, y and yaw of the can. No task was demonstrated with it there.
CAN_POSES = {"reach": (0.72, -0.2, 0.0), "push": (0.6, -0.22, 0.0), "grasp": (0.74, 0.2, 0.9)}
PLAYBACK_SPEED = 1.5
FINAL_FRAME_COUNT = 12


@dataclass(frozen=True)
class DemoResult:
    """The outcome of one task, and the states to render."""

    task: str
    success: bool
    summary: str
    frames: list[FrameState]


def run_demo_tasks(client: ArmClient, can_size: Array) -> Iterator[DemoResult]:
    """Run each bundled task, and yield its result. `can_size` (3,) is in m."""
    latest: dict[str, Any] = {}
    client.node.create_subscription(
        PoseStamped, f"objects/{CAN}", lambda m: latest.update(can=m.pose), LATEST_QOS
    )
    client.node.create_subscription(
        JointState, "joint_states", lambda m: latest.update(joints=m.position), LATEST_QOS
    )
    for task, (x, y, yaw) in CAN_POSES.items():
        start = pose_from_rpy([x, y, can_size[2] / 2], [0, 0, yaw])
        client.trigger("reset_scene")
        client.place_object(CAN, Waypoint(start[:3, 3], quaternion_of(start)))
        can, request_time = client.object_pose(CAN), time.perf_counter()
        plan = client.plan(task, objects={CAN: can})
        latency = time.perf_counter() - request_time
        execution, frames = client.send(plan), []
        while execution.running:
            time.sleep(PLAYBACK_SPEED / FRAME_RATE)
            if len(latest) == 2:
                joints, pose = (
                    np.array(latest["joints"]),
                    read_pose(latest["can"].position, latest["can"].orientation, CAN),
                )
                path = np.reshape(plan.tool_positions, (-1, 3))
                frames.append(FrameState(joints[:-2], joints[-2:].sum() / STROKE, {CAN: pose}, task, path))
        result, end = execution.wait(), client.object_pose(CAN)
        tool = read_pose(result.tool_pose.position, result.tool_pose.orientation, "the tool")
        final_state = FinalState(can_size, start, _convert_waypoint(end), tool, result.holding)
        success, measures = TASKS[task].evaluate_success(final_state)
        measures = {
            "tool_error_mm": float(1000 * np.linalg.norm(tool[:3, 3] - plan.tool_positions[-3:]))
        } | measures
        formatted = ", ".join(f"{name} {value:.3f}" for name, value in measures.items())
        final_frames = [
            replace(frame, caption=f"{task}: {'done' if success else 'failed'}") for frame in frames[-1:]
        ]
        summary = f"planned in {latency * 1000:.0f} ms, ran {plan.duration:.1f} s; {formatted}"
        yield DemoResult(task, success, summary, frames + final_frames * FINAL_FRAME_COUNT)


def _convert_waypoint(waypoint: Waypoint) -> Array:
    return pose_matrix(waypoint.position, np.asarray(waypoint.orientation))
