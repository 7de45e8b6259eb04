"""The way to the optimum of a ridge on many dense columns, whose search takes dozens of passes that wait for memory.

Most of them can read a copy of X that is rounded to a byte an entry. Now and then a pass over X itself shows how wrong
that copy's gradient is, and the copy's loss is tilted to make up for it: the method of defect correction.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from itertools import islice
from typing import Any

import numpy as np

from .._data.dataset import InMemory
from .._maths.binary import Binary
from .._maths.penalty import Penalty
from .._objective import Objective, Point, Probe
from .._types import Floats
from .ladder import curvatures
from .policy import MACHINE_TOL, Goal, Progress
from .row_space import suits_row_space
from .search import State, search, started

# A smaller X is read from the cache. A larger one may be a memory map, whose copy would not fit.
_LEAST_ENTRIES, _MOST_ENTRIES = 2**23, 2**30
# With more rows for each column, the fit starts from a sample and takes few passes.
_MOST_ROWS_A_COLUMN = 120
# With a Hessian that costs fewer passes than this, the search takes too few to repay the copy.
_DEAR_HESSIAN = 1.5
# A round aims to leave the share of the cost's excess that the last one truly left, within this range.
_AIMS = 1e-4, 1e-2
# The rounds end once one leaves this share, or the excess is this many times below the tolerance on the copy.
_LEAST_GAIN, _SURPLUS, _MOST_STEPS = 0.5, 3, 500


@dataclass
class _Tilted(Objective):
    lift: float = 0.0
    tilt: Floats | float = 0.0

    def evaluate(self, theta: Floats, probe: Probe | None = None) -> Point:
        _, loss, gradient, collected = super().evaluate(theta, probe)
        return Point(theta, loss + self.lift + float((self.tilt * theta).sum()), gradient + self.tilt, collected)

    def agree_with(self, exact: Point, own: Point) -> None:
        """In the loss and gradient at their θ."""
        error = exact.gradient - own.gradient
        self.tilt = self.tilt + error
        self.lift += exact.loss - own.loss - float(np.vdot(error, exact.theta))


def _suits(objective: Objective, penalty: Penalty) -> bool:
    data = objective.dataset
    if not (isinstance(data, InMemory) and _LEAST_ENTRIES <= data.entries <= _MOST_ENTRIES and not data.sparse):
        return False
    is_ridge = type(objective.family) is Binary and penalty.is_whole_ridge
    is_wide = data.n_rows < _MOST_ROWS_A_COLUMN * data.n_columns and not suits_row_space(objective, penalty)
    return bool(is_ridge and is_wide and data.rows.X.values.dtype == np.float64)


def _rounded(objective: Objective) -> _Tilted | None:
    from .._data.rounded import Rounded

    data = objective.dataset
    assert isinstance(data, InMemory)
    if (copy := Rounded.of(data.rows.X.values, objective.applied, data.workers)) is None:
        return None
    X, applied = copy
    own: dict[str, Any] = {"dataset": InMemory(data.rows._replace(X=X, inputs=None), data.workers), "applied": applied}
    return _Tilted(**{field.name: getattr(objective, field.name) for field in fields(Objective)} | own)


def _excess(penalty: Penalty, point: Point) -> float:
    """The ridge's own bound on how far the cost is above the optimum, but for the intercept's part."""
    return float((np.square(penalty.slope(point.theta, point.gradient))[:, 1:] / penalty.l2[1:]).sum() / 2)


def by_rounding(objective: Objective, penalty: Penalty, theta: Floats, goal: Goal) -> Iterator[State]:
    """The state after each round, if this suits the problem. It aims for what the cheapest proof needs."""
    if not _suits(objective, penalty) or theta[:, 1:].any():
        return
    ladder = curvatures(objective, penalty)
    if (ladder[0].full and ladder[0].price < _DEAR_HESSIAN) or (rough := _rounded(objective)) is None:
        return
    cheaper = objective.dataset.prices.entry / rough.dataset.prices.entry
    state = started(rough, theta, tuple(replace(r, scaling=rough.applied, price=r.price * cheaper) for r in ladder))
    endless, excess, gain = Goal(MACHINE_TOL, goal.least_weight, bounded=True), _excess(penalty, state.point), 0.0
    cost, least_cost = state.point.loss, 0.0
    while gain < _LEAST_GAIN:
        aim = excess * min(max(gain, _AIMS[0]), _AIMS[1])
        for state in islice(search(rough, penalty, state, endless, False), _MOST_STEPS):  # noqa: B020
            if state.progress.cost < least_cost:  # θ runs down the tilt, which a weak ridge cannot stop
                return
            if _excess(penalty, state.point) <= max(aim, goal.tolerance(state.progress.cost).excess / _SURPLUS):
                break
        exact = objective.evaluate_first(state.point.theta)
        before, cost = cost, exact.loss + penalty.value(exact.theta)
        if not cost < before:
            return
        rough.agree_with(exact, state.point)
        state = state._replace(point=exact, progress=state.progress._replace(idle=0, lows=Progress().lows), ending=None)
        paid = state.progress._replace(short_steps=int(state.progress.short_steps / cheaper))
        yield state._replace(ladder=ladder[-len(state.ladder) :], progress=paid)
        before, excess, least_cost = excess, _excess(penalty, exact), cost / 2
        if excess <= goal.tolerance(cost).excess:
            return
        gain = excess / before
