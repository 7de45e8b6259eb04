"""Three ways to estimate the Hessian during a pass, from crude and cheap to exact.

Each is a probe: `collect` sums over rows, and `inverse` turns the sum into a preconditioner. The first item
of every sum is the total variance, which says how far scores move for a step of a given size.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np
from scipy import linalg

from .._data.dataset import Largest
from .._data.rows import Rows
from .._losses import Loss
from .._objective import Objective
from .._scaling import Scaling
from .._types import Floats, Indices
from .factor import Basis, Factor, cholesky, gram_in_basis

Solve: TypeAlias = Callable[[Floats], Floats]


def _thinned(rows: Rows, mass: Floats, scaling: Scaling, share: float) -> tuple[Indices | None, Any, float, float]:
    """The rows to use and their weights; the greatest length of a standardised row, and of length² × mass."""
    if share > 1 or not rows.X.compiled:
        return None, rows.weight, np.inf, np.inf
    from .._kernels.passes import pick_rows

    norms = rows.X.norms(scaling)
    picked, counts = pick_rows(mass, norms, share * len(mass) if share < 1 else 1e200)
    weights = counts if rows.weight is None else counts * rows.weight[picked]
    return picked, weights, float(np.sqrt(norms.max())), float((norms * mass).max())


@dataclass
class Full:
    """The whole Hessian: from about `share` of the rows in single precision or, if that is over 1, exactly."""

    scaling: Scaling
    size: int
    share: float = 2.0
    basis: Basis | None = None

    def collect(self, rows: Rows, loss: Loss, fitted: Floats) -> tuple[float, Floats, Largest, Largest]:
        variances = loss.variances(fitted)
        mass = rows.weighted(variances[0] if len(variances) == 1 else variances.sum(axis=0))
        picked, weight, longest, heaviest = _thinned(rows, mass, self.scaling, self.share)

        def gram(values: Floats) -> Floats:
            weights = values if weight is None else values * weight
            return gram_in_basis(rows.X, weights, self.scaling, self.basis, picked)

        hessian = loss.hessian(gram, fitted if picked is None else fitted[:, picked])
        return np.add.reduce(mass), hessian, Largest(longest), Largest(heaviest)

    def factor(self, hessian: Floats, objective: Objective, l2: Floats | None) -> Factor:
        free = objective.free if len(objective.pinned) else None
        return Factor(hessian, l2, free, self.basis, objective.shape[0])


@dataclass
class Kronecker:
    """For many classes: (covariance of the classes) ⊗ (Gram matrix)."""

    scaling: Scaling
    size: int
    share: float

    def collect(self, rows: Rows, loss: Loss, fitted: Floats) -> tuple[float, Floats, Floats]:
        variances = rows.weighted(loss.variances(fitted))
        mass = variances.sum(axis=0)
        picked, weight, _, _ = _thinned(rows, mass, self.scaling, self.share)
        weights = mass if picked is None else loss.variances(fitted[:, picked]).sum(axis=0) * weight
        classes = -(rows.weighted(fitted) @ fitted.T)
        np.fill_diagonal(classes, variances.sum(axis=1))
        return mass.sum(), classes, rows.X.gram(weights, self.scaling, picked)

    def diagonal(self, collected: Any, objective: Objective) -> Floats:
        mass, classes, gram = collected
        return np.outer(classes.diagonal() / mass, gram.diagonal())

    def inverse(self, collected: Any, objective: Objective, l2: Floats) -> Solve:
        mass, classes, gram = collected
        free = np.flatnonzero(objective.free)
        # Diagonalise both factors, and the penalty with them. The first class vector moves all classes together.
        spreads, class_vectors = np.linalg.eigh(classes / mass - 1.0)
        spreads, class_vectors = np.maximum(spreads[1:], 1e-12), class_vectors[:, 1:]
        gram = gram[np.ix_(free, free)] + np.diag(1e-7 * gram.diagonal()[free])
        whiten = linalg.lapack.dtrtri(cholesky(gram + np.diag(l2[free])), lower=1)[0]
        shares, rotation = np.linalg.eigh(whiten @ gram @ whiten.T)
        shares = np.clip(shares, 0.0, 1.0)
        vectors = np.zeros((len(l2), len(free)))
        vectors[free] = whiten.T @ rotation
        curvatures = spreads[:, None] * shares + (1.0 - shares)
        return lambda gradient: class_vectors @ (class_vectors.T @ gradient @ vectors / curvatures) @ vectors.T


@dataclass
class Diagonal:
    """For many columns: each class's diagonal, with columns centred on their variance-weighted means."""

    scaling: Scaling
    size: int

    def collect(self, rows: Rows, loss: Loss, fitted: Floats) -> tuple[float, Floats, Floats | None]:
        variances = rows.weighted(loss.variances(fitted))
        totals = variances.sum(axis=1, keepdims=True)
        # A dense column meets every row, so its own moments say enough. A sparse one's rows may be special.
        if not rows.X.sparse:
            return totals.sum(), totals, None
        return totals.sum(), totals, np.array([rows.X.moments(row, self.scaling.centre[1:]) for row in variances])

    def _first_row(self, collected: Any, objective: Objective) -> Floats:
        _, totals, sums = collected
        return cast(
            Floats, totals * objective.means if sums is None else np.hstack([totals, sums[:, 0]]) * self.scaling.inverse
        )

    def diagonal(self, collected: Any, objective: Objective) -> Floats:
        _, totals, sums = collected
        return cast(
            Floats,
            totals * objective.free if sums is None else np.hstack([totals, sums[:, 1]]) * self.scaling.inverse**2,
        )

    def inverse(self, collected: Any, objective: Objective, l2: Floats) -> Solve:
        first_row, diagonal = self._first_row(collected, objective), self.diagonal(collected, objective)
        means = first_row / (first_row[:, :1] + 1e-300) * objective.free[0]
        means[:, 0] = 0.0
        centred = np.maximum(diagonal - means * first_row, 1e-12 * diagonal)
        ratios = centred[0, 1:] / l2[1:]
        if len(ratios) and ratios.max() < 10 * ratios.min():
            # Wherever the rows give no curvature, the Hessian is the penalty. Keep that one eigenvalue.
            centred[:, 1:] = l2[1:] * (centred[:, 1:] / l2[1:]).mean(axis=1, keepdims=True)
        inverse = objective.free / (centred + l2 + 1e-300)

        def solve(gradient: Floats) -> Floats:
            step: Floats = (gradient - gradient[:, :1] * means) * inverse
            step[:, 0] -= np.einsum("kj,kj->k", step, means)
            return step if len(step) == 1 else step - step.mean(axis=0)

        return solve


Estimator: TypeAlias = Full | Kronecker | Diagonal
