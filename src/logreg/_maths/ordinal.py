"""Ordered classes under proportional odds: P(y ≤ c) = sigmoid(cut_c − x·β). y is the position of the row's class.

With z_c = x·β − cut_c, a class's probability factors as

    sigmoid(z_{c−1}) − sigmoid(z_c) = sigmoid(z_{c−1}) · sigmoid(−z_c) · (1 − e^−(cut_c − cut_{c−1})),

so its loss is two binary ones and a barrier that keeps the cuts in order, and nothing is ever subtracted.
The last row of θ is (−cut_0, β). Each other row holds one *gap* between neighbouring cuts, as its intercept.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from .._types import Array, Floats, Mask
from .binary import binary_terms, logistic
from .family import Design, Family


class Information(NamedTuple):
    """Each row's Hessian in the scores, given as `fitted` its curvature at every cut and in every gap."""

    chains: Floats
    """The derivative of each cut's z, and of each gap, in the scores."""

    def hessian(self, design: Design, fitted: Floats) -> Floats:
        grams = np.array([design.gram(curvatures) for curvatures in fitted])
        blocks = [np.tensordot(self.chains.T * column, grams, 1) for column in self.chains.T]
        return np.transpose(blocks, (0, 2, 1, 3)).reshape(len(blocks) * grams.shape[1], -1)

    def hessian_times(self, fitted: Floats, changes: Floats) -> Floats:
        return self.chains.T @ (fitted * (self.chains @ changes))


