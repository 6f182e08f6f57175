"""Starts nodes as child processes without `ros2 launch`, and ends them together."""

import ctypes
import json
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Self

from cvae_dmp_planner.backends.ur_rtde.dependency import require_ur_rtde
from cvae_dmp_planner.errors import PlannerError
from cvae_dmp_planner.storage.resources import get_resource_path

SIMULATION_NODES = ("executor", "planner")
STOP_TIMEOUT = 10.0  # s
PR_SET_PDEATHSIG = 1


def resolve_config(config: str | Path | None, dry_run: bool = False) -> str:
    """Validate the parameter file and return its path, or "". A dry run defaults to the example cell."""
    from cvae_dmp_planner.settings import read_parameter_file

    if not config:
        return str(get_resource_path("config") / "cells" / "example.yaml") if dry_run else ""
    read_parameter_file(path := Path(config).expanduser().resolve(strict=True))
    return str(path)


def get_group_defaults(names: Sequence[str]) -> dict[str, Any]:
    """Return the defaults of the nodes `names`: a planner waits for an executor that starts with it."""
    return {"robot_wait": 90.0} if has_executor(names) else {}


def has_executor(names: Sequence[str]) -> bool:
    """Return whether one of the nodes `names` drives an arm."""
    return bool({"executor", "ur10"} & set(names))


class NodeGroup:
    """The nodes read config/, then the file `config`, then `parameters`."""

    def __init__(
        self,
        names: Sequence[str] = SIMULATION_NODES,
        *,
        parameters: Mapping[str, Any] | None = None,
        config: str = "",
        namespace: str = "",
        options: Sequence[str] = (),
        log: IO[Any] | None = None,
    ) -> None:
        if "ur10" in names:
            require_ur_rtde()
        arguments = [*options, "--ros-args", *format_namespace_arguments(namespace)]
        arguments += format_parameter_arguments(get_group_defaults(names))
        arguments += ["--params-file", config] if config else []
        arguments += format_parameter_arguments(parameters or {})
        self._log = log
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        for name in names:
            self.start_process(name, [sys.executable, "-m", "cvae_dmp_planner.nodes", name, *arguments])

    def start_process(
        self, name: str, command: Sequence[str], environment: Mapping[str, str] | None = None
    ) -> None:
        """Start `command`, which ends with this process at the latest."""
        prctl = ctypes.CDLL(None).prctl

        def prepare_child() -> None:
            prctl(PR_SET_PDEATHSIG, signal.SIGTERM)  # if we are killed, it ends too
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])

        with _defer_sigint():
            self.processes[name] = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                env=environment,
                # Ctrl-C reaches a node only through us: before it has a handler it would print a traceback.
                start_new_session=True,
                preexec_fn=prepare_child,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def check_processes(self) -> None:
        """Raise a PlannerError if a process has exited."""
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise PlannerError(f"the {name} node ended with status {process.returncode}")

    def monitor_processes(self) -> None:
        """Block until a process exits, then raise a PlannerError."""
        while True:
            self.check_processes()
            time.sleep(0.1)

    def stop(self) -> None:
        """Terminate the processes, and kill any that is still running after STOP_TIMEOUT."""
        with _defer_sigint():  # A second Ctrl-C must not interrupt the braking.
            for process in self.processes.values():
                process.terminate()
            for process in self.processes.values():
                try:
                    process.wait(STOP_TIMEOUT)
                except subprocess.TimeoutExpired:
                    process.kill()
                    process.wait()


def format_namespace_arguments(namespace: str) -> list[str]:
    """Return the ROS arguments that put a node in `namespace`."""
    return ["-r", f"__ns:=/{namespace.strip('/')}"] if namespace else []


def format_parameter_arguments(parameters: Mapping[str, Any]) -> list[str]:
    """Return the ROS arguments that set `parameters`."""
    settings = (f"{name}:={json.dumps(value, ensure_ascii=False)}" for name, value in parameters.items())
    return [word for setting in settings for word in ("-p", setting)]


@contextmanager
def _defer_sigint() -> Iterator[None]:
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
