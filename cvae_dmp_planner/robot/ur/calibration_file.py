"""Reads a factory calibration: the YAML file of `ur_calibration`, or the controller's calibration.conf."""

import configparser
import math
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import ConfigurationError
from cvae_dmp_planner.robot.poses import compute_rotation_angle, pose_from_rpy
from cvae_dmp_planner.robot.ur.calibration import CalibratedKinematics
from cvae_dmp_planner.robot.ur.ur_kinematics import UrKinematics

JOINTS = ("shoulder", "upper_arm", "forearm", "wrist_1", "wrist_2", "wrist_3")
COORDINATES = ("x", "y", "z", "roll", "pitch", "yaw")
DELTAS = ("delta_theta", "delta_d", "delta_a", "delta_alpha")
TWISTS = np.array([1, 0, 0, 1, -1, 0]) * np.pi / 2
MAX_SIZE = 1_000_000  # bytes
MAX_SHIFT, MAX_ROTATION = 0.02, 0.05  # m and rad by which a calibration may move the flange


def read_calibration(name: str, nominal: UrKinematics) -> CalibratedKinematics:
    """Apply the calibration file `name` to `nominal`, or raise a ConfigurationError that names the cause."""
    path = Path(name).expanduser()
    try:
        with path.open("rb") as file:
            content = file.read(MAX_SIZE + 1)
        if len(content) > MAX_SIZE:
            raise ValueError(f"it is larger than {MAX_SIZE:,} bytes")
        is_conf = path.suffix.lower() == ".conf"
        calibrated = CalibratedKinematics.from_axes(
            nominal, *(_parse_conf(content, nominal) if is_conf else _parse_yaml(content))
        )
        _check_deviation(calibrated, nominal)
    except (OSError, ValueError, yaml.YAMLError, configparser.Error) as error:
        raise ConfigurationError(f"cannot use the calibration {path}: {error}") from None
    return calibrated


def _parse_yaml(content: bytes) -> tuple[Array, Array]:
    try:
        tree = yaml.compose(content)  # values stay text, because YAML 1.1 parses 1e-05 as a string
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    origins = np.array(
        [[_get_yaml_number(tree, "kinematics", j, key) for key in COORDINATES] for j in JOINTS]
    )
    axes = np.array(list(accumulate(pose_from_rpy(origins[:, :3], origins[:, 3:]), np.matmul)))
    return axes, axes[-1]


def _get_yaml_number(tree: Any, *keys: str) -> float:
    for depth, key in enumerate(keys, start=1):
        entries = tree.value if isinstance(tree, yaml.MappingNode) else []
        found, name = [value for key_node, value in entries if key_node.value == key], ".".join(keys[:depth])
        if len(found) > 1:
            raise ValueError(f"it has {name} twice")
        if not found:
            raise ValueError(f"it has no {name}; give ur_calibration's file, or a .conf file")
        tree = found[0]
    return _parse_number(tree.value, name)


def _parse_conf(content: bytes, nominal: UrKinematics) -> tuple[Array, Array]:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes="#")
    parser.read_file(content.decode("utf-8-sig").splitlines(), "calibration.conf")
    theta, d, a, alpha = (_parse_joint_values(parser.get("mounting", key), key) for key in DELTAS)
    d += [nominal.d1, 0, 0, nominal.d4, nominal.d5, nominal.d6]
    a += [0, nominal.a2, nominal.a3, 0, 0, 0]
    links = pose_from_rpy(
        np.column_stack([a * np.cos(theta), a * np.sin(theta), d]),
        np.column_stack([TWISTS + alpha, np.zeros(6), theta]),
    )
    frames = np.array(list(accumulate(links, np.matmul, initial=np.eye(4))))
    return frames[:6], frames[6]


def _parse_joint_values(text: str, name: str) -> Array:
    values = text.strip("[] ").split(",")
    if len(values) != 6:
        raise ValueError(f"{name} has {len(values)} values, not 6")
    return np.array([_parse_number(value, name) for value in values])


def _parse_number(text: Any, name: str) -> float:
    try:
        if abs(value := float(text)) < 1e6:
            return value
    except (TypeError, ValueError):
        pass
    quoted = repr(text[:40]) if isinstance(text, str) else "not one value"
    raise ValueError(f"{name} is {quoted}; it must be a number in m or rad, with a decimal point")


def _check_deviation(calibrated: UrKinematics, nominal: UrKinematics) -> None:
    joints = np.random.default_rng(0).uniform(-math.pi, math.pi, (50, 6))
    nominal_poses, calibrated_poses = (
        nominal.compute_tool_poses(joints),
        calibrated.compute_tool_poses(joints),
    )
    shift, rotation = (
        np.linalg.norm((nominal_poses - calibrated_poses)[:, :3, 3], axis=1).max(),
        compute_rotation_angle(nominal_poses, calibrated_poses).max(),
    )
    if not (shift < MAX_SHIFT and rotation < MAX_ROTATION):
        raise ValueError(
            f"it moves the tool by up to {shift * 1000:.0f} mm and {math.degrees(rotation):.0f} degrees, "
            "so it is of another model than the parameter urdf describes"
        )
