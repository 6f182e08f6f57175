from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cvae_dmp_planner import Demonstration, read_csv, train
from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.evaluation.task_trials import SimulatedCell


@pytest.fixture(scope="session")
def other_tasks():
    progress = evaluate_minimum_jerk(np.linspace(0, 1, 150))[:, None]
    line = [0.55, 0.0, 0.4] + progress * [0.1, 0.2, -0.1]
    twist = Rotation.from_rotvec(progress * [0, 0, 3.6]) * Rotation.from_quat([1, 0, 0, 0])
    return train(
        {
            "pick_and_place": read_csv(
                Path(__file__).parents[2] / "examples/demonstrations/pick_and_place.csv"
            ),
            "line": Demonstration(line),
            "flat": Demonstration(line[:, :2]),
            "twist": Demonstration(line, orientations=twist.as_quat()),
        }
    )


@pytest.fixture
def other_cell(other_tasks):
    return SimulatedCell(other_tasks)
