"""Learn from synthetic handovers, step the policy at 1 kHz, and draw its reactions to one hand motion."""

from pathlib import Path

import numpy as np

from cvae_dmp_planner.handover import TrainingOptions, synthetic_handovers, train_handover
from cvae_dmp_planner.handover.plots import plot_reactions

*training, held_out = synthetic_handovers()
policy = train_handover(training, seed=0, options=TrainingOptions(steps=600), progress=True)

dt = 0.001
times = np.arange(0, held_out.times[held_out.meeting], dt)
position, velocity = held_out.robot[0], np.zeros(3)
policy.reset()
for time, hand in zip(times, held_out.at(times)[:, :3], strict=True):
    velocity = velocity + dt * policy.step(time, hand, position, velocity)
    position = position + dt * velocity
print(f"the robot is {1000 * np.linalg.norm(position - hand - policy.offset):.0f} mm from the learned offset")

plot_reactions(policy, held_out, Path("output/handover_reactions.png"))
print("saved output/handover_reactions.png")
