"""The connection to a UR controller, and our program on it."""

import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from dashboard_client import DashboardClient
from rtde_control import RTDEControlInterface
from rtde_receive import RTDEReceiveInterface
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.backends.ur_rtde.model_error import measure_model_error
from cvae_dmp_planner.backends.ur_rtde.status import ProgramState, get_safety_fault
from cvae_dmp_planner.backends.ur_rtde.ur_settings import UrSettings
from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.core.frames import CONTROLLER_BASE_POSE
from cvae_dmp_planner.errors import BackendLostError, ConfigurationError, NotReadyError, PlannerError
from cvae_dmp_planner.robot.kinematics import Kinematics
from cvae_dmp_planner.robot.poses import pose_matrix

RTDE_PORT, DASHBOARD_PORT, SCRIPT_PORT = 30004, 29999, 30003
STATE_FIELDS = (
    *("timestamp", "actual_q", "actual_qd", "joint_temperatures"),
    *("speed_scaling", "target_speed_fraction", "runtime_state", "robot_mode", "safety_status_bits"),
)
# Without FLAG_UPLOAD_SCRIPT, ur_rtde neither stops a program nor starts one, not even when it reconnects by
# itself. FLAG_CUSTOM_SCRIPT lets targets and the watchdog's kicks through while the program is paused.
FLAGS = (
    RTDEControlInterface.FLAG_NO_WAIT
    | RTDEControlInterface.FLAG_CUSTOM_SCRIPT
    | RTDEControlInterface.FLAG_NO_EXT_FT
)
CONNECT_TIMEOUT, PROGRAM_TIMEOUT, COMMAND_TIMEOUT = 4, 5.0, 1.0  # s
FAULT_CLEAR_TIMEOUT, HALTED_TIMEOUT = 0.3, 0.05  # s
MAX_MODEL_ERROR = 0.020  # m


