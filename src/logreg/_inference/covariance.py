"""Sandwich covariances. The meat is in the coordinates of the likelihood's Hessian."""

from typing import Any

import numpy as np
from scipy import sparse

from .._data.dataset import InMemory
from .._data.rows import Rows
from .._inputs.arrays import flattened, is_lazy, is_missing
from .._losses import Loss
from .._newton.factor import Basis, gram_in_basis
from .._scaling import Scaling
from .._types import Floats, Indices
from .likelihood import Likelihood


def _squared_gradients(rows: Rows, loss: Loss, theta: Floats, scaling: Scaling, basis: Basis | None) -> Floats:
    residuals = loss.terms(rows.scores(theta), rows.y)[1]

    def gram(weights: Floats) -> Floats:
        return gram_in_basis(rows.X, rows.weighted(weights), scaling, basis)

    if len(theta) == 1:
        # A proportion stands for events and non-events, whose residuals spread about its own.
        return gram(residuals[0] ** 2 + rows.y * (1.0 - rows.y))
    blocks: dict[tuple[int, int], Floats] = {}
    for a in range(len(theta)):
        for b in range(a + 1):
            product = residuals[a] * residuals[b]
            blocks[a, b] = blocks[b, a] = gram(np.maximum(product, 0)) - gram(np.maximum(-product, 0))
    return np.block([[blocks[a, b] for b in range(len(theta))] for a in range(len(theta))])


def robust_meat(likelihood: Likelihood) -> Floats:
    objective, theta = likelihood.plain, likelihood.theta
    arguments = objective.loss, objective.applied.raw_theta(theta), objective.applied, likelihood.basis
    return objective.dataset.total(_squared_gradients, *arguments, size=theta.size**2, width=len(theta))


def read_clusters(cluster: Any, n_rows: int) -> Indices:
    cluster = cluster.compute() if is_lazy(cluster) else cluster
    values = flattened(np.asarray(cluster), "cluster", n_rows)
    if values.dtype.kind == "O":
        position = {value: index for index, value in enumerate(dict.fromkeys(values.tolist()))}
        gaps, codes = any(map(is_missing, position)), np.array([position[value] for value in values.tolist()])
    else:
        gaps, codes = bool((values != values).any()), np.unique(values, return_inverse=True)[1]
    if gaps:
        raise ValueError("cluster has missing values: every row needs a cluster")
    return codes


def cluster_meat(likelihood: Likelihood, codes: Indices) -> tuple[Floats, int]:
    """With the correction G/(G − 1) × (N − 1)/(N − P), and G."""
    objective, theta = likelihood.plain, likelihood.theta
    assert isinstance(objective.dataset, InMemory)
    rows, raw = objective.dataset.rows, objective.applied.raw_theta(theta)
    n_clusters = int(np.count_nonzero(np.bincount(codes, rows.weight)))
    if n_clusters < 2:
        raise ValueError("cluster must have at least two different values")
    order, ends = np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))
    # Whole clusters at a time, about a million numbers' worth.
    cuts = np.unique(ends[np.searchsorted(ends, np.arange(0, len(codes), max(256, 2**20 // theta.size)))])
    meat = np.zeros((theta.size, theta.size))
    for chosen in filter(len, np.split(order, cuts)):
        part, members = rows.take(chosen), codes[chosen] - codes[chosen[0]]
        sums = np.empty((members[-1] + 1, *theta.shape))
        for c, residual in enumerate(part.weighted(objective.loss.terms(part.scores(raw), part.y)[1])):
            indicator = sparse.csr_array((residual, (members, np.arange(len(chosen)))))
            product = indicator @ part.X.values
            sums[:, c, 0], sums[:, c, 1:] = (
                indicator.sum(axis=1),
                product.toarray() if part.X.sparse else product,
            )
        sums = objective.applied.standard_gradient(sums)
        flat = (sums if likelihood.basis is None else likelihood.basis.contract(sums)).reshape(len(sums), -1)
        meat += flat.T @ flat
    weight, n_free = likelihood.problem.weight, int(objective.free.sum()) * max(1, len(theta) - 1)
    if n_clusters <= n_free and not meat.diagonal().max() > 1e-12 * likelihood.point.collected[0]:
        raise ValueError("the model fits every cluster's total exactly, so the clusters say nothing about its errors")
    if weight <= n_free:
        raise ValueError("cluster errors need more rows (counting weights) than coefficients")
    return meat * n_clusters / (n_clusters - 1) * (weight - 1) / (weight - n_free), n_clusters


def covariance_root(likelihood: Likelihood, meat: Floats | None) -> Floats:
    """R, a stack of θ-shaped arrays in standard coordinates, such that the covariance is RᵀR."""
    in_basis, root = likelihood.roots
    if meat is None:
        return root
    # A root of the meat, so that the sandwich is a product of two roots and never negative.
    sizes = np.sqrt(np.maximum(meat.diagonal(), 1e-300))
    values, vectors = np.linalg.eigh(meat / sizes / sizes[:, None])
    kept = values > 1e-14 * values[-1]
    half = (vectors[:, kept] * np.sqrt(values[kept])).T * sizes
    return np.tensordot(half @ in_basis.reshape(len(root), -1).T, root, 1)
