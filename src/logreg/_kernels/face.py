"""The lasso's step on dense columns: Newton's, in the entries that aren't 0, which make up its *face*.

The face's Hessian is kept as a Cholesky factor from step to step and from strength to strength. Entries join and leave
that factor, and it is made afresh once staleness has cost about as many passes as a new one would.
"""

from typing import NamedTuple

import numpy as np

from .._types import Floats, Indices
from .jit import for_storage, inner_loop
from .lanes import aligned
from .triangular import add_gram, append, factorise, release, solve
from .working import DenseColumns, Fit, take_step

_MOST_SLOTS, _SPARE_SLOTS, _TILE_ROWS = 2500, 40, 256
# Of a Hessian's diagonal, the share that is added so that a singular face can be factored.
_JITTER, _CANCELLED = 1e-11, 1e-15
# How a fresh Hessian shrinks the error in a step; and the rate at which a stale one is of no more use.
_FRESH_RATE, _USELESS_RATE = 0.02, 0.7
# Beside a multiplication in a pass over the face, the price of one in a Gram matrix and in a factorisation.
_GRAM_PRICE, _FACTOR_PRICE = 0.25, 0.5
# One step admits at most this many entries, and half as many as the face has.
_LEAST_ADMISSIONS = 10


class Face(NamedTuple):
    upper: Floats
    entries: Indices
    """For each slot its entry, or −1 once that has left."""
    sides: Floats
    """For each entry of θ: the sign that it keeps on the face, or 0 if it is not on it."""
    fitted: Floats
    """The rows' state when the Hessian was made."""
    size: Indices
    """The number of slots, as an array of one; and so is `regret`, the passes lost to staleness."""
    regret: Floats
    tile: Floats
    """Some rows of each slot's column, times the `factors` of its score."""
    factors: Floats
    groups: Indices
    spare: Floats

    @staticmethod
    def of(n_entries: int, k: int, m: int) -> "Face":
        room = min(min(n_entries, 2 * k * m) + _SPARE_SLOTS, _MOST_SLOTS)
        state = np.empty(room, np.intp), np.zeros(n_entries), np.empty((k, m)), np.zeros(1, np.intp), np.full(1, np.inf)
        length = min(m, _TILE_ROWS) // 8 * 8 + 8
        tile = (
            aligned(np.zeros, (room + 4) * length).reshape(-1, length),
            np.empty((k, length)),
            np.zeros(room + 4, np.intp),
        )
        return Face(np.empty((room, room)), *state, *tile, np.empty((2, room)))


@inner_loop
def _jitter(diagonal: float, fit: Fit) -> float:
    """With several scores the Hessian is a difference of sums that are about as large as the rows' weight."""
    return float(_JITTER * abs(diagonal) + _CANCELLED * fit.total_weight * (len(fit.fitted) > 1) + 1e-300)


@inner_loop
def _fill_tile(Z: DenseColumns, face: Face, top: int, count: int, size: int, by_score: bool) -> None:
    """Each slot's column, times the factors of its score; and its group. One that has left is in a group of its own."""
    for slot in range(size):
        score, j = divmod(max(face.entries[slot], 0), len(Z.values))
        line, column, factors = face.tile[slot], Z.values[j, top : top + count], face.factors[score]
        face.groups[slot] = score * by_score if face.entries[slot] >= 0 else -1 - slot
        for i in range(count):
            line[i] = factors[i] * column[i]


@inner_loop
def _add_columns(Z: DenseColumns, fit: Fit, face: Face, new: int, size: int) -> None:
    """Put the Hessian's columns for the slots from `new` on in the factor's place.

    With several scores, a row's Hessian is diag(p) − p·pᵀ: a block for each class, less one Gram matrix of all.
    """
    k, m = face.fitted.shape
    for slot in range(size):
        face.upper[slot, new:size] = 0.0
    for top in range(0, m, _TILE_ROWS):
        count, weight = min(_TILE_ROWS, m - top), fit.weight[top:]
        for by_score in range(1, -1 if k > 1 else 0, -1):
            for c in range(k):
                fitted, factors = face.fitted[c, top:], face.factors[c]
                for i in range(count):
                    factors[i] = np.sqrt(weight[i] * fitted[i] * (1.0 if by_score else fitted[i]))
            _fill_tile(Z, face, top, count, size, by_score > 0)
            add_gram(face.upper, face.tile, new, size, count, face.groups, 2.0 * by_score - 1)
    for slot in range(new, size):
        face.spare[0, slot] = _jitter(face.upper[slot, slot], fit)
        face.upper[slot, slot] += face.spare[0, slot] + fit.l2[face.entries[slot] % len(Z.values)]


@inner_loop
def _refresh(Z: DenseColumns, fit: Fit, face: Face) -> None:
    size = 0
    for e in range(len(face.sides)):
        if face.sides[e]:
            face.entries[size], size = e, size + 1
    for c in range(len(fit.fitted)):
        for i in range(len(fit.weight)):
            face.fitted[c, i] = fit.fitted[c, i]
    _add_columns(Z, fit, face, 0, size)
    factorise(face.upper, size, face.spare[0])
    face.size[0], face.regret[0] = size, 0.0


