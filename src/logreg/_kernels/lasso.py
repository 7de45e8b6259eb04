"""Minimising a quadratic model with an L1 penalty and bounds: by coordinate descent, and by an active-set method.

Both loops move `target`, and keep `slope` as the model's slope there, leaving out the low-rank term.
"""

from typing import NamedTuple

import numpy as np

from .._types import Floats, Indices
from .jit import inner_loop, kernel
from .triangular import append, release, solve

# Sweeps have settled once the gain to come is this share of the gain so far, or the last one's is rounding.
_SETTLED, _ROUNDING = 3e-4, 1e-24
# Most entries at 0 stay there, so only one sweep in this many visits them.
_WHOLE_SWEEPS = 4
# The low-rank term may not take more than this leaves of an entry's curvature.
_LEAST_CURVATURE = 1e-10
# Beside l1, a KKT violation that is rounding.
_TIED = 1e-11


class Model(NamedTuple):
    """Its Hessian is matrix (if not empty) + diag(extra) + factors·diag(signs)·factorsᵀ, about the point `start`."""

    matrix: Floats
    extra: Floats
    factors: Floats
    signs: Floats
    l1: Floats
    lower: Floats
    upper: Floats
    start: Floats


@kernel
def descend(model: Model, target: Floats, slope: Floats, sweeps: int) -> bool:
    """Sweeps of coordinate descent. Says whether `target` has settled."""
    matrix, extra, factors, signs, l1, lower, upper, start = model
    size, rank = factors.shape
    diagonal, loads = np.empty(size), np.zeros(rank)
    for j in range(size):
        own = extra[j] + (matrix[j, j] if len(matrix) else 0.0)
        total = own
        for r in range(rank):
            total += signs[r] * factors[j, r] ** 2
            loads[r] += signs[r] * factors[j, r] * (target[j] - start[j])
        diagonal[j] = max(total, _LEAST_CURVATURE * own)
    previous = 0.0
    for sweep in range(sweeps):
        gain = distance = 0.0
        for j in range(size):
            if sweep % _WHOLE_SWEEPS and target[j] == 0 == start[j]:
                continue
            pull = slope[j]
            for r in range(rank):
                pull += factors[j, r] * loads[r]
            inverse = 1 / diagonal[j]  # off the chain of updates, which a division would hold up
            free = target[j] - pull * inverse
            shrunk = abs(free) - l1[j] * inverse
            value = min(max(np.copysign(shrunk, free) if shrunk > 0 else 0.0, lower[j]), upper[j])
            change = value - target[j]
            if change != 0:
                target[j] = value
                gain += diagonal[j] * change * change
                slope[j] += extra[j] * change
                for i in range(len(matrix)):
                    slope[i] += matrix[j, i] * change
                for r in range(rank):
                    loads[r] += signs[r] * factors[j, r] * change
            distance += diagonal[j] * (value - start[j]) ** 2
        # Gains fall geometrically, which tells how much is still to come.
        rate = np.sqrt(gain / previous) if previous > gain else 1.0
        if gain <= _ROUNDING * distance or (sweep > 0 and gain <= _SETTLED * (1 - rate) ** 2 * distance):
            return True
        previous = gain
    return False


@inner_loop
def _piece(model: Model, j: int, side: float) -> tuple[float, float]:
    """How far an entry can move, on one side of 0, before it meets a bound or the L1 term's kink."""
    kink = model.l1[j] > 0
    lower, upper = model.lower[j], model.upper[j]
    return max(lower, 0.0) if kink and side > 0 else lower, min(upper, 0.0) if kink and side < 0 else upper


@kernel
def finish(model: Model, target: Floats, slope: Floats, support: Indices, factor: Floats) -> bool:
    """The active-set method. Says whether it reached the minimum before `factor` had no slot left.

    `factor` starts as the upper Cholesky factor of the `support`. Each round goes to the minimum for the present signs,
    releasing entries that reach 0 or a bound on the way, and then admits the one that violates the KKT conditions most.
    """
    matrix, extra, factors, signs, l1, lower, upper, start = model
    size, rank = len(support), len(signs)
    entries, sides, active = np.full(len(factor), -1), np.zeros(len(factor)), np.zeros(len(l1), np.bool_)
    pulls, step, whole, loads = np.zeros(len(factor)), np.zeros(len(factor)), np.zeros(len(l1)), np.zeros(rank)
    for i in range(size):
        entries[i], sides[i], active[support[i]] = support[i], np.sign(target[support[i]]), True
    at_minimum = False
    while True:
        for r in range(rank):
            loads[r] = 0.0
            for j in range(len(l1)):
                loads[r] += signs[r] * factors[j, r] * (target[j] - start[j])
        worst, gain = -1, 0.0
        for j in range(len(l1)):
            whole[j] = slope[j]
            for r in range(rank):
                whole[j] += factors[j, r] * loads[r]
            pull = -whole[j] - l1[j] * (np.sign(target[j]) if target[j] else -np.sign(whole[j]))
            can_move = target[j] < upper[j] if pull > 0 else target[j] > lower[j]
            violation = (abs(pull) if target[j] else abs(whole[j]) - l1[j]) - l1[j] * _TIED
            if can_move and not active[j] and violation > 0 and violation**2 > gain * (matrix[j, j] + extra[j]):
                worst, gain = j, violation**2 / (matrix[j, j] + extra[j])
        if at_minimum:
            if worst < 0 or size == len(factor):
                return worst < 0
            entries[size], active[worst] = worst, True
            sides[size] = np.sign(target[worst]) if target[worst] else -np.sign(whole[worst])
            for i in range(size + 1):
                step[i] = 0.0 if entries[i] < 0 else matrix[worst, entries[i]]
                for r in range(rank if entries[i] >= 0 else 0):
                    step[i] += signs[r] * factors[worst, r] * factors[entries[i], r]
            step[size] += extra[worst]
            append(factor, size, step, extra[worst])
            size += 1
        before = target.copy()
        for i in range(size):
            pulls[i] = 0.0 if entries[i] < 0 else -whole[entries[i]] - l1[entries[i]] * sides[i]
        while True:
            for i in range(size):
                step[i] = pulls[i]
            solve(factor, size, step)
            share, blocking, stop = 1.0, -1, 0.0
            for i in range(size):
                if entries[i] >= 0 and step[i] != 0:
                    least, most = _piece(model, entries[i], sides[i])
                    end = most if step[i] > 0 else least
                    if (end - target[entries[i]]) / step[i] <= share:
                        share, blocking, stop = (end - target[entries[i]]) / step[i], i, end
            for i in range(size):
                pulls[i] *= 1 - share
                if entries[i] >= 0:
                    target[entries[i]] += share * step[i]
            if blocking < 0:
                break
            target[entries[blocking]], active[entries[blocking]] = stop, False
            entries[blocking], pulls[blocking] = -1, 0.0
            release(factor, size, blocking)
        moved = False
        for j in range(len(l1)):
            change = target[j] - before[j]
            if change != 0:
                moved = True
                slope[j] += extra[j] * change
                for i in range(len(l1)):
                    slope[i] += matrix[j, i] * change
        if at_minimum and (not moved or target[worst] == before[worst]):  # the violation was rounding
            return True
        at_minimum = True
