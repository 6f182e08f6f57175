"""Which machines may find the nodes. ROS 2 has no access control, so by default only this one."""

import argparse
import os

from cvae_dmp_planner.storage.resources import get_resource_path

# Two arms name their links alike, so each keeps its transforms in its own namespace.
TF_REMAPPINGS = {"/tf": "tf", "/tf_static": "tf_static"}
RANGES = ("localhost", "subnet")
# By major version of Fast DDS: the variable that it reads, and our profile in its XML schema.
PROFILES = {
    2: ("FASTRTPS_DEFAULT_PROFILES_FILE", "fastdds.xml"),
    3: ("FASTDDS_DEFAULT_PROFILES_FILE", "fastdds3.xml"),
}
KILTED_RCLPY_VERSION = 9


def add_discovery_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare --discovery and --peers."""
    parser.add_argument(
        "--discovery", choices=RANGES, default="localhost", help="who may find and command the arm"
    )
    parser.add_argument("--peers", default="", help="further hosts that may, separated by commas")


def build_discovery_environment(discovery: str = "localhost", peers: str = "") -> dict[str, str]:
    """Return variables that replace the inherited ones: Jazzy's setup.bash opens discovery to the subnet."""
    return {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": discovery.upper(),
        "ROS_STATIC_PEERS": ";".join(peers.replace(",", " ").replace(";", " ").split()),
        "ROS_LOCALHOST_ONLY": "",  # deprecated, yet it overrides the other two
    } | get_profile_environment(get_fastdds_version())


def get_fastdds_version() -> int:
    """The major version: 2 up to Jazzy, 3 from Kilted on."""
    from importlib.metadata import version  # too slow an import for --help

    return 3 if int(version("rclpy").partition(".")[0]) >= KILTED_RCLPY_VERSION else 2


def get_profile_environment(fastdds_version: int) -> dict[str, str]:
    """The user's profile from either variable, or else ours. The unused variable is cleared: Kilted warns of it."""
    variable, file_name = PROFILES[fastdds_version]
    variables = [name for name, _ in PROFILES.values()]
    user_profile = next(filter(None, map(os.environ.get, [variable, *variables])), None)
    return dict.fromkeys(variables, "") | {
        variable: user_profile or str(get_resource_path("config") / file_name)
    }


def describe_discovery(discovery: str, peers: str) -> str:
    """Return a log line that names the hosts that can find a node."""
    reach = "this machine" if discovery == "localhost" else "the whole subnet"
    return f"discovery: {reach}" + (f" and {peers}" if peers else " only" if discovery == "localhost" else "")
