"""Plots sampled reactions to one hand motion."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from cvae_dmp_planner.handover.policy import HandoverPolicy
from cvae_dmp_planner.handover.recording import Handover
from cvae_dmp_planner.handover.trials import Trials
from cvae_dmp_planner.visualization.motion_plots import save_figure

HAND_PLOT_RADIUS = 0.1  # m


def plot_reactions(policy: HandoverPolicy, handover: Handover, path: Path, samples: int = 12) -> None:
    """Save to `path` the top view, side view and hand distance of `samples` reactions to `handover`."""
    single, repeated = Trials([handover]), Trials([handover] * samples)
    hand, typical = single.hand, single.simulate(single.create_reactor(policy))
    sampled = repeated.simulate(repeated.create_reactor(policy, 0))
    reach = slice(single.meeting_ticks[0] + 1)
    # At the scale of the whole hand path, the reactions would be indistinguishable.
    hand_near_meeting = hand[reach][
        np.linalg.norm(hand[reach] - hand[reach][-1], axis=2)[:, 0] < HAND_PLOT_RADIUS
    ]
    figure = Figure(figsize=(11, 3.3), layout="constrained")
    top_axes, side_axes, distance_axes = figure.subplots(1, 3)
    for label, paths, style in (
        ("sampled reactions", sampled, {"color": "C0", "alpha": 0.45, "lw": 1}),
        ("typical reaction", typical, {"color": "navy", "lw": 2}),
        ("demonstration", single.robot, {"color": "k", "ls": "--", "lw": 1}),
        ("hand, last 10 cm", hand_near_meeting, {"color": "C1", "lw": 2}),
    ):
        for axes, axis in ((top_axes, 1), (side_axes, 2)):
            lines = axes.plot(
                paths[reach, :, 0], paths[reach, :, axis], "o", markevery=[-1], ms=4, **{"ls": "-"} | style
            )
        lines[0].set_label(label)
        if paths is not hand_near_meeting:
            distance_axes.plot(single.times, np.linalg.norm(paths - hand, axis=2), **style)
    top_axes.set(title="From above", xlabel="x (m)", ylabel="y (m)")
    side_axes.set(title="From the side", xlabel="x (m)", ylabel="z (m)")
    distance_axes.set(title="Distance to the hand", xlabel="time (s)", ylabel="m", ylim=0)
    for axes in (top_axes, side_axes):
        axes.set_aspect("equal", adjustable="datalim")
    side_axes.legend(fontsize="small")
    save_figure(figure, path, dpi=85)
