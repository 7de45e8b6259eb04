"""What the two SGD optimizers share: the update, in a compiled loop; their history; and judging the end."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from .._data.choice import block_of
from .._data.rows import Rows
from .._driver import Iterate, drive
from .._history import Monitor
from .._objective import Objective, null_loss, raw_objective
from .._status import Status
from .._task import OnlineState, Outcome, SparseState, Task
from .._types import Floats, Indices

# Segments are short enough for Ctrl-C, and give the history its points and the average its terms.
_SEGMENT_ENTRIES, _SEGMENTS, _LEAST_ONLINE_SEGMENT = 2**22, 50, 64
# Each segment also works through θ this many times, which must not outweigh sparse rows.
_SWEEPS_OF_THETA = 4
# The history has at most this many points a segment, and its costs are those of about this many rows.
_POINTS_A_SEGMENT, _WATCHED_ROWS = 3, 1000
# A run has diverged if its loss is this many times that of the intercept alone, and this much a row more.
_DIVERGED, _DIVERGED_MARGIN = 2, 0.1


@dataclass
class Run:
    """The state of a run. It travels to the partitions of a Dask collection, so it holds nothing large."""

    iterate: Floats
    shrink: float
    """l2 / m."""
    intercept: bool
    done: int = 0
    """Rows visited, in earlier batches too."""
    in_segment: int = 0

    @property
    def theta(self) -> Floats:
        return self.iterate

    def update(self, rows: Rows, order: Indices, steps: Floats) -> None:
        """`textbook.descend` along the gradient of each of these rows in turn. `rows` must be `ready`."""
        from .._data.compiled import stochastic_updates

        settings = self.shrink, self.intercept, self.tuning(), self.calibrating()
        self.iterate = stochastic_updates(rows, order, steps, self.iterate, *settings)
        self.done += len(order)
        self.in_segment += len(order)

    def ready(self, rows: Rows) -> Rows:
        """Rows whose entries are adjacent, with an offset for each score."""
        values = rows.X.values
        if not rows.X.sparse and not 0 < values.strides[1] <= values.strides[0]:
            values = np.array(values, order="C").reshape(-1).reshape(values.shape)
        return rows._replace(
            X=block_of(values, repeats=np.inf), offset=None if rows.offset is None else rows.offset[None]
        )

    def close_segment(self) -> None:
        self.in_segment = 0

    # For a self-tuned run to fill in.

    def own_steps(self, count: int) -> Floats:
        raise NotImplementedError("a plain run is given its steps")

    def tuning(self) -> tuple[Floats, Floats, Floats] | None:
        return None

    def calibrating(self) -> tuple[Floats, Floats, float] | None:
        return None

    def online_state(self) -> OnlineState | SparseState | None:
        return None


def plain_run(task: Task) -> Run:
    theta = np.zeros(task.problem.shape) if task.start is None else task.start
    return Run(theta, task.penalty.l2 / (task.weight_seen + task.problem.weight), task.intercept)


def segment_length(task: Task, n_visits: int, most: float = np.inf) -> int:
    data, (k, width) = task.problem.dataset, task.problem.shape
    per_row = (data.entries / data.n_rows + 1) * k
    even = max(-(-n_visits // _SEGMENTS), _LEAST_ONLINE_SEGMENT if task.continues else 1)
    worthwhile = k * width / per_row * (_SWEEPS_OF_THETA if data.sparse else 1)
    longest = max(most, _LEAST_ONLINE_SEGMENT)
    return int(max(min(even, longest, _SEGMENT_ENTRIES / per_row), min(worthwhile, longest), 1))


def outcome_of(
    task: Task, monitor: Monitor, first: Run, runs: Iterator[Run], n_visits: int, alpha: float | None, judged: bool
) -> Outcome:
    """Drive a run to its end. An online batch is not `judged` by its cost: it may be too small or one-sided."""
    problem, objective, before = task.problem, raw_objective(task.problem), first.done
    ridge = task.penalty.l2 / 2 * problem.weight / (task.weight_seen + problem.weight)  # these rows' share
    run = first

    @cache
    def watched() -> tuple[Objective, float]:
        n_rows = problem.dataset.n_rows
        sample = problem.dataset.subset(n_rows if n_rows < 2 * _WATCHED_ROWS else _WATCHED_ROWS)
        return replace(objective, dataset=sample), problem.weight / (sample.rows.total_weight() or 1.0)

    def point(on: Objective, scale: float) -> Iterate:
        theta = run.theta
        loss, squares = scale * on.loss_at(theta), sum(float(row[1:] @ row[1:]) for row in theta)
        return Iterate(run.done - before, theta, loss, loss + ridge * squares)

    def iterates() -> Iterator[Iterate]:
        nonlocal run
        yield point(*watched()) if monitor.keeps_points else Iterate(0, first.iterate, 0.0, 0.0)
        spacing = segment_length(task, n_visits) // _POINTS_A_SEGMENT
        due = before + spacing
        for run in runs:
            if due <= run.done < before + n_visits:
                due = run.done + spacing
                yield point(*watched())
        run.close_segment()
        yield point(objective, 1.0)

    monitor.expected, monitor.steps_per_pass = n_visits, problem.dataset.n_rows
    _, theta, loss, cost, status, _ = drive(iterates(), monitor)
    online = run.online_state()
    if status is not Status.COMPLETED:
        theta, online, status = np.zeros(problem.shape) if task.start is None else task.start, None, Status.DIVERGED
        loss = objective.evaluate_first(theta).loss
        cost = loss + ridge * float(np.square(theta[:, 1:]).sum())
    elif judged and loss > _DIVERGED * null_loss(problem.class_totals) + _DIVERGED_MARGIN * problem.weight:
        out_of_reach = problem.has_offset or not task.intercept  # the null model may be
        if not out_of_reach or loss > _DIVERGED * objective.loss_at(0 * theta):
            status = Status.DIVERGED
    advice = "Use the default optimizer."
    if alpha is not None:
        advice = f"The step alpha={alpha} is too large for these columns: lower it, or use alpha=None."
    return Outcome(theta, loss, cost - loss, status or Status.COMPLETED, advice, online=online)
