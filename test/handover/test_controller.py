import numpy as np
import pytest

from cvae_dmp_planner.errors import PlannerError
from cvae_dmp_planner.handover.controller import HandoverController, HandoverState
from cvae_dmp_planner.handover.guard import Guard
from cvae_dmp_planner.handover.handover_settings import HandoverSettings
from cvae_dmp_planner.robot.poses import pose_from_rpy
from cvae_dmp_planner.settings import load_settings

DT = 0.004
DEFAULT_TIMEOUT = 0.25  # s
HOME, HAND = np.array([0.55, 0.0, 0.4]), np.array([1.05, 0.1, 0.55])
EXPECTED_OFFSET = np.array([-0.2, 0.0, 0.0])


def load_handover_settings(**overrides):
    return load_settings({f"handover_{name}": value for name, value in overrides.items()}).get_section(
        HandoverSettings
    )


class ControllerHarness:
    """Runs a controller on a simulated clock, with an ideal point or the simulated arm as its plant."""

    def __init__(self, policy, arm=None, **overrides):
        self.controller, self.arm = HandoverController(policy, load_handover_settings(**overrides), 0.16), arm
        self.now, self.tool, self.path, self.velocities = 0.0, pose_from_rpy(HOME, (np.pi, 0, 0)), [], []
        self.run(0.1)

    def run(self, duration, hand=HAND, hand_period_ticks=1, stamp=0.0):
        for tick in range(round(duration / DT)):
            self.now += DT
            if hand is not None and tick % hand_period_ticks == 0:
                self.controller.update_hand(self.now, np.array(hand), stamp)
            self.controller.update_tool_pose(self.now, self.tool.copy())
            self.velocities.append(velocity := self.controller.compute_velocity(self.now))
            if self.arm is None:
                self.tool[:3, 3] += DT * velocity
            elif self.arm.time < self.now:
                self.arm.follow(np.r_[velocity, 0, 0, 0])
                self.arm.tick()
                self.tool = self.arm.simulation.tool_pose()
            self.path.append(self.tool[:3, 3].copy())

    def enable(self):
        self.controller.enable(self.now)
        return self

    def assert_within_limits(self):
        assert np.linalg.norm(self.velocities, axis=1).max() <= 0.25 + 1e-9
        assert np.linalg.norm(np.diff(self.velocities, axis=0), axis=1).max() <= 1.0 * DT + 1e-9


def test_velocity_is_zero_until_enabled(policy):
    harness = ControllerHarness(policy)
    harness.run(1)
    assert not np.any(harness.velocities)


@pytest.mark.parametrize("hand_period_ticks", [1, 8, 50])
def test_tool_converges_within_limits_at_any_tracker_rate(policy, hand_period_ticks):
    harness = ControllerHarness(policy).enable()
    harness.run(4, hand_period_ticks=hand_period_ticks)
    assert harness.path[-1] == pytest.approx(HAND + EXPECTED_OFFSET, abs=0.005)
    harness.assert_within_limits()


def test_origin_and_yaw_transform_the_recording_frame(policy):
    harness = ControllerHarness(policy, origin=[0.6, 0.5, 0.5], yaw=-np.pi / 2, max_hand_speed=20.0).enable()
    harness.run(0.1, hand=None)
    harness.run(4, [0.65, 0.5, 0.45])
    assert harness.path[-1] == pytest.approx([0.65, 0.3, 0.45], abs=0.005)


def test_base_link_recordings_are_transformed_only_with_move_bags():
    assert load_handover_settings().get_recording_frame_pose(in_base_link=True) == pytest.approx(np.eye(4))
    assert load_handover_settings(move_bags=True).get_recording_frame_pose(in_base_link=True)[
        :3, 3
    ] == pytest.approx([1.05, 0, 0.6])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"hand": None}, "stale"),
        ({"stamp": 7.0}, "stale"),
        ({"hand": [1.05, np.nan, 0.55]}, "nan"),
        ({"hand": [np.inf, 0.1, 0.55]}, "inf"),
        ({"hand": [1.05, -0.1, 0.55]}, "jumped 0.20 m"),
    ],
)
def test_invalid_hand_causes_a_latched_stop_within_limits(policy, fault, cause):
    harness = ControllerHarness(policy).enable()
    harness.run(0.5)
    assert np.linalg.norm(harness.velocities[-1]) > 0.2
    harness.run(0.52, **fault)
    assert cause in harness.controller.stop_cause
    harness.run(1)
    assert not np.any(harness.velocities[-round(1 / DT) :])
    harness.enable().run(3)
    assert harness.path[-1] == pytest.approx(HAND + EXPECTED_OFFSET, abs=0.005)
    harness.assert_within_limits()


