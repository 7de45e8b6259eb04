"""The profile interval of a separated coefficient, which is infinite on the side where the loss keeps falling."""

import math

import numpy as np

from .._objective import null_theta
from .._types import Floats, Mask
from .likelihood import Likelihood
from .profile import directions_of, least_loss_where

# The decrement at which a constrained loss is taken for its least, which other separated coefficients only approach.
_SETTLED = 1e-9
# A rise in the loss that is none, and a share of the wanted rise that is close enough for a last step.
_FLAT, _CLOSE = 1e-6, 1e-4
_MOST_STEPS = 100


def one_sided_limits(likelihood: Likelihood, wanted: Mask, rise: float) -> Floats:
    """For each wanted entry of θ, in order, the values at which the loss can come within `rise` of its least."""
    limits = [_limits(likelihood, direction, rise) for _, direction in directions_of(likelihood, wanted)]
    return np.array(limits).reshape(-1, 2)


def _limits(likelihood: Likelihood, direction: Floats, rise: float) -> tuple[float, float]:
    """The profile is convex and falls towards one side, so Newton's method finds where it crosses on the other."""
    objective, weight = likelihood.objective, max(1.0, likelihood.problem.least_weight)
    # From the fitted θ, far along the separation, the loss would show no curvature to steer by.
    start = null_theta(likelihood.problem, bool(objective.free[0]))
    value = float(np.vdot(direction, start))
    for steps in range(_MOST_STEPS):
        loss, (slope,) = least_loss_where(objective, start, direction[None], value, _SETTLED * weight)
        gap = loss - likelihood.least_loss
        if not steps and gap < _FLAT * weight:  # the others can separate the rows without it, whatever it is
            return -math.inf, math.inf
        # The profile is nearly straight above the crossing, and nearly exponential below it.
        value += (rise - gap if gap > rise else gap * math.log(rise / gap)) / slope
        if abs(gap - rise) < _CLOSE * rise:
            return (value, math.inf) if slope < 0 else (-math.inf, value)
    raise ArithmeticError("the profile limit of a separated coefficient did not converge")
