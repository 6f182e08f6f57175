"""Reads an arm's link poses, joint limits and collision shapes from its URDF."""

import os
import sys
from collections.abc import Iterable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.frames import BASE_FRAME
from cvae_dmp_planner.errors import ConfigurationError
from cvae_dmp_planner.robot.kinematics import Kinematics
from cvae_dmp_planner.robot.poses import compute_box_corners, pose_from_rpy, pose_matrix, transform_points

FLANGE_LINK = "tool0"
ZERO_INERTIA = (
    '<inertial><mass value="0"/><inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/></inertial>'
)


class LinkPose(NamedTuple):
    """The number of arm joints before a link, and its pose (4, 4) in base_link."""

    frame_index: int
    pose: Array


class LinkShape(NamedTuple):
    """A convex collision shape: `vertices` (n, 3) in m, in a frame of `Kinematics.compute_frames`."""

    name: str
    frame_index: int
    vertices: Array


class Urdf:
    """The tree below base_link in the URDF at `uri`, which is a path or a file:// or package:// URI."""

    def __init__(self, uri: str, joint_names: Sequence[str]) -> None:
        self.path, self._joint_names = _resolve_uri(uri, Path()), joint_names
        try:
            self._root = ElementTree.parse(self.path).getroot()
        except ElementTree.ParseError as error:
            raise ConfigurationError(f"urdf {self.path} is not XML: {error}") from None
        self.name = self._root.get("name", "arm")
        self._joints = {joint.get("name"): joint for joint in self._root.findall("joint")}
        self._links = self.compute_link_poses(np.zeros(len(joint_names)))
        known = self._joints.keys() | self._links.keys()
        if missing := [name for name in (*joint_names, FLANGE_LINK) if name not in known]:
            raise ConfigurationError(
                f"urdf {self.path} has no {', '.join(missing)} below base_link; expand a xacro file first"
            )
        self.joint_child_links = [_get_attribute(self._joints[name], "child", "link") for name in joint_names]
        self.min_positions, self.max_positions, self.max_velocities, self.max_efforts = (
            np.array([_parse_numbers(self._joints[name], "limit", key, default)[0] for name in joint_names])
            for key, default in (("lower", "-inf"), ("upper", "inf"), ("velocity", "inf"), ("effort", "100"))
        )

    def compute_link_poses(self, joints: Array) -> dict[str, LinkPose]:
        """Return the pose of every link below base_link for joint positions (joints,) in rad."""
        links, queue = {BASE_FRAME: LinkPose(0, np.eye(4))}, [BASE_FRAME]
        for parent in queue:
            for name, joint in self._joints.items():
                child = _get_attribute(joint, "child", "link")
                if _get_attribute(joint, "parent", "link") != parent or child in links:
                    continue
                frame_index, pose = links[parent].frame_index, links[parent].pose @ _parse_origin(joint)
                if name in self._joint_names:
                    frame_index = self._joint_names.index(name) + 1
                    axis = _parse_numbers(joint, "axis", "xyz", "1 0 0")
                    pose = pose @ pose_matrix(
                        np.zeros(3), Rotation.from_rotvec(joints[frame_index - 1] * axis).as_quat()
                    )
                links[child] = LinkPose(frame_index, pose)
                queue.append(child)
        return links

    def load_link_shapes(self, nominal: Kinematics) -> list[LinkShape]:
        """Return the collision shapes of all links, in the frames of the `nominal` kinematics."""
        frames = nominal.compute_frames(np.zeros((1, len(self._joint_names))))[:, 0]
        shapes = []
        for link in self._root.findall("link"):
            name = link.get("name", "")
            for collision in link.findall("collision") if name in self._links else []:
                frame_index, pose = self._links[name]
                to_frame = np.linalg.solve(frames[frame_index], pose @ _parse_origin(collision))
                shapes.append(
                    LinkShape(name, frame_index, transform_points(to_frame, self._load_vertices(collision)))
                )
        covered = {shape.frame_index for shape in shapes}
        if missing := [name for index, name in enumerate(self._joint_names, 1) if index not in covered]:
            raise ConfigurationError(f"urdf {self.path} has no collision shape after {', '.join(missing)}")
        return shapes

    def serialize(self, extra_elements: Iterable[Element], include_visuals: bool) -> str:
        """Return the tree below base_link and `extra_elements` as URDF text with absolute mesh paths."""
        robot = Element("robot", name=self.name.lower())
        robot.extend(self._root.findall("material"))
        robot.extend(deepcopy(link) for link in self._root.findall("link") if link.get("name") in self._links)
        robot.extend(
            joint for joint in self._joints.values() if _get_attribute(joint, "parent", "link") in self._links
        )
        robot.extend(extra_elements)
        for link in robot.findall("link"):
            for visual in [] if include_visuals else link.findall("visual"):
                link.remove(visual)
            if link.find("inertial") is None:  # PyBullet's default is 1 kg
                link.append(ElementTree.fromstring(ZERO_INERTIA))
        for mesh in robot.iter("mesh"):
            mesh.set("filename", f"file://{_resolve_uri(mesh.get('filename', ''), self.path.parent)}")
        return ElementTree.tostring(robot, encoding="unicode")

    def _load_vertices(self, collision: Element) -> Array:
        if filename := _get_attribute(collision, "geometry/mesh", "filename"):
            # Imported here, so that reading a recording's joint columns does not load PyBullet.
            from cvae_dmp_planner.robot.bullet_client import load_mesh_vertices

            vertices = load_mesh_vertices(_resolve_uri(filename, self.path.parent))
            return vertices * _parse_numbers(collision, "geometry/mesh", "scale", "1 1 1")
        if _get_attribute(collision, "geometry/box", "size"):
            return compute_box_corners(_parse_numbers(collision, "geometry/box", "size", ""))
        # A cylinder or a sphere is checked as its bounding box.
        width = 2 * _parse_numbers(collision, "geometry/*", "radius", "0")[0]
        return compute_box_corners(
            [width, width, _parse_numbers(collision, "geometry/*", "length", str(width))[0]]
        )


def _resolve_uri(uri: str, directory: Path) -> Path:
    candidates = [directory / Path(uri.removeprefix("file://")).expanduser()]
    if uri.startswith("package://"):
        prefixes = [*map(Path, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))]
        prefixes += [Path(entry, "cmeel.prefix") for entry in sys.path]
        roots = [*directory.parents, *(prefix / "share" for prefix in prefixes)]
        candidates = [root / uri.removeprefix("package://") for root in roots]
    for candidate in candidates:
        if candidate.is_file():
            return candidate.absolute()
    remedy = (
        "; install example-robot-data with pip" if uri.startswith("package://example-robot-data/") else ""
    )
    raise ConfigurationError(f"cannot find {uri}, which the robot's description needs{remedy}")


def _get_attribute(element: Element, child: str, key: str) -> str:
    found = element.find(child)
    return "" if found is None else found.get(key, "")


def _parse_numbers(element: Element, child: str, key: str, default: str) -> Array:
    text = _get_attribute(element, child, key) or default
    try:
        return np.array(text.split(), dtype=float)
    except ValueError:
        raise ConfigurationError(
            f"the urdf has {key}={text!r} for a number; expand a xacro file first"
        ) from None


def _parse_origin(element: Element) -> Array:
    return pose_from_rpy(
        _parse_numbers(element, "origin", "xyz", "0 0 0"), _parse_numbers(element, "origin", "rpy", "0 0 0")
    )
