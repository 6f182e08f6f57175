"""Routes whose travel goes round the base. A line may cross it, or take a horizontal tool through a singularity."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np
from scipy.spatial.transform import Rotation

from cvae_dmp_planner.core.interpolation import evaluate_minimum_jerk
from cvae_dmp_planner.planning.detours import Span, compute_end_fade, list_free_spans
from cvae_dmp_planner.planning.tool_path import ToolPath

MIN_SWEEP = 0.3  # rad about the base's axis; a smaller arc is nearly a line
CROSSING_SWEEP = 2.2  # rad; a line then passes within half of its ends' radius


def crosses_base(path: ToolPath) -> bool:
    """Return whether any travel of `path` passes close to the base's axis."""
    return any(abs(_compute_sweep(path, span)) > CROSSING_SWEEP for span in list_free_spans(path))


def list_base_routes(path: ToolPath) -> list[ToolPath]:
    """Return `path` with its travel on arcs about the base; and, if it crosses the base, the other way round."""
    spans = [span for span in list_free_spans(path) if abs(_compute_sweep(path, span)) > MIN_SWEEP]
    ways = (False, True) if crosses_base(path) else (False,) if spans else ()
    return [reduce(partial(_go_round_base, is_long=is_long), spans, path) for is_long in ways]


def _compute_sweep(path: ToolPath, span: Span) -> float:
    first, last = (complex(*path.get_position(phase)[:2]) for phase in span)
    return float(np.angle(last * first.conjugate()))


def _go_round_base(path: ToolPath, span: Span, is_long: bool) -> ToolPath:
    """Interpolate the radius and the bearing. The tool turns in the same sense, so the wrist does not wind up."""
    rows = slice(path.get_index(span[0]), path.get_index(span[1]) + 1)
    poses = path.poses.copy()
    points, fractions = (
        poses[rows, 0, 3] + 1j * poses[rows, 1, 3],
        np.linspace(0.0, 1.0, rows.stop - rows.start),
    )
    progress, sweep = evaluate_minimum_jerk(fractions), _compute_sweep(path, span)
    sweep -= (is_long and abs(sweep) > CROSSING_SWEEP) * np.copysign(2 * np.pi, sweep)
    arc = points[0] * (1 + progress * (abs(points[-1] / points[0]) - 1)) * np.exp(1j * sweep * progress)
    points += compute_end_fade(fractions) * (arc - points)
    poses[rows, 0, 3], poses[rows, 1, 3] = points.real, points.imag
    rotations = Rotation.from_matrix(poses[rows, :3, :3])
    yaws = np.append(0.0, (rotations[1:] * rotations[:-1].inv()).as_rotvec()[:, 2].cumsum())
    total = yaws[-1] + 2 * np.pi * round((sweep - yaws[-1]) / (2 * np.pi))
    extra = (total - yaws[-1]) * progress + compute_end_fade(fractions) * (yaws[-1] * progress - yaws)
    poses[rows, :3, :3] = (Rotation.from_euler("z", extra[:, None]) * rotations).as_matrix()
    return replace(path, poses=poses, route=1 + is_long)
