"""The Hessian of sparse rows with one score, factored without ever being dense.

The levels of one column share no row, so their block is diagonal. Eliminating it leaves a small Schur complement.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh, lapack

from .._data.blocks import Block
from .._data.rows import Rows
from .._maths.binary import Binary
from .._objective import Objective
from .._scaling import Scaling
from .._types import Floats, Indices, Mask
from .factor import RESIDUAL_ROUNDING, WELL_CONDITIONED, cholesky
from .forms import Form, RowCurvature

# On a unit diagonal, what elimination leaves of a curvature that cancels.
_ROUNDING = 1e-13
# Beside a flat direction's largest entry, those that are surely 0 and surely not.
_NOISE, _NEGLIGIBLE = 1e-12, 1e-7
# With more flat directions, bringing them to echelon form takes longer than a dense factor.
_MOST_FLAT = 500
# It pays from this many columns on, with at most this many entries a row.
_LEAST_WIDTH, _LONGEST_ROW = 1000, 30


def suits_elimination(objective: Objective) -> bool:
    data = objective.dataset
    is_wide = data.sparse and objective.shape[1] >= _LEAST_WIDTH and data.entries <= _LONGEST_ROW * data.n_rows
    return is_wide and type(objective.family) is Binary


def sparse_gram(X: Block, weights: Floats, scaling: Scaling) -> Any:
    """Of the standard columns. Only those that most rows hold have a centre."""
    from scipy import sparse  # a small dense fit should not wait for it

    ones = sparse.csr_array(np.ones((X.shape[0], 1)))
    Z = sparse.hstack([ones, X.values], format="csr") - ones @ sparse.csr_array(scaling.centre[None])
    Z.data *= scaling.inverse[Z.indices] * np.repeat(np.sqrt(weights), np.diff(Z.indptr))
    return sparse.csr_array(Z.T @ Z)


class Eliminated(NamedTuple):
    """On a unit diagonal. The entries that are `apart` have only their `links` with the others."""

    scales: Floats
    apart: Mask
    links: Any
    complement: Floats
    lower: Floats

    @staticmethod
    def of(hessian: Any, diagonal: Floats, free: Mask) -> "Eliminated":
        """`diagonal` replaces the matrix's own."""
        from scipy import sparse

        scales = free / np.sqrt(diagonal + 1e-300)
        unit = (
            sparse.diags_array(scales) @ (hessian - sparse.diags_array(hessian.diagonal())) @ sparse.diags_array(scales)
        )
        unit.eliminate_zeros()
        # An entry that has fewer neighbours than each of those has is apart from all others that do.
        ranks, (rows, columns) = np.argsort(np.argsort(np.diff(unit.indptr), kind="stable")), unit.nonzero()
        apart = np.bincount(rows[ranks[columns] < ranks[rows]], minlength=len(free)) == 0
        apart[0] = False
        links, rest = unit[~apart][:, apart], unit[~apart][:, ~apart]
        complement = (rest - links @ links.T).toarray() + (1 + _ROUNDING) * np.eye(rest.shape[0])
        return Eliminated(scales, apart, links, complement, cholesky(complement))

    @property
    def conditioning(self) -> float:
        """About the complement's least eigenvalue; 0 if it was not positive."""
        least = float(lapack.dpocon(self.lower, 1.0, "L")[0])
        return least if np.count_nonzero(self.lower) > len(self.lower) or len(self.lower) == 1 else 0.0

    def solve(self, slope: Floats) -> Floats:
        step = slope[0] * self.scales
        step[~self.apart] = lapack.dpotrs(self.lower, step[~self.apart] - self.links @ step[self.apart], 1)[0]
        step[self.apart] -= step[~self.apart] @ self.links
        return np.asarray(step * self.scales)[None]

    def weakest(self) -> Floats:
        """Directions that span all in which the matrix is ill conditioned, on its unit diagonal."""
        rest = eigh(self.complement, subset_by_value=(-np.inf, 10 * WELL_CONDITIONED))[1].T
        directions = np.zeros((len(rest), len(self.apart)))
        directions[:, ~self.apart], directions[:, self.apart] = rest, -rest @ self.links
        return directions


def _sparse_matrix(rows: Rows, curvature_of: Callable[[Rows], RowCurvature], scaling: Scaling) -> Any:
    return sparse_gram(rows.X, curvature_of(rows).times(np.ones((1, len(rows.y))))[0], scaling)


def sparse_matrix(form: Form) -> Any:
    """`Form.matrix`, for one score a row."""
    return form.dataset.total(_sparse_matrix, form.curvature_of, form.scaling, size=form.dataset.n_columns + 1)


def flat_directions(form: Form, free: Mask) -> tuple[Floats, Indices] | None:
    """θ-shaped directions that span those in which a form is 0, and the last entry of each, where the others are 0.

    None in a doubtful case, which only `factorise` can judge.
    """
    hessian = sparse_matrix(form)
    alone = np.flatnonzero(free & (hessian.diagonal() == 0))
    factor = Eliminated.of(hessian, hessian.diagonal(), free & (hessian.diagonal() > 0))
    directions, pivots = 1.0 * (alone[:, None] == np.arange(len(free))), alone
    if factor.conditioning < WELL_CONDITIONED:
        weak = factor.weakest()
        if not 0 < len(weak) <= _MOST_FLAT:
            return None
        squares = form.times((weak * factor.scales)[:, None])[1].diagonal()
        if (squares > np.square(RESIDUAL_ROUNDING * np.abs(weak).sum(axis=1))).any():
            return None
        last = _to_echelon(weak)
        sizes = np.abs(weak) / np.abs(weak).max(axis=1, keepdims=True)
        if ((sizes > _NOISE) & (np.arange(len(free)) > last[:, None])).any():  # a later column may be the last
            return None
        weak[sizes < _NEGLIGIBLE] = 0.0
        weak *= factor.scales / factor.scales[last, None]
        directions, pivots = np.vstack([directions, weak]), np.append(alone, last)
    return directions[:, None], pivots


def _to_echelon(directions: Floats) -> Indices:
    """Gauss-Jordan elimination from the right, in place. Gives each direction's pivot."""
    pivots = np.empty(len(directions), np.intp)
    for at in range(len(directions)):
        sizes = np.abs(directions[at:])
        sizes /= sizes.max(axis=1, keepdims=True)
        pivots[at] = pivot = np.flatnonzero(sizes.max(axis=0) > _NEGLIGIBLE)[-1]
        best = at + sizes[:, pivot].argmax()
        directions[best], own = directions[at].copy(), directions[best] / directions[best, pivot]
        directions -= np.outer(directions[:, pivot], own)
        directions[at] = own
    return pivots
