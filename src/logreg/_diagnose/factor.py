"""Solving with a Hessian, however badly it is conditioned.

Forming XᵀWX squares the condition number of X, so Cholesky's method loses a direction in which the columns agree to
eight digits. Such a direction is recovered from the rows: it becomes a coordinate of its own, whose scores are
computed first and squared afterwards. This is Gram-Schmidt with reorthogonalisation, on the suspect columns alone.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias, cast

import numpy as np
from scipy.linalg import lapack, solve_triangular

from .._maths.subspace import Subspace
from .._objective import Objective
from .._types import Floats, Indices, Mask
from .forms import Form, hessian_form

# The least eigenvalue, on a unit diagonal, at which a solve keeps eight digits.
WELL_CONDITIONED = 1e-7
# And at which it keeps the two or three that steer a search.
STEERABLE = 1e-12
# A coordinate is suspect when earlier ones leave less than this share of its sum of squares.
_SUSPECT = 1e-4
# Each round resolves one more link of a chain such as a year, its square and its cube.
_MOST_ROUNDS = 6
# Beside the terms that cancel in it, the size below which a residual is rounding error.
RESIDUAL_ROUNDING = 5e-14
# A solve gives a lost direction this share of its terms' curvature: a real slope moves it far, but rounding does not.
_LOST_CURVATURE = 1e-10
# On a unit diagonal: the rounding of one entry, and enough to factor a singular matrix.
_LEAST_JITTER, _SINGULAR_JITTER = 1e-15, 1e-13
_JITTER_GROWTH = 100
# Factoring a matrix of this size takes about a second.
_LONG_CALL, _PANEL = 5000, 384

# From rows V to V·H and V·H·Vᵀ.
Products: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]


def _in_panels(matrix: Floats) -> tuple[Floats, int]:
    """LAPACK's `dpotrf`, a few columns at a time, so that Ctrl-C is heard."""
    for first in range(0, len(matrix), _PANEL):
        own, below = slice(first, first + _PANEL), slice(first + _PANEL, None)
        matrix[first:, own] -= (matrix[own, :first] @ matrix[first:, :first].T).T
        matrix[own, own], failed = lapack.dpotrf(matrix[own, own], lower=1)
        if failed:
            return matrix, failed
        matrix[below, own] = solve_triangular(matrix[own, own], matrix[below, own].T, lower=True, check_finite=False).T
        matrix[:first, own] = 0.0
    return matrix, 0


def cholesky(matrix: Floats, jitter: float = _LEAST_JITTER) -> Floats:
    """The lower factor, after raising the diagonal by the least share that rounding calls for."""
    while jitter < len(matrix):
        raised = matrix.copy()
        raised.ravel()[:: len(matrix) + 1] *= 1 + jitter
        lower, failed = (
            _in_panels(raised.T) if len(matrix) > _LONG_CALL else lapack.dpotrf(raised.T, lower=1, overwrite_a=1)
        )
        if not failed:
            return cast(Floats, lower)
        jitter *= _JITTER_GROWTH
    return np.diag(np.sqrt(np.abs(matrix.diagonal())))


def _on_unit_diagonal(matrix: Floats) -> tuple[Floats, Floats]:
    """The matrix divided by its coordinates' sizes, and those. One of size 0 is left independent of the rest."""
    diagonal = matrix.diagonal()
    sizes = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    unit = matrix / sizes
    unit /= sizes[:, None]
    unit.ravel()[:: len(unit) + 1] = 1.0
    return unit, sizes


def _conditioning(lower: Floats) -> float:
    """About the least eigenvalue of a unit-diagonal matrix, from its factor; 0 if that took extra jitter."""
    return float(lapack.dpocon(lower, 1.0, "L")[0]) if lower[0, 0] < 1 + 10 * _LEAST_JITTER else 0.0


