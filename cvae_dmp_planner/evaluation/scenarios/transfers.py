"""Kitting, pouring and shelving: tasks that carry an object."""

from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.collision.shapes import Box
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.waypoint import Waypoint
from cvae_dmp_planner.evaluation.scenarios.scenario import NEIGHBOURS, Layout, Scenario, Table
from cvae_dmp_planner.evaluation.scenarios.scripting import FORWARD, Script
from cvae_dmp_planner.robot.poses import pose_matrix, quaternion_of

# Sizes and positions are in m.
X, UP = np.array([1.0, 0.0, 0.0]), np.array([0.0, 0.0, 1.0])
KIT, CAN_HEIGHT = ("can_a", "can_b", "can_c"), NEIGHBOURS["can"][0][2]
TRAY_SIZE, SLOT_SPACING = (0.16, 0.36, 0.02), 0.11
BOTTLE_SIZE, CUP_SIZE, SHELF_SIZE = (0.05, 0.05, 0.18), (0.08, 0.08, 0.09), (0.3, 0.6, 0.02)
GRASP_OFFSET = np.array([0.015, 0.0, 0.03])  # from the bottle's centre
SHELF_CLEARANCE = 0.4
ON_SHELF = np.array([-0.05, 0.0, (SHELF_SIZE[2] + BOTTLE_SIZE[2]) / 2])


def build_kitting() -> Scenario:
    """One demonstrated transfer, run for three cans that stand among others, into the slots of a tray."""
    can, slot = np.array([0.7, 0.2, CAN_HEIGHT / 2]), np.array([0.6, -0.3, TRAY_SIZE[2] + CAN_HEIGHT / 2])
    script = Script()
    for position, opening in ((can, 0.0), (slot, 1.0)):
        script.move_to(1.6, position + 0.14 * UP).move_to(1.0, position).pause(0.7, opening).pause(0.2)
        script.move_to(1.0, position + 0.14 * UP)
    objects = {"tray": (TRAY_SIZE, 0.0)} | dict.fromkeys(KIT, NEIGHBOURS["can"])
    return Scenario(objects, script.build_demonstration({"can": can, "slot": slot}), _sample_kitting_layout)


def _sample_kitting_layout(rng: np.random.Generator) -> Layout:
    table = Table(rng)
    tray = table.sample_pose(TRAY_SIZE[2] / 2, 0.22, (0.55, 0.85), max_bearing=np.pi)
    poses = {"tray": tray} | {name: table.sample_pose(CAN_HEIGHT / 2, 0.07, max_bearing=0.6) for name in KIT}
    height = (TRAY_SIZE[2] + CAN_HEIGHT) / 2
    slots = {name: tray @ pose_matrix([0, (i - 1) * SLOT_SPACING, height]) for i, name in enumerate(KIT)}
    poses |= {
        name: table.sample_pose(size[2] / 2, 0.07, max_bearing=0.6) for name, (size, _) in NEIGHBOURS.items()
    }
    return Layout(
        poses,
        [{"can": name, "slot": Waypoint(slot[:3, 3], quaternion_of(slot))} for name, slot in slots.items()],
        [(name, other) for name in KIT for other in ("fingers", "tray")],
        slots,
    )


def build_pouring() -> Scenario:
    """A side grasp of a bottle, a tilt of 110 degrees over a cup, and the return of the bottle."""
    bottle, cup = np.array([0.8, 0.25, BOTTLE_SIZE[2] / 2]), np.array([0.8, -0.2, CUP_SIZE[2] / 2])
    grasp, pour = bottle + GRASP_OFFSET, cup + np.array([0.015, 0.07, 0.17])
    script = _script_side_grasp(grasp).move_to(2.0, pour + 0.08 * UP).move_to(0.8, pour).mark_work()
    script.move_to(2.0, pour, Rotation.from_euler("x", np.radians(110)) * FORWARD).pause(1.0)
    script.move_to(2.0, pour, FORWARD).mark_work().move_to(0.8, pour + 0.08 * UP)
    script.move_to(2.0, grasp + 0.14 * UP).move_to(1.0, grasp + 0.001 * UP).pause(0.7, 1.0).pause(
        0.2
    ).move_to(1.0, grasp - 0.1 * X)
    return Scenario(
        {"bottle": (BOTTLE_SIZE, 0.2), "cup": (CUP_SIZE, 0.1)},
        script.build_demonstration({"bottle": bottle, "cup": cup}),
        partial(_sample_pouring_layout, pose_matrix(-cup) @ script.get_work_poses()),
    )


