"""The parameters of the robot, the scene, the planner and the executor."""

from dataclasses import dataclass

from cvae_dmp_planner.settings.declaration import Numbers, parameter

# No arm reaches this far, so a larger value is in the wrong unit.
MAX_DISTANCE, MAX_SIZE = 20.0, 50.0  # m
MAX_ANGLE = 6.3  # rad


@dataclass(frozen=True)
class BoxSettings:
    """The parameters under `obstacles.NAME`."""

    size: Numbers = parameter("Full edge lengths in m.", count=3, above=0, maximum=MAX_SIZE, unit="m")
    position: Numbers = parameter(
        "Centre in base_link, in m.", count=3, minimum=-MAX_DISTANCE, maximum=MAX_DISTANCE, unit="m"
    )
    rpy: Numbers = parameter(
        "Roll, pitch and yaw in rad, about static axes.",
        count=3,
        minimum=-MAX_ANGLE,
        maximum=MAX_ANGLE,
        unit="rad",
        default=(0.0,) * 3,
    )


@dataclass(frozen=True)
class ObjectSettings(BoxSettings):
    """The parameters under `objects.NAME`."""

    mass: float = parameter(
        "Simulated mass in kg. 0: fixed in place.", minimum=0, maximum=50, unit="kg", default=0.1
    )
    symmetry: int = parameter("Order of rotational symmetry about its z axis.", above=0, default=1)


@dataclass(frozen=True)
class RobotSettings:
    """The parameters that every node declares. The lists have one value per joint."""

    urdf: str = parameter("URDF file of a UR arm without a gripper. Empty: the UR10 of example-robot-data.")
    calibration: str = parameter("This arm's factory calibration, a .yaml or .conf file. Empty: nominal.")
    real_cell: bool = parameter("Omit the simulator's table and objects, and limit the tool speed.")
    tool_offset: float = parameter(
        "Distance in m from tool0 to the open fingertips, along its z axis.", above=0.1, maximum=1, unit="m"
    )
    gripper_yaw: float = parameter(
        "Rotation in rad of the gripper about tool0's z axis. 0: it opens along y.",
        minimum=-MAX_ANGLE,
        maximum=MAX_ANGLE,
        unit="rad",
    )
    home: Numbers = parameter("Joint positions in rad where the simulated arm starts.")
    max_velocities: Numbers = parameter("Joint speed limits in rad/s.", above=0)
    max_accelerations: Numbers = parameter(
        "Joint acceleration limits in rad/s^2.", above=0, maximum=40, unit="rad/s^2"
    )
    max_tool_speed: float = parameter(
        "In m/s. 0: 0.25 in a real cell, otherwise no limit.", minimum=0, maximum=4, unit="m/s"
    )
    collision_margin: float = parameter(
        "Minimum distance in m to obstacles and between links.", above=0.001, maximum=0.5, unit="m"
    )


@dataclass(frozen=True)
class PlannerSettings:
    """The parameters of the planner node."""

    model: str = parameter("Model file. Empty: the one taught in data_folder, or else the bundled tasks.")
    state_timeout: float = parameter(
        "Maximum age in s of the robot state that a plan starts from.", above=0, maximum=60, unit="s"
    )
    robot_wait: float = parameter("Maximum wait in s for the robot state before the services start.")
    search_time: float = parameter("Time limit in s of each search: for a detour, another way or a remedy.")


@dataclass(frozen=True)
class ExecutorSettings:
    """The parameters of both executor nodes."""

    headless: bool = parameter("Open no window, even if there is a display.")
    control_rate: float = parameter("Joint targets streamed per second.", above=20, maximum=2000)
    start_tolerance: float = parameter(
        "Maximum distance in rad from the arm to a first point.", above=0, maximum=0.05, unit="rad"
    )
    goal_tolerance: float = parameter(
        "Distance in rad to the last point at which a goal is met.", above=0, maximum=0.05, unit="rad"
    )
    tracking_tolerance: float = parameter(
        "Tracking error in rad above which a fault is latched.", above=0, maximum=0.5, unit="rad"
    )
    heartbeat_timeout: float = parameter(
        "Time in s without a heartbeat that brakes a hold_to_run goal.", minimum=0.05, maximum=2, unit="s"
    )