@dataclass(frozen=True)
class Ordinal(Family):
    """`fitted` has four rows: the curvatures at the cuts below and above a row's class and in its gap, and y."""

    n_scores: int
    n_classes: int
    parallel: bool = True
    """If not, the gaps have coefficients too: the model against which proportional odds are tested."""

    takes_offset = True
    change_per_score = np.inf
    title = "Proportional-odds logistic regression"

    @property
    def rank(self) -> int:
        return 1 if self.parallel else self.n_scores

    @property
    def n_grams(self) -> int:
        return 1 if self.parallel else 2 * self.n_scores - 1

    def movable(self, free: Mask) -> Mask:
        movable = super().movable(free)
        movable[:-1, 1:] &= not self.parallel
        return movable

    @cached_property
    def _chain(self) -> Floats:
        """∂z/∂scores, with a row of zeros before and after for the cuts at infinity."""
        chain = np.zeros((self.n_classes + 1, self.n_scores))
        chain[1:-1] = -np.tri(self.n_scores, k=-1)
        chain[1:-1, -1] = 1.0
        return chain

    @property
    def information(self) -> "Information":
        return Information(np.vstack([self._chain[1:-1], np.eye(self.n_scores)[:-1]]))

    def expected_curvatures(self, scores: Floats) -> Floats:
        """At each cut and then in each gap, averaged over the classes that a row might have."""
        p, push = self.probabilities(scores), 1 / np.expm1(scores[:-1])
        return np.vstack([binary_terms(self._at_cuts(scores), 0.0)[2] * (p[:-1] + p[1:]), p[1:-1] * push * (1 + push)])

    def _at_cuts(self, scores: Floats) -> Floats:
        """z, for a stack of scores."""
        z = np.repeat(scores[..., -1:, :], self.n_scores, axis=-2)
        z[..., 1:, :] -= np.cumsum(scores[..., :-1, :], axis=-2)
        return z

    def _own(self, scores: Floats, y: Array) -> tuple[Floats, Floats, Floats]:
        """z at the cuts below and above each row's class, and its gap. One that a class lacks is arbitrary."""
        z, rows, below = self._at_cuts(scores), np.arange(len(y)), np.maximum(y - 1, 0)
        return z[..., below, rows], z[..., np.minimum(y, self.n_scores - 1), rows], scores[..., below, rows]

    def _has(self, y: Array) -> tuple[Mask, Mask, Mask]:
        below, above = y > 0, y < self.n_scores
        return below, above, below & above

    def _spread(self, below: Floats, above: Floats, gap: Floats, y: Array) -> Floats:
        """From slopes in those three to slopes in the scores: the transpose of `_own`."""
        both, gaps = (below + above)[..., None, :], np.arange(self.n_scores - 1)[:, None]
        return np.concatenate([(gap - above)[..., None, :] * (gaps == y - 1) - both * (gaps < y - 1), both], axis=-2)

    def terms(self, scores: Floats, y: Array) -> tuple[Floats, Floats, Floats]:
        y = y.astype(np.intp)
        (z_below, z_above, gap), (has_below, has_above, has_gap) = self._own(scores, y), self._has(y)
        loss_below, slope_below, variance_below = (has_below * term for term in binary_terms(z_below, 1.0))
        loss_above, slope_above, variance_above = (has_above * term for term in binary_terms(z_above, 0.0))
        gap = np.where(has_gap, np.maximum(gap, 0.0), np.inf)
        with np.errstate(divide="ignore", over="ignore"):  # cuts out of order have an infinite loss
            push = 1 / np.expm1(gap)
        losses = loss_below + loss_above + np.log1p(push)
        fitted = np.array([variance_below, variance_above, push * (1 + push), y])
        return losses[None], self._spread(slope_below, slope_above, -push, y), fitted

    def variances(self, fitted: Floats) -> Floats:
        below, above, gap, y = fitted
        return np.abs(self._spread(below, above, -gap, y))

    def hessian_times(self, fitted: Floats, changes: Floats) -> Floats:
        y = fitted[3].astype(np.intp)
        below, above, gap = self._own(changes, y)
        return self._spread(fitted[0] * below, fitted[1] * above, fitted[2] * gap, y)

    def hessian(self, design: Design, fitted: Floats) -> Floats:
        below, above, gap, y = fitted
        k = self.n_scores
        if not self.parallel:
            classes = np.arange(self.n_classes)[:, None]
            at_cuts, in_gaps = below * (y == classes[1:]) + above * (y == classes[:-1]), gap * (y == classes[1:-1])
            return self.information.hessian(design, np.vstack([at_cuts, in_gaps]))
        gram = design.gram(below + above)
        hessian = np.zeros((k, len(gram), k, len(gram)))
        hessian[-1, :, -1] = gram
        if k > 1:
            hessian[:-1, 0, -1] = design.sums(self._spread(below, above, 0 * gap, y)[:-1])
            hessian[-1, :, :-1, 0] = hessian[:-1, 0, -1].T
            hessian[:, 0, :, 0] = self.intercept_hessian(fitted, design.weight)
        return hessian.reshape(k * len(gram), -1)

    def intercept_hessian(self, fitted: Floats, weight: Floats | None) -> Floats:
        curvatures, y = fitted[:3] if weight is None else fitted[:3] * weight, fitted[3].astype(np.intp)
        below, above, gap = (np.bincount(y, each, self.n_classes) for each in curvatures)
        chain = self._chain[1:-1]
        return chain.T * (below[1:] + above[:-1]) @ chain + np.diag(np.append(gap[1:-1], 0.0))

    def relative_changes(self, fitted: Floats, changes: Floats) -> Floats:
        below, above, gap = map(np.abs, self._own(changes, fitted[3].astype(np.intp)))
        # The barrier's slope changes by the share 1 / (1 − e^−gap) of a change in the gap.
        largest = np.maximum(below * (fitted[0] > 0), above * (fitted[1] > 0))
        largest = np.maximum(largest, gap * (fitted[2] > 0) * (0.5 + np.sqrt(0.25 + fitted[2])))
        return np.broadcast_to(largest[..., None, :], changes.shape)

    def in_doubt(self, escaping: Mask, y: Array) -> Floats:
        y = y.astype(np.intp)
        rows, (below, above, _) = np.arange(len(y)), self._has(y)
        below, above = (
            below & ~escaping[np.maximum(y - 1, 0), rows],
            above & ~escaping[np.minimum(y, self.n_scores - 1), rows],
        )
        return np.array([below / 4, above / 4, 0 * y, y])

    def probabilities(self, scores: Floats) -> Floats:
        z, p = self._at_cuts(scores), np.ones((self.n_classes, scores.shape[1]))
        p[1:] = logistic(z)
        p[:-1] *= logistic(-z)
        p[1:-1] *= -np.expm1(-scores[:-1])
        return p

    def _by_class(self, at_cuts: Floats) -> Floats:
        """∂/∂scores of f(z_{c−1}) − f(z_c) for each class that is shown, from f′ at the cuts."""
        slopes = np.pad(at_cuts, ((1, 1), (0, 0)))[:, None] * self._chain[:, :, None]
        return (slopes[:-1] - slopes[1:])[-self.n_shown :]

    def slopes(self, scores: Floats) -> Floats:
        return self._by_class(binary_terms(self._at_cuts(scores), 0.0)[2])

    def bends(self, scores: Floats, changes: Floats) -> Floats:
        z = self._at_cuts(scores)
        return self._by_class(-binary_terms(z, 0.0)[2] * np.tanh(z / 2) * self._at_cuts(changes))

    def log_odds(self, scores: Floats) -> tuple[Floats, Floats]:
        z, lacking = self._at_cuts(scores), np.full((1, scores.shape[1]), -np.inf)
        log_lower, log_higher = np.vstack([lacking, -np.logaddexp(0, z)]), np.vstack([-np.logaddexp(0, -z), lacking])
        log_rest, log_odds, slopes = np.logaddexp(log_lower, log_higher), [], []
        for c in range(self.n_classes - self.n_shown, self.n_classes):
            losses, residuals, _ = self.terms(scores, np.full(scores.shape[1], c))
            log_odds.append(-losses[0] - log_rest[c])
            slopes.append(-residuals / np.maximum(np.exp(log_rest[c]), 1e-300))
        return np.array(log_odds), np.array(slopes)

    def margins(self, scores: Floats, y: Array) -> Floats:
        cuts = np.arange(self.n_scores)[:, None]
        return cast(Floats, self._at_cuts(scores) * (1.0 * (y == cuts + 1) - (y == cuts)))

    def null_scores(self, class_totals: Floats) -> Floats:
        lower, higher = np.cumsum(class_totals)[:-1], np.cumsum(class_totals[::-1])[-2::-1]
        gaps = np.log1p(class_totals[1:-1] / lower[:-1]) + np.log1p(class_totals[1:-1] / higher[1:])
        return np.append(gaps, np.log(higher[0] / lower[0]))

    def coefficients(self, theta: Floats) -> Floats:
        return np.where(np.arange(theta.shape[-1]) > 0, theta[..., -1:, :], 0.0)

    def cuts(self, theta: Floats) -> Floats:
        return -self._at_cuts(theta[..., :1])[..., 0]

    def from_parts(self, coefficients: Floats, cuts: Floats | None) -> Floats:
        assert cuts is not None
        theta = np.zeros((self.n_scores, coefficients.shape[1]))
        theta[-1], theta[:, 0] = coefficients[0], np.append(np.diff(cuts), -cuts[0])
        return theta
