"""The paper's Eq. 9: meet via-points by tuning the decoder's last layer and the scale.

With the first two layers frozen, the last one sees a single fixed input during a request. Every gradient
step on its weights and bias is then a step on the logits that it outputs, so those are tuned directly.
The shared decoder is never written to, and one request cannot affect another.
"""

import numpy as np
from scipy.optimize import minimize

from cvae_dmp_planner.core.arrays import Array
from cvae_dmp_planner.errors import InvalidRequestError
from cvae_dmp_planner.learning.fine_tuning_options import FineTuning
from cvae_dmp_planner.primitives import dmp
from cvae_dmp_planner.primitives.curve import Curve, compute_control_phases
from cvae_dmp_planner.primitives.fitted_demonstration import FittedDemonstration
from cvae_dmp_planner.primitives.motion_builder import MotionBuilder
from cvae_dmp_planner.primitives.target import Target
from cvae_dmp_planner.primitives.via_timing import compute_moving_phases

# Eq. 9 alone prefers the narrowest spike that reaches a via-point. Weight decay keeps the deformation smooth.
_WEIGHT_DECAY = 6e-3
_DISTANCE_SMOOTHING = 1e-4  # gives the distance term a gradient at zero
_MAX_EVALUATIONS = 600
_GOAL_RETRIES = 3


def fine_tune(
    builder: MotionBuilder, logits: Array, via_points: list[Target], via_phases: Array, options: FineTuning
) -> None:
    """Append the tuned force and scale to `builder.terms`. `logits` is (BASIS_COUNT, dimensions).

    Raises an InvalidRequestError if a via-point or the goal is missed by more than `options.tolerance`.
    """
    problem = _Problem(builder, logits, via_points, via_phases, options)
    parameters = problem.solve(np.zeros(logits.size + logits.shape[1]))
    # The goal's term is quadratic, so an error remains. Its weight is increased while that is too large.
    for _ in range(_GOAL_RETRIES):
        if problem.compute_goal_error(parameters) <= options.tolerance:
            break
        problem.goal_weight *= 10
        parameters = problem.solve(parameters)
    builder.terms += problem.build_terms(parameters)
    targets = np.array([target.position for target in (*via_points, builder.goal)])
    errors = np.linalg.norm(builder.sample_positions(np.r_[via_phases, 1.0]) - targets, axis=1)
    if errors.max() > options.tolerance:
        worst_index = int(errors.argmax())
        name, weight = (
            ("the goal", "goal")
            if worst_index == len(via_points)
            else (f"via-point {worst_index + 1}", "via")
        )
        raise InvalidRequestError(
            f"fine-tuning misses {name} by {errors[worst_index]:.3g}, over its tolerance of {options.tolerance:g}; "
            f"increase {weight}_weight, or omit fine_tuning to meet it exactly"
        )


def _compute_dmp_phases(fitted: FittedDemonstration) -> Array:
    """Return the DMP's phase at each control: the mean of the progress and the time outside gripper pauses.

    Progress alone would leave no time to return from a via-point in the slow approach to the goal.
    """
    phases = compute_control_phases(fitted.path.curve.knots)
    elapsed = compute_moving_phases(phases, fitted.pauses)
    elapsed /= elapsed[-1]
    eased = elapsed**2 * (3 - 2 * elapsed)
    eased[:3], eased[-3:] = 0.0, 1.0
    return (fitted.path.progress + eased) / 2


