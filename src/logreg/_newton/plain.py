"""Newton's method as the textbook has it, halving a step that overshoots, for modest problems of two classes.

There the search's bookkeeping would take longer than the arithmetic. In any trouble this stops without a status,
and the search takes over.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from .._data.dataset import InMemory
from .._diagnose.certificate import certify, certify_factored
from .._driver import Iterate
from .._maths.penalty import Penalty
from .._objective import Objective, Point
from .._status import Status
from .._types import Floats
from .policy import Goal, after_one_more, first_length

# A healthy problem needs about half as many.
_MOST_PASSES = 14
# With more coefficients, a Hessian is worth keeping for several steps.
_MOST_COEFFICIENTS = 100
# Rows × coefficients². Past this, an exact Hessian at every step costs more than the search's bookkeeping.
_MOST_WORK = 3e7
# Up to this, single precision saves less than it takes to convert to it.
_LITTLE_WORK = 3e5
# After a step with a decrement below this, the Hessian has hardly changed.
_NEAR = 1e-3
# Above this decrement, a Hessian in single precision steers as well, unless a pivot is less than this share.
_FAR, _SINGLE = 0.01, 1e-4
# Beside the cost, a rise that may be rounding.
_ROUNDING = 1e-13


def plain_newton(objective: Objective, penalty: Penalty, theta: Floats, goal: Goal) -> Iterator[Iterate]:
    data, family, l2 = objective.dataset, objective.family, penalty.l2
    bounds, applied, few = penalty.bounds, objective.applied, data.n_rows * len(l2) ** 2 <= _MOST_WORK or data.small
    suits = few and penalty.l1 is None and objective.has_exact_hessian and not len(objective.pinned)
    if not (suits and isinstance(data, InMemory) and not data.sparse and len(theta) == 1):
        return
    if len(l2) > _MOST_COEFFICIENTS:
        return
    X, y, weight, offset, *_ = data.rows
    ridge, previous_cost, previous = np.diag(l2), math.inf, 0.0  # `previous` is the last decrement
    lower = factored = ridge  # the last Hessian's factor, and the variances that went into it
    last, steps, was_held = theta, 0, np.zeros(len(l2), bool)
    may_be_rough = data.n_rows * len(l2) ** 2 > _LITTLE_WORK
    for _ in range(_MOST_PASSES):
        loss, gradient, fitted = X.loss_and_gradient(family, applied.raw_theta(theta), y, weight, offset, True)
        gradient = applied.standard_gradient(gradient)
        pull, variances = l2 * theta[0], family.variances(fitted)[0]
        cost, slope = loss + float(pull.dot(theta[0])) / 2, gradient[0] + pull
        if not cost <= previous_cost * (1 + _ROUNDING):
            if not steps:
                return
            theta, previous = (theta + last) / 2, 0.0  # the step overshot, so it tells nothing of the rate
            continue
        held = None if bounds is None else bounds.blocking(theta, slope)[0]
        if held is not None:  # the projected Newton method: entries that push against their bounds stay there
            slope, previous = slope * ~held, previous * (held == was_held).all()
        # The proof takes one more step itself. Near the end, the last Hessian may do for that.
        close, decrement = False, math.inf
        if previous > 0 and (may_be_rough or previous < _NEAR):
            decrement = abs(float(lapack.dpotrs(lower, slope, 1)[0].dot(slope)))
        if 0 < previous < _NEAR:
            close = after_one_more(decrement, math.sqrt(decrement / previous), False) <= goal.decrement(cost)
        if not close:
            rough = may_be_rough and decrement > _FAR
            masses = variances if weight is None else variances * weight
            hessian = X.gram(masses, applied, np.arange(len(y)) if rough else None) + ridge
            if held is not None:
                hessian, was_held = np.where(held | held[:, None], np.diag(hessian.diagonal()), hessian), held
            (lower, step, failed), factored = lapack.dposv(hessian, slope, 1), variances
            decrement = float(step.dot(slope))
            if rough and (failed or decrement < _NEAR or (lower.diagonal() ** 2 < _SINGLE * hessian.diagonal()).any()):
                may_be_rough, previous = False, 0.0
                continue
            if failed or not 0 <= decrement < 4 * cost:
                return
            rate = math.sqrt(decrement / previous) if previous else math.nan
            close = rate < 1 and not rough and after_one_more(decrement, rate, True) <= goal.decrement(cost)
        if close:
            drift = 0.0 if factored is variances else float(np.abs(factored / variances - 1).max())
            point, tolerance = Point(theta, loss, gradient), goal.tolerance(cost)
            if held is not None:
                # The multipliers' signs must outlast the step, so its end is evaluated and proved as any other.
                point = objective.evaluate(penalty.moved(theta, -lapack.dpotrs(lower, slope, 1)[0], 1.0))
                if certify(objective, penalty, point, objective.movable, tolerance).shortfall <= 1:
                    yield Iterate(
                        steps, point.theta, point.loss, point.loss + penalty.value(point.theta), Status.CONVERGED
                    )
                return
            shortfall, (theta, loss, *_), *_ = certify_factored(objective, X, point, lower, drift, l2, tolerance)
            if shortfall <= 1:
                yield Iterate(steps, theta, loss, loss + penalty.value(theta), Status.CONVERGED)
            return
        yield Iterate(steps, theta, loss, cost)
        cold = not (steps or np.count_nonzero(theta[0, 1:]))
        last, theta = theta, penalty.moved(theta, -step, first_length(decrement, objective.weight) if cold else 1.0)
        previous_cost, previous, steps = cost, decrement, steps + 1
