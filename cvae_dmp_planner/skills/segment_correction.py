"""Replaces the detected object segments of a demonstration with those that the user gives."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from itertools import islice

import numpy as np

from cvae_dmp_planner.core.arrays import as_number
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.primitives.curve import compute_extent
from cvae_dmp_planner.primitives.fitted_demonstration import ObjectSpan
from cvae_dmp_planner.primitives.object_contacts import MIN_TRAVEL
from cvae_dmp_planner.skills.skill_model import Skill

MAX_SPANS = 100
MIN_SPAN_LENGTH = 0.01  # of the phase, of a span and of the travel beside it


def replace_object_spans(skill: Skill, index: int, spans: Iterable[ObjectSpan] | None) -> Skill:
    """Return `skill` with the validated `spans` in its demonstration `index`. None restores the detection."""
    fitted = copy(skill.fits[index])
    fitted.object_spans = None if spans is None else _validate_spans(skill, index, spans)
    return replace(skill, fits=(*skill.fits[:index], fitted, *skill.fits[index + 1 :]))


def _validate_spans(skill: Skill, index: int, spans: Iterable[ObjectSpan]) -> tuple[ObjectSpan, ...]:
    try:
        rows = [(name, begin, end) for name, begin, end in islice(spans, MAX_SPANS + 1)]
    except (TypeError, ValueError):
        raise InvalidRequestError("segments must be a list of (object, begin phase, end phase)") from None
    if len(rows) > MAX_SPANS:
        raise InvalidRequestError(f"too many segments: the limit is {MAX_SPANS}")
    known, curve = list(skill.demonstrations[index].objects), skill.fits[index].path.curve
    valid: list[ObjectSpan] = []
    for name, begin, end in rows:
        if name not in known:
            raise InvalidRequestError(
                f"demonstration {index + 1} has no object {name!r}; its objects: {', '.join(known) or 'none'}"
            )
        begin = as_number(begin, 0, 1 - MIN_SPAN_LENGTH, f"the begin phase of {name!r}")
        end = as_number(end, begin + MIN_SPAN_LENGTH - 1e-9, 1, f"the end phase of {name!r}")
        valid.append((name, begin, end))
    edges = [0.0, *(phase for span in valid for phase in span[1:]), 1.0]
    for number, (begin, end) in enumerate(zip(edges[::2], edges[1::2], strict=True)):
        if begin == end and number in (0, len(valid)):
            continue
        extent = compute_extent(curve.evaluate(np.linspace(begin, end)))
        if valid and (end - begin < MIN_SPAN_LENGTH - 1e-9 or extent < MIN_TRAVEL):
            raise InvalidRequestError(
                f"the tool must travel at least {MIN_TRAVEL:g} m from phase {begin:g} to {end:g}, which absorbs the "
                "objects' displacement; order the segments and leave more between them, or extend one to 0 or 1"
            )
    return tuple(valid)
