"""Two classes, with one score: the log-odds of the second. y is the share of events in the row.

The formulas have no branches, so that the same lines serve NumPy arrays and vectorised compiled loops.
"""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from .._types import Array, Floats
from .family import Design, Family


# Compiled loops put polynomials in place of these two.
def exp_nonpositive(z: Any) -> Any:
    return np.exp(z)


def log1p_unit(fraction: Any) -> Any:
    return np.log1p(fraction)


def logistic(z: Any) -> Any:
    """The sigmoid, with an exponent that is never positive."""
    odds = exp_nonpositive(np.copysign(z, -1.0))
    return np.maximum(odds, z >= 0.0) / (1.0 + odds)


def binary_terms(z: Any, y: Any) -> tuple[Any, Any, Any]:
    """The log-loss, its derivative p − y, and its second derivative p·(1 − p).

    All come from the odds of the less likely class: 1 − sigmoid(z) would round to 0 past z = 37.
    """
    odds = exp_nonpositive(np.copysign(z, -1.0))
    likelier = 1.0 / (1.0 + odds)
    rarer = odds * likelier
    miss = (z >= 0.0) - y
    return miss * z + log1p_unit(odds), miss - np.copysign(rarer, z + 0.0), rarer * likelier


@dataclass(frozen=True)
class Binary(Family):
    """`fitted` is each row's variance, p·(1 − p)."""

    n_scores = 1
    n_classes = 2
    takes_offset = True

    def terms(self, scores: Floats, y: Array) -> tuple[Floats, Floats, Floats]:
        return binary_terms(scores, np.asarray(y, np.float64))

    def variances(self, fitted: Floats) -> Floats:
        return fitted

    def hessian_times(self, fitted: Floats, changes: Floats) -> Floats:
        return fitted * changes

    def hessian(self, design: Design, fitted: Floats) -> Floats:
        return design.gram(fitted[0])

    def intercept_hessian(self, fitted: Floats, weight: Floats | None) -> Floats:
        return cast(Floats, (fitted if weight is None else fitted * weight).sum(axis=1, keepdims=True))

    def relative_changes(self, fitted: Floats, changes: Floats) -> Floats:
        return cast(Floats, np.abs(changes) * (fitted > 0))

    def probabilities(self, scores: Floats) -> Floats:
        return cast(Floats, logistic(scores * [[-1.0], [1.0]]))

    def log_odds(self, scores: Floats) -> tuple[Floats, Floats]:
        return scores, np.broadcast_to(1.0, (1, *scores.shape))

    def margins(self, scores: Floats, y: Array) -> Floats:
        return cast(Floats, scores * ((y == 1) * 1.0 - (y == 0)))  # a proportion is both classes

    def null_scores(self, class_totals: Floats) -> Floats:
        return cast(Floats, np.log(class_totals[1:] / class_totals[0]))


BINARY = Binary()
