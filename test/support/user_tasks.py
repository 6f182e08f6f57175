"""Scripted tasks of kinds that users teach, for the tests of segments and of travel."""

import numpy as np
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.evaluation.scenarios.scripting import DOWN, FORWARD, HOME, Script

UP = np.array([0, 0, 1.0])
BOARD, LID, BOX = np.array([0.75, 0, 0.02]), np.array([0.6, 0.1, 0.2]), np.array([0.6, -0.02, 0.1])


def script_wipe(size, objects=None, pauses=True, starts_on_board=False):
    first, last = BOARD + np.array([[-size / 2, 0, 0], [size / 2, 0, 0]])

    def compute_waves(x):
        return first + np.outer(x, last - first) + np.outer(np.sin(6 * np.pi * x), [0, size / 2, 0])

    script = Script(first) if starts_on_board else Script().move_to(1, first + 0.08 * UP).move_to(1, first)
    script.pause(0.8 if pauses else 0.02).follow_curve(7, compute_waves).pause(0.8 if pauses else 0.02)
    script.move_to(1, last + 0.08 * UP).move_to(1.5, HOME)
    return script.build_demonstration({"board": BOARD} if objects is None else objects)


def script_lid(objects):
    """Grasps a lid, swings it 0.35 m about its hinge, lets go and returns."""

    def compute_arc(x):
        return LID + 0.25 * np.c_[0 * x, np.cos(1.6 * x) - 1, np.sin(1.6 * x)]

    script = Script().move_to(1, LID + 0.1 * UP).move_to(1, LID).pause(0.7, 0.0).follow_curve(3, compute_arc)
    script.pause(0.7, 1.0).move_to(1, compute_arc(np.ones(1))[0] + 0.1 * UP).move_to(2, HOME)
    return script.build_demonstration(objects)


def script_pour():
    """No objects: it starts with a horizontal tool, and tilts while it moves."""
    tilted = Rotation.from_euler("x", 1.8) * FORWARD
    script = Script([0.8, 0.2, 0.3]).move_to(0.02, [0.8, 0.2, 0.3], FORWARD)
    demonstration = (
        script.move_to(2, [0.85, 0, 0.4]).move_to(2, [0.8, -0.2, 0.3], tilted).build_demonstration({})
    )
    return type(demonstration)(
        demonstration.positions[1:], demonstration.times[1:], demonstration.orientations[1:]
    )


def script_jerky_jog():
    """28 s of short steps along one axis at a time, as with a keyboard."""
    rng, script, position = np.random.default_rng(0), Script(), np.array(HOME)
    for _ in range(56):
        position = position + np.array([0.004, 0.01, -0.003]) + rng.normal(0, 0.0002, 3)
        script.move_to(0.2, position, DOWN).pause(0.3)
    return script.build_demonstration({})
