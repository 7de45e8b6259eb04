"""What the textbook optimizers do with `alpha=None`: they work on standardised columns, and choose their steps."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from .._data.rows import Rows
from .._driver import Iterate
from .._maths.penalty import Penalty
from .._maths.schedule import SETTLED_ROWS, forgotten_by_calibration, kept_of_average, tuned_step
from .._maths.textbook import descend
from .._objective import Objective, measure_columns
from .._problem import Problem
from .._scaling import Moments, Scaling
from .._task import Calibration, OnlineState, Task, blank_calibration
from .._types import Floats
from .stochastic import Run

# No row has more variance, p·(1 − p), than this.
_MOST_VARIANCE = 0.25
# Batch descent: a step must gain this share of what it promises, on the worst of this many costs, but for rounding.
_ARMIJO, _REMEMBERED_COSTS, _COST_ROUNDING = 1e-4, 10, 1e-12
# The factor by which a length is cut or grown, and its limits.
_BACKTRACK, _SHORTEST, _LONGEST = 4, 1e-30, 1e12
# From a mean loss this high, the gradient says nothing of the way back.
_FAR_OUT = 1e3
_MOST_ROWS = 1e15


def tuned_batch_descent(objective: Objective, penalty: Penalty, theta: Floats) -> Iterator[Iterate]:
    """Barzilai and Borwein's (1988) step lengths, shortened whenever the cost tops its last few values."""
    point = objective.evaluate_first(theta)
    if point.loss > _FAR_OUT * objective.weight:
        point = objective.evaluate(0 * theta)
    metric, length = 1 / (_MOST_VARIANCE * objective.weight + penalty.l2), 1.0
    costs = deque([point.loss + penalty.value(point.theta)], maxlen=_REMEMBERED_COSTS)
    for steps in count():
        yield Iterate(steps, point.theta, point.loss, costs[-1], gradient=point.gradient)
        slope = point.gradient + penalty.l2 * point.theta
        while True:
            new = objective.evaluate(penalty.prox(descend(point.theta, metric * slope, length), length * metric))
            cost, move = new.loss + penalty.value(new.theta), new.theta - point.theta
            distance = float(np.vdot(move / metric, move))
            if cost <= max(costs) * (1 + _COST_ROUNDING) - _ARMIJO * distance / length or length < _SHORTEST:
                break
            length /= _BACKTRACK
        change = new.gradient + penalty.l2 * new.theta - slope
        curvature = float(np.vdot(move, change))
        if curvature > 0:
            long, short = distance / curvature, curvature / float(np.vdot(change * metric, change) + 1e-300)
            length = short if short < long / 2 else long
        length, point = min(length if curvature > 0 else _BACKTRACK * length, _LONGEST), new
        costs.append(cost)


@dataclass(kw_only=True)
class TunedRun(Run):
    """SGD whose θ is `state.base` plus the average of its iterates, which are in standard coordinates."""

    state: OnlineState
    scaling: Scaling
    average: Floats
    calibration: Calibration
    decay: Floats
    """The L2 strength of each column, applied when a row holds it."""
    row_length: float
    mean_weight: float
    unevenness: float
    half_life: float

    @property
    def theta(self) -> Floats:
        theta = self.scaling.raw_theta(self.average) + self.state.base
        theta[:, 0] += self.calibration[0]
        return theta

    def own_steps(self, count: int) -> Floats:
        rows_before = np.arange(self.done, self.done + count)
        steps: Floats = tuned_step(rows_before, self.row_length, self.mean_weight, self.unevenness, self.half_life)
        return steps

    def tuning(self) -> tuple[Floats, Floats, Floats]:
        return self.scaling.centre[1:], self.scaling.inverse[1:], self.decay

    def calibrating(self) -> tuple[Floats, Floats, float] | None:
        if (settled := self.done - self.in_segment) < SETTLED_ROWS:
            return None
        self.calibration = self.calibration.copy()
        return self.average, self.calibration, forgotten_by_calibration(settled, self.half_life)

    def ready(self, rows: Rows) -> Rows:
        ready = super().ready(rows)
        return ready._replace(offset=rows.scores(self.state.base)) if self.state.base.any() else ready

    def close_segment(self) -> None:
        if self.in_segment:
            kept = min(kept_of_average(self.in_segment / self.done), 0.5 ** (self.in_segment / self.half_life))
            self.average = self.iterate + kept * (self.average - self.iterate)
        super().close_segment()

    def online_state(self) -> OnlineState:
        return self.state._replace(
            n_rows=self.done, iterate=self.iterate, average=self.average, calibration=self.calibration
        )


