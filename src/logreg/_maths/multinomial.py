"""K classes with a score each, whose softmax gives the probabilities. y is the position of the row's class.

Adding one number to all of a row's scores changes nothing, so each column of θ has one entry to spare.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import cast

import numpy as np

from .._types import Array, Floats, Mask
from .family import Design, Family
from .subspace import CentredSubspace, Subspace


@dataclass(frozen=True)
class Multinomial(Family):
    """`fitted` is each row's probabilities, p. Its Hessian in the scores is diag(p) − p·pᵀ."""

    n_scores: int
    n_classes: int
    takes_offset = False

    def terms(self, scores: Floats, y: Array) -> tuple[Floats, Floats, Floats]:
        shifted = scores - scores.max(axis=0)
        own = y.astype(np.intp) * len(y) + np.arange(len(y))
        own_score = shifted.take(own)
        odds = np.exp(shifted, out=shifted)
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

    def hessian_times(self, fitted: Floats, changes: Floats) -> Floats:
        return fitted * _less_the_mean(fitted, changes)

    def hessian(self, design: Design, fitted: Floats) -> Floats:
        """Σ over pairs of classes of (e_a − e_b)(e_a − e_b)ᵀ ⊗ gram(p_a·p_b), which subtracts nothing."""
        k, total = self.n_scores, np.empty(0)
        for a, b in combinations(range(k), 2):
            block = design.gram(fitted[a] * fitted[b])
            if not total.size:
                total = np.zeros((k, len(block), k, len(block)))
            total[a, :, a] += block
            total[b, :, b] += block
            total[a, :, b] = total[b, :, a] = -block
        return total.reshape(k * len(block), -1)

    def intercept_hessian(self, fitted: Floats, weight: Floats | None) -> Floats:
        hessian: Floats = -((fitted if weight is None else fitted * weight) @ fitted.T)
        np.fill_diagonal(hessian, 0.0)
        np.fill_diagonal(hessian, -hessian.sum(axis=1))
        return hessian

    def relative_changes(self, fitted: Floats, changes: Floats) -> Floats:
        return cast(Floats, np.abs(_less_the_mean(fitted, changes)) * (fitted > 0))

    def probabilities(self, scores: Floats) -> Floats:
        odds: Floats = np.exp(scores - scores.max(axis=0))
        odds /= odds.sum(axis=0)
        return odds

    def log_odds(self, scores: Floats) -> tuple[Floats, Floats]:
        own = np.eye(len(scores), dtype=bool)[:, :, None]
        rivals = np.where(own, -np.inf, scores)
        highest = rivals.max(axis=1, keepdims=True)
        odds = np.exp(rivals - highest)
        total = odds.sum(axis=1, keepdims=True)
        return scores - (highest + np.log(total))[:, 0], own - odds / total

    def margins(self, scores: Floats, y: Array) -> Floats:
        return scores[..., y, np.arange(len(y))][..., None, :] - scores

    def null_scores(self, class_totals: Floats) -> Floats:
        logs = np.log(class_totals)
        return cast(Floats, logs - logs.mean())

    def subspace(self, movable: Mask, ridge: Mask, masses: Floats) -> Subspace:
        """Where all of a column's entries may move, that of the class with the most curvature is left out."""
        whole, kept = movable.all(axis=0), movable.copy()
        if (whole & ridge).any() and (whole == movable.any(axis=0)).all():
            kept[masses.argmax()] = False
            return CentredSubspace(kept)
        kept[masses.argmax(), whole & ~ridge] = False
        return Subspace(kept)

    def centred(self, theta: Floats) -> Floats:
        return cast(Floats, theta - theta.mean(axis=-2, keepdims=True))

    def against_first(self, theta: Floats) -> Floats:
        return theta - theta[..., :1, :]


def _less_the_mean(p: Floats, changes: Floats) -> Floats:
    """δ − p·δ. Taking off the likeliest class's δ first keeps the digits of a confident row."""
    changes = changes - changes[..., p.argmax(axis=0), np.arange(p.shape[1])][..., None, :]
    return cast(Floats, changes - (p * changes).sum(axis=-2, keepdims=True))
