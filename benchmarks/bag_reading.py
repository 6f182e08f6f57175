"""Time and memory to read scripted bags, small and large.

python benchmarks/bag_reading.py
"""

import os
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

from cvae_dmp_planner.demonstrations.rosbag.bag_reader import read_bag

sys.path.append(str(Path(__file__).parents[1] / "test" / "support"))

from scripted_bags import build_scripted_motion, open_scripted_bag

CASES = (  # storage, seconds, rate of the joint states in Hz, bytes of each image at 25 Hz
    ("MCAP", 10, 125, 0),
    ("MCAP", 120, 500, 0),
    ("MCAP", 20, 125, 10**6),
    ("SQLITE3", 20, 125, 10**6),
    ("ROS1", 20, 125, 10**6),
)


def write_bag(path, storage, seconds, rate, image_bytes):
    """Write a bag with joint states at `rate` Hz, and images of `image_bytes` at 25 Hz."""
    times, write_joints, _, _ = build_scripted_motion(seconds, rate)
    with open_scripted_bag(path, storage) as bag:
        for row in range(0, len(times), step := rate // 25):
            bag.write_joints(times[row : row + step], write_joints[row : row + step])
            if image_bytes:
                bag.write_image(times[row], np.zeros(image_bytes, dtype=np.uint8))


def measure_reading(path):
    """Return the best of three read times in s, and the peak allocation of Python and NumPy in bytes."""
    seconds = []
    for _ in range(3):
        start_time = time.perf_counter()
        read_bag(path)
        seconds.append(time.perf_counter() - start_time)
    tracemalloc.start()
    read_bag(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(seconds), peak


def main():
    print(f"load average at the start: {os.getloadavg()[0]:.1f}")
    print("| Bag | Camera | Time (s) | Memory (MB) |\n|---|---|---|---|")
    for storage, seconds, rate, image_bytes in CASES:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "a.bag" if storage == "ROS1" else "a")
            write_bag(path, storage, seconds, rate, image_bytes)
            read_time, peak = measure_reading(path)
        camera = f"{25 * seconds * image_bytes / 1e6:.0f} MB"
        print(
            f"| {storage.lower()}, {seconds} s of joints at {rate} Hz | {camera} | {read_time:.2f} | {peak / 1e6:.0f} |"
        )


if __name__ == "__main__":
    main()
