"""Runs model updates one after another, each in a process of its own: a busy thread would stall replies."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path

import torch

from cvae_dmp_planner.errors import PlannerError
from cvae_dmp_planner.execution.child_process import ChildProcess, ProcessEndedError, serve_call
from cvae_dmp_planner.skills.planner import Planner
from cvae_dmp_planner.teaching.model_storage import load_current, recover_change

TRAINING_TIMEOUT = 3600.0  # s

type Update = Callable[[Path], str]


class BackgroundUpdates:
    """A queue of updates to the file `model`."""

    def __init__(self, model: Path) -> None:
        self._model = model
        self._queue = ThreadPoolExecutor(max_workers=1)
        self._child: ChildProcess | None = None
        self._closed = False

    def submit(self, update: Update) -> Future[tuple[str, Planner]]:
        """Queue the picklable `update(model)`. The future holds its report and the updated planner."""
        return self._queue.submit(self._run_update, update)

    def warm_up(self) -> None:
        """Start the next trainer process now: importing torch takes a third of an update."""
        self._queue.submit(self._get_trainer)

    def close(self) -> None:
        """Cancel the queued updates and kill the running one, which leaves the model file intact."""
        self._closed = True
        self._queue.shutdown(wait=False, cancel_futures=True)
        if self._child:
            self._child.process.kill()

    def _get_trainer(self) -> ChildProcess:
        if self._child is None or self._child.process.poll() is not None:
            self._child = ChildProcess("the trainer", _serve_trainer, call_timeout=TRAINING_TIMEOUT)
        return self._child

    def _run_update(self, update: Update) -> tuple[str, Planner]:
        child = self._get_trainer()
        try:
            if self._closed:
                raise PlannerError("the planner is shutting down")
            report = child.call(_Trainer.apply, update, self._model)
        except ProcessEndedError as error:
            if not recover_change(self._model):
                raise
            report = f"the change was saved, although {error}"
        finally:
            child.close()
        planner = load_current(self._model)[0]
        for task in planner.tasks:  # Routes are derived at first use, which would otherwise delay a request.
            planner.describe(task)
        return report, planner


class _Trainer:
    def apply(self, update: Update, model: Path) -> str:
        """Run `update` in the trainer process."""
        try:
            return update(model)
        except OSError as error:
            raise PlannerError(f"cannot change {model}: {error}") from None


def _serve_trainer(parent: Connection) -> None:
    parent.send(None)
    torch.optim.Adam([torch.zeros(1)])  # The first optimizer imports many more modules.
    while not serve_call(parent, _Trainer(), timeout=TRAINING_TIMEOUT):
        pass