class Basis(NamedTuple):
    """Coordinates in which some give way to what earlier ones leave unexplained of them."""

    positions: Indices
    vectors: Floats

    def expand(self, coordinates: Floats) -> Floats:
        result = coordinates.copy()
        result[..., self.positions] = 0.0
        result += coordinates[..., self.positions] @ self.vectors
        return result

    def contract(self, gradient: Floats) -> Floats:
        result = gradient.copy()
        result[..., self.positions] = gradient @ self.vectors.T
        return result

    def transformed(self, matrix: Floats, products: Products) -> Floats:
        cross, own = products(self.vectors)
        cross[:, self.positions] = own
        matrix = matrix.copy()
        matrix[self.positions], matrix[:, self.positions] = cross, cross.T
        return matrix


def _with_residuals(basis: Basis, unit: Floats, sizes: Floats, alive: Indices, suspect: Mask) -> Basis:
    """Regress each suspect on the sound coordinates before it. `unit` and `sizes` cover the `alive` ones."""
    kept, suspects = np.flatnonzero(~suspect), np.flatnonzero(suspect)
    lower = cholesky(unit[np.ix_(kept, kept)])
    earlier = solve_triangular(lower, unit[np.ix_(kept, suspects)], lower=True) * (kept[:, None] < suspects)
    shares = solve_triangular(lower, earlier, lower=True, trans="T").T
    vectors = np.zeros((len(suspects), basis.vectors.shape[1]))
    vectors[:, alive[kept]] = -shares * sizes[suspects, None] / sizes[kept]
    vectors[np.arange(len(suspects)), alive[suspects]] = 1.0
    old = ~np.isin(basis.positions, alive[suspects])
    return Basis(
        np.append(basis.positions[old], alive[suspects]), np.vstack([basis.vectors[old], basis.expand(vectors)])
    )


def _orthogonalised(original: Floats, products: Products, terms: Floats, rounding: float) -> tuple[Basis, Floats, Mask]:
    """A basis, the matrix in it, and which of its coordinates are lost in the rounding of their `terms`."""
    matrix, lost = original, ~(original.diagonal() > 0)
    basis = Basis(np.empty(0, np.intp), np.empty((0, len(original))))
    for _ in range(_MOST_ROUNDS if not lost.all() else 0):
        alive = np.flatnonzero(~lost)
        unit, sizes = _on_unit_diagonal(matrix[np.ix_(alive, alive)])
        suspect = cholesky(unit, _SINGULAR_JITTER).diagonal() ** 2 < _SUSPECT
        if not suspect.any():
            break
        basis = _with_residuals(basis, unit, sizes, alive, suspect)
        matrix = basis.transformed(original, products)
        lost[basis.positions] |= matrix.diagonal()[basis.positions] <= (rounding * (np.abs(basis.vectors) @ terms)) ** 2
    floors = terms.copy()
    floors[basis.positions] = np.abs(basis.vectors) @ terms
    matrix = matrix * ~lost * ~lost[:, None]
    matrix[lost, lost] = _LOST_CURVATURE * floors[lost] ** 2
    return basis, matrix, lost


class Factor(NamedTuple):
    """The inverse of a quadratic form over a subspace of θ."""

    subspace: Subspace
    basis: Basis | None
    sizes: Floats
    lower: Floats
    conditioning: float
    """About the least eigenvalue on a unit diagonal, before any change of basis."""
    lost: Indices
    """The coordinates whose curvature is rounding error."""
    accurate: bool
    """Whether solves in the others can be trusted."""

    def contract(self, gradient: Floats) -> Floats:
        flat = self.subspace.contract(gradient)
        return flat if self.basis is None else self.basis.contract(flat)

    def expand(self, coordinates: Floats) -> Floats:
        return self.subspace.expand(coordinates if self.basis is None else self.basis.expand(coordinates))

    def solve(self, gradient: Floats) -> Floats:
        """For one θ-shaped array, or a stack of them."""
        scaled = self.contract(gradient) / self.sizes
        return self.expand(lapack.dpotrs(self.lower, scaled.T, 1)[0].T / self.sizes if scaled.size else scaled)

    def root(self) -> Floats:
        """R with H⁻¹ = RᵀR, in the factor's own coordinates. `expand` makes its rows θ-shaped."""
        return cast(Floats, lapack.dtrtri(self.lower, lower=1)[0] / self.sizes if self.lower.size else self.lower)

    def null_space(self) -> Floats:
        """θ-shaped directions, one for each lost coordinate."""
        return self.expand((self.lost[:, None] == np.arange(len(self.sizes))) * 1.0)

    def half_log_determinant(self) -> float:
        return float(np.log(self.lower.diagonal() * self.sizes).sum())

    def in_coordinates(self, form: Form) -> Floats:
        """Another form's matrix, in this factor's coordinates."""
        matrix = self.subspace.restrict(form.matrix())
        return matrix if self.basis is None else self.basis.transformed(matrix, _products(form, self.subspace))


