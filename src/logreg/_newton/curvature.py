"""Ways to estimate the Hessian during a pass, from crude and cheap to exact.

An estimator `collect`s sums over the rows, and makes a `Curvature` of them. They only steer the search.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.linalg import lapack

from .._data.dataset import Largest
from .._data.rows import Rows
from .._diagnose.eliminated import Eliminated, sparse_gram
from .._diagnose.factor import STEERABLE, WELL_CONDITIONED, cholesky, factor_hessian
from .._diagnose.forms import RowCurvature
from .._maths.family import Family
from .._maths.penalty import Penalty
from .._objective import Objective, Point
from .._scaling import Scaling
from .._types import Floats, Indices

# In standard coordinates, no step should move an entry of θ by more than this many times 1 + its size.
_LONGEST_MOVE = 10
# Shares of a diagonal that stand in for what rounding hides, in single precision and in double.
SINGLE_ROUNDING, DOUBLE_ROUNDING = 1e-6, 1e-13
# Curvatures that differ by less than this factor, beside their ridges, are treated as one.
_ALIKE = 10
_TINY = 1e-300


class Curvature(NamedTuple):
    """An estimate of the Hessian, for one penalty."""

    matrix: Floats
    """The loss's Hessian in the flattened θ, or only its diagonal."""
    diagonal: Floats
    """Shaped as θ, with the ridge and any damping."""
    solve: Callable[[Floats], Floats] | None
    """With those too. The lasso needs none, as it has a solver of its own."""
    conditioning: float = 1.0


@dataclass(frozen=True)
class Estimator(ABC):
    scaling: Scaling
    size: int
    """How many numbers it collects."""
    price: float
    """In passes."""
    contraction: float
    """By what factor a step with a fresh estimate should shrink the error."""
    share: float | None = None
    """About what share of the rows it reads, in single precision; None for all of them, exactly."""
    even: bool = False
    """Whether to draw them by their variance alone, which spares a second reading of X but misses any wild ones."""

    full: ClassVar[bool] = False

    @property
    def exact(self) -> bool:
        return self.full and self.share is None

    @abstractmethod
    def collect(self, rows: Rows, family: Family, fitted: Floats) -> tuple[Any, ...]:
        """The first sum is the *mass*: the total variance, which says how far a step moves the scores."""

    @abstractmethod
    def curvature(self, sums: Any, objective: Objective, penalty: Penalty, point: Point) -> Curvature: ...

    def _thinned(self, rows: Rows, mass: Floats) -> tuple[Indices | None, Floats | None, float]:
        """Rows drawn by importance, their weights, and the most that any row adds to the Hessian's trace."""
        if self.share is None:
            return None, rows.weight, np.inf
        norms = np.ones(len(mass)) if self.even else rows.X.norms(self.scaling)
        picked, counts = rows.X.drawn(mass, norms, self.share)
        return picked, counts if rows.weight is None else counts * rows.weight[picked], float((norms * mass).max())


def _damped(own: Floats, objective: Objective, penalty: Penalty, point: Point) -> tuple[Floats, Floats | None]:
    """The loss's `own` diagonal with the ridge and any damping, and that damping.

    A column whose rows are all saturated has no curvature. Damping keeps its step within reason.
    """
    diagonal = own.reshape(point.theta.shape) + penalty.l2
    slope = np.abs(penalty.slope(point.theta, point.gradient))
    least = slope / (_LONGEST_MOVE * (1 + np.abs(point.theta)))
    if not np.count_nonzero(flat := least > diagonal):
        return diagonal, None
    # A slope that is only rounding would then multiply θ at every step, so it may move an entry by 1 at most.
    rounding = objective.gradient_rounding(point, np.sqrt(np.abs(diagonal)))
    damping = (np.where(slope < rounding, rounding, least) - diagonal) * flat
    return diagonal + damping, damping


class Full(Estimator):
    """The whole Hessian."""

    full = True

    def collect(self, rows: Rows, family: Family, fitted: Floats) -> tuple[float, Floats, Largest]:
        variances = family.variances(fitted)
        mass = rows.weighted(variances[0] if len(variances) == 1 else variances.sum(axis=0))
        picked, weight, heaviest = self._thinned(rows, mass)
        curvature = RowCurvature(family, fitted if picked is None else fitted[:, picked], weight)
        return np.add.reduce(mass), curvature.matrix(rows.X, self.scaling, picked), Largest(heaviest)

    def curvature(self, sums: Any, objective: Objective, penalty: Penalty, point: Point) -> Curvature:
        hessian, theta = sums[1], point.theta
        diagonal, damping = _damped(hessian.diagonal(), objective, penalty, point)
        if not penalty.smooth:
            return Curvature(hessian, diagonal, None)
        factor = factor_hessian(objective, theta, hessian, penalty.l2, enough=STEERABLE * self.exact, damping=damping)
        return Curvature(hessian, diagonal, factor.solve, factor.conditioning)


