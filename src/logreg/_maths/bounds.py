"""Limits on the entries of θ."""

from typing import NamedTuple, cast

import numpy as np

from .._types import Floats, Indices, Mask

# An entry this close to its bound, as a share of it or of the move that led there, is on it.
_ROUNDING = 1e-15


class Bounds(NamedTuple):
    """Each is shaped as θ, or as one of its rows, and is infinite where there is no limit."""

    lower: Floats
    upper: Floats

    @property
    def limited(self) -> Mask:
        """Which columns have a limit."""
        return cast(Mask, np.atleast_2d(np.isfinite(self.lower) | np.isfinite(self.upper)).any(axis=0))

    def restricted(self, positions: Indices) -> "Bounds":
        return Bounds(self.lower[..., positions], self.upper[..., positions])

    def clipped(self, theta: Floats, before: Floats | float = 0.0) -> Floats:
        """Within the bounds, and exactly on one that the move from `before` missed only by rounding."""
        slack = _ROUNDING * (np.abs(theta) + np.abs(before))
        return np.where(
            theta <= self.lower + slack, self.lower, np.where(theta >= self.upper - slack, self.upper, theta)
        )

    def contain(self, theta: Floats) -> bool:
        return bool(((theta >= self.lower) & (theta <= self.upper)).all())

    def reached(self, theta: Floats) -> Mask:
        return (theta <= self.lower) | (theta >= self.upper)

    def blocking(self, theta: Floats, slope: Floats) -> Mask:
        """The entries that rest on a bound which they would cross on the way down."""
        return ((theta <= self.lower) & (slope >= 0)) | ((theta >= self.upper) & (slope <= 0))
