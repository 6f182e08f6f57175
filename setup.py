"""The pip route. It drives the CMakeLists.txt that colcon uses; colcon ignores this file."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

NAME = "cvae_dmp_planner"


class BuildInterfaces(build_ext):
    def run(self) -> None:
        # In an isolated build the ROS wheels are not under sys.prefix.
        ros = str(Path(distribution("ros-ament-cmake-core").locate_file("../../..")).resolve())
        environment = dict(os.environ, AMENT_PREFIX_PATH=ros, CMAKE_PREFIX_PATH=ros)
        stage = Path(self.build_temp, "stage")
        package = Path(self.build_lib, NAME)
        for leftover in (stage, package):  # files deleted since an earlier build must not be shipped
            shutil.rmtree(leftover, ignore_errors=True)
        with TemporaryDirectory() as build:
            options = {
                "CMAKE_BUILD_TYPE": "Release",
                "BUILD_TESTING": "OFF",
                "Python3_EXECUTABLE": sys.executable,
                "PYTHON_INSTALL_DIR": "python",
                "CMAKE_INSTALL_PREFIX": stage.resolve(),
            }
            for arguments in (
                [
                    "-S",
                    ".",
                    "-B",
                    build,
                    "-G",
                    "Ninja",
                    *(f"-D{key}={value}" for key, value in options.items()),
                ],
                ["--build", build],
                ["--install", build],
            ):
                subprocess.run(["cmake", *arguments], check=True, env=environment)
        self.distribution.data_files = [
            (str(file.parent.relative_to(stage)), [str(file)])
            for directory in ("lib", "share", "include")
            for file in (stage / directory).rglob("*")
            if file.is_file()
        ]
        built = stage / "python" / NAME
        if self.editable_mode:
            self.install_generated_files(built)
        else:
            shutil.copytree(built, package, ignore=shutil.ignore_patterns("__pycache__", "*.c"))

    def install_generated_files(self, built: Path) -> None:
        """For an editable install. The checkout's __init__.py adds the generated modules to its __path__."""
        site_packages = Path(self.get_finalized_command("install").install_lib)
        for pattern in ("*.so", "action/*.py", "msg/*.py", "srv/*.py"):
            (directory := (site_packages / NAME / pattern).parent).mkdir(parents=True, exist_ok=True)
            for file in built.glob(pattern):
                shutil.copy(file, directory)
        # Without a sys.path entry, the generated directory would shadow the checkout as a namespace package.
        (site_packages / f"{NAME}.pth").write_text(f"{Path.cwd()}\n")
        self.run_command("install_data")  # setuptools skips it for an editable install

    def get_output_mapping(self) -> dict[str, str]:
        """An editable install builds nothing inside the checkout."""
        return {}


setup(
    packages=find_packages(include=[f"{NAME}*"]),
    ext_modules=[Extension(f"{NAME}._interfaces", sources=[])],
    cmdclass={"build_ext": BuildInterfaces},
)
