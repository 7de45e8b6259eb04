"""The two stochastic optimizers. Their row loop is compiled, and imported on first use."""

from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._data.dataset import InMemory
from .._data.rows import Rows
from .._history import Monitor
from .._inputs.arrays import check_count, check_number
from .._task import Outcome, Task
from .._types import Floats
from .base import Optimizer

if TYPE_CHECKING:
    from .stochastic import Run

_Progress = tuple["Run", list[tuple[int, Floats]]]


@dataclass(frozen=True)
class SinglePassSGD(Optimizer):
    """One update for each row, in the order given: θ ← θ − alpha·w·((p − y)·x + (l2/m)·θ).

    With `alpha=None` it standardises the columns, chooses its own steps and averages. Pass the result as
    `start=` with the next batch to learn online.
    """

    alpha: float | None = None

    online = True

    def __post_init__(self) -> None:
        if self.alpha is not None:
            check_number(self.alpha, "alpha (the step)", positive=True)

    @property
    def repeats(self) -> float:
        return np.inf

    def minimize(self, task: Task, monitor: Monitor) -> Outcome:
        from . import stochastic

        problem, data = task.problem, task.problem.dataset
        run, state = stochastic.begin(task, tuned=self.alpha is None)
        report, before = stochastic.reporter(task, monitor), run.done
        monitor.expected = data.n_rows
        report(0, run.theta)
        length = stochastic.segment_length(task, data.n_rows)
        if isinstance(data, InMemory):
            for segment in data.rows.slices(length):
                run, _ = self._visit(length, segment, (run, []))
                report(run.done - before, run.theta)
        else:
            progress: _Progress = (run, [])
            run, points = data.carry(partial(self._visit, length), progress)
            for done, theta in points:
                report(done - before, theta)
        whole = not task.continues and data.n_rows >= 50 and bool(problem.class_totals.all())
        outcome = stochastic.finish(task, run, state, self.alpha, judged=whole)
        if self.alpha is None and data.n_rows >= 50 and _sorted_by_label(task):
            outcome.caution = (
                "The rows are sorted by label, so one pass ends up favouring the last class. "
                "Shuffle them, or use DecayingSGD or the default optimizer."
            )
        return outcome

    def _visit(self, length: int, rows: Rows, progress: _Progress) -> _Progress:
        run, points = progress
        run, start = copy(run), 0  # Dask may retry a partition
        while start < len(rows.y):
            count = min(length - run.unaveraged, len(rows.y) - start)
            steps = run.tuned_steps(count) if self.alpha is None else np.full(count, float(self.alpha))
            run.advance(run.for_sweeping(rows.slice(start, start + count)), np.arange(count), steps)
            if run.unaveraged == length:
                run.close_segment()
            start += count
        return run, [*points[:: 1 + (len(points) >= 64)], (run.done, run.theta)]


def _label_changes(rows: Rows) -> int:
    return int(np.count_nonzero(rows.y[1:] != rows.y[:-1]))


def _sorted_by_label(task: Task) -> bool:
    """Whether the label changes from row to row far less often than it would in a random order."""
    problem = task.problem
    if problem.proportions:
        return False
    totals = problem.class_totals if problem.class_factors is None else problem.class_totals / problem.class_factors
    expected = problem.dataset.n_rows * (1 - np.square(totals / totals.sum()).sum())
    return bool(expected >= 16 and problem.dataset.total(_label_changes) < expected / 8)


@dataclass(frozen=True)
class DecayingSGD(Optimizer):
    """A fresh shuffle for each epoch j. At position i the step is alpha/(1 + j + i) + floor.

    With `alpha=None` it standardises the columns, chooses its own steps and averages.
    """

    alpha: float | None = None
    floor: float = 1e-4
    epochs: int = 150
    seed: int | None = 0

    shuffles = True

    def __post_init__(self) -> None:
        if self.alpha is not None:
            check_number(self.alpha, "alpha (the step)", positive=True)
        check_number(self.floor, "floor")
        check_count(self.epochs, "epochs")
        if self.seed is not None:
            check_count(self.seed, "seed", 0)

    @property
    def repeats(self) -> float:
        return np.inf

    def minimize(self, task: Task, monitor: Monitor) -> Outcome:
        from . import stochastic

        data = task.problem.dataset
        assert isinstance(data, InMemory)
        run, _ = stochastic.begin(task, tuned=self.alpha is None)
        rows, report = run.for_sweeping(data.rows), stochastic.reporter(task, monitor)
        monitor.expected = self.epochs * data.n_rows
        report(0, run.theta)
        length = stochastic.segment_length(task, monitor.expected)
        generator, reported = np.random.default_rng(self.seed), 0
        for epoch in range(self.epochs):
            order = generator.permutation(data.n_rows)
            for first in range(0, data.n_rows, length):
                part = order[first : first + length]
                if self.alpha is None:
                    steps = run.tuned_steps(len(part))
                else:
                    steps = self.alpha / (1.0 + epoch + np.arange(first, first + len(part))) + self.floor
                run.advance(rows, part, steps)
                run.close_segment()
                if run.done >= reported + length // 3 or run.done == monitor.expected:
                    report(reported := run.done, run.theta)
        return stochastic.finish(task, run, None, self.alpha, judged=True)
