import pytest

from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.nodes.bringup.systems import HANDOVER, SIMULATION, TELEOP, UR10


def resolve_system(system, **values):
    defaults = {option.name: next(iter(option.choices), "") for option in system.options}
    return system.resolve(defaults | values)


@pytest.mark.parametrize(
    ("system", "values", "expected"),
    [
        (SIMULATION, {}, ("executor", "planner")),
        (UR10, {"no_planner": True}, ("ur10",)),
        (TELEOP, {"device": "joystick", "dry_run": True}, ("ur10", "planner", "recorder", "teleop")),
        (TELEOP, {"device": "joystick", "attach": True}, ("recorder", "teleop")),
        (HANDOVER, {}, ("executor", "handover", "replayed_hand")),
        (HANDOVER, {"robot_ip": "127.0.0.1"}, ("ur10", "handover")),
    ],
)
def test_options_select_nodes(system, values, expected):
    node_set = resolve_system(system, **values)
    assert (node_set.nodes, "real_cell" in node_set.parameters) == (expected, "ur10" in expected)


def test_real_arm_rejects_replayed_hand():
    with pytest.raises(InvalidRequestError, match="replay cannot be combined with robot_ip"):
        resolve_system(HANDOVER, robot_ip="127.0.0.1", replay="recordings")


def test_unset_options_set_no_parameter_and_paths_are_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert resolve_system(SIMULATION, model="skills.safetensors").parameters == {
        "model": str(tmp_path / "skills.safetensors")
    }
