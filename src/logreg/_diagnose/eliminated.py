"""The Hessian of sparse rows with one score, factored without ever being dense.

The levels of one column share no row, so their block is diagonal. Eliminating it leaves a small Schur complement.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from .._data.blocks import Block
from .._data.rows import Rows
from .._maths.binary import Binary
from .._objective import Objective, Point
from .._scaling import Scaling
from .._types import Floats, Mask
from .certificate import FEASIBLE, Proof, Tolerance, after_step, largest_change
from .factor import WELL_CONDITIONED, cholesky
from .forms import Form, RowCurvature, hessian_form

# Beside the rows' weight, so much curvature in each entry that the slope's rounding cannot matter.
_LEAST_CURVATURE = 1e-9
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
        complement = (rest - links @ links.T).toarray() + np.eye(rest.shape[0])
        return Eliminated(scales, apart, links, cholesky(complement))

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


def _sparse_matrix(rows: Rows, curvature_of: Callable[[Rows], RowCurvature], scaling: Scaling) -> Any:
    return sparse_gram(rows.X, curvature_of(rows).times(np.ones((1, len(rows.y))))[0], scaling)


def sparse_matrix(form: Form) -> Any:
    """`Form.matrix`, for one score a row."""
    return form.dataset.total(_sparse_matrix, form.curvature_of, form.scaling, size=form.dataset.n_columns + 1)


def certify_eliminated(objective: Objective, l2: Floats, point: Point, tolerance: Tolerance) -> Proof:
    """As `certify` with `polish`."""
    data, applied, free = objective.dataset, objective.applied, objective.free
    hessian = sparse_matrix(hessian_form(objective, point.theta))
    factor = Eliminated.of(hessian, diagonal := hessian.diagonal() + l2, free)
    if not factor.conditioning >= WELL_CONDITIONED:
        return Proof(math.inf, point)
    step = factor.solve(point.gradient + l2 * point.theta)
    change = data.total(largest_change, applied.raw_theta(step))
    if not (change <= FEASIBLE and diagonal[free].min() >= _LEAST_CURVATURE * objective.weight):
        return Proof(math.inf, point, runaway=True)
    return after_step(point, step, l2, change, tolerance)
