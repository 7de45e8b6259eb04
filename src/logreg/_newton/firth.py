"""Firth's bias reduction: the loss less half the log-determinant of its Hessian."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from .._data.rows import Rows
from .._losses import BINARY
from .._objective import Objective, Point, Probe
from .._penalty import Penalty
from .._scaling import Scaling
from .._status import Status
from .._task import Outcome
from .._types import Floats
from .collinearity import examine
from .curvature import Full
from .factor import Basis, gram_in_basis
from .schedule import Rung
from .search import Search
from .stopping import Goal


def _adjustment(
    rows: Rows, theta: Floats, whitening: Floats, scaling: Scaling, basis: Basis | None, curved: bool
) -> tuple[Floats, Floats | None]:
    """The term acts as if each row had `leverage` more weight, half of it events."""
    _, excess, variances = BINARY.terms(rows.scores(theta), np.array(0.5))
    whitened = rows.X.scores(whitening)
    leverage = rows.weighted(variances[0]) * np.einsum("ji,ji->i", whitened, whitened)
    hessian = gram_in_basis(rows.X, leverage * variances[0], scaling, basis) if curved else None
    return rows.X.weighted_sum(excess * leverage), hessian


@dataclass
class FirthObjective(Objective):
    """The Hessian that its points carry is an approximation, so searches keep their L-BFGS memory."""

    basis: Basis | None = None

    approximates_hessian = True

    def evaluate(self, theta: Floats, probe: Probe | None = None) -> Point:
        full = Full(self.applied, theta.size**2, basis=self.basis)
        point = super().evaluate(theta, full)
        mass, hessian, *extremes = point.collected
        factor = full.factor(hessian, self, None)
        if factor.weakest() < 1e-13:  # so far out that the determinant is lost in rounding
            return point._replace(loss=np.inf)
        root = factor.root()[:, 0]
        whitening = self.applied.raw_theta(root if self.basis is None else self.basis.expand(root))
        # With many rows to a coefficient the added weight is too small to steer by.
        curved = probe is not None and mass < 20 * theta.size
        arguments = self.applied.raw_theta(theta), whitening, self.applied, self.basis, curved
        gradient, added = self.dataset.total(_adjustment, *arguments, size=full.size, width=len(root))
        return Point(
            theta,
            point.loss - factor.half_log_determinant(),
            point.gradient + self.applied.standard_gradient(gradient) * self.free,
            (mass, hessian + added if curved else hessian, *extremes),
        )

    def loss_at(self, theta: Floats) -> float:
        return self.evaluate(theta).loss

    @staticmethod
    def of(objective: Objective, basis: Basis | None) -> "FirthObjective":
        return FirthObjective(*(getattr(objective, field.name) for field in fields(Objective)), basis=basis)  # type: ignore[misc]


def solve_firth(
    plain: Objective, theta: Floats, goal: Goal, max_iter: int, report: Callable[[Floats, float], None]
) -> Outcome:
    basis, redundant = examine(plain)
    plain = plain.pinning(redundant)
    objective, no_penalty = FirthObjective.of(plain, basis), Penalty(np.zeros(theta.size))
    rung = Rung(Full(plain.applied, theta.size**2, basis=basis), 0.0, 0.0)
    search = Search(objective, theta, [rung], goal)
    status = search.run(no_penalty, max_iter, True, report)
    if status == Status.CONVERGED and plain.free.any() and search.hessian.collected[0] < 5 * theta.size:
        # With few rows to a coefficient there can be a second peak, nearer the plain likelihood's.
        rough = Search(plain, search.theta, [rung], goal, steering=True)
        rough.run(no_penalty, 4, True)
        other = Search(objective, rough.theta, [rung], goal)
        usable = objective.loss_at(rough.theta) < np.inf
        if usable and other.run(no_penalty, 200, True) == Status.CONVERGED and other.loss < search.loss - 1e-9:
            search = other
    theta, pinned = search.theta, [j for j in plain.pinned.tolist() if j]
    return Outcome(plain.scaling.raw_theta(theta), plain.loss_at(theta), 0.0, status, "Raise max_iter.", pinned)
