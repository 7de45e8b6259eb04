"""Rows of X in one memory space, and their products, in NumPy and SciPy.

Every product treats X as if it began with a column of ones, so θ is k × (n+1) throughout.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from .._maths.family import Family
from .._scaling import Scaling
from .._types import Array, Floats, Indices
from . import prices
from .compressed import check_indices, has_few_entries, own_columns

# Sparse rows with this many entries, in this share of the columns, are made dense this many cells at a time.
_FILLED_ENTRIES, _FILLED_SHARE, _DENSE_CELLS = 24, 0.25, 2**18
# OpenBLAS multiplies in place, and so twice as fast, up to this width and this many multiplications.
_NARROW, _SMALL_PRODUCT = 34, 10**6
# A difference of sums that is this small beside them is rounding error.
_CANCELLED = 1e-11


class Block(ABC):
    compiled = False
    sparse = False
    prices = prices.DENSE
    native_types: tuple[type, ...] = np.float64, np.float32
    """Those that it reads without converting them."""
    cached_entries = 2**20
    """About as many as stay in the cache between two products."""

    def __init__(self, values: Any) -> None:
        self.values = values
        self.shape: tuple[int, int] = values.shape

    @property
    def entries(self) -> int:
        return self.shape[0] * self.shape[1]

    def slice(self, start: int, stop: int) -> Self:
        return type(self)(self.values[start:stop])

    def take(self, rows: Indices) -> Self:
        return type(self)(self.values[rows])

    def select(self, columns: Indices) -> Self:
        return type(self)(self.values[:, columns])

    def without_duplicates(self) -> Self:
        """The block made ready for any method."""
        return self

    def for_products(self, family: Family) -> Self:
        """The block made ready for `scores`, `loss` and `loss_and_gradient` alone."""
        return self

    def scores(self, theta: Floats) -> Floats:
        """θ·Xᵀ, k × m."""
        scores: Floats = np.ascontiguousarray(theta[:, 1:] @ self.values.T)
        scores += theta[:, :1]
        return scores

    def weighted_sum(self, weights: Floats) -> Floats:
        """weights·X, k × (n+1)."""
        total = np.empty((len(weights), self.shape[1] + 1))
        total[:, 0] = np.add.reduce(weights, 1)
        total[:, 1:] = weights @ self.values
        return total

    def loss_and_gradient(
        self, family: Family, theta: Floats, y: Array, weight: Floats | None, offset: Floats | None, fitted: bool
    ) -> tuple[float, Floats, Floats]:
        """The summed loss, its gradient and, if `fitted`, what the loss needs for its curvature."""
        scores = self.scores(theta)
        if offset is not None:
            scores[-1] += offset
        losses, residuals, state = family.terms(scores, y)
        if weight is not None:
            losses *= weight
            residuals *= weight
        return float(np.add.reduce(losses, None)), self.weighted_sum(residuals), state

    def loss(self, family: Family, theta: Floats, y: Array, weight: Floats | None, offset: Floats | None) -> float:
        return self.loss_and_gradient(family, theta, y, weight, offset, False)[0]

    @abstractmethod
    def head(self, count: int) -> Floats:
        """The first few rows as a dense array."""

    @abstractmethod
    def moments(self, weights: Floats | None, centre: Floats) -> Floats:
        """Σw·(x − centre) and Σw·(x − centre)² for each column, 2 × n."""

    @abstractmethod
    def gram(self, weights: Floats, scaling: Scaling, rows: Indices | None = None) -> Floats:
        """Zᵀ·diag(weights)·Z for the standardised X. Given `rows`, an estimate from those, one weight each."""

    @abstractmethod
    def norms(self, scaling: Scaling) -> Floats:
        """Each standardised row's squared length, its 1 included; for sparse rows, a bound on that."""

    def stored_weight(self, weights: Floats | None) -> Floats:
        """For each column, the weight of the rows that store an entry in it."""
        return np.full(self.shape[1], float(self.shape[0] if weights is None else weights.sum()))

    def moments_if_uneven(self, weights: Floats, centre: Floats) -> Floats | None:
        """`moments` for each row of `weights`. None if every column meets every row, so that its own say enough."""
        return None

    def drawn(self, mass: Floats, norms: Floats, share: float) -> tuple[Indices, Floats]:
        """About a share of the rows, by what they add to a Hessian's trace, and how many each stands for.

        A small block gives all its rows.
        """
        return np.arange(len(mass)), np.ones(len(mass))