def _sample_pouring_layout(work_poses: Array, rng: np.random.Generator) -> Layout:
    table = Table(rng)
    poses = {"bottle": _sample_side_grasp_pose(table, BOTTLE_SIZE[2] / 2)}
    poses["cup"] = _sample_side_grasp_pose(table, CUP_SIZE[2] / 2)
    requests: list[dict[str, Waypoint | str]] = [{"bottle": "bottle", "cup": "cup"}]
    contacts = [("bottle", "fingers")]
    return Layout(poses | table.sample_neighbours(), requests, contacts, work_poses=poses["cup"] @ work_poses)


def build_shelving() -> Scenario:
    """A side grasp of a bottle, which goes sideways into a compartment, beside a can."""
    bottle, shelf = np.array([0.8, 0.3, BOTTLE_SIZE[2] / 2]), np.array([0.95, -0.3, 0.3])
    release = shelf + ON_SHELF + GRASP_OFFSET
    script = _script_side_grasp(bottle + GRASP_OFFSET).move_to(2.0, release - 0.2 * X + 0.02 * UP)
    script.move_to(1.4, release + 0.02 * UP).move_to(0.5, release).pause(0.7, 1.0).pause(0.2)
    script.move_to(1.2, release - 0.2 * X)
    return Scenario(
        {"bottle": (BOTTLE_SIZE, 0.2), "shelf": (SHELF_SIZE, 0.0)},
        script.build_demonstration({"bottle": bottle, "shelf": shelf}),
        _sample_shelving_layout,
    )


def _sample_shelving_layout(rng: np.random.Generator) -> Layout:
    table, (depth, width, thickness) = Table(rng), SHELF_SIZE
    # It stands beside the arm, whose tool is in front at home.
    shelf = table.sample_pose(rng.uniform(0.15, 0.55), 0.42, (0.95, 1.1), max_bearing=2.5, max_yaw=0.5)
    middle = SHELF_CLEARANCE / 2 + thickness
    walls = {
        "shelf_top": ([depth, width, thickness], [0, 0, 2 * middle]),
        "shelf_back": ([thickness, width, SHELF_CLEARANCE], [depth / 2, 0, middle]),
        "shelf_left": ([depth, thickness, SHELF_CLEARANCE], [0, width / 2, middle]),
        "shelf_right": ([depth, thickness, SHELF_CLEARANCE], [0, -width / 2, middle]),
    }
    poses = {
        "shelf": shelf,
        "bottle": _sample_side_grasp_pose(table, BOTTLE_SIZE[2] / 2),
        **table.sample_neighbours(),
    }
    poses["can"] = shelf @ pose_matrix([-0.05, rng.choice([-0.13, 0.13]), (thickness + CAN_HEIGHT) / 2])
    return Layout(
        poses,
        [{"bottle": "bottle", "shelf": "shelf"}],
        [("bottle", "fingers"), ("bottle", "shelf")],
        {"bottle": shelf @ pose_matrix(ON_SHELF)},
        obstacles={name: Box.from_pose(size, shelf @ pose_matrix(at)) for name, (size, at) in walls.items()},
    )


def _script_side_grasp(grasp: Array) -> Script:
    script = Script().move_to(2.5, grasp - 0.1 * X, FORWARD).move_to(1.0, grasp).pause(0.7, 0.0).pause(0.2)
    return script.move_to(1.0, grasp + 0.14 * UP)


def _sample_side_grasp_pose(table: Table, height: float) -> Array:
    """The tool comes from within 50 degrees of the base's direction, and its wrist needs room there."""
    pose = table.sample_pose(height, 0.22, (0.75, 1.0), max_yaw=np.radians(50))
    table.reserve_circle(pose, -0.3, 0.25)
    return pose
