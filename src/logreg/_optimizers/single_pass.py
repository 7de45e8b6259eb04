"""Stochastic gradient descent in one pass: each step follows the gradient of one row, in the order given."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._data.rows import Rows
from .._history import Monitor
from .._inputs.arrays import check_number
from .._task import Outcome, Task
from .base import Optimizer
from .self_tuning import tuned_run
from .sparse_stream import SparseRun, sparse_run
from .stochastic import Run, outcome_of, plain_run, segment_length

# Fewer rows than this say too little to judge a run by, or their own order.
_FEW_ROWS = 50
# Rows count as sorted when the label changes this many times less often than at random, which is at least so often.
_SORTED, _LEAST_CHANGES = 8, 16
# The average takes in the iterate once a segment.
_SEGMENTS_A_HALF_LIFE = 4


def single_pass(run: Run, rows: Rows, alpha: float | None) -> None:
    """For each row in turn, θ ← θ − alpha·(p − y)·x."""
    m = len(rows.y)
    steps = run.own_steps(m) if alpha is None else np.full(m, float(alpha))
    run.update(run.ready(rows), np.arange(m), steps)


@dataclass(frozen=True)
class SinglePassSGD(Optimizer):
    """One update for each row, in the order given: θ ← θ − alpha·w·((p − y)·x + (l2/m)·θ).

    With `alpha=None` it standardises the columns, chooses its own steps and averages. Pass the result as
    `start=` with the next batch to learn online. With `half_life`, in rows, it keeps learning and follows drift.
    """

    alpha: float | None = None
    half_life: float | None = None

    online = True

    def __post_init__(self) -> None:
        if self.alpha is not None:
            check_number(self.alpha, "alpha (the step)", positive=True)
        if self.half_life is not None:
            check_number(self.half_life, "half_life", positive=True)
            if self.alpha is not None:
                raise ValueError("half_life is for alpha=None: a fixed step follows drift as it is")

    @property
    def repeats(self) -> float:
        return np.inf

    def minimize(self, task: Task, monitor: Monitor) -> Outcome:
        problem, n_rows = task.problem, task.problem.dataset.n_rows
        half_life, longest = self.half_life or np.inf, np.inf
        if self.alpha is not None:
            run = plain_run(task)
        elif problem.dataset.sparse:
            run = sparse_run(task, half_life)
        else:
            run, longest = tuned_run(task, half_life), half_life / _SEGMENTS_A_HALF_LIFE
        length = segment_length(task, n_rows, longest)
        runs: Iterator[Run] = problem.dataset.carry(partial(self._visit, length), run, length)
        judged = not task.continues and n_rows >= _FEW_ROWS and bool(problem.class_totals.all())
        outcome = outcome_of(task, monitor, run, runs, n_rows, self.alpha, judged)
        if self.alpha is None and n_rows >= _FEW_ROWS and _sorted_by_label(task):
            outcome.caution = (
                "The rows are sorted by label, so one pass ends up favouring the last class. "
                "Shuffle them, or use DecayingSGD or the default optimizer."
            )
        return outcome

    def _visit(self, length: int, rows: Rows, run: Run) -> Run:
        """Segments run on across partitions, so that the result does not depend on how the rows are split."""
        run, start = copy(run), 0  # Dask may retry a partition
        while start < len(rows.y):
            stop = min(start + length - run.in_segment, len(rows.y))
            if isinstance(run, SparseRun):
                run.learn(rows.slice(start, stop))
            else:
                single_pass(run, rows.slice(start, stop), self.alpha)
            if run.in_segment == length:
                run.close_segment()
            start = stop
        return run


def _label_changes(rows: Rows) -> int:
    return int(np.count_nonzero(rows.y[1:] != rows.y[:-1]))


def _sorted_by_label(task: Task) -> bool:
    problem = task.problem
    if problem.proportions:
        return False
    totals = problem.class_totals if problem.class_factors is None else problem.class_totals / problem.class_factors
    expected = problem.dataset.n_rows * (1 - np.square(totals / totals.sum()).sum())
    return bool(expected >= _LEAST_CHANGES and problem.dataset.total(_label_changes) < expected / _SORTED)
