from scipy.spatial.transform import Rotation

from cvae_dmp_planner.core.quaternions import multiply


def test_multiply_matches_scipy(rng):
    left, right = (Rotation.from_quat(rng.normal(size=(20, 4))) for _ in range(2))
    product = Rotation.from_quat(multiply(left.as_quat(), right.as_quat()))
    assert (product * (left * right).inv()).magnitude().max() < 1e-12
