"""The location of the installed configuration and bundled demonstrations."""

from pathlib import Path


def get_resource_path(name: str) -> Path:
    """Return the path of `name` in the checkout, or in the share directory of a pip or colcon installation."""
    for directory in Path(__file__).parents:
        for root in (directory, directory / "share" / "cvae_dmp_planner"):
            if (root / "package.xml").is_file():
                return root / name
    raise FileNotFoundError(f"cannot find {name}: no share/cvae_dmp_planner in any parent of {__file__}")
