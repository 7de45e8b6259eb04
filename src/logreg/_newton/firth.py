"""Firth's bias reduction: the loss less half the log-determinant of its Hessian."""

from dataclasses import dataclass, fields

import numpy as np

from .._data.rows import Rows
from .._losses import BINARY
from .._objective import Objective, Point, Probe
from .._scaling import Scaling
from .._types import Floats
from .curvature import Full
from .factor import Basis, gram_in_basis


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

    @staticmethod
    def of(objective: Objective, basis: Basis | None) -> "FirthObjective":
        return FirthObjective(*(getattr(objective, field.name) for field in fields(Objective)), basis=basis)  # type: ignore[misc]
