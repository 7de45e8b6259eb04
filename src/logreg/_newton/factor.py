"""Solving with a Hessian, however badly its columns are correlated."""

from typing import NamedTuple, cast

import numpy as np
from scipy.linalg import lapack

from .._data.blocks import Block
from .._scaling import Scaling
from .._types import Floats, Indices, Mask


class Basis(NamedTuple):
    """Coordinates in which some columns give way to what earlier columns leave unexplained of them.

    A Gram matrix squares the condition number. Forming those residuals from the rows first does not.
    """

    positions: Indices
    vectors: Floats
    """For each position, the row of θ whose scores are the residual."""

    def expand(self, theta: Floats) -> Floats:
        """From these coordinates to standard ones."""
        result = theta.copy()
        result[..., self.positions] = 0.0
        result += theta[..., self.positions] @ self.vectors
        return result

    def contract(self, gradient: Floats) -> Floats:
        """From a gradient in standard coordinates to one in these."""
        result = gradient.copy()
        result[..., self.positions] = gradient @ self.vectors.T
        return result


def gram_in_basis(
    X: Block, weights: Floats, scaling: Scaling, basis: Basis | None, rows: Indices | None = None
) -> Floats:
    gram = X.gram(weights, scaling, rows)
    if basis is None:
        return gram
    X = X if rows is None else X.take(rows)
    vectors, count = scaling.raw_theta(basis.vectors), len(basis.positions)
    cross, own = np.zeros(vectors.shape), np.zeros((count, count))
    length = max(256, 2**21 // count)
    for first in range(0, len(weights), length):
        part = X.slice(first, min(first + length, len(weights)))
        residuals = part.scores(vectors)
        weighted = residuals * weights[first : first + length]
        cross += part.weighted_sum(weighted)
        own += weighted @ residuals.T
    cross = scaling.standard_gradient(cross)
    cross[:, basis.positions] = own
    gram[basis.positions], gram[:, basis.positions] = cross, cross.T
    return gram


def cholesky(matrix: Floats, jitter: float = 1e-15) -> Floats:
    """The lower factor, after raising the diagonal by the least that rounding calls for."""
    diagonal = matrix.diagonal()
    floor = 1e-100 * np.maximum.reduce(diagonal) + 1e-300
    while jitter < 1e3:
        raised = matrix.copy()
        raised.ravel()[:: len(matrix) + 1] += diagonal * jitter + floor
        lower, failed = lapack.dpotrf(raised.T, lower=1, overwrite_a=1)
        if not failed:
            return cast(Floats, lower)
        jitter *= 100
    return np.diag(np.sqrt(np.abs(diagonal) + floor))


def least_eigenvalue(lower: Floats, diagonal: Floats) -> float:
    """An estimate from the Cholesky factor, for the matrix with its diagonal scaled to 1."""
    if not np.minimum.reduce(diagonal) > 1e-90 * np.maximum.reduce(diagonal):
        return 0.0
    return float(lapack.dpocon(lower / np.sqrt(diagonal)[:, None], 1.0, "L")[0])


class Factor:
    """The inverse of a Hessian plus an L2 penalty, over the free entries of θ."""

    def __init__(self, hessian: Floats, l2: Floats | None, free: Mask | None, basis: Basis | None, k: int) -> None:
        self.basis = basis
        self._centred = k > 1 and l2 is not None
        self.shape = (k, len(hessian) // k)
        usable = None if free is None else np.tile(free, (k, 1))
        # Moving all classes together changes no probability. Without a penalty, the largest class stays put.
        if l2 is not None:
            hessian = hessian.copy()
            self._penalise(hessian, l2)
        elif k > 1:
            usable = np.ones(self.shape, bool) if usable is None else usable
            usable[hessian.diagonal()[:: self.shape[1]].argmax()] = False
        self.kept = None if usable is None else np.flatnonzero(usable)
        if self.kept is not None:
            hessian = hessian[np.ix_(self.kept, self.kept)]
        self.diagonal = hessian.diagonal().copy()
        self.lower = cholesky(hessian)

    def _penalise(self, hessian: Floats, l2: Floats) -> None:
        k, width = self.shape
        if k > 1:
            # The classes' rows sum to 0 and no gradient points away from that, so any curvature there serves.
            common = hessian.diagonal().reshape(k, width).mean(axis=0) / k
            hessian.reshape(k, width, k, width)[:, np.arange(width), :, np.arange(width)] += common[:, None, None]
        if self.basis is None:
            hessian.ravel()[:: len(hessian) + 1] += l2 if k == 1 else np.tile(l2, k)
        else:
            ridge = self.basis.contract(self.basis.contract(np.diag(l2)).T)
            hessian.reshape(k, width, k, width)[np.arange(k), :, np.arange(k)] += ridge

    def solve(self, gradient: Floats) -> Floats:
        flat = (gradient if self.basis is None else self.basis.contract(gradient)).ravel()
        if self.kept is None:
            solution = lapack.dpotrs(self.lower, flat, 1)[0]
        else:
            solution = np.zeros(len(flat))
            solution[self.kept] = lapack.dpotrs(self.lower, flat[self.kept], 1)[0]
        solution = solution.reshape(self.shape)
        if self._centred:
            solution -= solution.mean(axis=0)
        return solution if self.basis is None else self.basis.expand(solution)

    def weakest(self) -> float:
        """About the least eigenvalue on a unit diagonal, less what the factorisation had to add."""
        added = float(self.lower[0, 0] ** 2 / self.diagonal[0] - 1)
        return least_eigenvalue(self.lower, self.diagonal) * (not added > 1e-14)

    def root(self) -> Floats:
        """R with H⁻¹ = RᵀR, in the basis's coordinates: one θ-shaped array for each free entry."""
        inverse = lapack.dtrtri(self.lower, lower=1)[0]
        root = np.zeros((len(inverse), self.shape[0] * self.shape[1]))
        root[:, slice(None) if self.kept is None else self.kept] = inverse
        return root.reshape(-1, *self.shape)

    def half_log_determinant(self) -> float:
        return float(np.log(self.lower.diagonal()).sum())