def refresh_inputs(harness, now, stale_input):
    """Update the hand and the tool pose at `now`, except for `stale_input`."""
    if stale_input != "hand":
        harness.controller.update_hand(now, HAND, 7.0 if stale_input == "stamp" else 0.0)
    if stale_input != "tool":
        harness.controller.update_tool_pose(now, harness.tool.copy())


STALE_INPUTS = [("hand", "pose is stale"), ("stamp", "pose is stale"), ("tool", "no fresh tool_pose")]


@pytest.mark.parametrize(("stale_input", "cause"), STALE_INPUTS)
def test_stale_input_starts_braking_at_the_default_timeout(policy, stale_input, cause):
    harness = ControllerHarness(policy).enable()
    harness.run(0.3)
    harness.run(DT, stamp=7.0)
    controller = harness.controller
    for age in np.linspace(DT, DEFAULT_TIMEOUT - 0.001, 62):
        refresh_inputs(harness, harness.now + age, stale_input)
        speed = np.linalg.norm(controller.compute_velocity(harness.now + age))
    assert controller.state is HandoverState.ENABLED
    refresh_inputs(harness, now := harness.now + DEFAULT_TIMEOUT + 0.001, stale_input)
    assert np.linalg.norm(controller.compute_velocity(now)) == pytest.approx(speed - 1.0 * 0.002)
    assert controller.state is HandoverState.BRAKING
    assert cause in controller.stop_cause

    harness.now = now
    with pytest.raises(PlannerError, match="still braking"):
        harness.enable()
    harness.run(speed / 1.0 + DT)
    assert controller.state is HandoverState.DISABLED


@pytest.mark.parametrize(("stale_input", "cause"), STALE_INPUTS)
def test_enable_rejects_input_older_than_the_default_timeout(policy, stale_input, cause):
    harness = ControllerHarness(policy)
    harness.run(DT, stamp=7.0)
    refresh_inputs(harness, now := harness.now + DEFAULT_TIMEOUT - 0.001, stale_input)
    harness.controller.enable(now)
    assert harness.controller.is_enabled
    harness.controller.stop("by request")
    refresh_inputs(harness, now := harness.now + DEFAULT_TIMEOUT + 0.001, stale_input)
    with pytest.raises(PlannerError, match=cause):
        harness.controller.enable(now)


@pytest.mark.parametrize(("excess", "is_enabled"), [(-0.001, True), (0.001, False)])
def test_jump_threshold_at_the_default_max_hand_speed(policy, excess, is_enabled):
    harness = ControllerHarness(policy).enable()
    harness.controller.update_hand(harness.now + 0.1, HAND - [0, 0.05 + 3.0 * 0.1 + excess, 0])
    assert harness.controller.is_enabled is is_enabled


def test_velocity_is_independent_of_the_tool_yaw(policy):
    harnesses = [ControllerHarness(policy.copy(), min_distance=0.3) for _ in range(2)]
    harnesses[1].tool = harnesses[1].tool @ pose_from_rpy((0, 0, 0), (0, 0, -np.pi / 2))
    for harness in harnesses:
        harness.enable().run(2)
    assert np.array(harnesses[1].velocities) == pytest.approx(np.array(harnesses[0].velocities))


def test_sample_burst_is_not_a_jump(policy):
    harness = ControllerHarness(policy).enable()
    for index in range(4):
        harness.controller.update_hand(harness.now, HAND + np.array([0, 0.06 * index, 0]), 100 + index / 24)
    assert harness.controller.is_enabled


