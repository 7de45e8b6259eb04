"""Each row's leverage, and the residuals that it would have if it were left out, to first order."""

from typing import NamedTuple

import numpy as np

from .._data.rows import Rows
from .._maths.family import Family
from .._types import Floats

_BATCH_NUMBERS = 2**19
# A leverage within this of 1 is 1.
_ALONE = 1e-8


class Leverage(NamedTuple):
    """With k scores a row, each is a k × k matrix; the rows are on the first axis."""

    spreads: Floats
    """x·H⁻¹·x, the covariance of the row's scores."""
    hats: Floats
    """The row's block of the hat matrix."""

    @staticmethod
    def of(rows: Rows, family: Family, fitted: Floats, root: Floats, weighted: bool = True) -> "Leverage":
        """`root` is that of H⁻¹. Unless `weighted`, it is the leverage of one of the copies that a row stands for."""
        count, k, width = root.shape
        spreads = []
        for part in rows.slices(max(1, _BATCH_NUMBERS // (count * k + 1))):
            whitened = part.X.scores(root.reshape(-1, width)).reshape(count, k, len(part.y))
            spreads.append(np.einsum("ram,rbm->mab", whitened, whitened))
        curvatures = family.hessian_times(fitted, np.broadcast_to(np.eye(k)[:, :, None], (k, k, len(rows.y))))
        spread = np.concatenate(spreads)
        return Leverage(
            spread, np.einsum("abm,mbc->mac", rows.weighted(curvatures) if weighted else curvatures, spread)
        )

    @property
    def values(self) -> Floats:
        return np.asarray(np.trace(self.hats, axis1=1, axis2=2))

    def left_out(self, residuals: Floats) -> Floats:
        """r / (1 − h). It is NaN for a row that alone decides a coefficient."""
        rest = np.eye(len(residuals)) - self.hats
        if len(residuals) == 1:  # the same, but many times as fast
            return np.where(rest[:, 0, 0] > _ALONE, residuals / rest[:, 0, 0], np.nan)
        alone = np.abs(np.linalg.eigvals(rest)).min(axis=1) <= _ALONE if (self.values > 1 - _ALONE).any() else False
        rest[alone] = np.nan
        return np.asarray(np.linalg.solve(rest, residuals.T[:, :, None])[:, :, 0].T)
