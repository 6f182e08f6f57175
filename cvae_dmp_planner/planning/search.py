"""Finds a way to do a task: straight from the arm's position, round the base, or after travel to another branch."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import product

from cvae_dmp_planner.errors import (
    CollisionError,
    LimitError,
    PlannerError,
    SingularityError,
    UnreachableError,
)
from cvae_dmp_planner.planning.arm_plan import ArmPlan
from cvae_dmp_planner.planning.avoidance import BlockedTravelError, CollisionAvoidance, ToolCollisionError
from cvae_dmp_planner.planning.base_routes import crosses_base, list_base_routes
from cvae_dmp_planner.planning.entries import Entry, list_entry_joints
from cvae_dmp_planner.planning.notes import list_notes
from cvae_dmp_planner.planning.pipeline import (
    DURATION_TOLERANCE,
    build_plan,
    generate_tool_path,
    prepend_travel,
)
from cvae_dmp_planner.planning.problem import PlanningProblem
from cvae_dmp_planner.planning.release_check import check_releases
from cvae_dmp_planner.planning.resolution import Resolution, TooFewStepsError
from cvae_dmp_planner.planning.tool_path import ToolPath
from cvae_dmp_planner.planning.tool_speed_timing import ToolSpeedError

VARIANT_COUNT = 12
ROUTE_COST = 0.5  # s, by which a route round the base must be faster to be preferred
# The causes that another route or branch may avoid.
ROUTE_ERRORS = (UnreachableError, SingularityError, LimitError, CollisionError)


class PlanSearch:
    """The search for one problem. Each of its stages looks for detours for up to `search_time` s."""

    def __init__(self, problem: PlanningProblem, search_time: float) -> None:
        self._problem, self._search_time = problem, search_time
        self._get_default_path = cache(partial(generate_tool_path, problem, seed=problem.request.seed))
        self._routes: dict[Resolution, list[ToolPath]] = {}
        self._default_path: ToolPath | None = None
        self._avoidable_errors = ROUTE_ERRORS if problem.request.steps else (*ROUTE_ERRORS, TooFewStepsError)

    def find_plan(self) -> ArmPlan:
        """Return the checked plan with its notes, or raise the cause that concerns the task's own path."""
        problem = self._problem
        active = problem.active_plan.record.plan if problem.active_plan and problem.request.retarget else None
        if active and active.entry:
            routes = range(len(self._get_routes(problem.resolutions[0])))
            plan = self._plan_with_travel(
                [(route, active.entry) for route in dict.fromkeys([active.path.route, *routes])]
            )
        elif active and active.path.route:
            plan = self._plan_route(active.path.route, None, time.monotonic() + self._search_time)
        elif problem.start.waypoint is None:
            plan = self._plan_with_travel(self._list_entries())
        else:
            try:
                plan = self._plan_from_start()
            except self._avoidable_errors as error:
                is_fixed = problem.request.retarget or (problem.request.start and problem.starts_at_arm)
                if is_fixed or isinstance(error, ToolCollisionError | ToolSpeedError):
                    raise
                plan = self._plan_with_travel(self._list_entries())
        check_releases(problem, plan)
        assert self._default_path is not None
        return plan.add_notes(list_notes(problem, self._default_path, plan))

    def _get_routes(self, resolution: Resolution) -> list[ToolPath]:
        """Return the default path, and those that go round the base."""
        if resolution not in self._routes:
            path = self._get_default_path(resolution)
            self._routes[resolution] = [path, *list_base_routes(path)]
        return self._routes[resolution]

    def _plan_from_start(self) -> ArmPlan:
        """Try the default path, with detours unless it crosses the base, and then the routes round the base."""
        problem, deadline = self._problem, time.monotonic() + self._search_time
        if problem.request.start and not (problem.starts_at_arm or problem.motion_request.is_point_to_point):
            # The arm is yet to go there, so another branch may keep the shape.
            return self._plan_route(0, None, 0.0)
        resolution = problem.resolutions[0]
        try:
            return self._plan_route(
                0, None, 0.0 if crosses_base(self._get_default_path(resolution)) else deadline
            )
        except ToolCollisionError:
            raise
        except self._avoidable_errors:
            for detour_deadline, route in product(
                (0.0, deadline), range(1, len(self._get_routes(resolution)))
            ):
                with suppress(*self._avoidable_errors):
                    return self._plan_route(route, None, detour_deadline)
            raise

    def _list_entries(self) -> list[tuple[int, Entry]]:
        """Return (route, entry) in order of preference. Without any, the arm's own branch shows the cause."""
        problem, routes = self._problem, self._get_routes(self._problem.resolutions[0])
        phase = (
            0.0 if problem.request.start or problem.start.waypoint is None else routes[0].find_entry_phase()
        )
        ranked = [
            (cost + ROUTE_COST * route, route, Entry(phase, joints))
            for route, path in enumerate(routes)
            for cost, joints in list_entry_joints(
                problem.robot, path.poses[path.get_index(phase) :], problem.start.joints
            )
        ]
        # Without objects, the travel cannot be told from the work, so every branch is tried before the path is bent.
        keeps_shape = not (problem.motion_request.segments or problem.motion_request.is_point_to_point)
        ranked.sort(key=lambda candidate: (keeps_shape and candidate[1] > 0, *candidate[:2]))
        return [(route, entry) for _, route, entry in ranked] or [(0, Entry(phase, problem.start.joints))]

    def _plan_with_travel(self, entries: list[tuple[int, Entry]]) -> ArmPlan:
        """Try every entry on its path as it is, and then with detours."""
        problem, search_time = self._problem, self._search_time
        errors: list[tuple[int, PlannerError]] = []  # The further an attempt got, the lower its rank.
        blocked: list[tuple[int, Entry]] = []

        def try_entry(
            route: int, entry: Entry, detour_deadline: float, travel_deadline: float
        ) -> ArmPlan | None:
            rank = 2
            try:
                plan, rank = self._plan_route(route, entry, detour_deadline), 0
                return (
                    plan
                    if problem.request.start
                    else prepend_travel(problem, plan, travel_deadline, search_time)
                )
            except ToolCollisionError:
                raise
            except BlockedTravelError as error:
                errors.append((1, error))
                blocked.append((route, entry))
            except self._avoidable_errors as error:
                errors.append((rank, error))
            return None

        deadline = time.monotonic() + search_time
        for route, entry in entries:
            if plan := try_entry(route, entry, 0.0, deadline):
                return plan
        deadline = time.monotonic() + search_time
        for remaining_count, (route, entry) in zip(range(len(blocked), 0, -1), blocked.copy(), strict=True):
            # One entry whose travel cannot be cleared must leave time for the others.
            share = (deadline - time.monotonic()) / min(remaining_count, 2)
            if share > 0 and (plan := try_entry(route, entry, time.monotonic() + share, deadline + share)):
                return plan
        raise min(errors, key=lambda ranked: ranked[0])[1]

    def _plan_route(self, route: int, entry: Entry | None, deadline: float) -> ArmPlan:
        *coarse, finest = self._problem.list_resolutions(has_travel=entry is not None)
        for resolution in coarse:
            with suppress(TooFewStepsError, SingularityError):
                return self._plan_path(resolution, route, entry, deadline)
        return self._plan_path(finest, route, entry, deadline)

    def _plan_path(self, resolution: Resolution, route: int, entry: Entry | None, deadline: float) -> ArmPlan:
        problem, self._default_path = self._problem, self._get_default_path(resolution)
        routes = self._get_routes(resolution) if route else [self._default_path]

        def find_free_plan(path: ToolPath, is_fast: bool, deadline: float) -> ArmPlan:
            build = partial(build_plan, problem, resolution, entry, is_fast)
            variants = () if route else self._generate_variants(resolution)
            return CollisionAvoidance(problem, path, build, entry).find_free_plan(
                variants, deadline, self._search_time
            )

        plan = find_free_plan(routes[min(route, len(routes) - 1)], False, deadline)
        requested = problem.request.duration
        if requested and plan.trajectory.duration > DURATION_TOLERANCE * requested * (1 - plan.phases[0]):
            with suppress(PlannerError):
                plan = min(
                    plan, find_free_plan(plan.path, True, 0.0), key=lambda found: found.trajectory.duration
                )
        return plan

    def _generate_variants(self, resolution: Resolution) -> Iterator[ToolPath]:
        """Lazily yield latent variants, unless the request fixes the seed or retargets."""
        if self._problem.request.seed is None and not self._problem.request.retarget:
            for seed in range(VARIANT_COUNT):
                with suppress(PlannerError):
                    yield generate_tool_path(self._problem, resolution, seed)
