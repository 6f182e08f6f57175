"""Reads ROS parameter files, and prepares them for ROS's own parser."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from cvae_dmp_planner.errors import ConfigurationError

_FLOAT_TAG, _INT_TAG, _MERGE_TAG = (f"tag:yaml.org,2002:{name}" for name in ("float", "int", "merge"))
MAX_DEPTH, MAX_VALUES = 20, 100_000


class _ParameterLoader(yaml.SafeLoader):
    """YAML 1.1 parses 5e-3 as a string, whereas ROS parses it as a number."""


_ParameterLoader.add_implicit_resolver(
    _FLOAT_TAG, re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$|^[-+]\.\d+$"), list("-+.0123456789")
)


def read_parameter_file(path: Path) -> dict[str, Any]:
    """Return the parameters under `/**`, keyed by dotted names such as `objects.can.mass`."""
    try:
        with _translate_yaml_errors(path):
            root = _compose_checked(path)
            nodes: Any = root and _ParameterLoader("").construct_document(root)
        # ROS silently drops parameters under a key that matches no node, including limits and obstacles.
        if other_keys := nodes.keys() - {"/**"}:
            raise ConfigurationError(
                f"{path} has parameters under {other_keys.pop()!r}, which would not reach every node; "
                "put them all under '/**:', 'ros__parameters:'"
            )
        if misplaced := nodes["/**"].keys() - {"ros__parameters"}:
            raise ConfigurationError(f"{path}: {misplaced.pop()!r} must be indented under 'ros__parameters:'")
        return _flatten_keys(nodes["/**"]["ros__parameters"])
    except (AttributeError, KeyError, TypeError):
        raise ConfigurationError(
            f"{path} must hold its parameters under '/**:', 'ros__parameters:'"
        ) from None


def normalize_parameter_file(path: Path) -> str | None:
    """Check any parameter file, and return its text as ROS accepts it; None if it needs no change.

    ROS refuses a list that mixes integers and floats, such as [0.05, 2, 1].
    """
    with _translate_yaml_errors(path):
        root, is_changed = _compose_checked(path), False
        for _, node in _walk_values(root) if root else ():
            if isinstance(node, yaml.SequenceNode) and {item.tag for item in node.value} == {
                _INT_TAG,
                _FLOAT_TAG,
            }:
                numbers = _ParameterLoader("").construct_sequence(node)
                node.value = [yaml.SafeDumper(None).represent_float(float(number)) for number in numbers]  # type: ignore[arg-type]
                is_changed = True
        return yaml.serialize(root, allow_unicode=True) if is_changed else None


@contextmanager
def _translate_yaml_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (yaml.YAMLError, RecursionError) as error:
        raise ConfigurationError(f"{path} is not YAML: {error}") from None


def _compose_checked(path: Path) -> Any:
    """Parse the file. Both parsers keep only the last of repeated keys, which would drop a limit or an obstacle."""
    root, lines = yaml.compose(path.read_bytes(), _ParameterLoader), dict[str, int]()
    for count, (name, node) in enumerate(_walk_values(root) if root else ()):
        line, short_name = node.start_mark.line + 1, name.partition("ros__parameters.")[2] or name
        if count > MAX_VALUES or name.count(".") > MAX_DEPTH:
            raise ConfigurationError(f"{path} has over {MAX_VALUES:,} values or {MAX_DEPTH} levels")
        is_mapping = isinstance(node, yaml.MappingNode)
        if is_mapping and not node.value and short_name != name and "." in short_name:
            raise ConfigurationError(
                f"{path}, line {line}: {short_name} is empty; give its values, or delete it"
            )
        if name in lines and not is_mapping:
            raise ConfigurationError(f"{path} sets {short_name} twice, on lines {lines[name]} and {line}")
        lines[name] = line
        keys = set()
        for key, _ in node.value if is_mapping else ():
            if str(key.value) in keys:
                raise ConfigurationError(
                    f"{path}, line {key.start_mark.line + 1}: the key {key.value!r} is repeated; "
                    "rename one, or merge them"
                )
            keys.add(str(key.value))
    return root


def _walk_values(node: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    yield name, node
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if key.tag != _MERGE_TAG:
                yield from _walk_values(value, f"{name}.{key.value}".removeprefix("."))


def _flatten_keys(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        name = f"{prefix}{key}"
        flat |= _flatten_keys(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat
