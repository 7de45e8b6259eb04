"""The least loss with some columns left out, for likelihood-ratio tests."""

import math
from typing import NamedTuple

import numpy as np

from .._driver import drive
from .._history import Monitor
from .._maths.penalty import Penalty
from .._newton.curvature import Estimator
from .._newton.minimise import Minimiser, begin_at_theta
from .._newton.policy import Goal, Progress
from .._newton.search import State, started
from .._objective import Objective, null_loss, null_theta
from .._status import Status
from .._types import Floats, Indices
from .fitted import Fitted

# A refit's decrement is the error of its statistic. This is its share of that, or of the least that counts.
_PRECISION, _LEAST_STATISTIC = 1e-8, 1e-2
_MOST_STEPS = 1000


class Refit(NamedTuple):
    objective: Objective
    theta: Floats
    loss: float
    """NaN if it could not be found."""


def _projected(fitted: Fitted, dropped: Indices) -> tuple[Floats, float]:
    """The optimum of the loss's quadratic model without those columns, and Wald's statistic for them."""
    likelihood, against_first = fitted.likelihood, fitted.problem.family.against_first
    root, theta = against_first(likelihood.root), against_first(likelihood.theta)
    move = np.linalg.lstsq(root[..., dropped].reshape(len(root), -1).T, theta[:, dropped].ravel())[0]
    theta = theta - np.tensordot(move, root, 1)
    theta[:, dropped] = 0.0
    return theta, float(move @ move)


def refit(fitted: Fitted, dropped: Indices) -> Refit:
    likelihood, problem = fitted.likelihood, fitted.problem
    if not len(dropped):
        return Refit(likelihood.objective, likelihood.theta, likelihood.least_loss)
    # A column that is redundant beside the dropped ones need not be without them.
    plain = (likelihood.unpinned if not likelihood.estimate.adjusted else likelihood.plain).pinning(dropped.tolist())
    objective, null = likelihood.estimate.objective(plain), null_theta(problem, bool(plain.free[0]))
    if not plain.free.any():
        return Refit(objective, null, plain.loss_at(null))
    regular = not (fitted.separated.any() or fitted.redundant.any())
    theta, wald = _projected(fitted, dropped) if regular else (null, 0.0)

    def begin_with_known_hessian(
        objective: Objective, _: Penalty, theta: Floats, ladder: tuple[Estimator, ...]
    ) -> State:
        point, sums = objective.evaluate(theta), likelihood.point.collected
        if not point.loss < null_loss(problem.class_totals) and not point.loss < objective.loss_at(null):
            return started(objective, null, ladder)
        full = tuple(estimator for estimator in ladder if estimator.full)
        return State(point, full, sums, progress=Progress(moved=math.sqrt(wald / sums[0])))

    goal = Goal(math.sqrt(_PRECISION * max(wald, _LEAST_STATISTIC)), problem.least_weight, not fitted.separated.any())
    begin = begin_with_known_hessian if regular and objective is plain else begin_at_theta
    minimiser = Minimiser(objective, theta, goal, begin, None if fitted.redundant.any() and objective is plain else [])
    last = drive(minimiser.iterates(Penalty.none(theta.shape[1])), Monitor(1), _MOST_STEPS)
    found = last.status in (Status.CONVERGED, Status.SEPARATED)
    return Refit(minimiser.objective, last.theta, last.loss if found else math.nan)
