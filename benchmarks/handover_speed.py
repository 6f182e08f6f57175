"""The cost of one step of the handover policy at 1 kHz, early and late in a long history.

python benchmarks/handover_speed.py [--model MODEL]
"""

import argparse
import os
import re
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cvae_dmp_planner.handover import HandoverPolicy, TrainingOptions, synthetic_handovers, train_handover
from cvae_dmp_planner.handover.controller import HandoverController
from cvae_dmp_planner.handover.handover_settings import HandoverSettings
from cvae_dmp_planner.handover.replay import replay_hands
from cvae_dmp_planner.nodes.bringup.discovery import build_discovery_environment
from cvae_dmp_planner.nodes.bringup.node_group import NodeGroup
from cvae_dmp_planner.robot.poses import pose_matrix, transform_points
from cvae_dmp_planner.settings import load_settings

DT = 0.001
NODE_DURATION = 10.0
STEP_COUNT, WINDOW_SIZE = 120_000, 10_000


def time_policy(policy, hands):
    position, velocity, durations = policy.anchor.rest, np.zeros(3), np.empty(len(hands))
    for index, hand in enumerate(hands):
        start = time.perf_counter()
        acceleration = policy.step(index * DT, hand, position, velocity)
        durations[index] = time.perf_counter() - start
        velocity = velocity + DT * acceleration
        position = position + DT * velocity
    return durations


def time_controller(policy, hands):
    settings = load_settings()
    handover_settings = settings.get_section(HandoverSettings)
    controller = HandoverController(policy, handover_settings, settings.robot.tool_offset)
    tool, durations = pose_matrix(controller.meeting_position), np.empty(len(hands))
    for index, hand in enumerate(transform_points(handover_settings.get_recording_frame_pose(False), hands)):
        controller.update_hand(index * DT, hand)
        controller.update_tool_pose(index * DT, tool)
        controller.enable(index * DT)
        start = time.perf_counter()
        velocity = controller.compute_velocity(index * DT)
        durations[index] = time.perf_counter() - start
        tool[:3, 3] += DT * velocity
    return durations


def time_node(policy):
    """Return the steps per second of the node beside the simulation, and its CPU use as a fraction of a core."""
    os.environ.update(build_discovery_environment())
    from cvae_dmp_planner.nodes.client import ArmClient

    namespace = f"timing_{os.urandom(4).hex()}"
    with TemporaryDirectory() as directory, Path(directory, "log").open("w+") as log:
        policy.save(model := f"{directory}/model.safetensors")
        parameters = {"headless": True, "handover_model": model, "handover_timeout": 2.0}
        with (
            NodeGroup(
                ("executor", "handover", "replayed_hand"), parameters=parameters, namespace=namespace, log=log
            ) as nodes,
            ArmClient(namespace) as client,
        ):
            client.tool_pose()
            time.sleep(3)
            client.trigger("handover/enable")
            statistics = Path(f"/proc/{nodes.processes['handover'].pid}/schedstat")
            cpu_start = int(statistics.read_text().split()[0])
            time.sleep(NODE_DURATION)
            cpu_fraction = (int(statistics.read_text().split()[0]) - cpu_start) / 1e9 / NODE_DURATION
        log.seek(0)
        return int(re.findall(r"(\d+) steps a second", log.read())[0]), cpu_fraction


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--model", help="default: trained briefly, as the cost does not depend on the weights"
    )
    model, handovers = parser.parse_args().model, synthetic_handovers()
    policy = HandoverPolicy.load(model) if model else train_handover(handovers, 0, TrainingOptions(steps=20))
    hands = np.array(list(islice(replay_hands(handovers, 1 / DT), STEP_COUNT)))
    durations = time_policy(policy, hands)
    print(f"load average {os.getloadavg()[0]:.1f}\n| ms | median | 99th percentile |\n|---|---|---|")
    for name, window in (
        (f"`step`, first {WINDOW_SIZE * DT:g} s", durations[:WINDOW_SIZE]),
        (f"`step`, last {WINDOW_SIZE * DT:g} s of {STEP_COUNT * DT:g}", durations[-WINDOW_SIZE:]),
        ("With the frames and the guard", time_controller(policy, hands[:WINDOW_SIZE])),
    ):
        print(f"| {name} | {1e3 * np.median(window):.3f} | {1e3 * np.percentile(window, 99):.3f} |")
    print("the node: {} steps a second, on {:.0%} of a core".format(*time_node(policy)))


if __name__ == "__main__":
    main()
