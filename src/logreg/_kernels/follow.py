"""Following a lasso path on a working set of columns, by proximal Newton steps on single entries of θ.

Each strength starts from an extrapolation of the last few, and ends when the gradient of all rows meets the KKT
conditions.
"""

from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Floats
from .elementary import binary_terms
from .jit import inner_loop, kernel
from .passes import softmax_pass
from .working import Columns, Fit, add_columns, column_dots, take_step

# While a strength is being fitted, only entries whose slopes were this near their thresholds are watched.
_WATCHED = 0.75
# Beside the cost, a rise that may be rounding. After this many halvings a step has failed.
_LEVEL, _MOST_HALVINGS = 1e-13, 30
# Conditions that are met this much better than they need be speak for themselves.
_AMPLE = 1e-3
# Beside √(loss · weight), what rounding may leave of a slope.
_ROUNDING = 2e-14
# As in `policy.Goal`: below this cost the tolerance shrinks with it, and rounding may relax it this far.
_SMALL_COST, _RELAXED_TOL = 100, 1e-3
# An extrapolation reaches at most this many of the last step, from at most this many optima with no kink between them.
_FURTHEST, _MOST_KNOWN = 1.5, 6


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


@inner_loop
def _evaluate(Z: Columns, task: Task, fit: Fit) -> tuple[float, float]:
    """The loss and the cost. Fills in the residuals and what the curvature needs."""
    scores, width, penalty = fit.residuals, len(task.l1), 0.0
    for c in range(len(scores)):
        row, theta, count = scores[c], fit.theta[c * width :], 0
        for i in range(len(row)):
            row[i] = task.offset[i]
        for j in range(width):
            if theta[j]:
                fit.chosen[count], count = j, count + 1
                penalty += fit.l1[j] * abs(theta[j]) + fit.l2[j] / 2 * theta[j] ** 2
        add_columns(Z, fit.chosen[:count], theta, row)
    if len(scores) == 1:
        loss = _binary_loss(task.y, task.weight, scores[0], fit.fitted[0])
    else:
        loss = softmax_pass(scores, task.labels, task.weight, fit.fitted)
    return loss, loss + penalty


@inner_loop
def _allow(fit: Fit, tol: float, loss: float, cost: float, allowed: Floats) -> bool:
    """Fill in the slope that may be left in each column, and say whether rounding is small enough to show it.

    For the lasso it is a share of l1. A ridge proves the cost within Σ slope² / (2·l2) of the optimum's.
    A column without a penalty is allowed the least of the others'.
    """
    least, share, rounding = np.inf, cost / (_SMALL_COST * len(fit.theta)), _ROUNDING * np.sqrt(loss * fit.total_weight)
    for j in range(len(allowed)):
        allowed[j] = fit.l1[j] or np.sqrt(fit.l2[j] * share)
        least = min(least, allowed[j] or np.inf)
    for j in range(len(allowed)):
        allowed[j] = tol * (allowed[j] or least) + rounding
    return bool(rounding <= _RELAXED_TOL * least)


@inner_loop
def _violation(Z: Columns, fit: Fit, allowed: Floats, watched: bool) -> tuple[float, int]:
    """Find the slopes of the watched entries, or of the others. Gives the worst violation of the KKT conditions, beside
    that allowed, and how many entries were read. Any that is near its threshold is then watched."""
    width, worst, n_read = len(allowed), 0.0, 0
    for c in range(len(fit.residuals)):
        count = 0
        for j in range(width):
            fit.chosen[count] = j
            count += fit.watched[c * width + j] == watched
        column_dots(Z, fit.chosen[:count], fit.residuals[c], fit.slope[c * width :])
        for j in fit.chosen[:count]:
            e = c * width + j
            value = fit.theta[e]
            fit.slope[e] = slope = fit.slope[e] + fit.l2[j] * value
            excess = abs(slope + np.copysign(fit.l1[j], value)) if value else abs(slope) - fit.l1[j]
            worst = max(worst, excess / allowed[j])
            fit.watched[e] = watched or abs(slope) >= _WATCHED * fit.l1[j]
        n_read += count
    return worst, n_read


@inner_loop
def _extrapolate(fit: Fit, thetas: Floats, logs: Floats, at: int, n_known: int) -> None:
    """Along Lagrange's polynomial in the log of the strength, through so many of the optima before this one."""
    width, last = len(fit.l1), thetas[at - 1]
    target = max(logs[at], logs[at - 1] + _FURTHEST * (logs[at - 1] - logs[at - 2]))
    for e in range(len(last)):
        fit.theta[e] = last[e]
    for a in range(at - n_known, at - 1 if target < logs[at - 1] else 0):
        share, known = 1.0, thetas[a]
        for b in range(at - n_known, at):
            share *= (target - logs[b]) / (logs[a] - logs[b]) if b != a else 1.0
        for e in range(len(last)):
            fit.theta[e] += share * (known[e] - last[e])
    for c in range(len(fit.residuals)):
        for j in range(width):
            e = c * width + j
            fit.theta[e] = fit.theta[e] if fit.theta[e] * last[e] > 0 or not fit.l1[j] else 0.0
            fit.watched[e] = last[e] != 0 or abs(fit.slope[e]) >= _WATCHED * fit.l1[j]


@kernel
def follow(
    Z: Columns, task: Task, strengths: Floats, tols: Floats, fit: Fit, memory: Any, results: Results
) -> tuple[int, bool]:
    """How many strengths were fitted, and whether the next one failed. The first two have their optima already."""
    (k, m), width = fit.residuals.shape, len(task.l1)
    size, work, logs, n_smooth = k * width, 0.0, np.log(strengths), 0
    step, start, allowed = np.empty(size), np.empty(size), np.empty(width)
    for at in range(2, len(strengths)):
        for j in range(width):
            fit.l1[j], fit.l2[j] = strengths[at] * task.l1[j], strengths[at] * task.l2[j]
        _extrapolate(fit, results.theta, logs, at, max(min(n_smooth, _MOST_KNOWN), 2))
        loss, cost = _evaluate(Z, task, fit)
        steps, decrement, before, overshot = 0, np.inf, np.inf, False
        while True:
            if not _allow(fit, tols[at - 2], loss, cost, allowed):
                return at - 2, True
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
        is_smooth = _FURTHEST * (logs[at - 1] - logs[at - 2]) < logs[at] - logs[at - 1] < 0
        for e in range(size):
            results.theta[at, e] = fit.theta[e]
            is_smooth &= np.sign(fit.theta[e]) == np.sign(results.theta[at - 1, e]) or not fit.l1[e % width]
        n_smooth = n_smooth + 1 if is_smooth else 1
        for c in range(k if len(results.residuals) else 0):
            for i in range(m):
                results.residuals[at - 2, c, i] = fit.residuals[c, i]
        results.loss[at - 2], results.steps[at - 2] = loss, steps
        if work > task.most_work:
            return at - 1, False
    return len(strengths) - 2, False
