import pickle

from cvae_dmp_planner.execution.child_process import ProcessEndedError


def test_error_with_custom_constructor_survives_pickling():
    original = ProcessEndedError("the control loop", -9)
    copy = pickle.loads(pickle.dumps(original))
    assert (type(copy), str(copy), copy.status) == (ProcessEndedError, str(original), -9)
