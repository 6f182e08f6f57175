"""Inverse kinematics of a tool path on one branch, with errors that locate the failure."""

import numpy as np

from cvae_dmp_planner.core.arrays import Array, as_vector
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.core.motion import Motion
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.errors import LimitError, SingularityError, UnreachableError
from cvae_dmp_planner.planning.entries import REVOLUTION, Entry
from cvae_dmp_planner.planning.problem import PlanningProblem
from cvae_dmp_planner.planning.tool_path import ToolPath
from cvae_dmp_planner.robot.kinematics import IkSolution
from cvae_dmp_planner.robot.model import Robot
from cvae_dmp_planner.robot.poses import pose_matrix
from cvae_dmp_planner.robot.trajectory import JointState

MAX_JOINT_STEP = 0.25  # rad from one sample to the next
MAX_CROSSINGS, CROSSING_TOLERANCE = 8, 0.01  # rad from the extrapolated sample
START_TOLERANCE = 1e-5  # rad
WINDING_TOLERANCE = 0.5  # rad


def solve_joint_path(problem: PlanningProblem, path: ToolPath, entry: Entry | None) -> Array:
    """Return joint positions (n, joints) in rad for the poses of `path`: from `entry` on, or else from the start."""
    robot, limits, request, state = problem.robot, problem.robot.limits, problem.request, problem.state
    first = path.get_index(entry.phase) if entry else 0
    solution = robot.kinematics.solve_ik(path.poses[first:], entry.joints if entry else problem.start.joints)
    solution = _cross_singularities(robot, path.poses[first:], solution)
    if not solution.reached.all():
        worst = int(np.maximum(solution.outer_excess, solution.inner_excess).argmax())
        location, index = _locate_failure(path, ~solution.reached, worst)
        raise build_unreachable_error(robot, location, solution, index)
    joints = solution.joints
    # For an explicit start, the revolution nearest to the seed may lie outside the joint limits.
    joints += REVOLUTION * ((joints[0] < limits.min_positions) * 1.0 - (joints[0] > limits.max_positions))
    steps = np.abs(np.diff(joints, axis=0))
    if steps.max() > MAX_JOINT_STEP:
        sample, joint = np.unravel_index(steps.argmax(), steps.shape)
        raise SingularityError(
            f"{path.describe_location(path.phases[first + sample])} meets a singularity: {robot.joint_names[joint]} "
            f"would jump by {np.degrees(steps.max()):.0f} degrees"
        )
    # A held object must rotate as requested.
    if not entry and not (state and state.is_holding and not request.retarget):
        _unwind_wrist(problem, path, joints[:, -1])
    if not limits.contains_positions(joints):
        excess = np.maximum(limits.min_positions - joints, joints - limits.max_positions)
        sample, joint = np.unravel_index(excess.argmax(), excess.shape)
        location, _ = _locate_failure(path, excess.max(axis=1) > 0, int(sample))
        raise LimitError(
            f"{location} takes {robot.joint_names[joint]} {excess.max():.3g} rad beyond its range"
        )
    if (
        not entry
        and request.start is None
        and np.abs(joints[0] - problem.start.joints).max() > START_TOLERANCE
    ):
        raise SingularityError("the arm is in a singularity; move it out with move_to_joints first")
    return joints


def _cross_singularities(robot: Robot, poses: Array, solution: IkSolution) -> IkSolution:
    """Change the branch where the path passes exactly through a singularity, as a level, horizontal tool can."""
    for _ in range(MAX_CROSSINGS):
        joints = solution.joints
        steps = np.abs(np.diff(joints, axis=0)).max(axis=1)
        last = int((steps > MAX_JOINT_STEP).argmax())
        if steps[last] <= MAX_JOINT_STEP or not last or not solution.reached[: last + 1].all():
            break
        expected = 2 * joints[last] - joints[last - 1]
        for seed in robot.branch_seeds:
            rest = robot.kinematics.solve_ik(poses[last + 1 :], seed)
            rest.joints[:] += REVOLUTION * np.round((expected - rest.joints[0]) / REVOLUTION)
            if np.abs(rest.joints[0] - expected).max() < CROSSING_TOLERANCE:
                columns = zip(vars(solution).values(), vars(rest).values(), strict=True)
                solution = IkSolution(*(np.concatenate([head[: last + 1], tail]) for head, tail in columns))
                break
        else:
            break
    return solution


