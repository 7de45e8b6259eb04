"""Profile-likelihood limits, by Venzon and Moolgavkar's iteration."""

import math

import numpy as np

from .._types import Floats, Mask
from .likelihood import Likelihood


def profile_limits(likelihood: Likelihood, wanted: Mask, rise: float) -> Floats:
    """For each wanted entry of θ, the values at which the loss, minimised over the others, is `rise` higher."""
    limits = np.full((*wanted.shape, 2), np.nan)
    scaling = likelihood.plain.scaling
    for c, j in np.argwhere(wanted):
        entry = np.zeros(wanted.shape)
        entry[c, j] = 1.0
        entry[0, j] -= len(wanted) > 1  # less the reference class's
        direction = scaling.standard_gradient(entry)
        limits[c, j] = [_limit(likelihood, direction, side, rise) for side in (-1.0, 1.0)]
    return limits


def _limit(likelihood: Likelihood, direction: Floats, side: float, rise: float) -> float:
    """Each step goes to where the quadratic model, on its contour, is furthest along the direction."""
    objective, point, factor = likelihood.objective, likelihood.point, likelihood.factor
    target, previous = point.loss + rise, math.inf
    for _ in range(500):
        to_minimum, outward = factor.solve(point.gradient), factor.solve(direction)
        room = target - point.loss + np.vdot(point.gradient, to_minimum) / 2
        pull = side * math.sqrt(max(2 * room / np.vdot(direction, outward), 0.0))
        step, slope = pull * outward - to_minimum, point.gradient - pull * direction
        decrement = -float(np.vdot(step, slope))
        # The limit is a maximum, so its error is the square of this distance.
        if decrement < 1e-6 and pull:
            return float(np.vdot(direction, point.theta + step))
        for _ in range(60):
            if likelihood.firth or decrement > 0.02 * previous:
                new, new_factor = likelihood.curvature(objective, point.theta + step)
            else:
                new, new_factor = objective.evaluate(point.theta + step), factor
            # The step is Newton's for loss − pull·(direction·θ), so a short enough one lowers that.
            gain = point.loss - new.loss + pull * np.vdot(direction, step)
            if gain >= -0.1 * np.vdot(step, slope) - 1e-12 * abs(target) and new.loss <= max(
                target + 5 * rise, point.loss
            ):
                break
            step = step / 2
        point, factor, previous = new, new_factor, decrement
    raise ArithmeticError("a profile limit did not converge; the Wald interval is still available")
