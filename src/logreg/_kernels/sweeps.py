"""The lasso's step on sparse columns: coordinate descent on the quadratic model, through the rows themselves.

With many classes, most rows have next to no curvature in most of them. Those are left out of the sweeps.
"""

from typing import NamedTuple

import numpy as np

from .._types import Array, Floats, Indices
from .jit import for_storage, inner_loop, unsigned
from .working import Fit, SparseColumns, take_step

# The most sweeps, and the share by which they aim to shrink the error, at most and at least.
_MOST_SWEEPS, _FINEST, _ROUGHEST = 100, 0.1, 0.3
# A row whose variance is less than this share of the mean adds only to the diagonal.
_FAINT = 0.02
# The least share of a curvature that centring leaves, given single precision.
_CANCELLED = 1e-5


class Sweeps(NamedTuple):
    entries: Indices
    """Those that may move. Each has a `diagonal`, its rows from `starts` on, and the `rest` that those lack."""
    diagonal: Floats
    rest: Floats
    overlaps: Floats
    """The Hessian between each and its intercept."""
    starts: Indices
    rows: Array
    values: Array
    """In single precision, with the root of the row's weight; and then those times its probability."""
    shares: Array
    changes: Floats
    """Of each score, in the same units; and in a last row, their mean under the probabilities."""

    @staticmethod
    def of(n_entries: int, n_stored: int, k: int, m: int) -> "Sweeps":
        each = (
            np.empty(n_entries, np.intp),
            np.empty(n_entries),
            np.empty(n_entries),
            np.empty(n_entries),
            np.zeros(n_entries + 1, np.intp),
        )
        room = k * n_stored + 1
        return Sweeps(
            *each,
            np.empty(room, np.uint32),
            np.empty(room, np.float32),
            np.empty(room, np.float32),
            np.empty((k + 1, m)),
        )


@inner_loop
def _gather(Z: SparseColumns, fit: Fit, model: Sweeps) -> int:
    """The quadratic model of the entries that are not 0 or wish not to be. Gives their number."""
    (k, m), width, count, end, roots = fit.fitted.shape, len(fit.l1), 0, unsigned(0), model.changes[-1]
    for c in range(k):
        fitted, mass = fit.fitted[c], 0.0
        for i in range(m):
            roots[i] = np.sqrt(fit.weight[i] * (fitted[i] if k == 1 else 1.0))
            mass += fit.weight[i] * fitted[i] * (1 - fitted[i] * (k > 1))
        faint = _FAINT * mass / fit.total_weight
        for j in range(width):
            e = c * width + j
            if fit.theta[e] or not j or (fit.watched[e] and abs(fit.slope[e]) > fit.l1[j]):
                diagonal = rest = overlap = 0.0
                for at in range(Z.starts[j], Z.starts[j + 1]):
                    i = Z.rows[at]
                    x, p = Z.values[at] * roots[i], fitted[i]
                    variance = p * (1 - p) if k > 1 else p
                    curved, counts = x * (variance if k > 1 else 1.0), variance > faint
                    term, overlap = x * curved, overlap + roots[i] * curved * counts
                    model.rows[end], model.values[end], model.shares[end] = i, x, x * p
                    diagonal, rest, end = diagonal + term, rest + term * (not counts), end + unsigned(counts)
                model.entries[count], model.starts[count + 1], model.overlaps[count] = (
                    e,
                    end,
                    overlap * (Z.starts[1] > 0),
                )
                model.diagonal[count], model.rest[count] = diagonal + fit.l2[j] + 1e-300, rest + fit.l2[j]
                count += 1
    return count


@inner_loop
def _pull(fit: Fit, model: Sweeps, slot: int, step: Floats) -> float:
    """The model's slope, but for any move of the intercept that is still owed."""
    e, first, end = model.entries[slot], unsigned(model.starts[slot]), unsigned(model.starts[slot + 1])
    changes, mean, rows, total = model.changes[e // len(fit.l1)], model.changes[-1], model.rows, 0.0
    if len(fit.fitted) > 1:
        for at in range(first, end):
            total += model.shares[at] * (changes[rows[at]] - mean[rows[at]])
    else:
        for at in range(first, end):
            total += model.values[at] * changes[rows[at]]
    return float(fit.slope[e] + total + model.rest[slot] * step[e])


@inner_loop
def _move(fit: Fit, model: Sweeps, slot: int, change: float) -> None:
    first, end, rows = unsigned(model.starts[slot]), unsigned(model.starts[slot + 1]), model.rows
    changes, mean = model.changes[model.entries[slot] // len(fit.l1)], model.changes[-1]
    if len(fit.fitted) > 1:
        for at in range(first, end):
            changes[rows[at]] += change * model.values[at]
            mean[rows[at]] += change * model.shares[at]
    else:
        for at in range(first, end):
            changes[rows[at]] += change * model.values[at]


@inner_loop
def _sweep(fit: Fit, model: Sweeps, count: int, step: Floats) -> float:
    """Gives the gain. An entry moves as if its column were centred: its intercept makes up for it, once a sweep."""
    width, gain, intercept, owed = len(fit.l1), 0.0, 0, 0.0
    for slot in range(count):
        e, pull = model.entries[slot], _pull(fit, model, slot, step)
        if e % width == 0:
            intercept, owed = slot, -pull / model.diagonal[slot]
            gain -= pull * owed
        else:
            centre, value = model.overlaps[slot] / model.diagonal[intercept], fit.theta[e] + step[e]
            curvature = max(model.diagonal[slot] - centre * model.overlaps[slot], _CANCELLED * model.diagonal[slot])
            free = value * curvature - pull - owed * model.overlaps[slot]
            target = np.copysign(max(abs(free) - fit.l1[e % width], 0.0), free) / curvature
            if target != value:
                step[e], owed = target - fit.theta[e], owed - centre * (target - value)
                gain += curvature * (target - value) ** 2
                _move(fit, model, slot, target - value)
        if slot + 1 == count or model.entries[slot + 1] % width == 0:
            step[model.entries[intercept]] += owed
            _move(fit, model, intercept, owed)
    return gain


@for_storage(take_step, SparseColumns)
def _descent_step(Z: SparseColumns, fit: Fit, model: Sweeps, rate: float, needed: float, step: Floats) -> float:
    count, aim = _gather(Z, fit, model), min(max(needed / 2, _FINEST), _ROUGHEST)
    step[:], model.changes[:] = 0.0, 0.0
    total = first = _sweep(fit, model, count, step)
    for _ in range(_MOST_SWEEPS):
        gain = _sweep(fit, model, count, step)
        total += gain
        if gain <= aim * aim * first:
            break
    return total