def test_enable_errors_name_the_cause(policy):
    harness = ControllerHarness(policy)
    harness.run(1, hand=None)
    with pytest.raises(PlannerError, match="stale"):
        harness.enable()
    harness.controller.update_hand(harness.now + 1, HAND)
    with pytest.raises(PlannerError, match="no fresh tool_pose"):
        harness.controller.enable(harness.now + 1)
    with pytest.raises(PlannerError, match=r"tool at \(0.55, 0, 0.4\) is outside the workspace"):
        ControllerHarness(policy, workspace_min=[0.6, -0.4, 0.2]).enable()
    with pytest.raises(PlannerError, match=r"meets the hand at .* outside the workspace"):
        ControllerHarness(policy, origin=[0.0, 0.0, 0.0])


@pytest.mark.parametrize("seed", range(8))
def test_guard_enforces_limits_for_any_acceleration(seed):
    rng, limits = np.random.default_rng(seed), load_handover_settings(max_speed=[0.25, 1.0][seed % 2])
    low, high = np.array(limits.handover_workspace_min), np.array(limits.handover_workspace_max)
    guard, position, velocity = Guard(limits), HOME, np.zeros(3)
    hand = np.where(rng.random(3) < 0.5, low, high) + rng.normal(0, 0.04, 3)
    for tick in range(3000):
        if tick % 500 == 0:
            target = hand + rng.normal(0, rng.choice([0.02, 1.0]), 3)
        next_velocity = guard.limit_velocity(
            position, velocity, 1e3 * (target - position), hand - position, DT
        )
        assert np.linalg.norm(next_velocity - velocity) <= DT + 1e-9
        position, velocity = position + DT * next_velocity, next_velocity
        assert np.linalg.norm(velocity) <= limits.handover_max_speed + 1e-9
        assert guard.contains(position, 1e-4)
        assert np.linalg.norm(hand - position) > 0.1 - 1e-4


def test_min_distance_applies_to_the_tool_axis(policy):
    harness = ControllerHarness(policy, min_distance=0.3).enable()
    harness.run(4)
    nearest = np.array(harness.path)
    nearest[:, 2] = HAND[2].clip(nearest[:, 2], nearest[:, 2] + 0.31)
    assert np.linalg.norm(nearest - HAND, axis=1).min() == pytest.approx(0.3, abs=0.002)


def test_simulated_arm_stays_in_the_workspace_despite_lag(policy, arm):
    harness = ControllerHarness(policy, arm, workspace_max=[0.9, 0.05, 0.75]).enable()
    harness.run(3)
    assert harness.path[-1] == pytest.approx([0.85, 0.05, 0.55], abs=0.005)
    assert np.max(harness.path, axis=0)[1] < 0.0505


@pytest.mark.parametrize("hand", [(-1.0, 0.0, 0.6), (1.05, 0.0, 1.8), (0.9, -1.5, 0.5)])
def test_distant_hand_is_ignored_until_it_approaches(policy, hand):
    harness = ControllerHarness(policy, max_hand_speed=20.0)
    harness.run(0.3, hand=None)
    harness.run(0.5, hand)
    harness.enable().run(1, hand)
    harness.run(0.2, hand=None)
    assert not np.any(harness.velocities)
    harness.run(4)
    assert harness.path[-1] == pytest.approx(HAND + EXPECTED_OFFSET, abs=0.005)
    harness.assert_within_limits()


@pytest.mark.parametrize(
    ("stall", "is_enabled"), [(DEFAULT_TIMEOUT - 0.01, True), (DEFAULT_TIMEOUT + 0.01, False)]
)
def test_stall_beyond_timeout_disables_without_further_motion(policy, stall, is_enabled):
    harness = ControllerHarness(policy).enable()
    harness.run(0.5)
    assert np.linalg.norm(harness.velocities[-1]) > 0.01
    harness.controller.update_hand(harness.now + stall / 2, HAND)
    harness.now += stall
    harness.run(DT)
    assert (harness.controller.is_enabled, harness.velocities[-1].any()) == (is_enabled, is_enabled)
