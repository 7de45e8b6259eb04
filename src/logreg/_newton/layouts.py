"""X as the lasso's compiled loops read it: a copy of the working set's columns, and the slopes of all others."""

from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .._data.compiled import CompiledDense, frozen
from .._data.dataset import InMemory
from .._kernels import follow
from .._kernels.face import Face
from .._kernels.lanes import DOUBLES, aligned
from .._kernels.storage import RowMajor
from .._kernels.sweeps import Sweeps
from .._kernels.working import DenseColumns, Fit, SparseColumns, dense_peaks, gather_columns, sparse_peaks
from .._maths.penalty import Penalty
from .._objective import Objective
from .._types import Floats, Indices

# A dense working set must about fit the cache, or the general search's threads and fused passes do better.
_MOST_CELLS = 8_000_000
# Sparse columns are made dense unless that makes them this many times larger, and more than this large.
_DENSE_GROWTH, _FEW_CELLS = 3, 300_000
# With no more entries than this their Hessian is cheap, and is worth this much growth.
_FEW_ENTRIES, _GROWTH_OF_FEW = 200, 8
# With fewer coefficients than this, a Hessian does better than coordinate descent.
_MANY_COEFFICIENTS = 1000
# Coordinate descent that takes more steps than this is crawling, as among columns far from 0.
_MOST_DESCENTS = 60
# A product of this many multiplications is worth two threads, and so is a copy of this many cells.
_THREADED, _THREADED_CELLS = 2e7, 500_000
# Entries read in one call, which Ctrl-C must wait for.
_MOST_WORK = 3e8


class Layout(NamedTuple):
    columns: DenseColumns | SparseColumns
    memory: Face | Sweeps
    """What the steps on them keep."""
    shifts: Floats
    """Of each from the objective's standard column. Sparse ones are not centred."""


