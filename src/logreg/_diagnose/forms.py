"""Quadratic forms in θ that are sums over the rows: Σ w·(X·v)ᵀ·C·(X·v), with a k × k matrix C for each row.

The Hessian is one. So are the Gram matrix that shows redundant columns, and the meat of a sandwich.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from .._data.blocks import Block, Dense
from .._data.dataset import Dataset
from .._data.rows import Rows
from .._maths.family import Design, Family
from .._objective import Objective
from .._scaling import Scaling
from .._types import Floats, Indices

# How many scores to hold at a time.
_BATCH_NUMBERS = 2**20


class RowMatrices(Protocol):
    """How to apply the matrices C. A `Family` is one."""

    def hessian(self, design: Design, fitted: Floats) -> Floats: ...

    def hessian_times(self, fitted: Floats, changes: Floats) -> Floats: ...


class _Design(NamedTuple):
    X: Block
    scaling: Scaling
    picked: Indices | None
    weight: Floats | None

    def _weighted(self, values: Floats) -> Floats:
        return values if self.weight is None else values * self.weight

    def gram(self, values: Floats) -> Floats:
        return self.X.gram(self._weighted(values), self.scaling, self.picked)

    def sums(self, values: Floats) -> Floats:
        X = self.X if self.picked is None else self.X.take(self.picked)
        return self.scaling.standard_gradient(X.weighted_sum(self._weighted(values)))

    def by_products(self, times: Callable[[Floats], Floats]) -> Floats:
        assert self.picked is None
        axes = self.scaling.raw_theta(np.eye(self.X.shape[1] + 1))
        parts = np.array_split(axes, 1 + min(len(axes) - 1, len(axes) * self.X.shape[0] // (4 * _BATCH_NUMBERS)))
        matrix = np.vstack([self.sums(times(self.X.scores(part)[:, None])[:, 0]) for part in parts])
        return (matrix + matrix.T) / 2


def grams(X: Block, weights: Floats, scaling: Scaling) -> Floats:
    """A Gram matrix for each row of weights. If those are many, all come from one product with the columns' pairs."""
    width = X.shape[1] + 1
    if X.sparse or len(weights) <= width:
        return np.array([X.gram(own, scaling) for own in weights])
    (first, second), length = np.triu_indices(width), max(_BATCH_NUMBERS // width**2, 256)
    halves, whole = np.zeros((len(weights), len(first))), np.empty((len(weights), width, width))
    for top in range(0, X.shape[0], length):
        columns = Dense(X.values[top : top + length]).standardised(scaling).columns
        halves += weights[:, top : top + length] @ (columns[first] * columns[second]).T
    whole[:, first, second] = whole[:, second, first] = halves
    return whole


class RowCurvature(NamedTuple):
    """The matrices C of some rows, and their weights w."""

    kind: RowMatrices
    fitted: Floats
    weight: Floats | None

    def matrix(self, X: Block, scaling: Scaling, picked: Indices | None = None) -> Floats:
        return self.kind.hessian(_Design(X, scaling, picked, self.weight), self.fitted)

    def times(self, changes: Floats) -> Floats:
        products = self.kind.hessian_times(self.fitted, changes)
        return products if self.weight is None else products * self.weight


class Form(NamedTuple):
    dataset: Dataset
    scaling: Scaling
    """Between the form's θ and the dataset's."""
    k: int
    curvature_of: Callable[[Rows], RowCurvature]

    def matrix(self, columns: Indices | None = None) -> Floats:
        """In all of θ's entries, or in those of some columns, the intercept's first."""
        size = (self.k * (self.dataset.n_columns + 1 if columns is None else len(columns))) ** 2
        return self.dataset.total(_matrix, self.curvature_of, self.scaling, columns, size=size, width=self.k)

    def times(self, directions: Floats) -> tuple[Floats, Floats]:
        """H·v for a stack of directions, and V·H·Vᵀ. Taken from the rows, these keep digits that `matrix` loses."""
        raw = self.scaling.raw_theta(directions)
        products, own = self.dataset.total(_times, self.curvature_of, raw, size=raw.size, width=self.k)
        return self.scaling.standard_gradient(products), own


def _matrix(
    rows: Rows, curvature_of: Callable[[Rows], RowCurvature], scaling: Scaling, columns: Indices | None
) -> Floats:
    curvature = curvature_of(rows)
    if columns is None:
        return curvature.matrix(rows.X, scaling)
    if len(columns) == 1 and isinstance(curvature.kind, Family):
        return curvature.kind.intercept_hessian(curvature.fitted, curvature.weight)
    return curvature.matrix(rows.X.select(columns[1:] - 1), scaling.restricted(columns))


def _times(rows: Rows, curvature_of: Callable[[Rows], RowCurvature], directions: Floats) -> tuple[Floats, Floats]:
    count, k, width = directions.shape
    products, own = np.zeros((count * k, width)), np.zeros((count, count))
    for part in rows.slices(max(_BATCH_NUMBERS // (count * k), count)):
        changes = part.X.scores(directions.reshape(-1, width)).reshape(count, k, -1)
        curved = curvature_of(part).times(changes)
        products += part.X.weighted_sum(curved.reshape(count * k, -1))
        own += curved.reshape(count, -1) @ changes.reshape(count, -1).T
    return products.reshape(directions.shape), own


def _loss_curvature(family: Family, theta: Floats, rows: Rows) -> RowCurvature:
    return RowCurvature(family, family.terms(rows.scores(theta), rows.y)[2], rows.weight)


def hessian_form(objective: Objective, theta: Floats) -> Form:
    curvature_of = partial(_loss_curvature, objective.family, objective.applied.raw_theta(theta))
    return Form(objective.dataset, objective.applied, len(theta), curvature_of)
