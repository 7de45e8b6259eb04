"""Per-row maths. Nothing here sees X. Scores are laid out k × m.

The binary formulas have no branches, so that the same lines serve NumPy arrays and, through
`_kernels`, vectorised compiled loops.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any, TypeAlias, cast

import numpy as np

from ._types import Array, Floats

Gram: TypeAlias = Callable[[Floats], Floats]


def exp_nonpositive(z: Any) -> Any:
    return np.exp(z)


def log1p_unit(fraction: Any) -> Any:
    return np.log1p(fraction)


def logistic(z: Any) -> Any:
    odds = exp_nonpositive(np.copysign(z, -1.0))
    return np.maximum(odds, z >= 0.0) / (1.0 + odds)


def binary_terms(z: Any, y: Any) -> tuple[Any, Any, Any]:
    """The log-loss and its first two derivatives in z.

    All come from the odds of the less likely class: 1 − sigmoid(z) would round to 0 past z = 37.
    """
    odds = exp_nonpositive(np.copysign(z, -1.0))
    likelier = 1.0 / (1.0 + odds)
    rarer = odds * likelier
    miss = (z >= 0.0) - y
    return miss * z + log1p_unit(odds), miss - np.copysign(rarer, z + 0.0), rarer * likelier


def loss_of_margins(against: Floats) -> Floats:
    """With the next, `binary_terms` for 0/1 labels in the fewest NumPy calls. `against` is z·(1 − 2y)."""
    return np.logaddexp(0.0, against)


def residual_of_margins(against: Floats, signs: Floats) -> Floats:
    return signs / (np.exp(-against) + 1.0)


@dataclass(frozen=True)
class Binary:
    """Two classes, one score. `y` is the share of events in the row."""

    n_scores = 1

    def terms(self, scores: Floats, y: Array) -> tuple[Floats, Floats, Floats]:
        """Each row's loss and residual, and what `variances` and `hessian` need of it."""
        return binary_terms(scores, np.asarray(y, np.float64))

    def variances(self, fitted: Floats) -> Floats:
        return fitted

    def hessian(self, gram: Gram, fitted: Floats) -> Floats:
        return gram(fitted[0])

    def probabilities(self, scores: Floats) -> Floats:
        return cast(Floats, logistic(scores * [[-1.0], [1.0]]))

    def null_scores(self, class_totals: Floats) -> Floats:
        return cast(Floats, np.log(class_totals[1:] / class_totals[0]))


@dataclass(frozen=True)
class Multinomial:
    """K classes, K scores. `y` is the position of the row's class."""

    n_scores: int

    def terms(self, scores: Floats, y: Array) -> tuple[Floats, Floats, Floats]:
        shifted = scores - scores.max(axis=0)
        own = y.astype(np.intp) * len(y) + np.arange(len(y))
        own_score = shifted.take(own)
        odds = _exp_in_place(shifted)
        own_odds = odds.take(own)
        # Summing the rivals apart keeps the loss and residual of a confident row from rounding to 0.
        odds.put(own, 0.0)
        rivals = odds.sum(axis=0)
        share = 1.0 / (rivals + own_odds)
        odds *= share
        residual = odds.copy()
        residual.put(own, -rivals * share)
        odds.put(own, own_odds * share)
        return (np.log1p(rivals + (own_odds - 1.0)) - own_score)[None], residual, odds

    def variances(self, fitted: Floats) -> Floats:
        return fitted * (1.0 - fitted)

    def hessian(self, gram: Gram, fitted: Floats) -> Floats:
        return sum_over_pairs(self.n_scores, lambda a, b: gram(fitted[a] * fitted[b]))

    def probabilities(self, scores: Floats) -> Floats:
        odds = _exp_in_place(scores - scores.max(axis=0))
        odds /= odds.sum(axis=0)
        return odds

    def null_scores(self, class_totals: Floats) -> Floats:
        logs = np.log(class_totals)
        return cast(Floats, logs - logs.mean())


Loss: TypeAlias = Binary | Multinomial
BINARY = Binary()
# Below this many values NumPy's exp is quick enough not to be worth loading the compiler.
COMPILED_EXP_SIZE = 50_000


def loss_for(n_classes: int) -> Loss:
    return BINARY if n_classes == 2 else Multinomial(n_classes)


def sum_over_pairs(n_classes: int, block_of: Callable[[int, int], Floats]) -> Floats:
    """Σ over pairs of classes a < b of (e_a − e_b)(e_a − e_b)ᵀ ⊗ block_of(a, b).

    The multinomial Hessian has this form, which unlike diag(p) − ppᵀ subtracts nothing.
    """
    total: Floats = np.empty(0)
    for a, b in combinations(range(n_classes), 2):
        block = block_of(a, b)
        if not total.size:
            total = np.zeros((n_classes, len(block), n_classes, len(block)), block.dtype)
        total[a, :, a] += block
        total[b, :, b] += block
        total[a, :, b] = total[b, :, a] = -block
    return total.reshape(n_classes * total.shape[1], -1)


def _exp_in_place(values: Floats) -> Floats:
    if values.size < COMPILED_EXP_SIZE:
        return np.exp(values, out=values)
    from ._kernels.elementary import exp_in_place

    exp_in_place(values.ravel(order="K"))
    return values
