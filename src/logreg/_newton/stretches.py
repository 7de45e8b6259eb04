"""The lasso's path, or a modest ridge's, a stretch of strengths at a time.

Compiled loops follow the path on a working set of columns. One product with X then checks the KKT conditions of the
other columns for the whole stretch, which stands as far as they hold (Qian and others, 2020). Where the loops do not
suit the problem, or fail, the stretches end and the general search takes over.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._data.dataset import InMemory
from .._diagnose.certificate import TIE
from .._driver import Iterate
from .._maths.binary import Binary
from .._maths.multinomial import Multinomial
from .._maths.penalty import Penalty
from .._maths.subspace import embedded
from .._objective import Objective
from .._status import Status
from .._types import Floats, Indices, Mask
from .policy import Goal

# A working set holds this many times the support, and these columns; or all, if that is this share of them.
_GROWTH, _SPARE_COLUMNS, _NEARLY_ALL = 2, 60, 0.5
# A stretch has at least this many strengths, and holds at most this many residuals or slopes.
_SHORTEST, _MOST_NUMBERS = 4, 2**22
# Beside its threshold, the least slope for which a column may be worth a place in the next working set.
_NEAR = 0.5
_MOST_STEPS = 200
# A ridge has every column in its working set. Up to these sizes, the search would spend more on Python than that costs.
_RIDGE_ENTRIES, _RIDGE_CELLS = 600, 1_000_000
# A single fit of this many entries takes a path whose strengths fall by this factor, and have this tolerance.
_MANY_ENTRIES, _FALL, _ROUGH_TOL = 500, 0.6, 0.2


class Stretch(NamedTuple):
    positions: Indices
    """In a row of θ, the intercept's first. The other entries are 0."""
    theta: Floats
    """Strengths × scores × positions, in the objective's coordinates."""
    loss: Floats
    steps: Indices


def suits(objective: Objective, unit: Penalty) -> bool:
    data, (k, width) = objective.dataset, objective.shape
    if not (isinstance(data, InMemory) and type(objective.family) in (Binary, Multinomial) and unit.bounds is None):
        return False
    is_modest = k * width <= min(_RIDGE_ENTRIES, k * data.n_rows) and data.n_rows * width * k <= _RIDGE_CELLS
    return unit.l1 is not None or (is_modest and data.compiled)


def _working_set(objective: Objective, needed: Mask, pulls: Callable[[], Floats], spare: int) -> Indices:
    """`pulls` gives each column's slope beside its threshold."""
    size, free = _GROWTH * int(needed.sum()) + spare, np.flatnonzero(needed | objective.free)
    if size >= _NEARLY_ALL * len(free):
        return free
    priority = np.where(needed, np.inf, np.where(objective.free, pulls(), -1.0))
    if objective.dataset.sparse:  # most of these are rare, and cost next to nothing
        size = min(max(size, int((priority > _NEAR).sum())), len(free) - 1)
    return np.sort(np.argpartition(-priority, size)[:size])


def _carried_over(known: Floats, before: Indices, positions: Indices) -> Floats:
    """A stack of θs in other positions, which ascend."""
    thetas = np.zeros((*known.shape[:2], len(positions)))
    places = positions.searchsorted(before)
    kept = positions.take(places, mode="clip") == before
    thetas[..., places[kept]] = known[..., kept]
    return thetas


