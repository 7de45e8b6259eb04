"""Large blocks: the same products through compiled loops."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._kernels import columns, gram, passes, sgd, stream
from .._kernels.lanes import aligned
from .._kernels.storage import ColumnMajor, Csr, RowMajor, Storage
from .._maths.binary import Binary
from .._maths.family import Family
from .._maths.multinomial import Multinomial
from .._scaling import Scaling
from .._types import Array, Floats, Indices
from . import prices
from .blocks import Block, Dense, Sparse
from .compressed import check_indices
from .rows import Rows

# Up to this width, a loop over each tile of rows makes a Gram matrix sooner than BLAS, which would copy the tile.
_NARROW, _NARROW_TILE_BYTES = 128, 24_000
_WIDE_TILE_CELLS = 2**17
# The norms of rows with this many entries are worth their memory: each draw of rows would read X again for them.
_LONG_ROW = 16


def frozen(array: Array) -> Array:
    """A contiguous read-only view. Kernels compile once for each kind of array, so all get this kind."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


ABSENT = frozen(np.empty(0))


def optional(array: Floats | None) -> Floats:
    return ABSENT if array is None else frozen(array)


class Compiled(Block):
    compiled = True
    _known_norms: tuple[Scaling | None, Floats] = None, ABSENT

    @property
    def storage(self) -> Storage:
        raise NotImplementedError

    @cached_property
    def tile(self) -> int:
        """How many rows to take through both products at a time."""
        if isinstance(self.storage, ColumnMajor):
            return 1024
        return min(256, 4 * (1 + 1024 * self.shape[0] // (self.entries + 1)))

    def scores(self, theta: Floats) -> Floats:
        if len(theta) > 1:
            return super().scores(theta)
        scores = np.empty((1, self.shape[0]))
        passes.fill_scores(self.storage, 1024, frozen(theta[0]), scores[0])
        return scores

    def loss_and_gradient(
        self, family: Family, theta: Floats, y: Array, weight: Floats | None, offset: Floats | None, fitted: bool
    ) -> tuple[float, Floats, Floats]:
        fused = _FUSED.get(type(family))
        if fused is None:
            return super().loss_and_gradient(family, theta, y, weight, offset, fitted)
        return fused(self, theta, frozen(y), optional(weight), optional(offset), np.zeros(theta.shape), fitted)

    def loss(self, family: Family, theta: Floats, y: Array, weight: Floats | None, offset: Floats | None) -> float:
        fused = _FUSED.get(type(family))
        if fused is None:
            return super().loss(family, theta, y, weight, offset)
        return fused(self, theta, frozen(y), optional(weight), optional(offset), np.empty((1, 0)), False)[0]

    def drawn(self, mass: Floats, norms: Floats, share: float) -> tuple[Indices, Floats]:
        return passes.pick_rows(mass, norms, share * len(mass) if share < 1 else 1e200)

    def _stored_norms(self, scaling: Scaling) -> Floats:
        if (known := self._known_norms)[0] is scaling:
            return known[1]
        norms = np.zeros(self.shape[0])
        columns.add_norms(self.storage, frozen(scaling.centre[1:]), frozen(scaling.inverse[1:]), norms)
        if self.entries >= _LONG_ROW * self.shape[0]:
            self._known_norms = scaling, norms
        return norms


# A family's `terms`, fused with the products. Each fills in the gradient, unless that is given empty.


def _binary_pass(
    X: Compiled, theta: Floats, y: Array, weight: Floats, offset: Floats, gradient: Floats, fitted: bool
) -> tuple[float, Floats, Floats]:
    variances = np.empty((1, len(y) if fitted else 0))
    loss = passes.binary_pass(X.storage, X.tile, frozen(theta[0]), y, weight, offset, gradient[0], variances[0])
    return loss, gradient, variances


def _softmax_pass(
    X: Compiled, theta: Floats, y: Array, weight: Floats, _: Floats, gradient: Floats, fitted: bool
) -> tuple[float, Floats, Floats]:
    scores, probabilities = X.scores(theta), np.empty((len(theta) * fitted, len(y)))
    loss = passes.softmax_pass(scores, y, weight, probabilities)
    return loss, X.weighted_sum(scores) if gradient.size else gradient, probabilities


_FUSED: dict[type[Family], Callable[..., tuple[float, Floats, Floats]]] = {
    Binary: _binary_pass,
    Multinomial: _softmax_pass,
}


class CompiledDense(Compiled, Dense):
    prices = prices.COMPILED_DENSE

    @cached_property
    def storage(self) -> RowMajor | ColumnMajor:
        """X in place where its rows or columns are adjacent floats; otherwise a copy of this block alone."""
        values = self.values
        by_column = abs(values.strides[0]) < abs(values.strides[1])
        lines = values.T if by_column else values
        usable = lines.strides[1] == lines.itemsize and lines.strides[0] >= 0 and lines.flags.aligned
        if lines.dtype not in self.native_types or not usable:
            lines = np.ascontiguousarray(lines, np.float64)
        stride = lines.strides[0] // lines.itemsize
        if not lines.flags.c_contiguous:
            span = (len(lines) - 1) * stride + lines.shape[1]
            lines = np.lib.stride_tricks.as_strided(lines, (span,), (lines.itemsize,))
        return (ColumnMajor if by_column else RowMajor)(frozen(lines.reshape(-1)), stride)

    def norms(self, scaling: Scaling) -> Floats:
        return 1 + self._stored_norms(scaling)

    def moments(self, weights: Floats | None, centre: Floats) -> Floats:
        sums = np.zeros((2, self.shape[1]))
        weights = np.ones(self.shape[0]) if weights is None else weights
        columns.add_moments(self.storage, frozen(weights), frozen(centre), sums)
        return sums

    def gram(self, weights: Floats, scaling: Scaling, rows: Indices | None = None) -> Floats:
        # An estimate from some of the rows only steers, so single precision serves it.
        precision: Any = np.float64 if rows is None else np.float32
        rows = np.arange(self.shape[0]) if rows is None else rows
        centre, inverse, roots = frozen(scaling.centre[1:]), frozen(scaling.inverse[1:]), np.sqrt(weights)
        used = self.shape[1] + 1
        if used <= _NARROW:
            width = -(-used // gram.PADDING) * gram.PADDING
            space = aligned(np.zeros, (width + 1) * width + _NARROW_TILE_BYTES // precision().itemsize, precision)
            return gram.narrow_gram(self.storage, rows, roots, centre, inverse, space, width)
        width = -(-used // 4) * 4  # BLAS is a quarter faster on whole vectors
        length, by_row = min(len(rows), max(_WIDE_TILE_CELLS // width, 2 * width)), isinstance(self.storage, RowMajor)
        tile, total = np.zeros((length + 1, width), precision, "C" if by_row else "F"), np.zeros((width, width))
        steps = (width, 1) if by_row else (1, length + 1)
        for first in range(0, len(rows), length or 1):
            part = slice(first, first + length)
            gram.fill_tile(self.storage, rows[part], roots[part], centre, inverse, tile.ravel("K"), steps)
            filled = tile[: len(rows[part])]
            total += filled.T @ filled
        return total[:used, :used].copy()


class CompiledSparse(Compiled, Sparse):
    _own_prices = prices.COMPILED_SPARSE

    @cached_property
    def storage(self) -> Csr:
        X = self.values
        positions = (frozen(array).view(f"u{array.itemsize}") for array in (X.indices, X.indptr))
        return Csr(frozen(X.data), *positions)

    def _stored_moments(self, weights: Floats, centre: Floats) -> Floats:
        sums = np.zeros((self.shape[1], 3))
        columns.add_moments(self.storage, frozen(weights), frozen(centre), sums)
        return sums.T

    def stored_weight(self, weights: Floats | None) -> Floats:
        weights = np.ones(self.shape[0]) if weights is None else weights
        stored: Floats = self._stored_moments(weights, np.zeros(self.shape[1]))[2]
        return stored

    def _shifted_gram(self, weights: Floats, shift: Floats) -> Floats:
        half = np.zeros((len(shift) + 1, len(shift) + 1))
        columns.sparse_gram(self.storage, frozen(weights), frozen(shift), half)
        return half + half.T

    def for_products(self, family: Family) -> Self:
        # The kernels for two classes check each index as they come to it, and give NaN for a bad one.
        return self if type(family) is Binary else super().for_products(family)

    def _may_have_duplicates(self) -> bool:
        # Unsorted entries are common and harmless, and sorting them would cost as much as the fit.
        in_range, ascending = columns.inspect_indices(self.storage, self.shape[1])
        if not in_range:
            check_indices(self.values)
        return not ascending and columns.has_duplicates(self.storage, self.shape[1])


_NO_MATRIX = frozen(np.empty((0, 0)))


def stochastic_updates(
    rows: Rows,
    order: Indices,
    steps: Floats,
    theta: Floats,
    shrink: float,
    intercept: bool,
    tuning: tuple[Floats, Floats, Floats] | None,
    calibrating: tuple[Floats, Floats, float] | None,
) -> Floats:
    """θ after one update for each row in `order`. `tuning` holds the three vectors of an `sgd.Rule`.

    `calibrating` holds the average, its calibration, which is changed, and the share of that which each row wipes.
    """
    average, calibration, forgotten = calibrating or (_NO_MATRIX, np.empty((0, 0)), 0.0)
    storage: Any = rows.X.storage if isinstance(rows.X, Compiled) else None
    intercepts, coef = theta[:, 0].copy(), theta[:, 1:].copy()
    centre, inverse, decay = map(frozen, tuning or (coef[0], coef[0], ABSENT))  # untuned, only their length is read
    rule = sgd.Rule(centre, inverse, decay, shrink, float(intercept), tuning is not None, forgotten)
    offset = _NO_MATRIX if rows.offset is None else frozen(rows.offset)
    data = storage, frozen(rows.y), optional(rows.weight), offset
    sgd.sweep(*data, order, steps, rule, intercepts, coef, frozen(average), calibration)
    return np.column_stack([intercepts, coef])


def stream_updates(rows: Rows, settings: tuple[float, ...], state: tuple[Any, ...], theta: Floats) -> tuple[Any, ...]:
    """The next `SparseState`'s fields. This one's arrays are changed, and so is θ."""
    data = CompiledSparse(rows.X.values).storage, frozen(rows.y), optional(rows.weight), optional(rows.offset)
    n_rows, weight, inherited, row_length, tallies, calibration, base = state
    arrays = tallies, calibration, _NO_MATRIX if base is None else frozen(base), theta
    rule = stream.Settings(*map(float, (*settings, inherited)))
    n_rows, weight, row_length = stream.sweep(*data, rule, (n_rows, weight, row_length), *arrays)
    return n_rows, weight, inherited, row_length, tallies, calibration, base