def _padded(length: int) -> int:
    return -(-length // DOUBLES) * DOUBLES


class Table:
    """The rows that have weight: a fold's held-out ones have none."""

    def __init__(self, objective: Objective) -> None:
        assert isinstance(objective.dataset, InMemory)
        rows, self.objective = objective.dataset.rows, objective
        self.rows = rows if rows.weight is None or rows.weight.all() else rows.take(np.flatnonzero(rows.weight))
        y, weight, offset, self.n_rows = self.rows.y, self.rows.weight, self.rows.offset, len(self.rows.y)
        weight = np.ones(len(y)) if weight is None else np.array(weight)
        offset = np.zeros(len(y)) if offset is None else np.array(offset)
        self._per_row = y.astype(np.float64), y.astype(np.intp), weight, offset

    def traced(
        self,
        positions: Indices,
        unit: Penalty,
        strengths: Floats,
        tols: Floats,
        start: Floats,
        most_steps: int,
        residuals: bool,
    ) -> follow.Results | None:
        """As far as the loops get, from the optima at the first two strengths. None if they do not suit."""
        if (layout := self._layout(positions)) is None:
            return None
        assert unit.l1 is not None
        count, k, done, failed = len(strengths) - 2, start.shape[1], 0, False
        thetas = np.concatenate([start, np.empty((count, *start.shape[1:]))])
        thetas[:2, :, 0] -= start @ layout.shifts
        most_steps = min(most_steps, _MOST_DESCENTS) if isinstance(layout.memory, Sweeps) else most_steps
        task = follow.Task(*self._per_row, unit.l1[positions], unit.l2[positions], most_steps, _MOST_WORK)
        each = np.empty((count * residuals, k, self.n_rows)), np.empty(count), np.empty(count, np.intp)
        fit, flat = Fit.of(k, len(positions), task.weight), thetas.reshape(len(thetas), -1)
        while done < count and not failed:
            results = follow.Results(flat[done:], each[0][done:], each[1][done:], each[2][done:])
            more, failed = follow.follow(
                layout.columns, task, strengths[done:], tols[done:], fit, layout.memory, results
            )
            done += more
            self.objective.dataset.workers.check_wanted()
        thetas = thetas[: 2 + done]
        thetas[..., 0] += thetas @ layout.shifts
        return follow.Results(thetas, each[0][:done], each[1][:done], each[2][:done])

    @cached_property
    def _by_column(self) -> Any:
        return self.rows.X.values.tocsc()

    def _layout(self, positions: Indices) -> Layout | None:
        """Of these positions in θ. None if the loops do not suit them."""
        (k, width), m, scaling = self.objective.shape, len(self.rows.y), self.objective.applied.restricted(positions)
        X, cells, size, picked = self.rows.X.values, m * len(positions), k * len(positions), positions[1:] - 1
        if self.rows.X.sparse:
            X, is_wide = self._by_column[:, picked], k * width >= _MANY_COEFFICIENTS
            growth = _GROWTH_OF_FEW if size <= _FEW_ENTRIES else _DENSE_GROWTH
            if is_wide and cells > min(max(growth * X.nnz, _FEW_CELLS), _MOST_CELLS):
                ones = m * self.objective.free[0]
                starts = np.append(0, ones + X.indptr)
                values = np.repeat(scaling.inverse, np.diff(starts))
                values[ones:] *= X.data
                rows = np.concatenate([np.arange(ones), X.indices], dtype=np.uint32, casting="unsafe")
                sparse = SparseColumns(values, rows, starts.astype(np.uintp))
                return Layout(sparse, Sweeps.of(size, len(values), k, m), scaling.centre * scaling.inverse)
        if cells > _MOST_CELLS:
            return None
        columns = self._space[: len(positions) * _padded(m)].reshape(len(positions), -1)
        columns[0] = self.objective.free[0]
        if self.rows.X.sparse or X.dtype not in self.rows.X.native_types or not X.flags.forc:
            X, picked = X.toarray() if self.rows.X.sparse else X[:, picked], np.arange(len(picked))
        source, n_parts = CompiledDense(X).storage, 1 + (cells > _THREADED_CELLS)
        steps = (source.stride, 1) if isinstance(source, RowMajor) else (1, source.stride)
        centre, inverse = frozen(scaling.centre[1:]), frozen(scaling.inverse[1:])
        gather = partial(gather_columns, source.values, steps, picked, centre, inverse)
        halves = [(m * part // n_parts, m * (part + 1) // n_parts) for part in range(n_parts)]
        self.objective.dataset.workers.map(lambda rows: gather(rows, columns[1:]), halves)
        return Layout(DenseColumns(columns), Face.of(size, k, m), np.zeros(len(positions)))

    @cached_property
    def _space(self) -> Floats:
        """For one dense working set after another: fresh memory is slow to touch."""
        return aligned(np.empty, min(self.objective.shape[1], _MOST_CELLS // self.n_rows) * _padded(self.n_rows))

    def peaks(self, residuals: Floats, floors: Floats) -> Floats:
        """For a stack of residuals, each column's steepest slope in any score. It may be 0 if it is below `floors`."""
        (count, _, m), X, scaling = residuals.shape, self.rows.X, self.objective.applied
        peaks, flat = np.zeros((count, len(floors))), residuals.reshape(-1, m)
        n_parts = 1 + (X.entries * len(flat) > _THREADED)
        sums, centre, inverse = flat.sum(axis=1), scaling.centre[1:], scaling.inverse[1:]
        by_row = np.ascontiguousarray(flat.T) if X.sparse else flat
        whole = self._by_column if X.sparse else None

        def fill(part: int) -> None:
            if whole is not None:
                columns = whole.data.astype(np.float64, copy=False), whole.indices, whole.indptr
                sparse_peaks(*columns, part, n_parts, by_row, sums, centre, inverse, floors[1:], peaks)
            else:
                first, end = (X.shape[1] * at // n_parts for at in (part, part + 1))
                own = slice(first, end)
                dense_peaks(flat @ X.values[:, own], sums, centre[own], inverse[own], first + 1, peaks)

        self.objective.dataset.workers.map(fill, range(n_parts))
        return peaks
