"""The movement-primitive libraries on PyPI behind one interface, through their public calls only.

Each takes a (STEPS, dimensions) demonstration and has `generate(start, goal)`.
"""

import logging

import numpy as np
import torch
from movement_primitives import dmp, dmp_fast, promp  # noqa: F401 (without dmp_fast it would run slowly)
from mp_pytorch.mp import MPFactory
from pydmps import DMPs_discrete

STEPS, BASIS_COUNT = 200, 50
PHASES = np.linspace(0, 1, STEPS)
INTERVAL = 1 / (STEPS - 1)

logging.disable(logging.WARNING)  # MP_PyTorch warns at every fit.


class Dmp:
    def __init__(self, demonstration, fastest=False, smooth_scaling=False):
        self.step = "euler-cython" if fastest else "rk4-cython"
        options = {"int_dt": INTERVAL} if fastest else {}
        self.primitive = dmp.DMP(
            demonstration.shape[1], 1.0, INTERVAL, BASIS_COUNT, smooth_scaling=smooth_scaling, **options
        )
        self.primitive.imitate(PHASES, demonstration)

    def generate(self, start, goal):
        self.primitive.configure(start_y=start, goal_y=goal)
        return self.primitive.open_loop(step_function=self.step)[1][:STEPS]


class CartesianDmp:
    """Poses are x y z qw qx qy qz. One integration step to a sample, which is its fastest setting."""

    def __init__(self, poses):
        self.primitive = dmp.CartesianDMP(1.0, INTERVAL, BASIS_COUNT, int_dt=INTERVAL)
        self.primitive.imitate(PHASES, poses)

    def generate(self, start, goal):
        self.primitive.configure(start_y=start, goal_y=goal)
        return self.primitive.open_loop()[1][:STEPS]


class ProMp:
    """One demonstration gives no covariance, so a smooth prior replaces it."""

    def __init__(self, demonstration, length_scale=0.15):
        dimensions = demonstration.shape[1]
        self.primitive = promp.ProMP(dimensions, BASIS_COUNT)
        distances = np.subtract.outer(self.primitive.centers, self.primitive.centers) / length_scale
        prior = np.kron(np.eye(dimensions), np.exp(-(distances**2) / 2) + 1e-8 * np.eye(BASIS_COUNT))
        self.primitive.from_weight_distribution(self.primitive.weights(PHASES, demonstration), prior)

    def generate(self, start, goal, via_points=()):
        conditioned = self.primitive
        for phase, position in [(0.0, start), (1.0, goal), *via_points]:
            conditioned = conditioned.condition_position(position, t=phase)
        return conditioned.mean_trajectory(PHASES)


class ProDmp:
    """`reuse_start` keeps the first call's start and times, which lets the library reuse its matrices."""

    def __init__(self, demonstration, dtype=torch.float64, reuse_start=False):
        dimensions = demonstration.shape[1]
        self.dtype, self.reuse_start, self.is_prepared = dtype, reuse_start, False
        settings = {
            "num_basis": BASIS_COUNT,
            "basis_bandwidth_factor": 2,
            "num_basis_outside": 0,
            "alpha": 25,
            "alpha_phase": 2,
            "dt": INTERVAL,
            "auto_scale_basis": dtype == torch.float64,  # It overflows in float32.
        }
        self.primitive = MPFactory.init_mp("prodmp", settings, dimensions, tau=1.0, dtype=dtype)
        self.times, self.end = self.convert_to_tensor(PHASES), demonstration[-1]
        self.parameters = self.primitive.learn_mp_params_from_trajs(
            self.times,
            self.convert_to_tensor(demonstration),
            init_time=self.convert_to_tensor(0.0),
            init_pos=self.convert_to_tensor(demonstration[0]),
            init_vel=self.convert_to_tensor(np.zeros(dimensions)),
        )["params"].reshape(dimensions, -1)
        self.goal_scale = float(self.primitive.weights_goal_scale[-1])

    def convert_to_tensor(self, values):
        return torch.as_tensor(values, dtype=self.dtype)

    @torch.no_grad()
    def generate(self, start, goal):
        batch = goal.shape[:-1]
        parameters = self.parameters.repeat(*batch, 1, 1)
        # The fitted goal parameter is not the demonstration's end, so it is shifted rather than replaced.
        parameters[..., -1] += self.convert_to_tensor((goal - self.end) / self.goal_scale)
        parameters = parameters.flatten(-2)
        if self.is_prepared:
            return self.primitive.get_traj_pos(params=parameters).numpy()
        self.is_prepared, start = self.reuse_start, self.convert_to_tensor(start)
        begin = torch.zeros(batch, dtype=self.dtype)
        times = self.times.expand(*batch, -1)
        return self.primitive.get_traj_pos(times, parameters, begin, start, torch.zeros_like(start)).numpy()


class PyDmp:
    def __init__(self, demonstration):
        self.primitive = DMPs_discrete(n_dmps=demonstration.shape[1], n_bfs=BASIS_COUNT, dt=1 / STEPS)
        self.primitive.imitate_path(demonstration.T)

    def generate(self, start, goal):
        self.primitive.y0, self.primitive.goal = start.copy(), goal.copy()
        return self.primitive.rollout()[0]
