"""Demonstrate a route on each side of an obstacle, then sample variants until one uses the free side."""

import numpy as np

from cvae_dmp_planner import Demonstration, train

progress = (1 - np.cos(np.linspace(0, np.pi, 200))) / 2
demonstrations = [
    Demonstration(np.c_[side * np.sin(np.pi * progress), progress]) for side in (-0.3, -0.2, 0.22, 0.28)
]
planner = train({"around": demonstrations})

variants = (planner.generate("around", seed=seed) for seed in range(100))
motion = next(variant for variant in variants if variant.positions[100, 0] < 0)
print(f"passes on the left, at x = {motion.positions[100, 0]:.2f}")
