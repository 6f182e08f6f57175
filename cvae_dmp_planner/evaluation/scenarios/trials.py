"""Runs the scenarios in PyBullet, and measures every contact, the objects' final poses and the tool's path."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial import KDTree

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.interpolation import resample_linear
from cvae_dmp_planner.errors import PlannerError
from cvae_dmp_planner.evaluation.scenarios import surfaces, transfers
from cvae_dmp_planner.evaluation.scenarios.scenario import NEIGHBOURS, Layout, Scenario
from cvae_dmp_planner.evaluation.task_trials import SETTLING_TIME, SimulatedCell
from cvae_dmp_planner.planning.arm_request import ArmRequest
from cvae_dmp_planner.robot.poses import compute_rotation_angle
from cvae_dmp_planner.settings import load_settings
from cvae_dmp_planner.skills.bundled_skills import SOURCE_PACKAGES
from cvae_dmp_planner.skills.planner import Planner, train
from cvae_dmp_planner.storage.model_cache import list_package_sources, load_cached_model

SCENARIOS: dict[str, Callable[[], Scenario]] = {
    "kitting": cache(transfers.build_kitting),
    "wiping": cache(surfaces.build_wiping),
    "drawing": cache(surfaces.build_drawing),
    "pouring": cache(transfers.build_pouring),
    "shelving": cache(transfers.build_shelving),
}
# The largest value of each measure in a successful trial.
TOLERANCES = {"path_error_mm": 2.0, "angle_error_deg": 1.0, "object_error_mm": 5.0, "object_turn_deg": 3.0}
LEVER_ARM = 0.1  # m, at which an angle counts in the search for the nearest pose


@dataclass(frozen=True)
class ScenarioTrial:
    """`is_refused` means that a request failed before the arm moved for it. The fields are JSON keys."""

    success: bool
    seed: int
    is_refused: bool
    unexpected_contacts: list[tuple[str, str]]
    measures: dict[str, float]
    failure: str | None


def load_scenario_planner(report: Callable[[str], object] = print) -> Planner:
    """Return the model of the scenarios' scripted demonstrations, which is trained at first use."""

    def train_scenarios() -> Planner:
        report("learning the scripted scenarios; this happens once")
        return train({name: build().demonstration for name, build in SCENARIOS.items()}, device="cpu")

    sources = list_package_sources((*SOURCE_PACKAGES, "evaluation/scenarios"))
    return load_cached_model("scenarios", sources, Planner.load, train_scenarios, report)


def build_scenario_cell(planner: Planner, name: str) -> SimulatedCell:
    """Return a simulation with the objects of the scenario `name`."""
    parameters: dict[str, object] = {}
    for index, (key, (size, mass)) in enumerate({**NEIGHBOURS, **SCENARIOS[name]().objects}.items()):
        fields = {"size": size, "mass": mass, "position": (-1.4, 0.4 * index - 1.2, size[2] / 2)}
        parameters |= {f"objects.{key}.{field}": value for field, value in fields.items()}
    return SimulatedCell(planner, load_settings(parameters))


def run_scenario_trial(cell: SimulatedCell, name: str, seed: int) -> ScenarioTrial:
    """Run the scenario `name` from home, in the layout of `seed`. The planner gets the objects' exact poses."""
    arm, simulation = cell.arm, cell.arm.simulation
    layout = SCENARIOS[name]().sample_layout(np.random.default_rng([seed, list(SCENARIOS).index(name)]))
    arm.on_tick = lambda: None
    arm.loop.reset_scene()
    arm.update_obstacles(layout.obstacles)
    for key, pose in layout.poses.items():
        simulation.place_object(key, pose)
    arm.advance_time(SETTLING_TIME)
    resting = {pair for pair in simulation.list_contacts() if not {"arm", "fingers"} & {*pair}}
    contacts, joints, failure, is_planning = set[tuple[str, str]](), [], None, True

    def record_tick() -> None:
        contacts.update(simulation.list_contacts())
        joints.append(arm.loop.get_snapshot().measured.positions)

    arm.on_tick = record_tick
    try:
        for objects in layout.requests:
            is_planning = True
            move = arm.check_move(cell.plan_request(ArmRequest(name, objects=objects)).move)
            is_planning = False
            arm.start_move(move)
            arm.wait_until_idle()
    except PlannerError as error:
        failure = f"{error.code}: {error}"
    arm.advance_time(SETTLING_TIME)
    unexpected = sorted(contacts - resting - {(min(pair), max(pair)) for pair in layout.contacts})
    tool_poses = arm.robot.kinematics.compute_tool_poses(
        resample_linear(np.arange(0, len(joints), 0.1), np.arange(len(joints), dtype=float), np.array(joints))
    )
    measures = _measure_trial(layout, simulation.object_poses(), tool_poses)
    causes = [f"{key} {value:.3g}" for key, value in measures.items() if value > TOLERANCES[key]]
    causes += [f"{first} touched {second}" for first, second in unexpected]
    is_refused, failure = bool(failure) and is_planning, failure or ", ".join(causes) or None
    return ScenarioTrial(failure is None, seed, is_refused, unexpected, measures, failure)


def _measure_trial(layout: Layout, final_poses: dict[str, Array], tool_poses: Array) -> dict[str, float]:
    expected = layout.poses | layout.targets
    pairs = np.array([(final_poses[name], pose) for name, pose in expected.items()])
    # A symmetric object may end turned by half a revolution.
    flipped = pairs[:, 1] @ np.diag([-1.0, -1.0, 1.0, 1.0])
    turns = np.minimum(
        compute_rotation_angle(pairs[:, 0], pairs[:, 1]), compute_rotation_angle(pairs[:, 0], flipped)
    )
    measures = {
        "object_error_mm": 1000
        * float(np.linalg.norm(pairs[:, 0, :3, 3] - pairs[:, 1, :3, 3], axis=1).max()),
        "object_turn_deg": float(np.degrees(turns.max())),
    }
    if (work := layout.work_poses) is not None:
        weights = np.array([LEVER_ARM, LEVER_ARM, LEVER_ARM, 1.0])
        tree = KDTree((tool_poses[:, :3] * weights).reshape(-1, 12))
        nearest = tool_poses[tree.query((work[:, :3] * weights).reshape(-1, 12))[1]]
        measures["path_error_mm"] = 1000 * float(np.linalg.norm((nearest - work)[:, :3, 3], axis=1).max())
        measures["angle_error_deg"] = float(np.degrees(compute_rotation_angle(nearest, work).max()))
    return measures
