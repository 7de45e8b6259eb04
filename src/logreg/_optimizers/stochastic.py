"""What the two SGD optimizers share: feeding rows to the compiled loop, self-tuning, and judging the end."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.blocks import Sparse
from .._data.compiled import ABSENT, CompiledDense, CompiledSparse, frozen, optional
from .._data.dataset import InMemory
from .._data.rows import Rows
from .._history import Monitor
from .._kernels.sgd import Rule, sweep, sweep_ahead
from .._objective import measure_columns, null_loss, raw_objective
from .._scaling import Scaling, Unscaled
from .._status import Status
from .._task import OnlineState, Outcome, Task
from .._types import Floats, Indices

# Segments are short enough for Ctrl-C, and give the history its points and the average its terms.
_SEGMENT_ENTRIES = 2**22
_SEGMENTS = 50
_FIRST_STEP = 4.0
_PATIENCE = 30.0
_WATCHED_ROWS = 1000
_NO_OFFSET = frozen(np.empty((0, 0)))


@dataclass
class Run:
    """The state of a run. It travels to the partitions of a Dask collection, so it holds nothing large."""

    rule: Rule
    scaling: Scaling
    base: Floats | None
    """In the user's units: where a self-tuned run started."""
    iterate: Floats
    average: Floats
    done: int
    """Rows visited, in earlier batches too."""
    mean_weight: float = 1.0
    row_length: float = 1.0
    """The mean squared length of a standardised row."""
    unevenness: float = 1.0
    """How many rows it takes to say as much as one row would if the weights were equal."""
    unaveraged: int = 0

    @property
    def theta(self) -> Floats:
        if not self.rule.tuned:
            return self.iterate
        raw = self.scaling.raw_theta(self.average)
        return raw if self.base is None else raw + self.base

    def tuned_steps(self, count: int) -> Floats:
        """Long at first, then falling as 1/√t. Averaging removes the noise that such steps leave."""
        visits = np.arange(self.done, self.done + count) / (_PATIENCE * (self.row_length + 4) * self.unevenness)
        return _FIRST_STEP / ((self.row_length + 4) * self.mean_weight * self.unevenness) / np.sqrt(1 + visits)

    def advance(self, rows: Rows, order: Indices, steps: Floats) -> None:
        """`rows` must be ready: see `for_sweeping`."""
        intercepts, coef = self.iterate[:, 0].copy(), self.iterate[:, 1:].copy()
        offset = _NO_OFFSET if rows.offset is None else frozen(rows.offset)
        storage: Any = rows.X.storage  # type: ignore[attr-defined]
        long_and_plain = len(order) >= 5000 and len(coef) == 1 and not (self.rule.tuned or rows.X.sparse)
        loop = sweep_ahead if long_and_plain else sweep
        loop(storage, frozen(rows.y), optional(rows.weight), offset, order, steps, self.rule, intercepts, coef)
        self.iterate = np.column_stack([intercepts, coef])
        self.done += len(order)
        self.unaveraged += len(order)

    def close_segment(self) -> None:
        if self.rule.tuned and self.unaveraged:
            # Weights that grow as t³ forget the early iterates, and need no knowledge of the end.
            share = 1 - (1 - self.unaveraged / self.done) ** 4
            self.average = self.average + share * (self.iterate - self.average)
        self.unaveraged = 0

    def for_sweeping(self, rows: Rows) -> Rows:
        """Rows whose entries are adjacent, with the scores of `base` added to the offset."""
        offset = None if rows.offset is None else rows.offset[None]
        if self.base is not None:
            offset = rows.scores(self.base)
        values = rows.X.values
        if not rows.X.sparse and not 0 < values.strides[1] <= values.strides[0]:
            values = np.array(values, order="C").reshape(-1).reshape(values.shape)
        return rows._replace(X=CompiledSparse(values) if rows.X.sparse else CompiledDense(values), offset=offset)


