"""Files written by earlier releases. Never regenerate them: add one beside them for each new format."""

from pathlib import Path

import numpy as np
import pytest

from cvae_dmp_planner import Planner
from cvae_dmp_planner.handover import HandoverPolicy


def test_skill_model_format_1_loads_completely(tmp_path):
    stored = Planner.load(Path(__file__).with_name("skills-1.safetensors"))
    stored.save(tmp_path / "again.safetensors")
    for planner in (stored, Planner.load(tmp_path / "again.safetensors")):
        assert {task: len(planner.demonstrations(task)) for task in planner.tasks} == {"arc": 2, "lift": 1}
        assert planner.demonstrations("lift")[0].positions.shape == (46, 3)
        lift = planner.generate("lift", objects={"cup": [0.4, -0.2, 0.05]}, steps=5)
        assert lift.positions[[2, 4]] == pytest.approx(
            np.array([[0.4, -0.2, 0.05], [0.4, -0.2, 0.2]]), abs=1e-4
        )
        assert lift.orientations[-1] == pytest.approx([np.cos(0.25), np.sin(0.25), 0, 0], abs=1e-4)
        assert (lift.gripper[0], lift.gripper[-1], lift.duration) == pytest.approx((1, 0, 3))
        assert planner.generate("arc", steps=3).positions[1] == pytest.approx([0.5, 0.3], abs=1e-4)
        assert planner.generate("arc", steps=3, seed=1).positions[1] == pytest.approx(
            [0.50157, -0.20029], abs=1e-4
        )


def test_handover_model_format_1_loads_completely():
    policy = HandoverPolicy.load(Path(__file__).with_name("handover-1.safetensors"))
    policy.reset()
    outputs = [policy.step(tick / 24, [tick / 100 - 0.3, 0, 0], [0.3, 0, 0], [0, 0, 0]) for tick in range(12)]
    assert policy.offset == pytest.approx([0.199876, -0.00146, 0.000516], abs=1e-5)
    assert outputs[-1] == pytest.approx([-2.183603, 0.498305, 0.541963], abs=1e-5)
