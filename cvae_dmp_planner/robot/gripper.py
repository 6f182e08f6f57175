"""The `Gripper` protocol, and the model of a Robotiq 2F-85."""

from dataclasses import dataclass
from typing import Protocol, override
from xml.etree import ElementTree

import numpy as np

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.robot.poses import compute_box_corners
from cvae_dmp_planner.robot.urdf import FLANGE_LINK

TOOL_LINK = "fingertips"

# The Robotiq 2F-85, in m.
STROKE = 0.085
SPEED = 0.15 / STROKE  # strokes/s
FINGER_SIZE = np.array([0.022, 0.012, 0.06])
PALM_SIZE = np.array([0.04, 0.125, 0.03])
BODY_WIDTH = 0.075
CLOSED_EXTENSION = 0.0139  # the linkage advances the pads as they close: 162.8 mm tall, against 148.9 mm open
OPEN_WIDTH = 0.149  # across the knuckles, which are wider than the open pads


class Gripper(Protocol):
    """A parallel gripper that opens along the tool's y axis. An opening runs from 0 (closed) to 1 (open)."""

    @property
    def stroke(self) -> float:
        """The distance in m between the open pads."""

    @property
    def speed(self) -> float:
        """The simulated speed in strokes per second."""

    @property
    def force(self) -> float:
        """The simulated grip force in N."""

    @property
    def finger_joints(self) -> tuple[str, str]:
        """The names of the two prismatic joints, each of which travels half the stroke."""

    def compute_collision_shapes(self) -> list[Array]:
        """Return vertices (n, 3) in the tool frame of convex shapes that contain the gripper at every opening."""

    def compute_part_shapes(self) -> tuple[list[Array], Array, Array]:
        """Return vertices in the tool frame: the fixed parts, the closed finger at +y, and its tip's extension."""

    def compute_fingertip_points(self, openings: Array) -> Array:
        """Return the corners (n, 8, 3) of both fingertips in the tool frame, at `openings` (n,)."""
        finger = self.compute_part_shapes()[1]
        left = (
            finger[finger[:, 2] == finger[:, 2].max()] + np.outer(openings, [0, self.stroke / 2, 0])[:, None]
        )
        return np.concatenate([left, left * [1, -1, 1]], axis=1)

    def build_urdf_elements(self) -> list[ElementTree.Element]:
        """Return the links and joints to attach to the flange, including the link `TOOL_LINK`."""


@dataclass(frozen=True)
class Robotiq2F85(Gripper):
    """`length` is in m from the flange to the open fingertips, and `yaw` in rad about the flange's z axis.

    The simulated pads slide, because a simulated linkage separates under load.
    """

    length: float
    yaw: float

    stroke = STROKE
    speed = SPEED
    force = 40.0
    finger_joints = ("left_finger_joint", "right_finger_joint")

    @override
    def compute_part_shapes(self) -> tuple[list[Array], Array, Array]:
        width, thickness, finger_length = FINGER_SIZE
        body = compute_box_corners(
            [BODY_WIDTH, BODY_WIDTH, self.length - finger_length], [0, 0, -(self.length + finger_length) / 2]
        )
        knuckles = compute_box_corners(
            [PALM_SIZE[0], OPEN_WIDTH, PALM_SIZE[2]], [0, 0, -finger_length - PALM_SIZE[2] / 2]
        )
        finger = compute_box_corners(FINGER_SIZE, [0, thickness / 2, -finger_length / 2])
        tip = compute_box_corners(
            [width, thickness, CLOSED_EXTENSION], [0, thickness / 2, CLOSED_EXTENSION / 2]
        )
        return [body, knuckles], finger, tip

    @override
    def compute_collision_shapes(self) -> list[Array]:
        width, thickness, finger_length = FINGER_SIZE
        body, knuckles = self.compute_part_shapes()[0]
        pads = compute_box_corners(
            [width, STROKE + 2 * thickness, finger_length + CLOSED_EXTENSION],
            [0, 0, (CLOSED_EXTENSION - finger_length) / 2],
        )
        return [body, np.vstack([knuckles, pads])]

    @override
    def build_urdf_elements(self) -> list[ElementTree.Element]:
        thickness, finger_length = FINGER_SIZE[1:]
        body_length = self.length - finger_length - PALM_SIZE[2]
        body = _format_shape(
            f'<cylinder radius="{BODY_WIDTH / 2}" length="{body_length}"/>', 0, body_length / 2, 0.15
        )
        palm = _format_shape(_format_box(PALM_SIZE), 0, body_length + PALM_SIZE[2] / 2, 0.15)
        text = f"""
        <link name="gripper">{body}{palm}{_format_inertial(0.725, 1e-3, self.length / 3)}</link>
        <joint name="gripper_joint" type="fixed">
          <parent link="{FLANGE_LINK}"/><child link="gripper"/><origin rpy="0 0 {self.yaw}"/>
        </joint>
        <link name="{TOOL_LINK}"/>
        <joint name="{TOOL_LINK}_joint" type="fixed">
          <parent link="gripper"/><child link="{TOOL_LINK}"/><origin xyz="0 0 {self.length}"/>
        </joint>"""
        for joint, side in zip(self.finger_joints, (1, -1), strict=True):
            link = joint.removesuffix("_joint")
            pad = _format_shape(_format_box(FINGER_SIZE), side * thickness / 2, 0, 0.6)
            text += f"""
        <link name="{link}">{pad}{_format_inertial(0.1, 1e-4, 0)}</link>
        <joint name="{joint}" type="prismatic">
          <parent link="gripper"/><child link="{link}"/><origin xyz="0 0 {self.length - finger_length / 2}"/>
          <axis xyz="0 {side} 0"/>
          <limit lower="0" upper="{STROKE / 2}" effort="{self.force}" velocity="{SPEED * STROKE / 2}"/>
        </joint>"""
        return list(ElementTree.fromstring(f"<robot>{text}</robot>"))


def _format_box(size: Array) -> str:
    return '<box size="{} {} {}"/>'.format(*size)


def _format_shape(geometry: str, y: float, z: float, grey: float) -> str:
    shape = f'<origin xyz="0 {y} {z}"/><geometry>{geometry}</geometry>'
    material = f'<material name="grey_{grey}"><color rgba="{grey} {grey} {grey} 1"/></material>'
    return f"<visual>{shape}{material}</visual><collision>{shape}</collision>"


def _format_inertial(mass: float, inertia: float, z: float) -> str:
    tensor = f'ixx="{inertia}" iyy="{inertia}" izz="{inertia}" ixy="0" ixz="0" iyz="0"'
    return f'<inertial><origin xyz="0 0 {z}"/><mass value="{mass}"/><inertia {tensor}/></inertial>'