def segment_length(task: Task, n_visits: int) -> int:
    data, size = task.problem.dataset, task.problem.shape[0] * task.problem.shape[1]
    per_row = (data.entries / data.n_rows + 1) * task.problem.shape[0]
    even = max(-(-n_visits // _SEGMENTS), 64 if task.continues else 1)
    # Each segment also works through θ a few times, which must not outweigh sparse rows.
    return int(max(min(even, _SEGMENT_ENTRIES / per_row), size / per_row * (4 if data.sparse else 1), 1))


def _stored_weight(rows: Rows) -> Floats:
    if isinstance(rows.X, Sparse):
        return rows.X.stored_weight(rows.weight)
    return np.full(rows.X.shape[1], rows.total_weight())


def _squared_weight(rows: Rows) -> float:
    return len(rows.y) if rows.weight is None else float(rows.weight @ rows.weight)


def begin(task: Task, tuned: bool) -> tuple[Run, OnlineState | None]:
    problem, l2 = task.problem, task.penalty.l2
    data, zeros = problem.dataset, np.zeros(problem.shape)
    weight = task.weight_seen + problem.weight
    if not tuned:
        unscaled = Unscaled.of_width(data.n_columns)
        rule = Rule(*_vectors(unscaled), ABSENT, l2 / weight, float(task.intercept), False)
        return Run(rule, unscaled, None, zeros if task.start is None else task.start, zeros, 0), None
    centred = task.intercept and not data.sparse
    moments, stored = measure_columns(problem).moments, data.total(_stored_weight, size=data.n_columns)
    state = task.online
    if state is None or state.centred != centred:
        # Rows that another optimizer has seen count, so that a small batch does not undo its work.
        seen = state.n_rows if state else round(min(task.weight_seen * data.n_rows / problem.weight, 1e15))
        growth = weight / problem.weight
        base = zeros if task.start is None else task.start
        state = OnlineState(centred, seen, moments, stored * growth, base, zeros, zeros)
    else:
        state = state._replace(moments=state.moments.merged(moments), stored_weight=state.stored_weight + stored)
    _, mean, variance = state.moments
    mean_square = variance if centred else variance + mean**2
    # A sparse column is scaled by its stored entries alone: a rare one would otherwise get huge values.
    shares = state.stored_weight / weight
    sizes = np.divide(mean_square, np.sqrt(shares), out=np.zeros(len(mean)), where=shares > 0)
    scaling = Scaling.of_columns(mean * centred, np.where(sizes > 0, sizes + 4 * l2 / weight, 0.0))
    decay = l2 * scaling.inverse[1:] ** 2 / np.maximum(state.stored_weight, 1e-300) if l2 else ABSENT
    rule = Rule(*_vectors(scaling), frozen(decay), 0.0, float(task.intercept), True)
    iterate, average = state.iterate, state.average
    if l2:  # the penalty pulls towards 0, so the iterate must be all of θ
        moved = scaling.standard_theta(state.base)
        iterate, average = iterate + moved, average + moved
        state = state._replace(base=zeros)
    length = 1 + float(mean_square @ scaling.inverse[1:] ** 2)
    mean_weight = weight / (state.n_rows + data.n_rows)
    unevenness = data.total(_squared_weight) * data.n_rows / problem.weight**2
    start = state.base if state.base.any() else None
    return Run(rule, scaling, start, iterate, average, state.n_rows, mean_weight, length, unevenness), state


def _vectors(scaling: Scaling) -> tuple[Floats, Floats]:
    return frozen(scaling.centre[1:]), frozen(scaling.inverse[1:])


def reporter(task: Task, monitor: Monitor) -> Callable[[int, Floats], None]:
    """Records a point of the history. On large data its cost is that of a fixed sample of the rows."""
    objective = raw_objective(task.problem)
    data = objective.dataset
    stride = data.n_rows // _WATCHED_ROWS
    sample: Any = data if stride < 2 and isinstance(data, InMemory) else data.sample(np.full(2, max(stride, 1) | 1))
    weight = sample.rows.total_weight() or 1.0
    objective = replace(objective, dataset=sample)
    strength = task.penalty.l2 / (2 * (task.weight_seen + task.problem.weight))

    def report(iteration: int, theta: Floats) -> None:
        penalty = strength * float(np.vdot(theta[:, 1:], theta[:, 1:])) if strength else 0.0
        monitor.report(iteration, theta, objective.loss_at(theta) / weight + penalty)

    return report


def finish(task: Task, run: Run, state: OnlineState | None, alpha: float | None, judged: bool) -> Outcome:
    """An online batch is not `judged` by its cost: it may be too small or one-sided to say anything."""
    run.close_segment()
    problem, theta = task.problem, run.theta
    objective = raw_objective(problem)
    start = np.zeros(problem.shape) if task.start is None else task.start
    loss, status = objective.loss_at(theta), Status.COMPLETED
    if not (loss < np.inf and np.isfinite(theta).all()):
        theta, loss, status, state = start, objective.evaluate_first(start).loss, Status.DIVERGED, None
    elif judged and loss > 2 * null_loss(problem.class_totals) + 0.1 * problem.weight:
        plain = problem.has_offset or not task.intercept
        if not plain or loss > 2 * objective.loss_at(0 * theta):
            status = Status.DIVERGED
    share = problem.weight / (task.weight_seen + problem.weight)
    penalty = share * task.penalty.in_coordinates(objective.scaling.inverse, None).value(theta)
    advice = "Use the default optimizer."
    if alpha is not None:
        advice = f"The step alpha={alpha} is too large for these columns: lower it, or use alpha=None."
    online = state and state._replace(n_rows=run.done, iterate=run.iterate, average=run.average)
    return Outcome(theta, loss, penalty, status, advice, online=online)
