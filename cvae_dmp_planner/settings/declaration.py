"""Declares a parameter as a dataclass field, and validates a value against that declaration."""

import math
from dataclasses import MISSING, Field, field
from typing import Any

from cvae_dmp_planner.errors import ConfigurationError

type Numbers = tuple[float, ...]

UNIT_MISTAKES = {
    "m": "millimetres",
    "m/s": "millimetres per second",
    "m/s^2": "millimetres per second squared",
    "rad": "degrees",
    "rad/s": "degrees per second",
    "rad/s^2": "degrees per second squared",
    "kg": "grams",
    "s": "milliseconds",
}


def parameter(
    description: str,
    *,
    count: int | None = None,
    above: float = -math.inf,
    minimum: float = -math.inf,
    maximum: float = math.inf,
    unit: str = "",
    default: Any = MISSING,
) -> Any:
    """Declare a field of a settings dataclass.

    `above` is an exclusive bound; `minimum` and `maximum` are inclusive. `count` fixes the length of `Numbers`.
    With a `unit` of UNIT_MISTAKES, the error for a value out of range names the likely wrong unit.
    """
    metadata = {
        "description": description,
        "count": count,
        "above": above,
        "range": (minimum, maximum),
        "unit": unit,
    }
    return field(default=default, metadata=metadata)


def validate_parameter(name: str, value: Any, declaration: Field[Any]) -> Any:
    """Return `value` converted to the declared type, or raise a ConfigurationError that names the parameter."""
    if value is MISSING:
        raise ConfigurationError(f"parameter {name} is missing")
    if declaration.type in (str, bool):
        if type(value) is not declaration.type:
            expected = "text" if declaration.type is str else "true or false"
            raise ConfigurationError(f"parameter {name} must be {expected}, not {value!r}")
        return value
    count, above = declaration.metadata["count"], declaration.metadata["above"]
    is_list, is_integer = declaration.type is Numbers, declaration.type is int
    numbers = [value] if not is_list else list(value) if hasattr(value, "__len__") else []
    accepted_types = (int,) if is_integer else (int, float)
    if len(numbers) != (count or len(numbers) or 1) or not all(
        type(number) in accepted_types and above < number < math.inf for number in numbers
    ):
        expected = (
            f"{count or 'a list of'} numbers" if is_list else "an integer" if is_integer else "a number"
        )
        bound = f" above {above:g}" if above > -math.inf else ""
        raise ConfigurationError(f"parameter {name} must be {expected}{bound}, not {value!r}")
    minimum, maximum = declaration.metadata["range"]
    if not all(minimum <= number <= maximum for number in numbers):
        unit = declaration.metadata["unit"]
        hint = format_unit_hint(unit) if unit and max(map(abs, numbers)) > maximum else ""
        bounds = f"from {max(minimum, above):g} to {maximum:g} {unit}".rstrip()
        raise ConfigurationError(f"parameter {name} must be {bounds}, not {value!r}{hint}")
    return tuple(map(float, numbers)) if is_list else accepted_types[-1](value)


def format_unit_hint(unit: str) -> str:
    """Return the end of an error message for a value that is too large to be in `unit`."""
    return f"; is it in {UNIT_MISTAKES[unit]} instead of {unit}?"
