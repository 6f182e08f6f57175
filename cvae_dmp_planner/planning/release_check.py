"""Refuses to let go of an object above its support, unless that was demonstrated or requested."""

from collections.abc import Iterable
from itertools import compress

import numpy as np

from cvae_dmp_planner.collision.payload import Payload
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import format_vector
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.planning.arm_plan import ArmPlan
from cvae_dmp_planner.planning.manipulation import MIN_GRIPPER_MOVE
from cvae_dmp_planner.planning.problem import PlanningProblem
from cvae_dmp_planner.robot.poses import pose_matrix

MAX_DROP = 0.02  # m, beyond the demonstrated one


def check_releases(problem: PlanningProblem, plan: ArmPlan) -> None:
    """Raise InvalidRequestError if `plan` drops an object. A waypoint that opens the gripper requests that."""
    request, scene = problem.request, problem.validator.scene
    openings = [point.gripper for point in (*request.via_points, request.goal) if point and point.gripper]
    if request.allow_drop or openings or plan.move.gripper is None:
        return
    commanded = plan.move.gripper.openings
    if (
        commanded - np.minimum.accumulate(commanded)
    ).max() < MIN_GRIPPER_MOVE and not plan.move.needs_gripper:
        return
    manipulation = problem.validator.predict_manipulation(plan.move)
    for payload in manipulation.payloads:
        if payload.end_time == np.inf:
            continue
        box, resting = manipulation.get_released_box(payload), manipulation.build_timeline(0.0).resting
        objects = {
            item.name: item.box
            for item in resting
            if item.name != payload.name and item.start_time <= payload.end_time <= item.end_time
        }
        drop = _measure_drop(box, [*scene.obstacles.values(), *objects.values()])
        if drop > MAX_DROP and drop > MAX_DROP + _measure_demonstrated_drop(problem, plan, payload, objects):
            height = "with nothing below it" if drop == np.inf else f"{drop * 1000:.0f} mm above its support"
            raise InvalidRequestError(
                f"{payload.name} would be released at {format_vector(box.position)}, {height}, which was not "
                "demonstrated; add the support to the scene, lower the target, or set allow_drop"
            )


def _measure_demonstrated_drop(
    problem: PlanningProblem, plan: ArmPlan, payload: Payload, objects: dict[str, Box]
) -> float:
    """Return the drop in m with the roles' objects as demonstrated. A target's origin may be inside a bin."""
    motion, phase = problem.generate_demonstrated_motion(), plan.get_phase(payload.end_time)
    index = round(max(phase, 0.0) * (len(motion.times) - 1))
    orientation = problem.start.orientation if motion.orientations is None else motion.orientations[index]
    box = Box.from_pose(
        payload.box.size, pose_matrix(motion.positions[index], orientation) @ payload.box.pose
    )
    supports, above_target = dict(objects), 0.0
    for segment in motion.visits:
        pose, role = motion.objects[segment.name], problem.roles.get(segment.name)
        if segment.approach <= phase <= segment.leave and not segment.grasps:
            above_target = box.bounds[0, 2] - pose.position[2]
            if role and role.is_sized:
                supports[role.name] = Box(role.box.size, pose.position, np.asarray(pose.orientation))
                above_target = 0.0
    return max(
        above_target, _measure_drop(box, [*problem.validator.scene.obstacles.values(), *supports.values()])
    )


def _measure_drop(box: Box, supports: Iterable[Box]) -> float:
    """Return how far in m `box` falls until its centre, or else three of its lower corners, are supported."""
    supports, (low, high) = list(supports), box.bounds
    bounds = np.reshape([support.bounds for support in supports], (-1, 2, 3))
    is_below = (bounds[:, 0] <= high).all(axis=1) & (bounds[:, 1, :2] >= low[:2]).all(axis=1)
    below = list(compress(supports, is_below))
    points = np.vstack([box.position, box.corners[np.argsort(box.corners[:, 2])[:4]]])
    points[:, 2] = box.position[2]
    centre, *corners = (min((s.compute_height_above(p) for s in below), default=np.inf) for p in points)
    return float(min(centre, sorted(corners)[2]) - (box.position[2] - low[2]))
