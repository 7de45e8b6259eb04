"""The profile likelihood of one coefficient: its limits, and its test against 0."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._diagnose.factor import factor_hessian
from .._newton.ladder import exact_estimator
from .._objective import Objective
from .._types import Floats, Mask
from .likelihood import Likelihood

_MOST_STEPS, _MOST_HALVINGS = 500, 60
# The decrement at which a profile's loss is known to more digits than a p-value shows.
_SETTLED = 1e-11


def directions_of(likelihood: Likelihood, wanted: Mask) -> Iterator[tuple[tuple[int, int], Floats]]:
    """For each wanted entry of the user's θ, the d in standard coordinates such that the entry is d·θ."""
    for c, j in np.argwhere(wanted):
        entry = np.zeros(likelihood.theta.shape)
        entry[:, j] = likelihood.problem.family.against_first(np.eye(len(entry)))[c - len(wanted)]
        yield (c, j), likelihood.plain.scaling.standard_gradient(entry)


def profile_limits(likelihood: Likelihood, wanted: Mask, rise: float) -> Floats:
    """For each wanted entry of θ, the values at which the loss, minimised over the others, is `rise` higher."""
    limits = np.full((*wanted.shape, 2), np.nan)
    for entry, direction in directions_of(likelihood, wanted):
        limits[entry] = [_limit(likelihood, direction, side, rise) for side in (-1.0, 1.0)]
    return limits


def profile_statistics(likelihood: Likelihood, wanted: Mask) -> Floats:
    """For each wanted entry of θ, twice the rise in the loss when it is held at 0."""
    statistics = np.full(wanted.shape, np.nan)
    for entry, direction in directions_of(likelihood, wanted):
        least = least_loss_where(likelihood.objective, likelihood.theta, direction[None])
        statistics[entry] = 2 * max(least.loss - likelihood.point.loss, 0.0)
    return statistics


class Constrained(NamedTuple):
    loss: float
    slopes: Floats
    """Of that loss in the constraints' values: their Lagrange multipliers."""


def least_loss_where(
    objective: Objective, theta: Floats, directions: Floats, values: Floats | float = 0.0, settled: float = _SETTLED
) -> Constrained:
    """Newton's method under the constraints direction·θ = value, which a full step meets and later ones keep.

    Saturated rows show no curvature, so it is damped by the slope that is left, which keeps a step about as long as θ.
    """
    flat, probe = directions.reshape(len(directions), -1), exact_estimator(objective)
    point = start = objective.evaluate_first(theta, probe)
    pull = np.zeros(theta.shape)
    for _ in range(_MOST_STEPS):
        damping = np.full(
            theta.shape, np.abs((point.gradient - pull) * objective.movable).max() / (1 + np.abs(point.theta).max())
        )
        factor = factor_hessian(objective, point.theta, point.collected[1], damping=damping)
        to_minimum, outward = factor.solve(point.gradient), factor.solve(directions).reshape(flat.shape)
        pulls: Any = np.linalg.solve(flat @ outward.T, values + flat @ (to_minimum - point.theta).ravel())
        pull, step = (pulls @ flat).reshape(theta.shape), (pulls @ outward).reshape(theta.shape) - to_minimum
        decrement = -float(np.vdot(step, point.gradient - pull))
        if decrement < settled * max(1.0, point.loss - start.loss):
            return Constrained(point.loss + float(np.vdot(step, point.gradient)) + decrement / 2, pulls)
        for _ in range(_MOST_HALVINGS):
            new = objective.evaluate(point.theta + step, probe)
            # As for a limit, a short enough step lowers loss − pull·θ.
            gain = point.loss - new.loss + np.vdot(pull, step)
            if gain >= -0.1 * np.vdot(step, point.gradient - pull) - 1e-12 * abs(point.loss):
                break
            step = step / 2
        point = new
    raise ArithmeticError("a fit with some coefficients held fixed did not converge, so it gives no test or limit")


def _limit(likelihood: Likelihood, direction: Floats, side: float, rise: float) -> float:
    """Venzon and Moolgavkar's iteration: step to where the quadratic model, on its contour, is furthest out."""
    objective, point, factor = likelihood.objective, likelihood.point, likelihood.factor
    target, previous = point.loss + rise, math.inf
    for _ in range(_MOST_STEPS):
        to_minimum, outward = factor.solve(point.gradient), factor.solve(direction)
        room = target - point.loss + np.vdot(point.gradient, to_minimum) / 2
        pull = side * math.sqrt(max(2 * room / np.vdot(direction, outward), 0.0))
        step, slope = pull * outward - to_minimum, point.gradient - pull * direction
        decrement = -float(np.vdot(step, slope))
        # The limit is a maximum, so its error is the square of this distance.
        if decrement < 1e-6 and pull:
            return float(np.vdot(direction, point.theta + step))
        for _ in range(_MOST_HALVINGS):
            fresh = not objective.has_exact_hessian or decrement > 0.02 * previous
            new = objective.evaluate(point.theta + step, exact_estimator(objective) if fresh else None)
            # The step is Newton's for loss − pull·(direction·θ), so a short enough one lowers that.
            gain = point.loss - new.loss + pull * np.vdot(direction, step)
            if gain >= -0.1 * np.vdot(step, slope) - 1e-12 * abs(target) and new.loss <= max(
                target + 5 * rise, point.loss
            ):
                break
            step = step / 2
        point, previous = new, decrement
        factor = factor_hessian(objective, new.theta, new.collected[1]) if fresh else factor
    raise ArithmeticError("a profile limit did not converge; the Wald interval is still available")
