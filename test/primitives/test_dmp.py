import numpy as np
from scipy.integrate import solve_ivp

from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.primitives import dmp


def test_rollout_solves_differential_equation(rng):
    weights, start, goal = rng.normal(0, 100, (dmp.BASIS_COUNT, 1)), np.array([0.3]), np.array([-0.4])

    def compute_derivative(time, state):
        force = (dmp.evaluate_basis(np.array([time])) @ weights).item()
        return state[1], dmp.ALPHA * (dmp.BETA * (goal[0] - state[0]) - state[1]) + force

    integrated = solve_ivp(
        compute_derivative, (0, 1), [start[0], 0], t_eval=dmp.GRID, rtol=1e-8, atol=1e-10
    ).y[0]
    np.testing.assert_allclose(dmp.compute_rollout(weights, start, goal)[:, 0], integrated, atol=1e-4)


def test_fitted_weights_reproduce_shape():
    progress = evaluate_minimum_jerk(dmp.GRID)
    shape = np.c_[progress, np.sin(5 * progress)]
    np.testing.assert_allclose(
        dmp.compute_rollout(dmp.fit_weights(shape), shape[0], shape[-1]), shape, atol=5e-3
    )
