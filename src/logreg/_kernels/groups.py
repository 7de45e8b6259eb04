"""The exact likelihood of which rows of a group are its events, given how many are.

Deal the events out row by row. With r events and t non-events still to place, the next row is an event with the
log-odds z − L(r, t − 1), where z is its score. L(r, t) is the log of B(r, t) / B(r − 1, t + 1), and B(r, t) the sum of
e^(the events' scores) over all ways to place them in the last r + t rows. The likelihood is the product of those binary
choices. Each table has a cell for every (r, t), and no step overflows or loses a small probability.
"""

import numpy as np

from .._maths.binary import exp_nonpositive, log1p_unit
from .._types import Array, Floats, Indices
from . import elementary as elementary  # which compiles those two
from .jit import inner_loop, kernel

# The tables: the chances of an event and of none, log(1 + the rarer one's odds), L, and the chance of the cell.
_TAKE, _SKIP, _EXCESS, _RATIO, _REACH = range(5)


@inner_loop
def _most_cells(bounds: Indices, counts: Indices) -> int:
    most = 0
    for g in range(len(counts)):
        most = max(most, (counts[g] + 1) * (bounds[g + 1] - bounds[g] - counts[g] + 1))
    return most


@inner_loop
def _fill_tables(scores: Floats, stop: int, events: int, others: int, table: Floats) -> None:
    """Cell (r, t) is at r·(others + 1) + t, and is that of the row stop − r − t."""
    width = others + 1
    for t in range(width):
        table[t, _TAKE], table[t, _SKIP], table[t, _EXCESS], table[t, _RATIO], table[t, _REACH] = 0, 1, 0, np.inf, 0
    for r in range(1, events + 1):
        ratio = -np.inf
        for t in range(width):
            cell, z = r * width + t, scores[stop - r - t]
            odds = exp_nonpositive(-abs(z - ratio)) if t else 0.0
            likelier = 1 / (1 + odds)
            table[cell, _TAKE] = likelier if z >= ratio else odds * likelier
            table[cell, _SKIP] = odds * likelier if z >= ratio else likelier
            table[cell, _EXCESS], table[cell, _REACH] = log1p_unit(odds), 0.0
            if t < others:
                ratio = min(max(z, ratio), table[cell - width, _RATIO])
                ratio += table[cell, _EXCESS] - table[cell - width + 1, _EXCESS]
                table[cell, _RATIO] = ratio
    table[events * width + others, _REACH] = 1.0
    for r in range(events, -1, -1):
        for t in range(others, -1, -1):
            cell = r * width + t
            if r:
                table[cell - width, _REACH] += table[cell, _REACH] * table[cell, _TAKE]
            if t:
                table[cell - 1, _REACH] += table[cell, _REACH] * table[cell, _SKIP]


@kernel
def fill_terms(
    scores: Floats, y: Array, bounds: Indices, counts: Indices, losses: Floats, residuals: Floats, variances: Floats
) -> None:
    """Each row's share of its group's loss, its chance of being an event less y, and that outcome's variance."""
    table, chances = np.empty((_most_cells(bounds, counts), 5)), np.zeros((len(scores), 2))
    for g in range(len(counts)):
        start, stop, events = bounds[g], bounds[g + 1], counts[g]
        others = stop - start - events
        _fill_tables(scores, stop, events, others, table)
        for r in range(events + 1):
            for t in range(r == 0, others + 1):
                cell = r * (others + 1) + t
                chances[stop - r - t, 0] += table[cell, _REACH] * table[cell, _SKIP]
                chances[stop - r - t, 1] += table[cell, _REACH] * table[cell, _TAKE]
        r, t = events, others
        for i in range(start, stop):
            cell, losses[i] = r * (others + 1) + t, 0 * scores[i]  # so that NaN shows
            if r and t:
                log_odds = scores[i] - table[cell - 1, _RATIO]
                losses[i] += max(-log_odds if y[i] else log_odds, 0.0) + table[cell, _EXCESS]
            residuals[i], variances[i] = -chances[i, 0] if y[i] else chances[i, 1], chances[i, 0] * chances[i, 1]
            r, t = (r - 1, t) if y[i] else (r, t - 1)


@kernel
def covariance_times(scores: Floats, bounds: Indices, counts: Indices, changes: Floats) -> Floats:
    """The covariance of the rows' outcomes, times each column of `changes`.

    The variance of Σ y·change is a sum over the cells, of that of the choice there times the square of the change in
    its log-odds. One sweep finds those changes, and its transpose takes their multiples back to the rows.
    """
    most, count = _most_cells(bounds, counts), changes.shape[1]
    table, products = np.empty((most, 5)), np.zeros(changes.shape)
    moves, pulls = (
        np.zeros((most + 1, count)),
        np.zeros((most + 1, count)),
    )  # of L; the last is for an L that is infinite
    for g in range(len(counts)):
        stop, events = bounds[g + 1], counts[g]
        others = stop - bounds[g] - events
        if not (events and others):
            continue
        width = others + 1
        _fill_tables(scores, stop, events, others, table)
        for r in range(1, events + 1):
            for t in range(others):
                cell, i = r * width + t, stop - r - t
                left, up = cell - 1 if t else most, cell - width if r > 1 else most
                skip, take = table[cell, _SKIP], table[cell - width + 1, _TAKE]
                own, chosen = table[cell, _TAKE] - take, table[cell + 1]
                variance = chosen[_REACH] * chosen[_TAKE] * chosen[_SKIP]
                for j in range(count):
                    move = skip * moves[left, j] + own * changes[i, j] + take * moves[up, j]
                    pull = variance * (changes[i - 1, j] - move)
                    moves[cell, j], pulls[cell, j] = move, -pull
                    products[i - 1, j] += pull
        for r in range(events, 0, -1):
            for t in range(others - 1, -1, -1):
                cell, i = r * width + t, stop - r - t
                left, up = cell - 1 if t else most, cell - width if r > 1 else most
                skip, take = table[cell, _SKIP], table[cell - width + 1, _TAKE]
                own = table[cell, _TAKE] - take
                for j in range(count):
                    products[i, j] += own * pulls[cell, j]
                for j in range(count):
                    pulls[left, j] += skip * pulls[cell, j]
                for j in range(count):
                    pulls[up, j] += take * pulls[cell, j]
    return products