class Dense(Block):
    def take(self, rows: Indices) -> Self:
        if self.values.flags.f_contiguous:  # quicker, but would first copy any other layout whole
            return type(self)(self.values.T.take(rows, axis=1).T)
        by_column = self.values.strides[0] < self.values.strides[1]
        return type(self)(self.values.T[:, rows].T if by_column else self.values[rows])

    def select(self, columns: Indices) -> Self:
        return (
            type(self)(self.values.take(columns, axis=1)) if self.values.flags.c_contiguous else super().select(columns)
        )

    def head(self, count: int) -> Floats:
        return np.array(self.values[:count], np.float64)

    def moments(self, weights: Floats | None, centre: Floats) -> Floats:
        gaps = np.subtract(self.values.T, centre[:, None], order="C")
        weights = np.ones(self.shape[0]) if weights is None else weights
        return np.array([gaps @ weights, np.square(gaps, out=gaps) @ weights])

    def norms(self, scaling: Scaling) -> Floats:
        return cast(Floats, 1 + np.square((self.values - scaling.centre[1:]) * scaling.inverse[1:]).sum(axis=1))

    def standardised(self, scaling: Scaling) -> "Standardised":
        columns = np.empty((self.shape[1] + 1, self.shape[0]))
        columns[0] = 1.0
        np.subtract(self.values.T, scaling.centre[1:, None], out=columns[1:])
        columns *= scaling.inverse[:, None]
        return Standardised(columns)

    def gram(self, weights: Floats, scaling: Scaling, rows: Indices | None = None) -> Floats:
        return (self if rows is None else self.take(rows)).standardised(scaling).gram(weights, scaling)


class Standardised(Dense):
    """A small block's standardised copy, ones included, so that each product is one NumPy call."""

    def __init__(self, columns: Floats) -> None:
        super().__init__(columns[1:].T)
        self.columns = columns

    def slice(self, start: int, stop: int) -> Self:
        return type(self)(self.columns[:, start:stop])

    def take(self, rows: Indices) -> Self:
        return type(self)(self.columns[:, rows])

    def select(self, columns: Indices) -> Self:
        return type(self)(self.columns[np.append(0, columns + 1)])

    def scores(self, theta: Floats) -> Floats:
        return cast(Floats, theta.dot(self.columns))

    def weighted_sum(self, weights: Floats) -> Floats:
        return cast(Floats, weights.dot(self.columns.T))

    def gram(self, weights: Floats, scaling: Scaling, rows: Indices | None = None) -> Floats:
        columns = self.columns
        if rows is not None:
            columns = self._single if len(rows) == self.shape[0] else self._single[:, rows]
            weights = weights.astype(np.float32)
        if len(columns) > _NARROW:
            weighted = columns * np.sqrt(weights)
            return np.asarray(weighted.dot(weighted.T), np.float64)
        length = _SMALL_PRODUCT // len(columns) ** 2
        total = np.asarray((columns[:, :length] * weights[:length]) @ columns[:, :length].T, np.float64)
        for top in range(length, len(weights), length):
            part = columns[:, top : top + length]
            total += (part * weights[top : top + length]) @ part.T
        return total

    @cached_property
    def _single(self) -> Array:
        return self.columns.astype(np.float32)


