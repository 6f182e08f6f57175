"""Fixtures for every test that needs the arm, the bundled tasks or the real nodes."""

import os
import uuid

import pytest

# Tests must neither see nor reach any other ROS system.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = str(70 + os.getpid() % 30)
os.environ.pop("ROS_STATIC_PEERS", None)
os.environ.pop("DISPLAY", None)
# The workers share the cores, where a pool of threads would only spin.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a worker. So do all that need the emulator's fixed ports, and they start first."""

    def needs_the_emulator(item):
        return (
            item.path.parent.name == "ur_rtde"
            or item.path.stem == "test_two_hosts"
            or hasattr(item.module, "ur_rig")
        )

    items.sort(key=needs_the_emulator, reverse=True)
    for item in items:
        group = "emulator" if needs_the_emulator(item) else f"{item.path.parent.name}_{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def private_directories(tmp_path_factory):
    for variable in ("XDG_DATA_HOME", "ROS_HOME"):
        os.environ[variable] = str(tmp_path_factory.mktemp(variable.lower()))
    # The workers of one run share the cache, so that a model is trained once.
    own = tmp_path_factory.getbasetemp()
    os.environ["XDG_CACHE_HOME"] = str((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache")


@pytest.fixture
def robot():
    from cvae_dmp_planner.robot.robot_loader import build_robot
    from cvae_dmp_planner.settings import load_settings

    return build_robot(load_settings().robot)


@pytest.fixture
def validator(robot):
    from cvae_dmp_planner import Scene
    from cvae_dmp_planner.planning.validator import MoveValidator
    from cvae_dmp_planner.settings import load_settings

    return MoveValidator.from_scene(robot, Scene.from_settings(load_settings()))


@pytest.fixture
def arm():
    """The executor on a simulation in this process."""
    from cvae_dmp_planner.execution.offline import OfflineExecutor

    return OfflineExecutor()


@pytest.fixture(scope="session")
def bundled_planner(private_directories):
    """It also fills the cache that the nodes start from."""
    from cvae_dmp_planner.skills.bundled_skills import load_planner

    return load_planner()


@pytest.fixture(scope="session")
def scenario_planner(private_directories):
    from cvae_dmp_planner.evaluation.scenarios.trials import load_scenario_planner

    return load_scenario_planner()


@pytest.fixture
def cell(bundled_planner):
    from cvae_dmp_planner.evaluation.task_trials import SimulatedCell

    return SimulatedCell(bundled_planner)


@pytest.fixture
def namespace():
    return f"test_{uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="module")
def shared_simulation(bundled_planner):
    """It ends with the module, so that no subscription or obstacle reaches another file's tests."""

    from running_nodes import start_nodes

    with start_nodes(parameters={"search_time": 30}) as (_, client):
        yield client


@pytest.fixture
def client(shared_simulation):
    """An ArmClient of a planner and an executor in their own processes, with the scene as configured."""
    from running_nodes import wait_until

    from cvae_dmp_planner.msg import ExecutorStatus
    from cvae_dmp_planner.nodes.qos import LATCHED_QOS

    def at_rest():
        return shared_simulation.wait_for_message(ExecutorStatus, "status", LATCHED_QOS).state in (
            "disabled",
            "fault",
        )

    shared_simulation.trigger("disable")  # whatever an earlier test left running
    wait_until(at_rest)
    # Enabling needs any fault cleared, and resumes from the measured joints, which are microradians from home.
    for service in ("reset_scene", "enable", "reset_scene"):
        shared_simulation.trigger(service)
    return shared_simulation


@pytest.fixture(scope="session")
def bundled_policy(private_directories):
    """Loading it also fills the model cache."""
    from cvae_dmp_planner.handover.bundled_policy import load_policy

    return load_policy()


@pytest.fixture
def policy(bundled_policy):
    return bundled_policy.copy()
