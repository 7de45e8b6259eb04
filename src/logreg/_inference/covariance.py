"""Sandwich covariances, H⁻¹·meat·H⁻¹. The meat is in the coordinates of the likelihood's Hessian."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._data.dataset import InMemory
from .._data.rows import Rows
from .._diagnose.forms import Form, RowCurvature
from .._maths.family import Design, Family
from .._types import Floats, Indices
from .leverage import Leverage
from .likelihood import Likelihood

# Clusters are summed about this many numbers at a time.
_BATCH_NUMBERS = 2**20
# Beside the meat's largest eigenvalue, a positive and a negative one that are only rounding.
_ROUNDING, _NEGATIVE = 1e-14, 1e-9


class _OuterProducts:
    """The matrices r·rᵀ, for each row's residuals r."""

    def hessian(self, design: Design, fitted: Floats) -> Floats:
        k, blocks, gram = len(fitted), {}, design.gram
        for a in range(k):
            blocks[a, a] = gram(fitted[a] ** 2)
            for b in range(a):  # a Gram matrix takes no negative weights
                product = fitted[a] * fitted[b]
                blocks[a, b] = blocks[b, a] = gram(np.maximum(product, 0)) - gram(np.maximum(-product, 0))
        return np.block([[blocks[a, b] for b in range(k)] for a in range(k)])

    def hessian_times(self, fitted: Floats, changes: Floats) -> Floats:
        products: Floats = fitted * (fitted * changes).sum(axis=-2, keepdims=True)
        return products


def _scatter(
    family: Family, theta: Floats, counts: bool, proportions: bool, root: Floats | None, rows: Rows
) -> RowCurvature:
    _, residuals, fitted = family.terms(rows.scores(theta), rows.y)
    if counts and proportions:  # a row stands for events and non-events, whose residuals spread about its own
        residuals = np.sqrt(residuals**2 + rows.y * (1.0 - rows.y))
    if root is not None:
        residuals = Leverage.of(rows, family, fitted, root, weighted=not counts).left_out(residuals)
        if np.isnan(residuals).any():
            raise ValueError(
                'a row has the leverage 1, as the only one of its level has, so HC3 is not defined: use cov="HC1"'
            )
    return RowCurvature(
        _OuterProducts(), residuals if counts else rows.weighted(residuals), rows.weight if counts else None
    )


def row_meat(likelihood: Likelihood, counts: bool, left_out: bool = False) -> Floats:
    """Σ g·gᵀ over the observations' gradients. A row is one observation or, with `counts`, as many as its weight.

    With `left_out`, as for HC3, each residual is the one that it would have in a fit without it.
    """
    objective, theta, raw = likelihood.plain, likelihood.theta, likelihood.plain.applied.raw_theta
    root = raw(likelihood.root) if left_out else None
    scatter = partial(_scatter, objective.family, raw(theta), counts, likelihood.problem.proportions, root)
    return likelihood.factor.in_coordinates(Form(objective.dataset, objective.applied, len(theta), scatter))


def _cluster_gradients(likelihood: Likelihood, codes: Indices) -> Iterator[tuple[slice, Floats]]:
    """Runs of clusters, and the flattened gradient of each."""
    objective, theta = likelihood.plain, likelihood.theta
    assert isinstance(objective.dataset, InMemory)
    rows, raw = objective.dataset.rows, objective.applied.raw_theta(theta)
    order, ends = np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))
    cuts = np.unique(ends[np.searchsorted(ends, np.arange(0, len(codes), max(256, _BATCH_NUMBERS // theta.size)))])
    for chosen in filter(len, np.split(order, cuts)):
        first, last = codes[chosen[[0, -1]]]
        part, sums = rows.take(chosen), np.empty((last + 1 - first, *theta.shape))
        for c, residual in enumerate(part.weighted(objective.family.terms(part.scores(raw), part.y)[1])):
            indicator = sparse.csr_array((residual, (codes[chosen] - first, np.arange(len(chosen)))))
            product = indicator @ part.X.values
            sums[:, c, 0], sums[:, c, 1:] = indicator.sum(axis=1), product.toarray() if part.X.sparse else product
        yield slice(first, last + 1), likelihood.factor.contract(objective.applied.standard_gradient(sums))


def cluster_meat(likelihood: Likelihood, codes: Indices, factors: Floats | None = None) -> Floats:
    """Σ g·gᵀ over the clusters' gradients, each times its factor."""
    meat = np.zeros(likelihood.factor.lower.shape)
    for clusters, gradients in _cluster_gradients(likelihood, codes):
        meat += gradients.T @ (gradients if factors is None else gradients * factors[clusters, None])
    return meat


def design_meat(likelihood: Likelihood, codes: Indices, stratum_of: Indices) -> Floats:
    """Σ over strata of n/(n − 1) · Σ (g − ḡ)(g − ḡ)ᵀ over the n clusters' gradients, as if drawn with replacement.

    `stratum_of` has an entry for every cluster. One that has no rows here has the gradient 0.
    """
    sizes = np.bincount(stratum_of)
    factors = sizes / np.maximum(sizes - 1, 1)
    meat, totals = np.zeros(likelihood.factor.lower.shape), np.zeros((len(sizes), len(likelihood.factor.lower)))
    for clusters, gradients in _cluster_gradients(likelihood, codes):
        meat += gradients.T @ (gradients * factors[stratum_of[clusters], None])
        np.add.at(totals, stratum_of[clusters], gradients)
    meat -= totals.T @ (totals * (factors / np.maximum(sizes, 1))[:, None])
    return meat


class Covariance(NamedTuple):
    """Rᵀ·diag(signs)·R. A quantity's *deviations* are R times its gradient, and lie along the first axis."""

    root: Floats
    """R, a stack of θ-shaped arrays in standard coordinates."""
    signs: Floats
    """All 1, unless two-way clusters have made the meat indefinite."""

    def errors(self, deviations: Floats) -> Floats:
        """NaN where the variance is negative."""
        variances = np.tensordot(self.signs, np.square(deviations), 1)
        return np.sqrt(np.where(variances < 0, np.nan, variances))

    def matrix(self, deviations: Floats) -> Floats:
        return deviations.T * self.signs @ deviations


def covariance_of(likelihood: Likelihood, meat: Floats | None) -> Covariance:
    if meat is None:
        return Covariance(likelihood.root, np.ones(len(likelihood.root)))
    # A root of the meat, so that rounding cannot make a variance negative.
    root, sizes = likelihood.factor.root(), np.sqrt(np.maximum(np.abs(meat.diagonal()), 1e-300))
    values, vectors = np.linalg.eigh(meat / sizes / sizes[:, None])
    kept = (values > _ROUNDING * values[-1]) | (values < -_NEGATIVE * abs(values[-1]))
    half = (vectors[:, kept] * np.sqrt(np.abs(values[kept]))).T * sizes
    return Covariance(likelihood.factor.expand(half @ root.T @ root), np.sign(values[kept]))
