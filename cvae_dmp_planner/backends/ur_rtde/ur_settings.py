"""The parameters of a real arm. Their default values are in config/ur10.yaml."""

from dataclasses import dataclass

from cvae_dmp_planner.settings import Numbers, parameter


@dataclass(frozen=True)
class UrSettings:
    """The parameters of the ur10 node."""

    robot_ip: str = parameter("Address or host name of the controller. There is no default.")
    dry_run: bool = parameter("Start an emulator of the controller on 127.0.0.1, and drive that.")
    take_over: bool = parameter("Stop a program that is playing on the robot, rather than refuse.")
    no_gripper: bool = parameter("Drive the arm alone.")
    gripper_port: int = parameter("Port of the Robotiq URCap on the controller.", minimum=1, maximum=65535)
    gripper_speed: float = parameter("Finger speed in m/s.", minimum=0.02, maximum=0.15, unit="m/s")
    gripper_force: float = parameter("Grip force in N.", minimum=20, maximum=235)
    payload_mass: float = parameter(
        "Mass in kg on the flange. 0: as the pendant has it.", minimum=0, maximum=35, unit="kg"
    )
    payload_centre: Numbers = parameter(
        "Its centre of mass in tool0, in m.", count=3, minimum=-1, maximum=1, unit="m"
    )
    servo_lookahead: float = parameter("servoJ's smoothing time in s.", minimum=0.03, maximum=0.2)
    servo_gain: float = parameter("servoJ's gain.", minimum=100, maximum=2000)
    link_timeout: float = parameter(
        "Time in s without a packet that stops the arm.", minimum=0.02, maximum=2, unit="s"
    )
    freedrive_timeout: float = parameter(
        "Time in s without the deadman that ends freedrive.", above=0, maximum=2
    )
    realtime_priority: int = parameter("Of the control loop, where allowed. 0: none.", minimum=0, maximum=97)
