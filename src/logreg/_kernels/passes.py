"""Passes over a block of X. An empty array stands for absent weights, offsets or output."""

import numpy as np

from .._maths.binary import exp_nonpositive
from .._types import Array, Floats, Indices
from .elementary import binary_terms, log1p_positive
from .jit import formula, inner_loop, kernel, unsigned
from .storage import Storage, add_scores, add_weighted_rows

# Chances are whole numbers of this many bits, whose running sum is exact and quick.
_CHANCE_BITS = 32
_CERTAIN = 1 << _CHANCE_BITS


@kernel
def fill_scores(X: Storage, tile: int, theta: Floats, scores: Floats) -> None:
    for first in range(0, len(scores), tile):
        part = scores[first : first + tile]
        for i in range(len(part)):
            part[i] = theta[0]
        add_scores(X, first, len(part), theta[1:], part)


@inner_loop
def _score_to_residual(scores: Floats, y: Array, losses: Floats, variances: Floats) -> None:
    for i in range(len(y)):
        losses[i], scores[i], variances[i] = binary_terms(scores[i], np.float64(y[i]))


@kernel
def binary_pass(
    X: Storage,
    tile: int,
    theta: Floats,
    y: Array,
    weight: Floats,
    offset: Floats,
    gradient: Floats,
    variances: Floats,
) -> float:
    """The summed loss and its gradient. Each tile of rows is still in the cache for the second product."""
    scores, losses, spare = np.empty(tile), np.empty(tile), np.empty(tile)
    total = 0.0
    for first in range(0, len(y), tile):
        count = min(tile, len(y) - first)
        for i in range(count):
            scores[i] = theta[0]
        for i in range(count if len(offset) else 0):
            scores[i] += offset[unsigned(first + i)]
        add_scores(X, first, count, theta[1:], scores)
        out = variances[first:] if len(variances) else spare
        _score_to_residual(scores, y[first : first + count], losses, out)
        for i in range(count if len(weight) else 0):
            scores[i] *= weight[unsigned(first + i)]
            losses[i] *= weight[unsigned(first + i)]
        loss = residual = 0.0
        for i in range(count):
            loss += losses[i]
            residual += scores[i]
        total += loss
        if len(gradient) and not np.isnan(loss):  # NaN may stand for an index out of range
            gradient[0] += residual
            add_weighted_rows(X, first, count, scores, gradient[1:])
    return total


@kernel
def softmax_pass(scores: Floats, y: Array, weight: Floats, probabilities: Floats) -> float:
    """`Multinomial.terms` in one sweep: turn K × m scores into weighted residuals, and return the summed loss."""
    tile, total = 256, 0.0
    highest, rivals, own_scores, own_odds = np.empty(tile), np.empty(tile), np.empty(tile), np.empty(tile)
    for first in range(0, len(y), tile):
        count, at = unsigned(min(tile, len(y) - first)), unsigned(first)
        for i in range(count):
            own_scores[i] = highest[i] = scores[y[at + i], at + i]
            rivals[i] = 0.0
        for c in range(len(scores)):
            for i in range(count):
                highest[i] = scores[c, at + i] if not scores[c, at + i] <= highest[i] else highest[i]
        for i in range(count):
            scores[y[at + i], at + i] = -np.inf
        for c in range(len(scores)):
            for i in range(count):
                scores[c, at + i] = exp_nonpositive(scores[c, at + i] - highest[i])
                rivals[i] += scores[c, at + i]
        for i in range(count):
            own_scores[i] -= highest[i]
            own_odds[i] = exp_nonpositive(own_scores[i])
        shares = highest
        for i in range(count):
            own_scores[i] = log1p_positive(rivals[i] + _less_one(own_odds[i])) - own_scores[i]
            shares[i] = 1.0 / (rivals[i] + own_odds[i])
        for i in range(count):
            total += own_scores[i] * weight[at + i] if len(weight) else own_scores[i]
        for c in range(len(probabilities)):
            for i in range(count):
                probabilities[c, at + i] = (own_odds[i] if c == y[at + i] else scores[c, at + i]) * shares[i]
        for i in range(count):
            scores[y[at + i], at + i] = -rivals[i]
            shares[i] *= weight[at + i] if len(weight) else 1.0
        for c in range(len(scores)):
            for i in range(count):
                scores[c, at + i] *= shares[i]
    return total


@formula
def _less_one(value: float) -> float:
    return value - 1.0


@kernel
def pick_rows(mass: Floats, norms: Floats, wanted: float) -> tuple[Indices, Floats]:
    """About `wanted` rows, and for each the number of rows that it stands for.

    Half are drawn in proportion to mass and half to mass × norm, so that the few rows which inform a
    rare column are all kept. The draw is systematic, and so needs no random numbers.
    """
    # Every row gets a little mass, or a column whose rows are all saturated would vanish.
    floor = plain = far = 0.0
    for i in range(len(mass)):
        floor += mass[i] * (0.1 / len(mass))
    for i in range(len(mass)):
        plain += mass[i] + floor
        far += (mass[i] + floor) * min(norms[i], 1e4)  # one wild row must not crowd out the others
    plain, far = wanted / (2 * plain + 1e-300), wanted / (2 * far + 1e-300)
    rows, shares = np.empty(len(mass), np.intp), np.empty(len(mass), np.int64)
    for i in range(len(mass)):
        chance = (mass[i] + floor) * (plain + far * norms[i])
        shares[i] = np.int64(max(chance, 0.0) * _CERTAIN) if chance < 1 else _CERTAIN
    due = _CERTAIN // 2
    for i in range(len(mass)):
        rows[unsigned(due >> _CHANCE_BITS)] = i
        due += shares[i]
    rows = rows[: due >> _CHANCE_BITS]
    counts = np.empty(len(rows))
    for at in range(len(rows)):
        counts[at] = _CERTAIN / shares[rows[at]]
    return rows, counts