def _stored_weight(rows: Rows) -> Floats:
    return rows.X.stored_weight(rows.weight)


def _squared_weight(rows: Rows) -> float:
    return len(rows.y) if rows.weight is None else float(rows.weight @ rows.weight)


def unevenness(problem: Problem) -> float:
    return problem.dataset.total(_squared_weight) * problem.dataset.n_rows / problem.weight**2


def rows_seen(task: Task) -> int:
    """In earlier batches, by any optimizer."""
    if task.online is not None:
        return task.online.n_rows
    return round(min(task.weight_seen * task.problem.dataset.n_rows / task.problem.weight, _MOST_ROWS))


def _about_zero(moments: Moments) -> Moments:
    return Moments(moments.weight, np.zeros(len(moments.mean)), moments.variance + moments.mean**2)


def _state_with(task: Task, centred: bool, moments: Moments, stored: Floats) -> OnlineState:
    problem, state, zeros = task.problem, task.online, np.zeros(task.problem.shape)
    if isinstance(state, OnlineState) and state.centred == centred:
        earlier = state.moments if centred else _about_zero(state.moments)
        return state._replace(moments=earlier.merged(moments), stored_weight=state.stored_weight + stored)
    # Rows that another optimizer has seen count, so that a small batch does not undo its work.
    growth, base = (task.weight_seen + problem.weight) / problem.weight, zeros if task.start is None else task.start
    return OnlineState(centred, rows_seen(task), moments, stored * growth, base, zeros, zeros)


def tuned_run(task: Task, half_life: float = math.inf) -> TunedRun:
    problem, data, l2 = task.problem, task.problem.dataset, task.penalty.l2
    centred = task.intercept and not data.sparse  # so that an update costs only a sparse row's entries
    moments, stored = measure_columns(problem).moments, data.total(_stored_weight, size=data.n_columns)
    moments = moments if centred else _about_zero(moments)
    state, weight = _state_with(task, centred, moments, stored), task.weight_seen + problem.weight
    (_, mean, mean_square), last_row = state.moments, state.n_rows + data.n_rows
    # A sparse column is scaled by its stored entries alone: a rare one would otherwise get huge values.
    shares = state.stored_weight / weight
    sizes = np.divide(mean_square, np.sqrt(shares), out=np.zeros(len(mean)), where=shares > 0)
    scaling = Scaling.of_columns(mean, np.where(sizes > 0, sizes + l2 / _MOST_VARIANCE / weight, 0.0))
    iterate, average, decay = state.iterate, state.average, np.empty(0)
    if l2:  # the penalty pulls towards 0, so the iterate must be all of θ
        moved = scaling.standard_theta(state.base)
        decay = l2 * scaling.inverse[1:] ** 2 / np.maximum(state.stored_weight, 1e-300)
        iterate, average, state = iterate + moved, average + moved, state._replace(base=np.zeros(problem.shape))
    return TunedRun(
        iterate,
        0.0,
        task.intercept,
        state.n_rows,
        state=state,
        scaling=scaling,
        average=average,
        calibration=blank_calibration(len(iterate)) if state.calibration is None else state.calibration,
        decay=decay,
        mean_weight=weight / last_row,
        half_life=half_life,
        row_length=1 + float(mean_square @ scaling.inverse[1:] ** 2),
        unevenness=unevenness(problem),
    )