@inner_loop
def _join(Z: DenseColumns, fit: Fit, face: Face, size: int) -> None:
    """Add the next slots, whose entries are set. They share one reading of the face's columns."""
    _add_columns(Z, fit, face, face.size[0], size)
    for slot in range(face.size[0], size):
        for earlier in range(slot + 1):
            face.spare[1, earlier] = face.upper[earlier, slot]
        append(face.upper, slot, face.spare[1], face.spare[0, slot])
    face.size[0] = size


@inner_loop
def _leave(face: Face, slot: int) -> None:
    face.sides[face.entries[slot]], face.entries[slot] = 0.0, -1
    release(face.upper, face.size[0], slot)


@inner_loop
def _wish_to_join(fit: Fit, face: Face, wishes: Floats) -> tuple[int, int]:
    """Leave in `wishes` the side of each entry that is to join, or 0. Gives their number, and that of the members."""
    width, members, wishing, keenest = len(fit.l1), 0, 0, 0.0
    for c in range(len(fit.fitted)):
        for j in range(width):
            e = c * width + j
            excess = np.inf if fit.theta[e] or not fit.l1[j] else (abs(fit.slope[e]) - fit.l1[j]) * fit.watched[e]
            wishes[e] = 0.0 if face.sides[e] else max(excess, 0.0)
            members, wishing = members + (face.sides[e] != 0), wishing + (0 < wishes[e] < np.inf)
            keenest = max(keenest, wishes[e]) if wishes[e] < np.inf else keenest
    threshold, most = 0.0, _LEAST_ADMISSIONS + members // 2
    while wishing > most and threshold < keenest / 2:
        threshold, wishing = max(2 * threshold, keenest / 64), 0
        for e in range(len(wishes)):
            wishing += threshold < wishes[e] < np.inf
    joining = 0
    for e in range(len(wishes)):
        joins = wishes[e] == np.inf or (wishes[e] > threshold and most > 0)
        most, joining = most - (joins and wishes[e] < np.inf), joining + joins
        wishes[e] = np.copysign(1.0, fit.theta[e] or -fit.slope[e]) if joins else 0.0
    return joining, members


@inner_loop
def _walk(fit: Fit, face: Face, step: Floats) -> float:
    """To the quadratic model's minimum on the face. An entry that reaches 0 on the way leaves, and the rest go on."""
    size, width, pulls, move, decrement = face.size[0], len(fit.l1), face.spare[0], face.spare[1], 0.0
    for slot in range(size):
        e = face.entries[slot]
        pulls[slot] = 0.0 if e < 0 else -fit.slope[e] - fit.l1[e % width] * face.sides[e]
    while True:
        for slot in range(size):
            move[slot] = pulls[slot]
        solve(face.upper, size, move)
        share, blocking = 1.0, -1
        for slot in range(size):
            e = face.entries[slot]
            if e >= 0 and move[slot] * face.sides[e] < 0 and fit.l1[e % width]:
                room = max(-(fit.theta[e] + step[e]) / move[slot], 0.0)
                share, blocking = (room, slot) if room <= share else (share, blocking)
        for slot in range(size):
            decrement += share * move[slot] * pulls[slot]
            pulls[slot] *= 1 - share
            e = face.entries[slot]
            if e >= 0:
                step[e] += share * move[slot]
                at_zero = move[slot] * face.sides[e] < 0 and fit.l1[e % width] > 0 and fit.theta[e] + step[e] == 0
                if slot == blocking or at_zero:
                    step[e], pulls[slot] = -fit.theta[e], 0.0
                    _leave(face, slot)
        if blocking < 0:
            return decrement


@for_storage(take_step, DenseColumns)
def _newton_step(Z: DenseColumns, fit: Fit, face: Face, rate: float, needed: float, step: Floats) -> float:
    width, m = len(fit.l1), len(fit.weight)
    for slot in range(face.size[0]):
        e = face.entries[slot]
        if e >= 0 and not fit.theta[e] and fit.l1[e % width] and -fit.slope[e] * face.sides[e] <= fit.l1[e % width]:
            _leave(face, slot)
        elif e >= 0 and fit.theta[e]:
            face.sides[e] = np.copysign(1.0, fit.theta[e])
    joining, members = _wish_to_join(fit, face, step)
    size = members + joining
    if size > len(face.entries):
        return -1.0
    if rate > _FRESH_RATE and (not joining or rate == np.inf):  # a newcomer says nothing of the Hessian
        face.regret[0] += np.inf if rate > _USELESS_RATE else 1 - np.log(rate) / np.log(_FRESH_RATE)
    price = 1 + size / 4 * _GRAM_PRICE + size * size / (12 * m) * _FACTOR_PRICE
    afresh = 2 * face.regret[0] + joining / 4 > price or face.size[0] + joining > min(len(face.entries), 2 * size)
    end = face.size[0]
    for e in range(len(step)):
        if step[e]:
            face.sides[e], step[e] = step[e], 0.0
            if not afresh:
                face.entries[end], end = e, end + 1
    if afresh:
        _refresh(Z, fit, face)
    elif joining:
        _join(Z, fit, face, end)
    return _walk(fit, face, step)
