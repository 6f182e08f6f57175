import runpy
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("name", "expected_output"),
    [
        ("first_motion", "ends at [0.6, -0.2, 0.05]"),
        ("pose_and_gripper", "jumps by 0.0\n"),
        ("two_routes", "on the left, at x = -0."),
    ],
)
def test_example_prints_expected_output(name, expected_output, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))
    assert expected_output in capsys.readouterr().out
