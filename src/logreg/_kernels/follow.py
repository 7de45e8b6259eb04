"""Following a lasso path on a working set of columns, by proximal Newton steps on single entries of θ.

Each strength starts from an extrapolation of the last two, and ends when the gradient of all rows meets the KKT
conditions.
"""

from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Floats
from .elementary import binary_terms
from .jit import inner_loop, kernel
from .passes import softmax_pass
from .working import Columns, Fit, add_column, column_dot, take_step

# While a strength is being fitted, only entries whose slopes were this near their thresholds are watched.
_WATCHED = 0.75
# Beside the cost, a rise that may be rounding. After this many halvings a step has failed.
_LEVEL, _MOST_HALVINGS = 1e-13, 30
# Conditions that are met this much better than they need be speak for themselves.
_AMPLE = 1e-3
# Beside √(loss · weight), what rounding may leave of a slope.
_ROUNDING = 2e-14
# Below this cost the tolerance shrinks with it, as in `policy.Goal`.
_SMALL_COST = 100
_MOST_EXTRAPOLATION = 1.5


class Task(NamedTuple):
    y: Floats
    labels: Array
    weight: Floats
    offset: Floats
    l1: Floats
    """For each column, at a strength of 1; and so is `l2`."""
    l2: Floats
    most_steps: int
    most_work: float
    """In entries read. Then it returns early, so that Ctrl-C is heard."""


class Results(NamedTuple):
    """Each has a place for each strength, but `residuals` may have none. `theta` starts with the last two optima."""

    theta: Floats
    residuals: Floats
    loss: Floats
    steps: Array


@inner_loop
def _binary_loss(y: Floats, weight: Floats, scores: Floats, variances: Floats) -> float:
    total = 0.0
    for i in range(len(y)):
        loss, residual, variances[i] = binary_terms(scores[i], y[i])
        total += weight[i] * loss
        scores[i] = weight[i] * residual
    return total


@kernel
def _evaluate(Z: Columns, task: Task, fit: Fit) -> tuple[float, float]:
    """The loss and the cost. Fills in the residuals and what the curvature needs."""
    scores, width, penalty = fit.residuals, len(task.l1), 0.0
    for c in range(len(scores)):
        row = scores[c]
        for i in range(len(row)):
            row[i] = task.offset[i]
        for j in range(width):
            value = fit.theta[c * width + j]
            if value:
                add_column(Z, j, value, row)
                penalty += fit.l1[j] * abs(value) + fit.l2[j] / 2 * value * value
    if len(scores) == 1:
        loss = _binary_loss(task.y, task.weight, scores[0], fit.fitted[0])
    else:
        loss = softmax_pass(scores, task.labels, task.weight, fit.fitted)
    return loss, loss + penalty


@inner_loop
def _violation(Z: Columns, fit: Fit, allowed: Floats, watched: bool) -> tuple[float, int]:
    """Find the slopes of the watched entries, or of the others. Gives the worst violation of the KKT conditions, beside
    that allowed, and how many entries were read. Any that is near its threshold is then watched."""
    width, worst, count = len(allowed), 0.0, 0
    for c in range(len(fit.residuals)):
        residuals = fit.residuals[c]
        for j in range(width):
            e = c * width + j
            if fit.watched[e] == watched:
                value, count = fit.theta[e], count + 1
                fit.slope[e] = slope = column_dot(Z, j, residuals) + fit.l2[j] * value
                excess = abs(slope + np.copysign(fit.l1[j], value)) if value else abs(slope) - fit.l1[j]
                worst = max(worst, excess / allowed[j])
                fit.watched[e] = watched or abs(slope) >= _WATCHED * fit.l1[j]
    return worst, count


@inner_loop
def _extrapolate(fit: Fit, last: Floats, earlier: Floats, reach: float) -> None:
    width = len(fit.l1)
    for c in range(len(fit.residuals)):
        for j in range(width):
            e = c * width + j
            value = last[e] + reach * (last[e] - earlier[e])
            fit.theta[e] = value if value * last[e] > 0 or not fit.l1[j] else 0.0
            fit.watched[e] = last[e] != 0 or abs(fit.slope[e]) >= _WATCHED * fit.l1[j]


@kernel
def follow(
    Z: Columns, task: Task, strengths: Floats, tols: Floats, fit: Fit, memory: Any, results: Results
) -> tuple[int, bool]:
    """How many strengths were fitted, and whether the next one failed. The first two have their optima already."""
    (k, m), width = fit.residuals.shape, len(task.l1)
    size, weight = k * width, fit.total_weight
    step, start, allowed = np.empty(size), np.empty(size), np.empty(width)
    least, work = np.inf, 0.0
    for j in range(width):
        least = min(least, task.l1[j]) if task.l1[j] else least
    for at in range(2, len(strengths)):
        for j in range(width):
            fit.l1[j], fit.l2[j] = strengths[at] * task.l1[j], strengths[at] * task.l2[j]
        fall, last_fall = np.log(strengths[at] / strengths[at - 1]), np.log(strengths[at - 1] / strengths[at - 2])
        reach = min(fall / last_fall, _MOST_EXTRAPOLATION) if last_fall < 0 and fall < 0 else 0.0
        _extrapolate(fit, results.theta[at - 1], results.theta[at - 2], reach)
        loss, cost = _evaluate(Z, task, fit)
        steps, decrement, before, overshot = 0, np.inf, np.inf, False
        while True:
            for j in range(width):
                allowed[j] = tols[at - 2] * (fit.l1[j] or strengths[at] * least) + _ROUNDING * np.sqrt(loss * weight)
            worst, count = _violation(Z, fit, allowed, True)
            rate, work = worst / before, work + count * m
            is_near = steps > 0 and decrement * rate * rate <= tols[at - 2] ** 2 * min(1.0, cost / _SMALL_COST)
            if worst <= (1.0 if is_near or rate > 0.5 else _AMPLE):
                others = _violation(Z, fit, allowed, False)[0]
                if others <= 1:
                    break
                worst = others
            if steps == task.most_steps or not cost < np.inf:
                return at - 2, True
            decrement = take_step(Z, fit, memory, np.inf if overshot else rate, 1 / worst, step)
            steps, before, length = steps + 1, worst, 1.0
            for e in range(size):
                start[e] = fit.theta[e]
            for _ in range(_MOST_HALVINGS if decrement >= 0 else 0):
                for e in range(size):
                    fit.theta[e] = start[e] + length * step[e]
                loss, new_cost = _evaluate(Z, task, fit)
                if new_cost <= cost * (1 + _LEVEL):
                    break
                length /= 2
            else:
                return at - 2, True
            cost, overshot = new_cost, length < 1
        for e in range(size):
            results.theta[at, e] = fit.theta[e]
        for c in range(k if len(results.residuals) else 0):
            for i in range(m):
                results.residuals[at - 2, c, i] = fit.residuals[c, i]
        results.loss[at - 2], results.steps[at - 2] = loss, steps
        if work > task.most_work:
            return at - 1, False
    return len(strengths) - 2, False
