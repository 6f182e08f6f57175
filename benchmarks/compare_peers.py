"""Speed and accuracy beside the movement-primitive libraries on PyPI, in one run, on one thread.

    python benchmarks/compare_peers.py [DATA_DIRECTORY ...]

The benchmarks page in docs/ says how to install the peers.
"""

import argparse
import os
from importlib.metadata import version
from pathlib import Path


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="*", type=Path, help="directories with one subdirectory per task")
    parser.add_argument("--accuracy-only", action="store_true")
    arguments = parser.parse_args()
    # The numerical libraries read these once, as they are imported.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    import peer_accuracy
    import peer_speed

    packages = ("movement-primitives", "mp-pytorch", "pydmps", "numpy", "scipy", "torch")
    print(
        ", ".join(f"{name} {version(name)}" for name in packages),
        f"; load {os.getloadavg()[0]:.1f}\n",
        sep="",
    )
    if not arguments.accuracy_only:
        peer_speed.print_report()
    for directory in arguments.data:
        print()
        peer_accuracy.print_report(directory)


if __name__ == "__main__":
    main()
