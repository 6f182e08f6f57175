"""An object in a child process, and typed calls of its methods from the parent."""

import mmap
import os
import pickle
import select
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from itertools import accumulate, pairwise
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, Concatenate, NoReturn, Protocol

import cvae_dmp_planner
from cvae_dmp_planner.errors import BackendLostError, PlannerError

START_TIMEOUT, CALL_TIMEOUT, STOP_TIMEOUT = 60.0, 10.0, 5.0  # s
MAX_INLINE_BYTES = 500_000  # of the arrays in one request


class ProcessEndedError(BackendLostError):
    """`status` is the exit status, or the negated signal number."""

    def __init__(self, name: str, status: int) -> None:
        cause = f"was ended by signal {-status} ({signal.strsignal(-status)})" if status < 0 else "has ended"
        super().__init__(f"{name}'s process {cause}")
        self.status = status


class RemoteObject(Protocol):
    """A handle of an object in another process."""

    def call[**P, R](
        self, method: Callable[Concatenate[Any, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Call the remote object's method of the same name as `method`. Arguments and result are pickled."""


def forward_method[**P, R](
    method: Callable[Concatenate[Any, P], R],
) -> Callable[Concatenate[RemoteObject, P], R]:
    """Return a method for a `RemoteObject` class that has the signature of `method` and calls it remotely."""

    @wraps(method)
    def call_remotely(self: RemoteObject, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.call(method, *args, **kwargs)

    return call_remotely


class ChildProcess:
    """Runs `main(connection)` in a child, which must send None when it is ready and then run `serve_call`.

    A PlannerError that ends the child is raised here by the next call. Timeouts are in s. Threads may share it.
    """

    def __init__(
        self,
        name: str,
        main: Callable[[Connection], None],
        start_timeout: float = START_TIMEOUT,
        call_timeout: float = CALL_TIMEOUT,
    ) -> None:
        self._name, self._call_timeout, self._lock = name, call_timeout, threading.RLock()
        self._connection, child_end = Pipe()
        with child_end:
            self.process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(child_end.fileno()), str(Path.cwd())],
                pass_fds=[child_end.fileno()],
                cwd=Path(
                    cvae_dmp_planner.__file__
                ).parent.parent,  # so that it imports this copy of the package
                start_new_session=True,  # Ctrl-C must not end it before it has braked
            )
        try:
            self._send_request(main, start_timeout)
        except BaseException:
            self.close()
            raise

    def call[**P, R](
        self, method: Callable[Concatenate[Any, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Call the child object's method of the same name as `method`, and return its result."""
        with _pack_request((method.__name__, args, kwargs)) as request, self._lock:
            return self._send_request(request, self._call_timeout)

    def close(self) -> None:
        """Close the connection and wait for the child to exit; kill it after STOP_TIMEOUT."""
        with self._lock:
            self._connection.close()
        try:
            self.process.wait(STOP_TIMEOUT)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _send_request(self, request: Any, timeout: float) -> Any:
        try:
            with suppress(BrokenPipeError, ConnectionResetError):  # its last error may still be readable
                self._connection.send(request)
            if not self._connection.poll(timeout):
                self.process.kill()  # a late reply would be read as the next call's
                self.close()
                raise BackendLostError(f"{self._name} did not answer within {timeout:g} s")
            reply = self._connection.recv()
        except (EOFError, OSError):
            self.close()
            raise ProcessEndedError(self._name, self.process.returncode) from None
        if isinstance(reply, PlannerError):
            raise reply
        return reply


@contextmanager
def _pack_request(request: Any) -> Iterator[tuple[bytes, str, list[int]]]:
    """Yield the pickle, and a file with the offsets of its arrays if they are too large for the pipe.

    Reading the 60 MB of a long trajectory from the pipe would stall the control loop; mapping a file does not.
    """
    buffers: list[pickle.PickleBuffer] = []
    data = pickle.dumps(request, 5, buffer_callback=buffers.append)
    sizes = [buffer.raw().nbytes for buffer in buffers]
    if sum(sizes) <= MAX_INLINE_BYTES:
        yield pickle.dumps(request, 5) if buffers else data, "", []
        return
    with NamedTemporaryFile() as file:
        for buffer in buffers:
            file.write(buffer.raw())
        file.flush()
        yield data, file.name, [0, *accumulate(sizes)]


def _unpack_request(data: bytes, path: str, offsets: list[int]) -> Any:
    if not path:
        return pickle.loads(data)
    with Path(path).open("rb") as file:
        mapping = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    return pickle.loads(data, buffers=[mapping[begin:end] for begin, end in pairwise(offsets)])


def serve_call(connection: Connection, target: object, timeout: float = 0.0) -> bool:
    """Serve one call on `target` if it arrives within `timeout` s. EOFError means that the parent has exited."""
    # Connection.poll would round the timeout up to whole milliseconds.
    if not select.select([connection], [], [], max(timeout, 0.0))[0]:
        return False
    method_name, args, kwargs = _unpack_request(*connection.recv())
    try:
        connection.send(getattr(target, method_name)(*args, **kwargs))
    except BackendLostError:
        raise
    except PlannerError as error:
        connection.send(error)
    return True


def exit_child(status: int = 0) -> NoReturn:
    """Exit without running destructors, because ur_rtde's can block forever on a dead connection."""
    os._exit(status)


if __name__ == "__main__":
    parent = Connection(int(sys.argv[1]))
    os.chdir(sys.argv[2])  # parameters may contain relative paths
    try:
        parent.recv()(parent)
    except PlannerError as error:
        with suppress(ConnectionError):
            parent.send(error)
        exit_child()
    except (EOFError, ConnectionError):
        exit_child()
    except Exception:
        traceback.print_exc()
        exit_child(1)
