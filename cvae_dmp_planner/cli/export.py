"""Write a model's decoder alone, as TorchScript for libtorch or as a torch.export program for Python.

The suffix .pt2 selects torch.export.

examples:
  cvae-dmp export skills.safetensors -o decoder.pt
  cvae-dmp export skills.safetensors -o decoder.pt2
"""

import argparse
from pathlib import Path

from cvae_dmp_planner.cli.outputs import write_output
from cvae_dmp_planner.storage.files import check_outputs_differ


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `cvae-dmp export`."""
    parser.add_argument("model", type=Path, metavar="MODEL", help="model file")
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="DECODER", help=".pt or .pt2 file"
    )


def run(arguments: argparse.Namespace) -> None:
    """Write the model's decoder."""
    from cvae_dmp_planner.skills.planner import Planner

    check_outputs_differ(arguments.model, arguments.output)
    planner = Planner.load(arguments.model)
    with write_output(arguments.output) as temporary_path:
        planner.export_decoder(temporary_path)
    print(f"saved {arguments.output}")
