import pytest

from cvae_dmp_planner.errors import ConfigurationError
from cvae_dmp_planner.nodes.bringup.node_group import resolve_config
from cvae_dmp_planner.robot.robot_loader import build_robot
from cvae_dmp_planner.settings import load_settings, read_parameter_file


def test_parameter_file_overrides_only_its_keys(tmp_path):
    path = tmp_path / "cell.yaml"
    path.write_text(
        "\ufeff/**:\r\n  ros__parameters:\r\n    tool_offset: 1\r\n"
        "    obstacles: {wall: {size: [1, 1, 2], position: [0, 1, 1]}}\r\n",
        encoding="utf-8",
    )
    settings = load_settings(read_parameter_file(path))
    assert (settings.robot.tool_offset, settings.robot.collision_margin) == (1.0, 0.005)
    assert {name: box.size for name, box in settings.obstacles.items()} == {
        "table": (3.2, 3.2, 0.2),
        "wall": (1, 1, 2),
    }


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"max_velocity": 1}, "unknown parameter max_velocity; the nearest are max_velocities"),
        ({"obstacles.table.height": 1}, "obstacles.NAME.size"),
        ({"obstacles.wall.size": [1, 1, 1]}, "obstacles.wall.position is missing"),
        ({"max_velocities": [1, 1, 1]}, "max_velocities must be 6 numbers"),
        ({"max_velocities": [1, 1, 1, 1, 1, -1]}, "numbers above 0"),
        ({"collision_margin": float("nan")}, "collision_margin must be a number"),
        ({"headless": "yes"}, "true or false"),
    ],
)
def test_invalid_parameter_error_names_parameter(overrides, cause):
    with pytest.raises(ConfigurationError, match=cause):
        build_robot(load_settings(overrides).robot)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("tool_offset: 0.2", "ros__parameters"), ("a: [", "not YAML"), ("", "ros__parameters")],
)
def test_malformed_parameter_file_is_rejected(tmp_path, text, cause):
    (tmp_path / "cell.yaml").write_text(text)
    with pytest.raises(ConfigurationError, match=cause):
        read_parameter_file(tmp_path / "cell.yaml")


@pytest.mark.parametrize("node", ["ur10", "executor", "/**/planner"])
def test_node_specific_parameters_are_rejected(tmp_path, node):
    (tmp_path / "cell.yaml").write_text(f"{node}: {{ros__parameters: {{max_tool_speed: 0.05}}}}")
    with pytest.raises(ConfigurationError, match="put them all under"):
        resolve_config(tmp_path / "cell.yaml")