def _products(form: Form, subspace: Subspace, l2: Floats | None = None, damping: Floats | None = None) -> Products:
    def products(vectors: Floats) -> tuple[Floats, Floats]:
        directions = subspace.expand(vectors)
        curved, own = form.times(directions)
        added = (0 * vectors if l2 is None else subspace.contract(directions * l2)) + (
            0 if damping is None else vectors * damping
        )
        return subspace.contract(curved) + added, own + added @ vectors.T

    return products


_NONE_LOST = np.empty(0, np.intp)


def factorise(
    matrix: Floats,
    subspace: Subspace,
    form: Callable[[], Form] | None = None,
    l2: Floats | None = None,
    damping: Floats | None = None,
    precision: float = 0.0,
    offsets: Floats | None = None,
    enough: float = WELL_CONDITIONED,
) -> Factor:
    """Factor a form's `matrix`, which is in the subspace and is overwritten, plus a ridge and a diagonal `damping`.

    A matrix whose conditioning is not `enough` is refined from the `form`, if given. Each entry of θ stands for
    terms that have the relative `precision`, and that exceed its column's spread by `offsets`.
    """
    if l2 is not None:
        subspace.add_ridge(matrix, l2)
    if damping is not None:
        matrix.ravel()[:: len(matrix) + 1] += damping
    if not len(matrix):
        return Factor(subspace, None, np.empty(0), matrix, 1.0, _NONE_LOST, True)
    unit, sizes = _on_unit_diagonal(matrix)
    lower = cholesky(unit)
    conditioning = _conditioning(lower) if np.minimum.reduce(matrix.diagonal()) > 0 else 0.0
    if conditioning >= enough or form is None:
        return Factor(subspace, None, sizes, lower, conditioning, _NONE_LOST, conditioning >= WELL_CONDITIONED)
    terms = np.sqrt(np.maximum(matrix.diagonal(), 0.0)) + (0.0 if offsets is None else subspace.contract(offsets))
    products = _products(form(), subspace, l2, damping)
    basis, matrix, lost = _orthogonalised(matrix, products, terms, max(precision, RESIDUAL_ROUNDING))
    unit, sizes = _on_unit_diagonal(matrix)
    lower = cholesky(unit)
    accurate = _conditioning(lower) >= WELL_CONDITIONED * _SUSPECT
    return Factor(subspace, basis, sizes, lower, conditioning, np.flatnonzero(lost), accurate)


def factor_hessian(
    objective: Objective,
    theta: Floats,
    hessian: Floats,
    l2: Floats | None = None,
    *,
    enough: float = WELL_CONDITIONED,
    movable: Mask | None = None,
    columns: Indices | None = None,
    damping: Floats | None = None,
) -> Factor:
    """Factor the loss's Hessian at θ, plus a ridge. It is refined from the rows unless its conditioning is `enough`.

    `hessian` covers all of θ's columns, or the given ones. `movable` and `damping` are shaped as θ.
    """
    masses = hessian.diagonal()[:: len(hessian) // len(theta)]
    ridge = objective.no_ridge if l2 is None else l2 > 0
    subspace = objective.family.subspace(objective.movable if movable is None else movable, ridge, masses)
    return factorise(
        subspace.restrict(hessian, columns),
        subspace,
        lambda: hessian_form(objective, theta),
        l2,
        None if damping is None else subspace.contract(damping),
        offsets=objective.applied.offsets(masses),
        enough=enough,
    )