class Sparse(Estimator):
    """The whole Hessian, for one score a row and rows of few entries, such as a column's thousands of levels."""

    full = True

    @property
    def exact(self) -> bool:
        return False  # for a proof it would have to be dense

    def collect(self, rows: Rows, family: Family, fitted: Floats) -> tuple[float, Any]:
        mass = rows.weighted(family.variances(fitted)[0])
        return mass.sum(), sparse_gram(rows.X, mass, self.scaling)

    def curvature(self, sums: Any, objective: Objective, penalty: Penalty, point: Point) -> Curvature:
        diagonal, _ = _damped(sums[1].diagonal(), objective, penalty, point)
        factor = Eliminated.of(sums[1], diagonal[0], objective.free)
        conditioning = factor.conditioning
        return Curvature(diagonal[0], diagonal, factor.solve, conditioning if conditioning < WELL_CONDITIONED else 1.0)


class Kronecker(Estimator):
    """For several scores a row: (their covariance) ⊗ (the Gram matrix). It takes one Gram matrix, not k²/2."""

    def collect(self, rows: Rows, family: Family, fitted: Floats) -> tuple[float, Floats, Floats]:
        variance = family.variances(fitted).sum(axis=0)
        mass = rows.weighted(variance)
        picked, weight, _ = self._thinned(rows, mass)
        gram = rows.X.gram(mass if picked is None else variance[picked] * weight, self.scaling, picked)
        return mass.sum(), family.intercept_hessian(fitted, rows.weight), gram

    def curvature(self, sums: Any, objective: Objective, penalty: Penalty, point: Point) -> Curvature:
        mass, scores, gram = sums
        diagonal = np.outer(scores.diagonal() / mass, gram.diagonal())
        # Diagonalise both factors, and the ridge with them. Moves that change no probability are left out.
        contrasts = objective.family.centred(np.eye(len(scores)))
        spreads, score_vectors = np.linalg.eigh(scores / mass + contrasts)
        spreads, score_vectors = spreads[-objective.family.rank :] - 1, score_vectors[:, -objective.family.rank :]
        free = np.flatnonzero(objective.free)
        gram = gram[np.ix_(free, free)] + np.diag(SINGLE_ROUNDING / 10 * gram.diagonal()[free] + _TINY)
        whiten = lapack.dtrtri(cholesky(gram + np.diag(penalty.l2[free])), lower=1)[0]
        shares, rotation = np.linalg.eigh(whiten @ gram @ whiten.T)
        shares = np.clip(shares, 0.0, 1.0)
        vectors = np.zeros((len(penalty.l2), len(free)))
        vectors[free] = whiten.T @ rotation
        curvatures = np.maximum(spreads, DOUBLE_ROUNDING)[:, None] * shares + (1.0 - shares)

        def solve(slope: Floats) -> Floats:
            step: Floats = score_vectors @ (score_vectors.T @ slope @ vectors / curvatures) @ vectors.T
            return step

        return Curvature(diagonal.ravel(), diagonal + penalty.l2, solve)


class Diagonal(Estimator):
    """For many columns: the diagonal, once the columns are centred on their variance-weighted means."""

    def collect(self, rows: Rows, family: Family, fitted: Floats) -> tuple[float, Floats, Floats | None]:
        variances = rows.weighted(family.variances(fitted))
        masses = variances.sum(axis=1, keepdims=True)
        return masses.sum(), masses, rows.X.moments_if_uneven(variances, self.scaling.centre[1:])

    def curvature(self, sums: Any, objective: Objective, penalty: Penalty, point: Point) -> Curvature:
        (_, masses, moments), l2, free = sums, penalty.l2, objective.free
        if moments is None:
            first_row, diagonal = masses * objective.means, masses * free
        else:
            first_row = np.hstack([masses, moments[:, 0]]) * self.scaling.inverse
            diagonal = np.hstack([masses, moments[:, 1]]) * self.scaling.inverse**2
        if penalty.l1 is not None:
            return Curvature(diagonal.ravel(), diagonal + l2, None)
        means = first_row / (masses + _TINY) * free[0] * objective.movable
        means[:, 0] = 0.0
        centred = np.maximum(diagonal - means * first_row, DOUBLE_ROUNDING * diagonal)
        ratios = centred[-1, 1:] / l2[1:]
        if len(ratios) and ratios.max() < _ALIKE * ratios.min():
            # Wherever the rows give no curvature, the Hessian is the ridge. Keep that one eigenvalue, not many.
            centred[:, 1:] = l2[1:] * (centred[:, 1:] / l2[1:]).mean(axis=1, keepdims=True)
        inverse = objective.movable / (centred + l2 + _TINY)

        def solve(slope: Floats) -> Floats:
            step: Floats = (slope - slope[:, :1] * means) * inverse
            step[:, 0] -= np.einsum("kj,kj->k", step, means)
            return step if penalty.bounds else objective.family.centred(step)

        return Curvature(diagonal.ravel(), diagonal + l2, solve)