def _unwind_wrist(problem: PlanningProblem, path: ToolPath, wrist: Array) -> None:
    """Remove a revolution from `wrist` (n,) in place before the first constraint, if it would accumulate winding.

    The last joint rotates the tool about its own axis, so a revolution more or less changes no position.
    """
    robot = problem.robot
    phase = next(begin for begin, _ in path.constrained_spans if begin > 0)
    arrival = wrist[path.get_index(phase)]
    revolutions = int(wrist.max() > robot.limits.max_positions[-1]) - int(
        wrist.min() < robot.limits.min_positions[-1]
    )
    if not revolutions and abs(arrival - robot.home[-1]) <= np.pi:
        return
    demonstrated_start, demonstrated_arrival, demonstrated_rotation = _measure_wrist_motion(
        robot, problem.generate_demonstrated_motion(), phase
    )
    final_winding, initial_winding = arrival - demonstrated_arrival, wrist[0] - demonstrated_start
    if not revolutions and abs(final_winding) > max(np.pi, abs(initial_winding)) + WINDING_TOLERANCE:
        revolutions = int(np.sign(final_winding))
    # A demonstrated rotation is part of the task. Only a rotation that the request adds may be reversed.
    if (
        demonstrated_rotation > WINDING_TOLERANCE
        and revolutions * (final_winding - initial_winding) < np.pi / 2
    ):
        return
    # Subtracting in proportion to the travel avoids a rotation forth and back.
    travel = np.append(0.0, np.cumsum(np.abs(np.diff(wrist))))
    if revolutions and (total := travel[path.get_index(phase)]) > 0:
        wrist -= (
            REVOLUTION
            * revolutions
            * evaluate_minimum_jerk(path.phases / phase if total < np.pi else travel / total)
        )


def _measure_wrist_motion(robot: Robot, motion: Motion, phase: float) -> tuple[float, float, float]:
    """Return the last joint's angle at the start and at `phase`, seeded from home, and the tool's axial rotation."""
    if motion.orientations is None or motion.angular_velocities is None:
        return robot.home[-1], robot.home[-1], 0.0
    count = round(phase * (len(motion.times) - 1)) + 1
    poses = pose_matrix(motion.positions[:count], motion.orientations[:count])
    wrist = robot.kinematics.solve_ik(poses, robot.home).joints[:, -1]
    rotation = (
        np.abs(np.sum(motion.angular_velocities[:count] * poses[:, :3, 2], axis=1)).sum() * motion.times[1]
    )
    return wrist[0], wrist[-1], rotation


def compute_start_state(robot: Robot, joints: Array, start: Waypoint) -> JointState | None:
    """Return the state at `joints` with the tool's velocity and acceleration of `start`, or None at rest."""
    fields = ("velocity", "angular_velocity", "acceleration", "angular_acceleration")
    rates = {field: getattr(start, field) for field in fields}
    rows = [
        np.zeros(3) if rate is None else as_vector(rate, 3, f"start {field}") for field, rate in rates.items()
    ]
    twist, acceleration = np.reshape(rows, (2, 6))
    if not (twist.any() or acceleration.any()):
        return None
    compute_jacobian, step = robot.kinematics.compute_jacobian, 1e-6
    inverse = np.linalg.pinv(compute_jacobian(joints))
    velocities = inverse @ twist
    change = compute_jacobian(joints + step * velocities) - compute_jacobian(joints - step * velocities)
    return JointState(joints, velocities, inverse @ (acceleration - change @ velocities / (2 * step)))


def build_unreachable_error(
    robot: Robot, location: str, solution: IkSolution, sample: int
) -> UnreachableError:
    """Return the error for the pose `sample` of `solution`, which `location` describes."""
    if solution.outer_excess[sample] > 0:
        return UnreachableError(
            f"{location} is {solution.outer_excess[sample]:.3g} m beyond the {robot.name}'s reach"
        )
    return UnreachableError(
        f"{location} is {solution.inner_excess[sample]:.3g} m too near the axis of the {robot.name}'s base"
    )


def _locate_failure(path: ToolPath, failed: np.ndarray, worst_index: int) -> tuple[str, int]:
    """Describe the first landmark that fails, which the caller can change; otherwise the worst sample.

    `failed` and the indices cover the last poses of the path.
    """
    first = len(path.poses) - len(failed)
    for landmark in path.landmarks:
        if (index := path.get_index(landmark.phase) - first) >= 0 and failed[index]:
            return str(landmark), index
    return path.describe_location(path.phases[first + worst_index]), worst_index
