import json

import pytest

from cvae_dmp_planner.cli import main
from cvae_dmp_planner.evaluation.scenarios.trials import SCENARIOS, build_scenario_cell, run_scenario_trial


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario_succeeds_without_unexpected_contact(scenario_planner, name):
    cell = build_scenario_cell(scenario_planner, name)
    cell.planner.search_time = 60
    trial = run_scenario_trial(cell, name, seed=3)
    assert (trial.failure, trial.unexpected_contacts) == (None, [])


def test_trial_fails_if_only_part_of_the_stroke_follows_the_board(scenario_planner):
    cell = build_scenario_cell(scenario_planner.with_segments("wiping", [("board", 0.1, 0.3)]), "wiping")
    cell.planner.search_time = 0
    trial = run_scenario_trial(cell, "wiping", seed=3)
    assert not trial.success and trial.measures["path_error_mm"] > 10


def test_evaluate_runs_a_scenario(scenario_planner, capfd):
    assert main(["evaluate", "--task", "wiping", "--trials", "1", "--json"]) == 0
    assert json.loads(capfd.readouterr().out)["wiping"]["successes"] == 1
