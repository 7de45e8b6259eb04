"""One self-tuned pass over sparse rows, in which a row costs its entries, however many columns there are."""

from dataclasses import dataclass

import numpy as np

from .._data.compressed import check_indices
from .._data.rows import Rows
from .._problem import NotFiniteError
from .._task import SparseState, Task, blank_calibration
from .._types import Floats
from .self_tuning import rows_seen, unevenness
from .stochastic import Run

_CACHE_LINE = 64


def _aligned(tallies: Floats) -> Floats:
    """A copy that starts with a cache line. Otherwise half the columns' tallies would straddle two."""
    space = np.empty(tallies.size + _CACHE_LINE // tallies.itemsize)
    start = -space.ctypes.data % _CACHE_LINE // tallies.itemsize
    copy = space[start : start + tallies.size].reshape(tallies.shape)
    copy[...] = tallies
    return copy


@dataclass(kw_only=True)
class SparseRun(Run):
    """Its `iterate` is θ itself, and the rest is in its state."""

    state: SparseState
    l2: float
    mean_weight: float
    unevenness: float
    half_life: float
    last_weight: float
    may_be_repeated: bool
    """Whether an update must leave the earlier run whole, as Dask retries tasks."""

    def learn(self, rows: Rows) -> None:
        from .._data.compiled import stream_updates

        state = self.state
        settings = self.l2, self.intercept, self.mean_weight, self.unevenness, self.half_life, self.last_weight
        if self.may_be_repeated or not state.tallies.flags.writeable:
            state = state._replace(tallies=_aligned(state.tallies))
        self.iterate, state = self.iterate.copy(), state._replace(calibration=state.calibration.copy())
        self.state = SparseState(*stream_updates(rows, settings, state, self.iterate))
        self.done += len(rows.y)
        self.in_segment += len(rows.y)

    def online_state(self) -> SparseState:
        return self.state


def _sum_of_squares(rows: Rows) -> float:
    check_indices(X := rows.X.values)
    entries = X.data[: X.indptr[-1]]
    return float(np.einsum("i,i", entries, entries, dtype=np.float64))


def _first_state(task: Task) -> SparseState:
    (k, width), seen = task.problem.shape, task.weight_seen
    tallies = _aligned(np.broadcast_to(0.0, (width, 2 + 2 * k)))
    base = task.start if task.start is not None and task.start.any() else None
    return SparseState(rows_seen(task), seen, seen, 0.0, tallies, blank_calibration(k), base)


def sparse_run(task: Task, half_life: float) -> SparseRun:
    problem, data = task.problem, task.problem.dataset
    if not data.total(_sum_of_squares) < np.inf:  # before any tally changes
        raise NotFiniteError
    state = task.online if isinstance(task.online, SparseState) else _first_state(task)
    return SparseRun(
        np.zeros(problem.shape) if task.start is None else task.start,
        0.0,
        task.intercept,
        state.n_rows,
        state=state,
        l2=task.penalty.l2,
        mean_weight=(state.weight + problem.weight) / (state.n_rows + data.n_rows),
        unevenness=unevenness(problem),
        half_life=half_life,
        last_weight=state.weight + problem.weight,
        may_be_repeated=not data.in_memory,
    )
