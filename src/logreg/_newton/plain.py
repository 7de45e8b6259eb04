"""Undamped Newton for a small, healthy problem of two classes, where the general search's bookkeeping would
take longer than the arithmetic. At the first sign of trouble it leaves the rest to that search.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from .._data.blocks import Standardised
from .._data.dataset import InMemory
from .._losses import BINARY
from .._objective import Objective
from .._types import Floats
from .factor import least_eigenvalue
from .stopping import STEADY_SCORES, WELL_CONDITIONED, Goal, first_length

MOST_STEPS = 12


def plain_newton(
    objective: Objective, theta: Floats, l2: Floats, goal: Goal, report: Callable[[Floats, float], None]
) -> tuple[Floats, float | None]:
    """The optimum and its loss; or the best θ so far and None."""
    data = objective.dataset
    if not isinstance(data, InMemory) or len(theta) > 1 or len(objective.pinned) or len(l2) > 100:
        return theta, None
    X, y, weight, offset, _, _ = data.rows
    if not isinstance(X, Standardised):
        return theta, None
    ridge, best, previous_cost, previous = np.diag(l2), theta, math.inf, 0.0
    start, hessian, lower = theta, ridge, ridge
    for _ in range(MOST_STEPS):
        loss, gradient, variances = X.loss_and_gradient(BINARY, theta, y, weight, offset, True)
        pull = l2 * theta[0]
        cost = loss + float(pull.dot(theta[0])) / 2
        if not cost <= previous_cost * (1 + 1e-13):
            break
        best, slope = theta, gradient[0] + pull
        report(theta, cost)
        allowed, done = goal.decrement(cost) / 16, False
        if 0 < previous < 1e-3:  # the last Hessian would shrink the error as it just has, which may be enough
            step = lapack.dpotrs(lower, slope, 1)[0]
            decrement = float(step.dot(slope))
            done = 0 <= decrement * decrement <= allowed * previous
        if not done:
            hessian = X.gram(variances[0] if weight is None else variances[0] * weight, objective.applied) + ridge
            lower, step, failed = lapack.dposv(hessian, slope, 1)
            decrement = float(step.dot(slope))
            if failed or not decrement >= 0:
                break
            done = (
                decrement < previous and decrement * (decrement / previous) ** 2 <= allowed
            )  # a new one squares that factor
        if done:
            if not _is_sound(hessian, lower) or np.abs(X.scores(step[None])).max() > STEADY_SCORES / 100:
                break
            curvature = decrement - float((step * l2).dot(step))
            return theta - step, loss - float(step.dot(gradient[0])) + curvature / 2
        cold = not (previous or np.count_nonzero(theta[0, 1:]))
        theta = theta - (step * first_length(decrement, objective.weight) if cold else step)
        previous_cost, previous = cost, decrement
    return best if previous and _is_sound(hessian, lower) else start, None


def _is_sound(hessian: Floats, lower: Floats) -> bool:
    return least_eigenvalue(lower, hessian.diagonal()) >= WELL_CONDITIONED