class UrConnection:
    """Connecting moves nothing. The constructor raises, with the remedy, unless our program then runs."""

    def __init__(self, settings: UrSettings, kinematics: Kinematics) -> None:
        self.address, self._settings = settings.robot_ip, settings
        self._owns_program = False
        self._probe_ports()
        with self._guard_connection():
            self._dashboard = DashboardClient(self.address)
            self._dashboard.connect()
            self.version = self._dashboard.polyscopeVersion()
            release = tuple(map(int, self.version.split(".")[:2]))
            self.period = 1 / (125 if release < (5, 0) else 500)
            self.state = RTDEReceiveInterface(self.address, variables=list(STATE_FIELDS), rt_priority=-1)
            if not self.state.isConnected():
                raise build_no_state_error(self.address)
            if error := self.get_safety_fault():
                raise error
            if release >= (5, 6) and not self._dashboard.isInRemoteControl():
                raise NotReadyError("the robot is in local mode: switch the pendant to Remote Control")
        with self._guard_connection():
            # This claims the input registers, so it fails while another executor serves the arm.
            self.control = RTDEControlInterface(self.address, flags=FLAGS, rt_priority=-1)
        self._stop_other_program()
        try:
            self._start_program()
            self.model_error = self._compare_kinematics(kinematics)
            if settings.payload_mass:
                self._require_command("setPayload", settings.payload_mass, list(settings.payload_centre))
        except PlannerError:
            self.stop_program()
            raise

    @property
    def program_state(self) -> int:
        """The `ProgramState` of the program on the robot."""
        return int(self.state.getRuntimeState())

    def get_safety_fault(self) -> PlannerError | None:
        """Return the error that prevents motion, or None."""
        return get_safety_fault(self.state.getSafetyStatusBits(), self.state.getRobotMode())

    def wait_for_fault_to_clear(self) -> None:
        """Raise the safety fault unless it clears shortly; the controller reports that with a delay."""
        if not self._wait_until(lambda: not self.get_safety_fault(), FAULT_CLEAR_TIMEOUT) and (
            error := self.get_safety_fault()
        ):
            raise error

    def enable_watchdog(self) -> None:
        """Make the controller stop our program after link_timeout without a packet."""
        self._require_command("setWatchdog", 1 / self._settings.link_timeout)

    def stop_servo(self) -> bool:
        """End a servoJ stream, and return whether the controller did.

        servoStop writes no register until the arm has stopped, so the watchdog is extended for that time.
        """
        return bool(
            self.call_command("setWatchdog", 1 / (COMMAND_TIMEOUT + self._settings.link_timeout))
            and self.call_command("servoStop")
            and self.call_command("setWatchdog", 1 / self._settings.link_timeout)
        )

    def call_command(self, command: str, *arguments: Any) -> Any:
        """Call a blocking method of RTDEControlInterface with a timeout; its own is five minutes."""
        return self._call_with_timeout(command, lambda: getattr(self.control, command)(*arguments))

    def stop_program(self, servoing: bool = False, is_state_stale: bool = False) -> None:
        """End our program, so that nothing is left on the robot that could resume."""
        owned_program, self._owns_program = self._owns_program, False
        if not owned_program or self.program_state <= ProgramState.STOPPED:
            return
        is_halted = self._is_halted()
        with suppress(BackendLostError):
            if servoing and is_halted:
                self._call_with_timeout("servoStop", self.control.servoStop, HALTED_TIMEOUT)
            elif servoing and is_state_stale:  # No reply arrives, so only the first command is sent.
                self.call_command("servoStop")
            elif servoing:
                self.stop_servo()
            if not is_halted:
                self.call_command("stopScript")
        if self.program_state > ProgramState.STOPPED and self._is_halted():  # it then reads no commands
            with suppress(BackendLostError):
                self._call_with_timeout("stop", self._dashboard.stop)

    def build_link_error(self, cause: object) -> BackendLostError:
        """Return the error for a lost connection."""
        return BackendLostError(f"the link to the controller at {self.address} is lost: {cause}")

    def _is_halted(self) -> bool:
        return self.program_state != ProgramState.PLAYING or self.get_safety_fault() is not None

    def _probe_ports(self) -> None:
        # ur_rtde would wait minutes for an address that does not answer.
        for port in (RTDE_PORT, DASHBOARD_PORT, SCRIPT_PORT):
            try:
                socket.create_connection((self.address, port), CONNECT_TIMEOUT).close()
            except OSError as error:
                raise BackendLostError(
                    f"no UR controller answers at {self.address}, port {port} ({error.strerror or error}); "
                    "check robot_ip, the cable, and that the pendant's security settings allow the service"
                ) from None

    @contextmanager
    def _guard_connection(self) -> Iterator[None]:
        # ur_rtde blocks forever on the first state packet while holding the GIL, so only a signal can end it.
        signal.alarm(CONNECT_TIMEOUT)
        try:
            yield
        except (RuntimeError, ValueError) as error:
            if "already in use" in str(error):
                raise NotReadyError(
                    f"the RTDE input registers of {self.address} are taken: by a fieldbus (EtherNet/IP, "
                    "PROFINET or MODBUS), a URCap, or another client such as a second executor or ur_robot_driver"
                ) from None
            raise BackendLostError(
                f"the controller at {self.address} did not complete the handshake ({error}); is it still booting?"
            ) from None
        finally:
            signal.alarm(0)

    def _stop_other_program(self) -> None:
        # An orphaned program of ours is ended by its watchdog.
        if self._wait_for_program_state(ProgramState.STOPPED, self._settings.link_timeout + 0.1):
            return
        if not self._settings.take_over:
            raise NotReadyError(
                "a program is playing or paused on the robot: stop it on the pendant, or set take_over"
            )
        self._call_with_timeout("stop", self._dashboard.stop)
        if not self._wait_for_program_state(ProgramState.STOPPED, PROGRAM_TIMEOUT):
            raise NotReadyError("the program on the robot did not stop: stop it on the pendant")

    def _start_program(self) -> None:
        self._owns_program = True
        if not (
            self.call_command("reuploadScript")
            and self._wait_for_program_state(ProgramState.PLAYING, PROGRAM_TIMEOUT)
        ):
            raise self.get_safety_fault() or NotReadyError(
                "the control program did not start: close any dialog on the pendant, and read its log"
            )

    def _compare_kinematics(self, kinematics: Kinematics) -> float:
        # ur_rtde treats a zero TCP offset as absent, and then sends whatever its registers hold.
        tcp_offset = [
            0.0,
            0.0,
            kinematics.tool_offset,
            *Rotation.from_matrix(kinematics.flange_to_tool[:3, :3]).as_rotvec(),
        ]

        def query_tool_pose(joints: Array) -> Array:
            pose = self._require_command("getForwardKinematics", joints.tolist(), tcp_offset)
            return CONTROLLER_BASE_POSE @ _convert_pose(pose)

        model_error = measure_model_error(kinematics, query_tool_pose)
        if not model_error <= MAX_MODEL_ERROR:
            raise ConfigurationError(
                f"the controller puts the tool up to {model_error * 1000:.1f} mm from the model's pose; the limit is "
                f"{MAX_MODEL_ERROR * 1000:g} mm: set the parameter urdf to this arm's model (a UR10e is not a "
                "UR10), and check the parameter calibration"
            )
        return model_error

    def _require_command(self, command: str, *arguments: Any) -> Any:
        if not (result := self.call_command(command, *arguments)):
            raise self.get_safety_fault() or NotReadyError(
                f"the controller refused {command}: read the pendant's log"
            )
        return result

    def _wait_for_program_state(self, program_state: ProgramState, timeout: float) -> bool:
        return self._wait_until(lambda: self.program_state == program_state, timeout)

    def _wait_until(self, condition: Callable[[], bool], timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while not condition() and time.monotonic() < deadline:
            time.sleep(self.period)
        return condition()

    def _call_with_timeout(self, name: str, function: Callable[[], Any], timeout: float | None = None) -> Any:
        results: list[Any] = []

        def run_call() -> None:
            try:
                results.append(function())
            except RuntimeError as error:
                results.append(error)

        thread = threading.Thread(target=run_call, daemon=True)
        thread.start()
        thread.join(timeout or COMMAND_TIMEOUT + self._settings.link_timeout)
        if not results or isinstance(results[0], RuntimeError):
            self._owns_program = False  # the control interface is not thread-safe, so it is not called again
            raise self.build_link_error(results[0] if results else f"no answer to {name}")
        return results[0]


def build_no_state_error(address: str) -> BackendLostError:
    """Return the error for a controller that sends no RTDE state."""
    return BackendLostError(
        f"the controller at {address} accepted the connection, but sent no state; is it still booting?"
    )


def _convert_pose(values: list[float]) -> Array:
    return pose_matrix(values[:3], Rotation.from_rotvec(values[3:]).as_quat())