class Sparse(Block):
    """A CSR matrix. Its moments and Gram matrix need entries without duplicates, in any order."""

    sparse = True
    _own_prices = prices.SPARSE

    @property
    def prices(self) -> prices.Prices:  # type: ignore[override]
        return prices.FILLED_SPARSE if self._filled else self._own_prices

    @property
    def _filled(self) -> bool:
        """Whether so much is stored that a dense Gram matrix is quicker."""
        return self.entries >= self.shape[0] * max(_FILLED_ENTRIES, _FILLED_SHARE * self.shape[1]) > 0

    @property
    def entries(self) -> int:
        return int(self.values.indptr[-1])

    def slice(self, start: int, stop: int) -> Self:
        # SciPy's own slice, and its constructor too, would copy the entries.
        whole = self.values
        first, last = whole.indptr[start], whole.indptr[stop]
        part = type(whole)((stop - start, self.shape[1]), dtype=whole.dtype)
        part.data, part.indices = whole.data[first:last], whole.indices[first:last]
        part.indptr = whole.indptr[start : stop + 1] - first
        return type(self)(part)

    def without_duplicates(self) -> Self:
        if not self._may_have_duplicates():
            return self
        summed = self.values.astype(np.float64)
        summed.sum_duplicates()
        return type(self)(summed)

    def for_products(self, family: Family) -> Self:
        check_indices(self.values)
        return self

    def _may_have_duplicates(self) -> bool:
        check_indices(self.values)
        return not self.values.has_canonical_format

    def scores(self, theta: Floats) -> Floats:
        X, coef = self.values, theta[:, 1:]
        if len(theta) > 1 and has_few_entries(X):  # SciPy would copy all of θ
            X, columns = own_columns(X)
            coef = coef[:, columns]
        scores: Floats = np.add((X @ coef.T).T, theta[:, :1], order="C")
        return scores

    def head(self, count: int) -> Floats:
        top = self.slice(0, min(count, self.shape[0]))
        dense = np.zeros(top.shape)
        dense[top._row_of_entries(), top.values.indices] = top.values.data
        return dense

    def stored_weight(self, weights: Floats | None) -> Floats:
        each = None if weights is None else weights[self._row_of_entries()]
        return np.bincount(self.values.indices, each, self.shape[1]).astype(np.float64)

    def moments(self, weights: Floats | None, centre: Floats) -> Floats:
        weights = np.ones(self.shape[0]) if weights is None else weights
        first, second, stored = self._stored_moments(weights, centre)
        total = weights.sum()
        absent = total - stored
        absent[absent < _CANCELLED * total] = 0.0  # rounding must not give a full column a zero
        return np.array([first - absent * centre, second + absent * centre**2])

    def moments_if_uneven(self, weights: Floats, centre: Floats) -> Floats | None:
        return np.array([self.moments(row, centre) for row in weights])

    def norms(self, scaling: Scaling) -> Floats:
        # Absent entries are not visited: count every column as absent too.
        return 1 + float(np.square(scaling.centre * scaling.inverse).sum()) + self._stored_norms(scaling)

    def _stored_norms(self, scaling: Scaling) -> Floats:
        columns = self.values.indices
        gaps = (self.values.data - scaling.centre[1:][columns]) * scaling.inverse[1:][columns]
        return np.bincount(self._row_of_entries(), gaps * gaps, self.shape[0]).astype(np.float64)

    def gram(self, weights: Floats, scaling: Scaling, rows: Indices | None = None) -> Floats:
        block = self if rows is None else self.take(rows)
        if block._filled:
            step = max(_DENSE_CELLS // self.shape[1], self.shape[1])
            parts = ((at, min(at + step, len(weights))) for at in range(0, len(weights), step))
            grams = (Dense(block.slice(a, b).values.toarray()).gram(weights[a:b], scaling) for a, b in parts)
            return cast(Floats, sum(grams))
        # Centring after the product cancels digits, which matters only for columns far from 0. Those are
        # stored in every row, and so can be centred before it.
        shift = scaling.centre[1:]
        if shift.any():
            shift = shift * (block.stored_weight(None) == block.shape[0])
        rest = Scaling(scaling.centre - np.append(0.0, shift), scaling.inverse)
        gram = block._shifted_gram(weights, shift)
        if rest.centre.any():
            gram = rest.standard_gradient(rest.standard_gradient(gram).T)
            cancelled = gram.diagonal() < _CANCELLED * gram[0, 0] * np.square(rest.centre * rest.inverse)
            gram[cancelled] = gram[:, cancelled] = 0.0
            return gram
        gram *= scaling.inverse
        gram *= scaling.inverse[:, None]
        return gram

    def _row_of_entries(self) -> Indices:
        return np.repeat(np.arange(self.shape[0]), np.diff(self.values.indptr))

    def _stored_moments(self, weights: Floats, centre: Floats) -> Floats:
        columns, each = self.values.indices, weights[self._row_of_entries()]
        gaps = self.values.data - centre[columns]
        terms = (each * gaps, each * gaps * gaps, each)
        return np.array([np.bincount(columns, term, self.shape[1]) for term in terms], np.float64)

    def _shifted_gram(self, weights: Floats, shift: Floats) -> Floats:
        X, roots = self.values, np.sqrt(weights)
        data = (X.data - shift[X.indices]) * roots[self._row_of_entries()]
        weighted = type(X)((data, X.indices, X.indptr), shape=self.shape)
        gram = np.empty((len(shift) + 1, len(shift) + 1))
        gram[0, 0] = weights.sum()
        gram[0, 1:] = gram[1:, 0] = roots @ weighted
        gram[1:, 1:] = (weighted.T @ weighted).toarray()
        return gram
