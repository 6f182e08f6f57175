"""Seeded scenes with a box across the path: how many does the planner solve, and does the arm really clear it?

    python benchmarks/obstacle_scenes.py [--scenes 300] [--seed 0]

Each scene is a `reach` between two random points above the table, with a box of random size and yaw standing
on the table so that the typical motion hits it. Scenes whose start or goal collides are drawn again. Every plan
is executed in PyBullet, where any contact between the arm and the box counts against it.
"""

import argparse
import time

import numpy as np

from cvae_dmp_planner import PlannerError, Waypoint
from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.evaluation.task_trials import SimulatedCell
from cvae_dmp_planner.planning.arm_request import ArmRequest
from cvae_dmp_planner.planning.move import Move
from cvae_dmp_planner.planning.time_parameterization import compute_linear_joint_move
from cvae_dmp_planner.robot.poses import pose_matrix, quaternion_from_rpy
from cvae_dmp_planner.skills.bundled_skills import load_planner

LOW, HIGH = np.array([0.3, -0.45, 0.05]), np.array([0.8, 0.45, 0.4])


def set_scene(cell, random):
    """Put the arm at a start and a box in its way, and return the request."""
    robot = cell.arm.robot
    while True:
        start, goal = random.uniform(LOW, HIGH, (2, 3))
        joints = robot.kinematics.solve_ik(pose_matrix([start], [1, 0, 0, 0]), robot.home).joints[0]
        cell.arm.simulation.set_joint_positions(joints, 0.0)
        cell.arm.loop.resume_from_measured(include_gripper=True)
        cell.arm.update_obstacles(remove=cell.arm.scene.obstacles.keys() & {"box"})
        request = ArmRequest("reach", goal=Waypoint(goal))
        typical = cell.plan_request(request)
        x, y, z = start + random.uniform(0.3, 0.7) * (goal - start)
        size = np.array([*random.uniform(0.03, 0.3, 2), z + random.uniform(0.0, 0.25)])
        box = Box(size, [x, y, size[2] / 2], quaternion_from_rpy([0, 0, random.uniform(0, np.pi)]))
        cell.arm.update_obstacles({"box": box})
        check_collisions = cell.arm.validator.check_collisions
        ends = (
            compute_linear_joint_move(end, end, robot.limits) for end in typical.trajectory.positions[[0, -1]]
        )
        if check_collisions(typical.move).collision and not any(
            check_collisions(Move(end), None).collision for end in ends
        ):
            return request


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scenes", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    cell, random = SimulatedCell(load_planner()), np.random.default_rng(arguments.seed)
    simulation, seconds, touched = cell.arm.simulation, [], set()
    cell.arm.on_tick = lambda: simulation.touches_obstacle() and touched.add(scene)
    for scene in range(arguments.scenes):
        request, began = set_scene(cell, random), time.perf_counter()
        try:
            plan = cell.plan_request(request)
        except PlannerError as error:
            print(f"scene {scene}: {error}")
            continue
        seconds.append(time.perf_counter() - began)
        cell.arm.run_move(plan.move)
    median, high = np.percentile(seconds, [50, 95]) * 1000
    print(f"solved {len(seconds)} of {arguments.scenes} ({len(seconds) / arguments.scenes:.1%})")
    print(f"planning took {median:.0f} ms at the median and {high:.0f} ms at the 95th percentile")
    print(f"the simulated arm touched an obstacle in {len(touched)} scenes")


if __name__ == "__main__":
    main()
