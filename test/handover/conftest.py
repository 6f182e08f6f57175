import pytest

from cvae_dmp_planner.handover import TrainingOptions, synthetic_handovers, train_handover


@pytest.fixture(scope="session")
def held_out():
    return synthetic_handovers(8, seed=5)


@pytest.fixture(scope="session")
def train_briefly(held_out):
    return lambda handovers=held_out, seed=0, **options: train_handover(
        handovers, seed, TrainingOptions(steps=2, **options)
    )


@pytest.fixture(scope="session")
def write_handover():
    def write(path, handover, header="t,human_x,human_y,human_z,robot_x,robot_y,robot_z", scale=1, origin=0):
        rows = zip(
            handover.times + origin, *(scale * handover.hand.T), *(scale * handover.robot.T), strict=True
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join([header, *(",".join(repr(float(x)) for x in row) for row in rows)]))
        return path

    return write
