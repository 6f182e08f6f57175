"""ur_rtde is optional: only the driver of a real or emulated UR arm imports it."""

from importlib.util import find_spec

from cvae_dmp_planner.errors import PlannerError


def require_ur_rtde() -> None:
    if find_spec("rtde_control") is None:
        raise PlannerError("the UR driver needs ur_rtde; install it with: pip install 'ur-rtde>=1.6.6'")
