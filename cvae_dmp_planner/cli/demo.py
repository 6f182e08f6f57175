"""Start the nodes, plan and execute the bundled tasks in PyBullet, report, and save a GIF.

example:
  cvae-dmp demo -o demo.gif
"""

import argparse
import os
import time
from pathlib import Path

from cvae_dmp_planner.cli.node_arguments import add_options
from cvae_dmp_planner.cli.outputs import write_output
from cvae_dmp_planner.nodes.bringup.discovery import build_discovery_environment
from cvae_dmp_planner.nodes.bringup.node_group import NodeGroup
from cvae_dmp_planner.nodes.bringup.systems import HEADLESS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the verb's arguments."""
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("output/demo.gif"), help="default: %(default)s"
    )
    add_options(parser, [HEADLESS])


def run(arguments: argparse.Namespace) -> int:
    """Return the exit code: 0 if every task succeeded."""
    os.environ.update(build_discovery_environment())
    # In a namespace of its own, the demo cannot reach another arm's executor.
    namespace = f"demo_{os.urandom(4).hex()}"
    results = []
    # With no data directory the planner has the bundled tasks, whatever the user has taught.
    parameters = {"headless": arguments.headless, "data_folder": os.devnull}
    with NodeGroup(parameters=parameters, namespace=namespace) as nodes:
        import numpy as np
        from tqdm import tqdm

        from cvae_dmp_planner.evaluation.tasks import CAN
        from cvae_dmp_planner.nodes.client import ArmClient
        from cvae_dmp_planner.nodes.demo_runner import run_demo_tasks
        from cvae_dmp_planner.settings import load_settings
        from cvae_dmp_planner.visualization.rendering import Renderer, save_gif

        settings = load_settings()
        with ArmClient(namespace) as client:
            while not client.ready:
                nodes.check_processes()
                time.sleep(0.05)
            for result in run_demo_tasks(client, np.array(settings.objects[CAN].size)):
                print(
                    f"{result.task}: {'success' if result.success else 'FAILED'}; {result.summary}",
                    flush=True,
                )
                results.append(result)
    frames = [frame for result in results for frame in result.frames]
    images = map(
        Renderer(settings).render_frame, tqdm(frames, "rendering", unit="frame", leave=False, disable=None)
    )
    with write_output(arguments.output) as temporary_path:
        save_gif(images, temporary_path)
    print(f"saved {arguments.output}")
    return 0 if all(result.success for result in results) else 1
