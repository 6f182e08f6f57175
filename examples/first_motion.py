"""Learn a lift-over from one scripted demonstration, then generate it for a new goal and a via-point."""

import numpy as np

from cvae_dmp_planner import Demonstration, train

times = np.linspace(0, 3, 300)
progress = (1 - np.cos(np.pi * times / 3)) / 2
positions = np.c_[0.3 + 0.4 * progress, np.zeros(300), 0.1 + 0.2 * np.sin(np.pi * progress)]
planner = train({"lift over": [Demonstration(positions, times)]})

motion = planner.generate(
    "lift over", start=[0.3, 0.1, 0.1], goal=[0.6, -0.2, 0.05], via_points=[[0.45, 0, 0.35]]
)
print(f"passes the via-point after {motion.via_phases[0] * motion.duration:.2f} s")
print("ends at", motion.positions[-1].round(6).tolist())
