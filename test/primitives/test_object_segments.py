"""Which part of a demonstration follows which object."""

import numpy as np
import pytest
from user_tasks import BOARD, BOX, LID, UP, script_lid, script_wipe

from cvae_dmp_planner.demonstrations.fitting import fit_demonstration
from cvae_dmp_planner.demonstrations.preprocessing.cleaning import preprocess_demonstration
from cvae_dmp_planner.evaluation.scenarios.scripting import Script
from cvae_dmp_planner.evaluation.scenarios.trials import SCENARIOS
from cvae_dmp_planner.primitives.object_segments import find_object_segments

PHASES = np.linspace(0, 1, 1000)


def find_segments(demonstration):
    fitted = fit_demonstration(preprocess_demonstration(demonstration))
    return find_object_segments(fitted, demonstration.objects), fitted.path.curve.evaluate(PHASES)


@pytest.mark.parametrize("pauses", [True, False])
@pytest.mark.parametrize("size", [0.1, 0.3, 0.6, 1.0])
def test_wipe_is_one_segment_for_any_size(size, pauses):
    bystander = BOARD + np.array(
        [size / 2 + 0.12, 0, 0.02]
    )  # nearer to the last stop than a large board's centre
    (segment,), positions = find_segments(script_wipe(size, {"board": BOARD, "cup": bystander}, pauses))
    low = PHASES[positions[:, 2] < BOARD[2] + 0.05]
    assert segment.name == "board" and 0 < segment.approach < low[0] and low[-1] < segment.leave < 1


def test_demonstration_that_starts_on_object_follows_it_from_phase_zero():
    (segment,), _ = find_segments(script_wipe(0.5, starts_on_board=True))
    assert (segment.approach, segment.contact) == (0, 0)


def test_lid_follows_its_object_until_after_the_release():
    (segment,), _ = find_segments(script_lid({"lid": LID}))
    ((closed, released),) = segment.grasps
    assert segment.approach < closed < released < segment.leave < 1


def test_pause_in_transfer_does_not_follow_bystander():
    script = Script().move_to(1, BOX).pause(0.5, 0.0).move_to(1, BOX + 0.12 * UP)
    script.move_to(1, [0.6, -0.3, 0.22]).pause(0.5).move_to(1, [0.6, -0.6, 0.22]).move_to(1, [0.6, -0.6, 0.1])
    objects = {"box": BOX, "cup": [0.6, -0.3, 0.05], "slot": [0.6, -0.6, 0.1]}
    segments, _ = find_segments(script.pause(0.5, 1.0).build_demonstration(objects))
    assert [segment.name for segment in segments] == ["box", "slot"]


def test_carried_sponge_does_not_claim_the_wipe():
    sponge, first, last = np.array([0.45, 0, 0.03]), np.array([0.55, 0, 0.05]), np.array([0.95, 0, 0.05])
    script = (
        Script()
        .move_to(1, sponge)
        .pause(0.5, 0.0)
        .move_to(1, sponge + 0.15 * UP)
        .move_to(1, first + 0.1 * UP)
    )
    script.move_to(1, first).pause(0.5).move_to(2, last).pause(0.5).move_to(1, last + 0.1 * UP)
    (grasp, wipe), positions = find_segments(script.build_demonstration({"sponge": sponge, "board": BOARD}))
    assert (grasp.name, wipe.name) == ("sponge", "board")
    assert positions[round(wipe.contact * 999)] == pytest.approx(first, abs=0.006)


def test_pouring_visits_the_cup_between_grasp_and_return():
    segments, _ = find_segments(SCENARIOS["pouring"]().demonstration)
    assert [(segment.name, len(segment.grasps)) for segment in segments] == [
        ("bottle", 1),
        ("cup", 0),
        ("bottle", 0),
    ]