class _Problem:
    """Lengths are in units of the motion's size, so that the weights mean the same for every task.

    Rows of the matrices are the shape's samples, then the via-points, then the end.
    """

    def __init__(
        self,
        builder: MotionBuilder,
        logits: Array,
        via_points: list[Target],
        via_phases: Array,
        options: FineTuning,
    ) -> None:
        path = builder.fitted.path
        self.logits, self.options, self.builder = logits, options, builder
        self.goal_weight = options.goal_weight
        phases = np.r_[dmp.GRID, via_phases, 1.0]
        initial = builder.sample_positions(phases)
        targets = np.vstack(
            [initial[: len(dmp.GRID)], *(via.position for via in via_points), builder.goal.position]
        )
        self.size = max(path.size, float(np.abs(targets - initial).max()), 1e-9)
        self.targets = (targets - initial) / self.size
        self.travel = (
            sum(curve.evaluate(phases) @ weights for curve, weights in (builder.path_term, *builder.terms))
            - initial[0]
        ) / self.size
        # A saturated output displaces the path by four times its size, even on a constant axis.
        mask = path.compute_control_mask(via_phases)[:, None]
        self.curve = Curve(
            path.curve.knots,
            4 * dmp.ALPHA * dmp.BETA * dmp.compute_response(_compute_dmp_phases(builder.fitted)) * mask,
        )
        self.is_scalable = bool(mask.min() == 1)  # Scaling would move the object segments.
        self.response = self.curve.evaluate(phases)

    def solve(self, parameters: Array) -> Array:
        """Minimize the loss from `parameters`: the flattened logit offsets, then the scale minus one per axis."""
        # L-BFGS-B wakes BLAS's threads at every step, which is very slow on a loaded machine.
        options = {"maxfun": _MAX_EVALUATIONS, "ftol": 1e-12, "gtol": 1e-9}
        return minimize(self.compute_loss_and_gradient, parameters, jac=True, method="TNC", options=options).x

    def compute_goal_error(self, parameters: Array) -> float:
        """Return the distance from the end of the path to the goal, in m."""
        scale_change, _, force = self._unpack_parameters(parameters)
        return self.size * float(
            np.linalg.norm(self._compute_errors(scale_change, self.response @ force)[-1])
        )

    def compute_loss_and_gradient(self, parameters: Array) -> tuple[float, Array]:
        """Return the loss of Eq. 9 with weight decay, and its gradient by `parameters`."""
        scale_change, output, force = self._unpack_parameters(parameters)
        displacement = self.response @ force
        errors = self._compute_errors(scale_change, displacement)
        sample_count, options = len(dmp.GRID), self.options
        squares = np.sum(errors**2, axis=1)
        distances = np.sqrt(squares[sample_count:-1] + _DISTANCE_SMOOTHING**2)
        loss = (
            options.shape_weight * squares[:sample_count].mean()
            + self.goal_weight * squares[-1]
            + options.via_weight * distances.sum()
            + _WEIGHT_DECAY * parameters @ parameters
        )
        factors = np.concatenate(
            [
                np.full(sample_count, 2 * options.shape_weight / sample_count),
                options.via_weight / distances,
                [2 * self.goal_weight],
            ]
        )
        error_gradient = factors[:, None] * errors
        logit_gradient = self.response.T @ error_gradient * (1 + scale_change) * (1 - output**2)
        scale_gradient = np.sum(error_gradient * (self.travel + displacement), axis=0) * self.is_scalable
        return float(loss), np.concatenate(
            [logit_gradient.ravel(), scale_gradient]
        ) + 2 * _WEIGHT_DECAY * parameters

    def build_terms(self, parameters: Array) -> list[tuple[Curve, Array]]:
        """Return the (curve, weights) terms that `parameters` add to the motion."""
        scale_change, _, force = self._unpack_parameters(parameters)
        scaled_terms = [
            (curve, weights * scale_change)
            for curve, weights in (self.builder.path_term, *self.builder.terms)
        ]
        scaled_terms[0][1][-1] = 0.0  # The scale acts about the start, which is the last row of the weights.
        return [*scaled_terms, (self.curve, force * (1 + scale_change) * self.size)]

    def _compute_errors(self, scale_change: Array, displacement: Array) -> Array:
        return scale_change * self.travel + (1 + scale_change) * displacement - self.targets

    def _unpack_parameters(self, parameters: Array) -> tuple[Array, Array, Array]:
        """Return the scale minus one, the layer's output, and the change of that output."""
        logit_offsets = parameters[: self.logits.size].reshape(self.logits.shape)
        scale_change = parameters[self.logits.size :]
        output = np.tanh(self.logits + logit_offsets)
        return scale_change, output, output - np.tanh(self.logits)
