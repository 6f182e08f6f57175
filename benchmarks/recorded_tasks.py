"""Plans every recording in a directory for the UR10 above a table, and measures how closely the arm follows it.

python benchmarks/recorded_tasks.py robot_tasks/
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from cvae_dmp_planner import ArmPlanner, Box, PlannerError, Scene, load_robot, read_csv, train
from cvae_dmp_planner.planning.arm_request import ArmRequest, RobotState
from cvae_dmp_planner.robot.poses import compute_rotation_angle, pose_matrix
from cvae_dmp_planner.robot.trajectory import JointState

WEIGHTS = np.array([0.1, 0.1, 0.1, 1.0])


def measure_errors(motion, plan):
    """Return the largest distance in mm and angle in degrees from the motion to the nearest planned pose."""
    times = np.linspace(0, plan.trajectory.duration, 30_000)
    passed = plan.kinematics.compute_tool_poses(plan.trajectory.sample_positions(times))
    poses = pose_matrix(motion.positions, motion.orientations)
    tree = KDTree((passed[:, :3] * WEIGHTS).reshape(-1, 12))
    nearest = passed[tree.query((poses[:, :3] * WEIGHTS).reshape(-1, 12))[1]]
    distance = np.linalg.norm((nearest - poses)[:, :3, 3], axis=1).max()
    return 1000 * distance, np.degrees(compute_rotation_angle(nearest, poses).max())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    paths = sorted(parser.parse_args().directory.rglob("*.csv"))
    planner, robot = (
        train({f"{path.parent.name}/{path.stem}": read_csv(path) for path in paths}),
        load_robot(),
    )
    arm_planner, scene = ArmPlanner(robot, planner), Scene({"table": Box([3.2, 3.2, 0.2], [0, 0, -0.1])})
    for has_ends in (False, True):
        rows = []
        for task in map(planner.describe, planner.tasks):
            request, began = ArmRequest(task.name, *[task.start, task.goal] * has_ends), time.perf_counter()
            try:
                plan = arm_planner.plan_request(request, scene, RobotState(JointState.at_rest(robot.home)))
            except PlannerError as error:
                print(f"  {task.name}: {error}")
                continue
            rows.append(
                (1000 * (time.perf_counter() - began), *measure_errors(planner.generate(task.name), plan))
            )
        milliseconds, distances, angles = np.transpose(rows)
        print(
            f"{'between their own ends' if has_ends else 'from home'}: {len(rows)} of {len(paths)} planned, "
            f"median {np.median(milliseconds):.0f} ms, worst {distances.max():.2f} mm and {angles.max():.2f} degrees"
        )


if __name__ == "__main__":
    main()
