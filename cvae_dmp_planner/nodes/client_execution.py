"""The client's handle of a goal, and the conversion of failed responses to errors."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

from action_msgs.msg import GoalStatus

from cvae_dmp_planner.action import ExecuteTrajectory
from cvae_dmp_planner.errors import PlannerError
from cvae_dmp_planner.srv import GenerateTrajectory, PlanToPose

CANCEL_TIMEOUT = 5.0  # s


class ArmError(PlannerError):
    """A node refused or failed. `code` is the name of its error code, such as "GRASP_MISSED"."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Execution:
    """A goal that was sent."""

    def __init__(self, handle: Any, is_server_available: Callable[[], bool]) -> None:
        self._handle, self._is_server_available = handle, is_server_available
        self._result_future = handle.get_result_async() if handle.accepted else None

    @property
    def running(self) -> bool:
        """Whether the goal has no result yet, and its server is available."""
        return not self.has_result and self._is_server_available()

    @property
    def has_result(self) -> bool:
        """Whether the goal has ended or was rejected."""
        return self._result_future is None or self._result_future.done()

    @property
    def status(self) -> int:
        """A constant of action_msgs' GoalStatus."""
        future = self._result_future
        return int(future.result().status if future and future.done() else self._handle.status)

    def cancel(self) -> None:
        """Request braking. `wait` then raises ArmError with the code CANCELED."""
        if self._result_future:
            wait_for_response(self.cancel_async(), self._is_server_available, "the executor", CANCEL_TIMEOUT)

    def cancel_async(self) -> Any:
        """Send the cancel request, and return the future of its response."""
        return self._handle.cancel_goal_async()

    def wait(self) -> Any:
        """Return the result if the goal succeeded, or raise ArmError. Ctrl-C cancels the goal."""
        if self._result_future is None:
            raise ArmError("REFUSED", "the action server rejected the goal")
        try:
            response = wait_for_response(
                self._result_future, self._is_server_available, "the executor", math.inf
            )
        except KeyboardInterrupt:
            self.cancel()
            raise
        except ArmError:
            self.cancel_async()  # in case the server is only unreachable
            raise
        result = check_response(response.result)
        # FollowJointTrajectory has no `success`, and some controllers succeed the goal with a negative error_code.
        if response.status != GoalStatus.STATUS_SUCCEEDED or getattr(result, "error_code", 0) < 0:
            raise _build_action_error(response.status, result)
        return result


def wait_for_response(
    future: Any, is_server_available: Callable[[], bool], server_name: str, timeout: float
) -> Any:
    """Return the future's result. Raise NO_NODE after `timeout` s, or when the server disappears."""
    done, deadline = threading.Event(), time.monotonic() + timeout
    future.add_done_callback(lambda _: done.set())
    while not (future.done() or done.wait(0.2)):
        if time.monotonic() > deadline or not (is_server_available() or done.wait(0.5)):
            raise ArmError("NO_NODE", f"{server_name} did not answer")
    return future.result()


def check_response(response: Any) -> Any:
    """Return `response`, or raise its error if its field `success` is false."""
    if getattr(response, "success", True):
        return response
    codes = (
        GenerateTrajectory.Response
        if isinstance(response, GenerateTrajectory.Response | PlanToPose.Response)
        else ExecuteTrajectory.Result
    )
    names = {getattr(codes, name): name for name in dir(type(codes)) if name.isupper()}
    raise ArmError(names.get(getattr(response, "error_code", None), "REFUSED"), response.message)


def _build_action_error(status: int, result: Any) -> ArmError:
    is_canceled, text = status == GoalStatus.STATUS_CANCELED, getattr(result, "error_string", "")
    code, _, message = text.partition(": ")  # our executor puts its own code first
    if code.isupper() and hasattr(ExecuteTrajectory.Result, code):
        return ArmError(code, message)
    details = f" with error_code {result.error_code}" if hasattr(result, "error_code") else ""
    return ArmError(
        "CANCELED" if is_canceled else "ABORTED",
        f"the goal was {'canceled' if is_canceled else 'aborted'}{details}{': ' if text else ''}{text}",
    )
