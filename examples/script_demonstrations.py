"""Make the bundled demonstrations: a script works the stick of the simulated arm as an operator would.

It aims roughly, pauses, corrects, and its hand trembles. Run it from the root of the checkout:

    python examples/script_demonstrations.py
"""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from cvae_dmp_planner import Demonstration, Waypoint, write_csv
from cvae_dmp_planner.execution.offline import OfflineExecutor
from cvae_dmp_planner.robot import gripper
from cvae_dmp_planner.robot.poses import pose_matrix, quaternion_of
from cvae_dmp_planner.settings import load_settings

FULL_STICK = 0.3  # m/s
REACTION = 0.08  # s that the hand lags the eye
TICKS_PER_SAMPLE = 3
CAN_LENGTH, _, CAN_HEIGHT = load_settings().objects["can"].size
UP, FORWARD = np.array([0.0, 0.0, 1.0]), np.array([1.0, 0.0, 0.0])


class Operator:
    def __init__(self, seed):
        self.arm = OfflineExecutor()
        self.random = np.random.default_rng(seed)
        self.stick, self.tremor, self.opening = np.zeros(3), np.zeros(3), 1.0
        self.objects = self.arm.simulation.object_poses()
        self.can = self.objects["can"][:3, 3]
        self.samples = []
        self.arm.on_tick = lambda: self.samples.append(
            (self.arm.time, self.arm.simulation.tool_pose(), self.opening)
        )
        self.pause(0.1)

    def tick(self, wanted_stick):
        self.stick += (wanted_stick - self.stick) * self.arm.period / REACTION
        self.arm.follow(np.append(FULL_STICK * self.stick, np.zeros(3)), self.opening)
        self.arm.tick()

    def steer(self, target, within=0.0001, stick=1.0, tremble=0.02):
        """Push the stick towards the target, less as it comes near."""
        while (distance := np.linalg.norm(error := target - self.arm.simulation.tool_pose()[:3, 3])) > within:
            self.tremor += 0.03 * (8 * self.random.standard_normal(3) - self.tremor)
            self.tick((error / distance + tremble * self.tremor) * min(stick, 14 * distance))

    def aim(self, target):
        """Stop a little short and to one side, look, then correct."""
        way = target - self.arm.simulation.tool_pose()[:3, 3]
        self.steer(target - 0.025 * way + self.random.normal(0, 0.002, 3), within=0.003)
        self.pause(0.25)
        self.steer(target, stick=0.3)

    def pause(self, seconds):
        for _ in range(round(seconds / self.arm.period)):
            self.tick(np.zeros(3))

    def set_gripper(self, opening):
        step = gripper.SPEED * self.arm.period
        while self.opening != opening:
            self.opening = float(np.clip(opening, self.opening - step, self.opening + step))
            self.tick(np.zeros(3))

    def demonstration(self):
        self.pause(0.3)
        times, poses, openings = map(np.array, zip(*self.samples[::TICKS_PER_SAMPLE], strict=True))
        objects = {
            name: Waypoint(pose[:3, 3].round(5), quaternion_of(pose).round(5))
            for name, pose in self.objects.items()
        }
        times = (times - times[0]).round(3)
        return Demonstration(
            poses[:, :3, 3].round(6), times, quaternion_of(poses).round(5), openings.round(4), objects
        )


def reach(operator):
    top = operator.can + UP * (CAN_HEIGHT / 2 + 0.001)
    operator.aim(top + 0.1 * UP)
    operator.set_gripper(0.0)
    operator.steer(top, within=0.00005, stick=0.5, tremble=0.005)


def push(operator):
    touching = operator.can * [1, 1, 0] + 0.035 * UP - FORWARD * (CAN_LENGTH + gripper.FINGER_SIZE[0]) / 2
    behind, pushed = touching - 0.03 * FORWARD, touching + 0.12 * FORWARD
    operator.aim(behind + 0.1 * UP)
    operator.set_gripper(0.35)
    operator.steer(behind, within=0.0005, stick=0.5, tremble=0.005)
    operator.pause(0.2)
    operator.steer(pushed, stick=0.25, tremble=0.003)
    operator.pause(0.2)
    operator.steer(pushed - 0.03 * FORWARD + 0.1 * UP, within=0.002, stick=0.5)


def grasp(operator):
    operator.aim(operator.can + 0.14 * UP)
    operator.steer(operator.can, stick=0.5, tremble=0.005)
    operator.pause(0.2)
    operator.set_gripper(0.0)
    operator.pause(0.3)
    operator.steer(operator.can + 0.12 * UP, within=0.002, stick=0.5, tremble=0.005)


def wipe(operator):
    """Three circles with the closed fingers, 2 cm above a spot on the table."""
    spot, radius, period = np.array([0.6, -0.3, 0.0]), 0.06, 2.5
    operator.objects = {"spot": pose_matrix(spot, Rotation.identity().as_quat())}
    first = spot + radius * FORWARD + 0.02 * UP
    operator.aim(first + 0.1 * UP)
    operator.set_gripper(0.0)
    operator.steer(first, within=0.0005, stick=0.5, tremble=0.005)
    operator.pause(0.2)
    for angle in np.arange(0, 6 * np.pi, 2 * np.pi * operator.arm.period / period):
        offset = radius * np.array([np.cos(angle), np.sin(angle), 0.0])
        error = spot + offset + 0.02 * UP - operator.arm.simulation.tool_pose()[:3, 3]
        operator.tick(2 * np.pi / period * np.cross(UP, offset) / FULL_STICK + 14 * error)
    operator.pause(0.3)
    operator.steer(first + 0.12 * UP, within=0.002, stick=0.5, tremble=0.005)


def pick_and_place(operator):
    place = np.array([0.6, -0.3, CAN_HEIGHT / 2])
    operator.objects["place"] = pose_matrix(place, Rotation.identity().as_quat())
    grasp(operator)
    operator.aim(place + 0.12 * UP)
    operator.steer(place + 0.0005 * UP, stick=0.4, tremble=0.005)
    operator.pause(0.2)
    operator.set_gripper(1.0)
    operator.pause(0.3)
    operator.steer(place + 0.14 * UP, within=0.002, stick=0.5, tremble=0.005)


if __name__ == "__main__":
    directories = {reach: "demonstrations", push: "demonstrations", grasp: "demonstrations"}
    for seed, (script, directory) in enumerate(
        (directories | {pick_and_place: "examples/demonstrations", wipe: "demonstrations"}).items()
    ):
        operator = Operator(seed)
        script(operator)
        path = Path(directory, f"{script.__name__}.csv")
        path.parent.mkdir(exist_ok=True)
        write_csv(operator.demonstration(), path)
        moved = operator.arm.simulation.object_poses()["can"][:3, 3] - operator.can
        print(f"{path}: {operator.arm.time:.1f} s, the can moved by {moved.round(4)} m")
