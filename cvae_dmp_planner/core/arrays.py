"""Conversion of arguments to validated numbers. Every error names the parameter."""

import math
import reprlib
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cvae_dmp_planner.errors import InvalidRequestError, PlannerError

type Array = NDArray[np.float64]

MAX_MAGNITUDE = 1e9
MAX_QUATERNION_NORM = 6.0
MAX_SEED = 2**64 - 1
_FLOAT = np.dtype(np.float64)


def as_array(value: Any, name: str, error_type: type[PlannerError] = InvalidRequestError) -> Array:
    """Convert the parameter `name` to floats of any shape. The result may alias `value`: do not write to it."""
    try:
        array = np.asarray(value)
        if array.dtype.kind in "fiub":
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, RuntimeError):
        pass
    raise error_type(f"{name} must be an array of real numbers, not {reprlib.repr(value)}")


def as_vector(value: Any, size: int, name: str) -> Array:
    """Convert the parameter `name` to (size,) finite floats with a norm below MAX_MAGNITUDE."""
    vector = value if type(value) is np.ndarray and value.dtype == _FLOAT else as_array(value, name)
    if vector.shape != (size,):
        actual = len(vector) if vector.ndim == 1 else f"shape {vector.shape}"
        raise InvalidRequestError(f"{name} has the wrong dimension: expected {size} numbers, got {actual}")
    if not math.hypot(*vector.tolist()) < MAX_MAGNITUDE:
        raise InvalidRequestError(f"{name} {vector.tolist()} {_describe_invalid_values(vector)}")
    return vector


def check_rows(array: Array, name: str, error_type: type[PlannerError], limit: float = MAX_MAGNITUDE) -> None:
    """Raise `error_type` for the first row of `array` (n, ...) that is not finite or reaches `limit`."""
    is_valid = np.abs(array) < limit
    if not is_valid.all():
        row = np.argwhere(~is_valid)[0, 0]
        raise error_type(f"{name}: row {row + 1} {_describe_invalid_values(array[row])}")


def _describe_invalid_values(values: Array) -> str:
    if np.isfinite(values).all():
        return f"is too large: the limit is {MAX_MAGNITUDE:g}"
    return "is not finite: it contains NaN or infinity"


def as_quaternion(value: Any, name: str) -> Array:
    """Convert the parameter `name` to a (4,) unit xyzw quaternion."""
    quaternion = as_vector(value, 4, name)
    norm = math.hypot(*quaternion.tolist())
    if norm < 1e-6:
        raise InvalidRequestError(f"{name} is a zero quaternion, which is no rotation; the order is x y z w")
    # A multiple such as (0, 0, 1, 1) is meant as it is. Angles are larger, or leave w at a message's default of 1.
    if norm > 1.01 and (
        norm > MAX_QUATERNION_NORM or (quaternion[3] == 1 and {*np.abs(quaternion)} - {0, 1})
    ):
        raise InvalidRequestError(
            f"{name} {format_vector(quaternion)} has norm {norm:.3g}, not 1; it must be an x y z w quaternion, "
            "not angles"
        )
    return quaternion / norm


def as_number(value: Any, minimum: float, maximum: float, name: str) -> float:
    """Convert the parameter `name` to a float from `minimum` to `maximum`, inclusive."""
    if not (isinstance(value, (float, Real)) and minimum <= float(value) <= maximum):
        raise InvalidRequestError(f"{name} must be a number from {minimum:g} to {maximum:g}, not {value!r}")
    return float(value)


def as_integer(value: Any, minimum: int, maximum: int, name: str) -> int:
    """Convert the parameter `name` to an int from `minimum` to `maximum`, inclusive."""
    if isinstance(value, bool) or not (
        isinstance(value, (int, Integral)) and minimum <= int(value) <= maximum
    ):
        raise InvalidRequestError(f"{name} must be an integer from {minimum:,} to {maximum:,}, not {value!r}")
    return int(value)


def format_vector(position: ArrayLike) -> str:
    """Format (n,) values for a message, as in "(0.5, 0, 0.125)"."""
    return "({})".format(", ".join(f"{round(value, 3) + 0.0:.4g}" for value in np.asarray(position).tolist()))


def copy_read_only(values: ArrayLike) -> Array:
    """Return a float copy of `values` that cannot be written to, for a field of an immutable value."""
    array = np.array(values, dtype=float)
    array.flags.writeable = False
    return array