def stretches(
    objective: Objective, unit: Penalty, strengths: Floats, theta: Floats, tol: float, max_iter: int, n_rough: int = 0
) -> Iterator[Stretch]:
    """For the penalty `unit` times each of some falling strengths, from θ.

    `tol` bounds the KKT violations, but not at the first `n_rough` strengths, which only lead the way.
    """
    from .layouts import Table

    unit = unit._replace(l1=0 * unit.l2) if unit.l1 is None else unit
    assert unit.l1 is not None
    table, (k, width), thresholds = Table(objective), objective.shape, np.where(objective.free, unit.l1, np.inf)
    # The last two θs, from which the next is extrapolated, and their strengths.
    positions = np.flatnonzero(np.append(True, theta[:, 1:].any(axis=0)))
    known, earlier = theta[None, :, positions].repeat(2, 0), strengths[[0, 0]]
    is_rough = np.arange(len(strengths)) < n_rough
    length, spare = _SHORTEST, _SPARE_COLUMNS
    pulls: Floats | None = None

    def latest_pulls() -> Floats:
        if pulls is not None:
            return pulls
        return np.asarray(unit.steepest_falls(objective.evaluate(theta).gradient) / thresholds / earlier[0])

    while len(strengths):
        needed = thresholds == 0
        needed[0], needed[positions[known[1].any(axis=0)]] = True, True
        before, positions = positions, _working_set(objective, needed, latest_pulls, spare)
        is_whole = len(positions) > np.count_nonzero(objective.free[1:])
        count = len(strengths) if is_whole else max(1, min(length, _MOST_NUMBERS // (k * max(table.n_rows, width))))
        own, start = np.append(earlier, strengths[:count]), _carried_over(known, before, positions)
        tols = np.where(is_rough, max(tol, _ROUGH_TOL), tol)
        traced = table.traced(positions, unit, own, tols, start, min(max_iter, _MOST_STEPS), not is_whole)
        if traced is None:
            return
        done = fitted = len(traced.loss)
        if fitted and not is_whole:
            ratios = table.peaks(traced.residuals, thresholds * own[fitted + 1] * _NEAR) / thresholds
            ratios /= own[2 : 2 + fitted, None]
            inside, ratios[:, positions] = ratios[-1, positions], 0.0
            allowed = np.where(is_rough[:fitted], np.inf, min(tol, TIE))
            done = int(np.append(ratios.max(axis=1) > 1 + allowed, True).argmax())
            pulls = ratios[min(done, fitted - 1) :].max(axis=0)
            pulls[positions] = inside
            length, spare = 2 * length if done == fitted else max(done, _SHORTEST), spare if done else 2 * spare
        if done:
            yield Stretch(positions, traced.theta[2 : 2 + done], traced.loss[:done], traced.steps[:done])
        if done == fitted < len(own) - 2:
            return
        # A θ that lacked a few columns is the best start for its own strength.
        last_two = [done, done + 1] if done == fitted else [done + 2, done + 2]
        known, earlier, strengths, is_rough = traced.theta[last_two], own[last_two], strengths[done:], is_rough[done:]


def by_continuation(objective: Objective, penalty: Penalty, theta: Floats, goal: Goal) -> Iterator[Iterate]:
    """One lasso of many classes, by way of a short, rough path. It has no status if the loops do not suit it.

    Few of a column's entries leave 0 there, and the search would work on all of them.
    """
    k, width = objective.shape
    if not (suits(objective, penalty) and k > 1 and k * width >= _MANY_ENTRIES) or theta[:, 1:].any():
        return
    assert penalty.l1 is not None
    first = objective.evaluate_first(theta)
    falls = penalty.steepest_falls(first.gradient)
    highest, steps = np.max(falls / penalty.l1, where=objective.free & (penalty.l1 > 0), initial=1.0), 0
    strengths = np.power(_FALL, np.arange(-math.ceil(math.log(highest, 1 / _FALL)), 1), dtype=np.float64)
    settings = goal.tolerance(1.0).kkt, _MOST_STEPS, len(strengths) - 1
    yield Iterate(0, theta, first.loss, first.loss)
    for positions, thetas, losses, counts in stretches(objective, penalty, strengths, theta, *settings):
        theta, steps, strengths = embedded(thetas[-1], positions, width), steps + counts.sum(), strengths[len(counts) :]
        status = None if len(strengths) else Status.CONVERGED
        yield Iterate(int(steps), theta, losses[-1], losses[-1] + penalty.value(theta), status)
