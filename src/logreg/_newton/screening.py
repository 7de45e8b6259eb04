"""Bounds on the gradient of columns outside the lasso's working set, without reading them.

The gradient is linear in the residuals, which along a path are close to a combination of earlier ones. The same
combination of the earlier gradients is then off by at most a column's length times what is left over.
"""

from collections import deque

import numpy as np

from .._data.rows import Rows
from .._losses import Loss
from .._objective import Objective
from .._types import Floats


def _residuals(rows: Rows, loss: Loss, theta: Floats) -> list[Floats]:
    residuals = loss.terms(rows.scores(theta), rows.y)[1]
    return [residuals if rows.weight is None else residuals * np.sqrt(rows.weight)]


class Screen:
    """The objective's columns must be standardised exactly, not from a sample."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._known: deque[tuple[Floats, Floats]] = deque(maxlen=4)

    def gradient_sizes(self, theta: Floats, part: Objective, part_theta: Floats, limits: Floats) -> Floats:
        """Each column's largest gradient: bounded, if that keeps all within their limits, or else exact."""
        blocks = part.dataset.total(_residuals, part.loss, part.applied.raw_theta(part_theta), width=len(theta))
        residuals = np.hstack(blocks).ravel()
        if self._known:
            earlier = np.array([known[0] for known in self._known])
            shares = np.linalg.lstsq(earlier @ earlier.T, earlier @ residuals, 1e-12)[0]
            slack = np.sqrt(self._objective.weight) * np.linalg.norm(residuals - shares @ earlier)
            estimate = sum(share * known[1] for share, known in zip(shares, self._known, strict=True))
            bounds: Floats = np.abs(estimate).max(axis=0) + 1.001 * slack
            if (bounds <= limits).all():
                return bounds
        gradient = self._objective.evaluate(theta).gradient
        self._known.append((residuals, gradient))
        sizes: Floats = np.abs(gradient).max(axis=0)
        return sizes
