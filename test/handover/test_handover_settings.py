import pytest

from cvae_dmp_planner.errors import ConfigurationError
from cvae_dmp_planner.handover.handover_settings import HandoverSettings
from cvae_dmp_planner.settings import load_settings


@pytest.mark.parametrize(
    ("name", "value", "wrong_unit"),
    [
        ("handover_origin", [1050.0, 0.0, 600.0], "millimetres"),
        ("handover_yaw", 180.0, "degrees"),
        ("handover_yaw", -90.0, "degrees"),
        ("handover_workspace_min", [-350.0, -450.0, 0.0], "millimetres"),
        ("handover_workspace_max", [1000.0, 450.0, 750.0], "millimetres"),
        ("handover_max_speed", 250.0, "millimetres per second"),
        ("handover_max_acceleration", 1000.0, "millimetres per second squared"),
        ("handover_min_distance", 100.0, "millimetres"),
        ("handover_timeout", 250.0, "milliseconds"),
        ("handover_max_hand_speed", 3000.0, "millimetres per second"),
    ],
)
def test_value_in_the_wrong_unit_is_rejected_with_a_hint(name, value, wrong_unit):
    with pytest.raises(ConfigurationError, match=f"parameter {name} must be .*is it in {wrong_unit} instead"):
        load_settings({name: value}).get_section(HandoverSettings)
