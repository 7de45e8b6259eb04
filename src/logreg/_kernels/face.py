"""The lasso's step on dense columns: Newton's, in the entries that aren't 0, which make up its *face*.

The face's Hessian is kept as a Cholesky factor from step to step and from strength to strength. Entries join and leave
that factor, and it is made afresh once staleness has cost about as many passes as a new one would.
"""

from typing import NamedTuple

import numpy as np

from .._types import Floats, Indices
from .jit import for_storage, inner_loop, unsigned
from .triangular import add_gram, append, factorise, release, solve
from .working import DenseColumns, Fit, take_step

_MOST_SLOTS, _SPARE_SLOTS, _TILE_ROWS = 2500, 40, 512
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
    spare: Floats

    @staticmethod
    def of(n_entries: int, k: int, m: int) -> "Face":
        room = min(min(n_entries, 2 * k * m) + _SPARE_SLOTS, _MOST_SLOTS)
        state = np.empty(room, np.intp), np.zeros(n_entries), np.empty((k, m)), np.zeros(1, np.intp), np.full(1, np.inf)
        tile = np.zeros((room + 4, min(m, _TILE_ROWS) // 8 * 8 + 8))
        return Face(np.empty((room, room)), *state, tile, np.empty((12, max(room, m))))


@inner_loop
def _jitter(diagonal: float, fit: Fit) -> float:
    """With several scores the Hessian is a difference of sums that are about as large as the rows' weight."""
    return float(_JITTER * abs(diagonal) + _CANCELLED * fit.total_weight * (len(fit.fitted) > 1) + 1e-300)


@inner_loop
def _fill_tile(Z: DenseColumns, face: Face, rows: tuple[int, int], slots: tuple[int, int], roots: Floats) -> None:
    for slot in range(*slots):
        line, column = face.tile[slot], Z.values[face.entries[slot] % len(Z.values), rows[0] : rows[1]]
        for i in range(len(column)):
            line[i] = roots[i] * column[i]


@inner_loop
def _refresh(Z: DenseColumns, fit: Fit, face: Face) -> None:
    """With several scores, a row's Hessian is diag(p) − p·pᵀ: a block for each class, less one Gram matrix of all."""
    (k, m), width, size, upper, roots = fit.fitted.shape, len(Z.values), 0, face.upper, face.spare[0]
    for e in range(len(face.sides)):
        if face.sides[e]:
            face.entries[size], size = e, size + 1
    for slot in range(size):
        upper[slot, slot:size] = 0.0
    for top in range(0, m, _TILE_ROWS):
        count, end = min(_TILE_ROWS, m - top), 0
        for c in range(k):
            first, fitted, weight = end, fit.fitted[c, top:], fit.weight[top:]
            while end < size and face.entries[end] < (c + 1) * width:
                end += 1
            for i in range(count):
                face.fitted[c, top + i], roots[i] = fitted[i], np.sqrt(weight[i] * fitted[i])
            _fill_tile(Z, face, (top, top + count), (first, end), roots)
            add_gram(upper, face.tile, first, end, count, 1.0)
            if k > 1:
                for i in range(count):
                    roots[i] = np.sqrt(weight[i]) * fitted[i]
                _fill_tile(Z, face, (top, top + count), (first, end), roots)
        if k > 1:
            add_gram(upper, face.tile, 0, size, count, -1.0)
    for slot in range(size):
        roots[slot] = _jitter(upper[slot, slot], fit)
        upper[slot, slot] += roots[slot] + fit.l2[face.entries[slot] % width]
    factorise(upper, size, roots)
    face.size[0], face.regret[0] = size, 0.0


@inner_loop
def _join(Z: DenseColumns, fit: Fit, face: Face, count: int) -> None:
    """Add the next slots, whose entries are set, at most four at once: they share one reading of the face's columns."""
    (k, m), size, width = fit.fitted.shape, face.size[0], len(Z.values)
    columns, rivals, fellows = face.spare[:4], face.spare[4:8], face.spare[8:]
    for r in range(count):
        own, j = divmod(face.entries[size + r], width)
        for i in range(m):
            rivals[r, i] = -fit.weight[i] * Z.values[j, i] * face.fitted[own, i] * (k > 1)
            fellows[r, i] = rivals[r, i] + fit.weight[i] * Z.values[j, i]
    for slot in range(size + count):
        c, j = divmod(max(face.entries[slot], 0), width)
        a, b = face.spare[_kin(face, c, 0, count, width)], face.spare[_kin(face, c, 1, count, width)]
        d, e = face.spare[_kin(face, c, 2, count, width)], face.spare[_kin(face, c, 3, count, width)]
        fitted, values, sum_a, sum_b, sum_d, sum_e = face.fitted[c], Z.values[j], 0.0, 0.0, 0.0, 0.0
        for i in range(unsigned(m if face.entries[slot] >= 0 else 0)):
            x = fitted[i] * values[i]
            sum_a, sum_b, sum_d, sum_e = sum_a + a[i] * x, sum_b + b[i] * x, sum_d + d[i] * x, sum_e + e[i] * x
        columns[0, slot], columns[1, slot], columns[2, slot], columns[3, slot] = sum_a, sum_b, sum_d, sum_e
    for r in range(count):
        least = _jitter(columns[r, size + r], fit)
        columns[r, size + r] += least + fit.l2[face.entries[size + r] % width]
        append(face.upper, size + r, columns[r], least)
    face.size[0] += count


@inner_loop
def _kin(face: Face, score: int, r: int, count: int, width: int) -> int:
    """The spare line that holds what a newcomer's column is multiplied by, against an entry of this score."""
    r = min(r, count - 1)
    return r + (8 if face.entries[face.size[0] + r] // width == score else 4)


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
    waiting = 0
    for e in range(len(step)):
        if step[e]:
            face.sides[e], step[e], joining = step[e], 0.0, joining - 1
            if not afresh:
                face.entries[face.size[0] + waiting], waiting = e, waiting + 1
                if waiting == 4 or not joining:
                    _join(Z, fit, face, waiting)
                    waiting = 0
    if afresh:
        _refresh(Z, fit, face)
    return _walk(fit, face, step)
