"""The L2 and L1 penalties and any bounds, and which entries of θ they spare."""

from typing import NamedTuple, cast

import numpy as np

from .._types import Floats, Indices, Mask
from .bounds import Bounds


class Penalty(NamedTuple):
    """Σ (l2/2)·θ² + l1·|θ|, with strengths for each entry of a row of θ. The intercept's are 0."""

    l2: Floats
    l1: Floats | None = None
    bounds: Bounds | None = None

    @staticmethod
    def none(width: int) -> "Penalty":
        return Penalty(np.zeros(width))

    @property
    def smooth(self) -> bool:
        return self.l1 is None and self.bounds is None

    @property
    def active(self) -> bool:
        """Whether it shrinks any entry. Bounds alone do not."""
        return self.l1 is not None or bool(np.count_nonzero(self.l2))

    @property
    def is_whole_ridge(self) -> bool:
        """Whether it is a ridge on every column, and nothing else."""
        return self.smooth and bool((self.l2[1:] > 0).all())

    def spared(self) -> Mask:
        return cast(Mask, self.l2 == 0 if self.l1 is None else (self.l2 == 0) & (self.l1 == 0))

    def restricted(self, positions: Indices | None) -> "Penalty":
        if positions is None:
            return self
        l1 = None if self.l1 is None else self.l1[positions]
        return Penalty(self.l2[positions], l1, self.bounds and self.bounds.restricted(positions))

    def feasible(self, theta: Floats, before: Floats | float = 0.0) -> Floats:
        return theta if self.bounds is None else self.bounds.clipped(theta, before)

    def steepest_falls(self, gradient: Floats) -> Floats:
        """For each column at 0, the loss's steepest fall in a direction that is open to it."""
        return cast(Floats, np.abs(self._unblocked(0 * gradient, gradient)).max(axis=0))

    def _unblocked(self, theta: Floats, slope: Floats) -> Floats:
        return slope if self.bounds is None else np.where(self.bounds.blocking(theta, slope), 0.0, slope)

    def value(self, theta: Floats) -> float:
        ridge = 0.5 * float(np.vdot(theta * self.l2, theta))
        return ridge if self.l1 is None else ridge + float((np.abs(theta) * self.l1).sum())

    def differentiable_at(self, theta: Floats) -> Mask | bool:
        return True if self.l1 is None else cast(Mask, (theta != 0) | (self.l1 == 0))

    def prox(self, theta: Floats, step: Floats | float) -> Floats:
        """The proximal step of the L1 term: soft thresholding."""
        return theta if self.l1 is None else theta - np.clip(theta, -step * self.l1, step * self.l1)

    def subgradient(self, theta: Floats, smooth_slope: Floats) -> Floats:
        """The cost's subgradient nearest 0, given the slope of the loss and ridge. Its size is the KKT violation."""
        if self.l1 is not None:
            smooth_slope = np.where(theta == 0, self.prox(smooth_slope, 1.0), smooth_slope + self.l1 * np.sign(theta))
        return self._unblocked(theta, smooth_slope)

    def slope(self, theta: Floats, gradient: Floats) -> Floats:
        """The same, given the gradient of the loss alone."""
        return self.subgradient(theta, gradient + self.l2 * theta)

    def l1_change(self, theta: Floats, step: Floats) -> float:
        """What a step adds to the L1 term. Where no sign changes, it is found without a cancellation."""
        if self.l1 is None:
            return 0.0
        end, signs = theta + step, np.sign(theta)
        return float((self.l1 * np.where(np.sign(end) == signs, signs * step, np.abs(end) - np.abs(theta))).sum())

    def moved(self, theta: Floats, step: Floats, length: float) -> Floats:
        """θ + length·step. Past the step's end, an entry that the lasso penalises stops at 0."""
        moved = theta + (step if length == 1 else length * step)
        if length > 1 and self.l1 is not None:
            moved = np.where((self.l1 > 0) & (np.sign(moved) != np.sign(theta + step)), 0.0, moved)
        return self.feasible(moved, theta)


class PenaltySettings(NamedTuple):
    """The penalty as the user gave it."""

    l2: float = 0.0
    l1: float = 0.0
    factors: Floats | None = None
    standardize: bool = False
    bounds: Bounds | None = None
    """On a row of θ. `Solver` applies them."""

    @property
    def absent(self) -> bool:
        return not (self.l2 or self.l1) or (self.factors is not None and not self.factors.any())

    def spared(self, n_columns: int) -> Mask:
        """Which columns have no penalty."""
        return np.full(n_columns, self.absent) if self.factors is None or self.absent else self.factors == 0

    def in_coordinates(self, inverse: Floats, variance: Floats | None) -> Penalty:
        """For a θ whose entries are multiplied by `inverse` to give the user's. Needs variances to standardize."""
        if self.absent:
            return Penalty.none(len(inverse))
        units = inverse.copy()
        units[0] = 0.0
        if self.standardize:
            assert variance is not None
            units[1:] *= np.sqrt(np.where(variance > 0, variance, 1.0))
        weights = units if self.factors is None else units * np.append(0.0, self.factors)
        return Penalty(self.l2 * weights * units, self.l1 * weights if self.l1 else None)
