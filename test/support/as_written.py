"""Extracts the commands and code blocks of the README and docs/, and runs them unchanged."""

import fcntl
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
import termios
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import yaml
from running_nodes import is_alive, list_descendants, wait_until

from cvae_dmp_planner import msg

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
# The only text that is substituted in a command.
PLACEHOLDERS = {"ADDRESS": "127.0.0.1", "WORKSTATION": "127.0.0.1", "ROBOT_PC": "127.0.0.1"}


def read_code_blocks(page, language="(?:ba)?sh"):
    return re.findall(f"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def find_python_block(page, text):
    """Return the only Python block of `page` that contains `text`."""
    (block,) = (block for block in read_code_blocks(page, "python") if text in block)
    return block


def read_commands(page, prefix=""):
    """Return the arguments of each shell line that begins with `prefix`."""
    lines = "".join(read_code_blocks(page)).replace("\\\n", "").splitlines()
    for name, value in PLACEHOLDERS.items():
        lines = [line.replace(name, value) for line in lines]
    return [shlex.split(line, comments=True) for line in lines if line.startswith(prefix)]


def build_environment():
    """Return the environment variables that select the checkout's code and the test interpreter's commands."""
    paths = {"PATH": Path(sys.executable).parent, "PYTHONPATH": ROOT}
    return os.environ | {
        name: os.pathsep.join(filter(None, [str(path), os.environ.get(name)])) for name, path in paths.items()
    }


class Terminal:
    """A shell's foreground job: it reads keys, and Ctrl-C reaches its whole process group."""

    def __init__(self, command, log):
        self._log, (self._keys, self._device) = log, pty.openpty()
        with log.open("w") as output:
            self.job = subprocess.Popen(
                command,
                env=build_environment(),
                stdin=self._device,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            )

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, text):
        wait_until(lambda: text in self.output or self.job.poll() is not None, timeout=300)
        assert text in self.output

    def type(self, keys):
        os.write(self._keys, keys.encode())

    def press_ctrl_c(self):
        processes = list_descendants(self.job.pid)
        os.killpg(self.job.pid, signal.SIGINT)
        assert self.job.wait(30) == 0
        wait_until(lambda: not any(map(is_alive, processes)))
        assert "Traceback" not in self.output

    def close(self):
        self.job.terminate()
        self.job.wait(30)
        os.close(self._keys)
        os.close(self._device)


@contextmanager
def open_terminal(command, log):
    terminal = Terminal(command, log)
    try:
        yield terminal
    finally:
        terminal.close()


def call_service(client, command):
    """Do what `ros2 service call NAME TYPE [FIELDS]` does. The pip install of ROS has no `ros2`."""
    name, type_name, *fields = command[3:]
    service = _import_interface(type_name)
    return client.call(service, name, service.Request(**yaml.safe_load(next(iter(fields), "{}"))))


def start_publishing(client, command):
    """Do what `ros2 topic pub -r RATE NAME TYPE FIELDS` does, until the client closes."""
    rate, name, type_name, fields = command[4:]
    message = _import_interface(type_name)(**yaml.safe_load(fields))
    publisher = client.node.create_publisher(type(message), name, 1)
    client.node.create_timer(1 / float(rate), lambda: publisher.publish(message))


def build_node_command(command):
    """Return the command line that `ros2 run PACKAGE EXECUTABLE ...` starts."""
    # The generated messages lie in PREFIX/lib/pythonX.Y/site-packages, under pip and under colcon.
    prefix = Path(msg.__file__).parents[5]
    return [sys.executable, Path(prefix, "lib", *command[2:4]), *command[4:]]


def _import_interface(name):
    package, directory, type_name = name.split("/")
    return getattr(import_module(f"{package}.{directory}"), type_name)
