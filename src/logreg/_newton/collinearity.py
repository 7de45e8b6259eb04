"""Columns that earlier columns explain: exactly (they are redundant) or nearly (they need a basis)."""

import numpy as np
from scipy.linalg import solve_triangular

from .._data.rows import Rows
from .._objective import Objective
from .._scaling import Scaling
from .._types import Floats
from .factor import Basis, cholesky, gram_in_basis

# A column is suspect when earlier ones leave less than this share of its sum of squares.
_SUSPECT = 1e-4


def _gram(rows: Rows, scaling: Scaling, basis: Basis | None) -> Floats:
    return gram_in_basis(rows.X, rows.weighted(np.ones(len(rows.y))), scaling, basis)


def examine(objective: Objective) -> tuple[Basis | None, list[int]]:
    """A basis in which the columns are well conditioned, and the positions of the redundant ones.

    Each round replaces the suspects by their residuals, computed from the rows. A column is redundant when
    that residual is no more than the rounding error of the stored values.
    """
    width = objective.shape[1]
    magnitudes = 1 + np.abs(objective.scaling.centre * objective.scaling.inverse)
    rounding = max(objective.precision, 5e-14)
    alive, basis, redundant = objective.free.copy(), None, []
    for _ in range(4):
        gram = objective.dataset.total(_gram, objective.applied, basis, size=width**2)
        if basis is not None:
            residuals = np.sqrt(np.maximum(gram.diagonal()[basis.positions], 0) / gram[0, 0])
            noise = rounding * (np.abs(basis.vectors) @ magnitudes)
            redundant += basis.positions[(residuals <= noise) & alive[basis.positions]].tolist()
            alive[redundant] = False
        positions = np.flatnonzero(alive)
        pivots = cholesky(gram[np.ix_(positions, positions)], 1e-13).diagonal()
        suspect = pivots**2 < _SUSPECT * gram.diagonal()[positions]
        if not suspect.any():
            break
        kept, suspects = positions[~suspect], positions[suspect]
        lower = cholesky(gram[np.ix_(kept, kept)])
        earlier = solve_triangular(lower, gram[np.ix_(kept, suspects)], lower=True) * (kept[:, None] < suspects)
        vectors = np.zeros((len(suspects), width))
        vectors[:, kept] = -solve_triangular(lower, earlier, lower=True, trans="T").T
        vectors[np.arange(len(suspects)), suspects] = 1.0
        if basis is not None:
            old = ~np.isin(basis.positions, suspects)
            vectors = np.vstack([basis.vectors[old], basis.expand(vectors)])
            suspects = np.append(basis.positions[old], suspects)
        basis = Basis(suspects, vectors)
    return basis, sorted(redundant)
