"""Publishes a real arm's health on /diagnostics, for rqt_robot_monitor and diagnostic_aggregator."""

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from std_msgs.msg import Header

from cvae_dmp_planner.backends.ur_rtde.status import ProgramState, UrDiagnostics
from cvae_dmp_planner.execution.snapshot import Snapshot


class DiagnosticsPublisher:
    """One DiagnosticStatus per arm."""

    def __init__(self, node: Node, hardware_id: str) -> None:
        self._node, self._hardware_id = node, hardware_id
        # The standard tools read this one global topic, and distinguish the arms by name.
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)

    def publish(self, snapshot: Snapshot, diagnostics: UrDiagnostics | None, collision_margin: float) -> None:
        """Publish the state. `diagnostics` is None while the control process is down; the margin is in m."""
        values: dict[str, object] = {
            "state": snapshot.state,
            "speed scaling": round(snapshot.measured.speed_scaling, 3),
        }
        if diagnostics:
            values |= _format_diagnostics(diagnostics) | {"collision margin (m)": collision_margin}
        level, message = _summarize_health(snapshot, diagnostics)
        status = DiagnosticStatus(
            level=level,
            name=f"{self._node.get_fully_qualified_name().lstrip('/')}: arm",
            message=message,
            hardware_id=self._hardware_id,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        header = Header(stamp=self._node.get_clock().now().to_msg())
        self._publisher.publish(DiagnosticArray(header=header, status=[status]))


def _format_diagnostics(diagnostics: UrDiagnostics) -> dict[str, object]:
    return {
        "controller version": diagnostics.controller_version,
        "control rate (Hz)": round(1 / diagnostics.period),
        "program": diagnostics.program_state.name.lower(),
        "reduced mode": diagnostics.is_reduced_mode,
        "model gap (mm)": round(diagnostics.model_error * 1000, 2),
        "hottest joint (deg C)": round(diagnostics.max_joint_temperature, 1),
        "periods streamed": diagnostics.period_count,
        "periods off by over 10%": diagnostics.irregular_period_count,
        "longest period (ms)": round(diagnostics.max_period * 1000, 2),
        "gripper": (diagnostics.gripper_error or "ready") if diagnostics.has_gripper else "none",
        "real-time priority": diagnostics.has_realtime_priority,
    }


def _summarize_health(snapshot: Snapshot, diagnostics: UrDiagnostics | None) -> tuple[bytes, str]:
    if snapshot.fault:
        return DiagnosticStatus.ERROR, str(snapshot.fault)
    if diagnostics and diagnostics.gripper_error:
        return DiagnosticStatus.WARN, diagnostics.gripper_error
    if diagnostics and diagnostics.program_state is ProgramState.PAUSED:
        return DiagnosticStatus.WARN, "the program is paused on the pendant"
    return DiagnosticStatus.OK, snapshot.state.value
