"""An upper Cholesky factor, in the corner of a larger array, whose slots can join and leave.

Calling LAPACK from compiled loops would cost more than a small factor does, and much longer to compile.
"""

import numpy as np

from .._types import Floats, Indices
from .jit import formula, inner_loop, unsigned


@inner_loop
def _solve_transposed(upper: Floats, size: int, vector: Floats) -> None:
    for i in range(size):
        vector[i] /= upper[i, i]
        value, row, rest = vector[i], upper[i, i + 1 : size], vector[i + 1 : size]
        for j in range(len(rest)):
            rest[j] -= value * row[j]


@inner_loop
def solve(upper: Floats, size: int, vector: Floats) -> None:
    _solve_transposed(upper, size, vector)
    for i in range(size - 1, -1, -1):
        total, row, rest = 0.0, upper[i, i + 1 : size], vector[i + 1 : size]
        for j in range(len(rest)):
            total += row[j] * rest[j]
        vector[i] = (vector[i] - total) / upper[i, i]


@inner_loop
def release(upper: Floats, size: int, slot: int) -> None:
    """Make a slot independent of the rest: Givens rotations fold its row into the later ones."""
    for i in range(slot + 1, size):
        length = np.hypot(upper[i, i], upper[slot, i])
        cosine, sine, row, spare = upper[i, i] / length, upper[slot, i] / length, upper[i, i:size], upper[slot, i:size]
        for j in range(len(row)):
            row[j], spare[j] = cosine * row[j] + sine * spare[j], cosine * spare[j] - sine * row[j]
    for i in range(size):
        upper[i, slot] = upper[slot, i] = i == slot


@inner_loop
def append(upper: Floats, size: int, column: Floats, least_pivot: float) -> None:
    """Add a slot, given its column of the matrix, which is overwritten."""
    _solve_transposed(upper, size, column)
    pivot = column[size]
    for i in range(size):
        upper[i, size] = column[i]
        pivot -= column[i] ** 2
    upper[size, size] = np.sqrt(max(pivot, least_pivot))


@inner_loop
def factorise(upper: Floats, size: int, least_pivots: Floats) -> None:
    """From the matrix's upper triangle, in place. Four rows at a time share the loads and stores of the later ones."""
    for first in range(0, size, 4):
        end = min(first + 4, size)
        for i in range(first, end):
            upper[i, i] = np.sqrt(max(upper[i, i], least_pivots[i]))
            row, inverse = upper[i, i + 1 : size], 1 / upper[i, i]
            for j in range(len(row)):
                row[j] *= inverse
            for later in range(i + 1, end):
                share, row, rest = upper[i, later], upper[i, later:size], upper[later, later:size]
                for j in range(len(row)):
                    rest[j] -= share * row[j]
        for later in range(end, size):
            rest, a, b = upper[later, later:size], upper[first, later:size], upper[first + 1, later:size]
            c, d = upper[first + 2, later:size], upper[first + 3, later:size]
            share_a, share_b, share_c, share_d = a[0], b[0], c[0], d[0]
            for j in range(len(rest)):
                rest[j] -= share_a * a[j] + share_b * b[j] + share_c * c[j] + share_d * d[j]


@formula
def _meet(groups: Indices, a: np.intp, b: np.intp) -> bool:
    """Whether one of the four lines from a shares a group with one of the four from b."""
    found = False
    for pair in range(16):
        found |= groups[unsigned(a + pair // 4)] == groups[unsigned(b + pair % 4)]
    return found


@inner_loop
def add_gram(matrix: Floats, lines: Floats, new: int, end: int, length: int, groups: Indices, sign: float) -> None:
    """Add the products of lines of one group to the upper triangle, in the columns from `new` on.

    It goes four by four. Past the end, it reads lines but drops them.
    """
    for b in range(unsigned(new), unsigned(end), unsigned(4)):
        b0, b1, b2, b3 = lines[b], lines[b + unsigned(1)], lines[b + unsigned(2)], lines[b + unsigned(3)]
        for a in range(unsigned(0), min(b + unsigned(4), unsigned(end)), unsigned(4)):
            if not _meet(groups, np.intp(a), np.intp(b)):
                continue
            a0, a1, a2, a3 = lines[a], lines[a + unsigned(1)], lines[a + unsigned(2)], lines[a + unsigned(3)]
            s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = s20 = s21 = s22 = s23 = s30 = s31 = s32 = s33 = 0.0
            for i in range(unsigned(length)):
                x, y, z, w = b0[i], b1[i], b2[i], b3[i]
                s00, s01, s02, s03 = s00 + a0[i] * x, s01 + a0[i] * y, s02 + a0[i] * z, s03 + a0[i] * w
                s10, s11, s12, s13 = s10 + a1[i] * x, s11 + a1[i] * y, s12 + a1[i] * z, s13 + a1[i] * w
                s20, s21, s22, s23 = s20 + a2[i] * x, s21 + a2[i] * y, s22 + a2[i] * z, s23 + a2[i] * w
                s30, s31, s32, s33 = s30 + a3[i] * x, s31 + a3[i] * y, s32 + a3[i] * z, s33 + a3[i] * w
            sums = s00, s01, s02, s03, s10, s11, s12, s13, s20, s21, s22, s23, s30, s31, s32, s33
            for r in range(min(4, end - int(np.intp(a)))):
                for c in range(min(4, end - int(np.intp(b)))):
                    row, column = np.intp(a) + r, np.intp(b) + c
                    if groups[row] == groups[column]:
                        matrix[row, column] += sign * sums[4 * r + c]
