"""The three layouts of X that kernels read, and the two products that every pass is made of."""

from typing import NamedTuple, TypeAlias

import numpy as np

from .._types import Array, Floats
from .jit import for_storage, formula, inner_loop, prefetch, unsigned

# Entries in a cache line. The processor fetches ahead by itself only along lines of more than about this many.
_CACHE_LINE, _SHORT_LINE = 8, 256


class RowMajor(NamedTuple):
    """Entry (i, j) is values[i·stride + j]."""

    values: Array
    stride: int


class ColumnMajor(NamedTuple):
    """Entry (i, j) is values[j·stride + i]."""

    values: Array
    stride: int


class Csr(NamedTuple):
    values: Array
    columns: Array
    starts: Array


Storage: TypeAlias = RowMajor | ColumnMajor | Csr


def add_scores(X: Storage, first: int, count: int, coef: Floats, scores: Floats) -> None:
    """scores[:count] += X[first : first + count] @ coef"""
    raise NotImplementedError("compiled code only")


def add_weighted_rows(X: Storage, first: int, count: int, weights: Floats, total: Floats) -> None:
    """total += weights[:count] @ X[first : first + count]"""
    raise NotImplementedError("compiled code only")


# Both dense layouts are lines of adjacent values: rows in one, columns in the other. Each product is
# then a dot with every line or a sum of lines. Four lines at a time share the loads and stores; past
# the last line, the last is read again and its result dropped.


@inner_loop
def _four_lines(start: int, stride: int, line: int, last: int) -> tuple[int, int, int, int]:
    return (
        unsigned(start + line * stride),
        unsigned(start + min(line + 1, last) * stride),
        unsigned(start + min(line + 2, last) * stride),
        unsigned(start + min(line + 3, last) * stride),
    )


@inner_loop
def _dot_lines(values: Array, start: int, stride: int, lines: int, length: int, vector: Floats, out: Floats) -> None:
    for line in range(0, lines, 4):
        a, b, c, d = _four_lines(start, stride, line, lines - 1)
        dot_a = dot_b = dot_c = dot_d = 0.0
        for j in range(unsigned(length)):
            dot_a += values[a + j] * vector[j]
            dot_b += values[b + j] * vector[j]
            dot_c += values[c + j] * vector[j]
            dot_d += values[d + j] * vector[j]
        out[unsigned(line)] += dot_a
        if line + 1 < lines:
            out[unsigned(line + 1)] += dot_b
        if line + 2 < lines:
            out[unsigned(line + 2)] += dot_c
        if line + 3 < lines:
            out[unsigned(line + 3)] += dot_d


@inner_loop
def _sum_lines(values: Array, start: int, stride: int, lines: int, length: int, weights: Floats, out: Floats) -> None:
    for line in range(0, lines, 4):
        a, b, c, d = _four_lines(start, stride, line, lines - 1)
        # These rows are in the cache from their scores, so memory is free to bring the next tile's.
        for j in range(0, 4 * stride if stride < _SHORT_LINE else 0, _CACHE_LINE):
            prefetch(values, a + unsigned(lines * stride + j))
        weight_a = weights[unsigned(line)]
        weight_b = weights[unsigned(line + 1)] if line + 1 < lines else 0.0
        weight_c = weights[unsigned(line + 2)] if line + 2 < lines else 0.0
        weight_d = weights[unsigned(line + 3)] if line + 3 < lines else 0.0
        for j in range(unsigned(length)):
            out[j] += (
                weight_a * values[a + j]
                + weight_b * values[b + j]
                + weight_c * values[c + j]
                + weight_d * values[d + j]
            )


@formula
def prefetch_row(X: RowMajor, row: int, n_columns: int) -> None:
    for j in range(0, min(n_columns, _SHORT_LINE) + _CACHE_LINE - 1, _CACHE_LINE):
        prefetch(X.values, row * X.stride + j)


@for_storage(add_scores, RowMajor)
def _row_major_scores(X: RowMajor, first: int, count: int, coef: Floats, scores: Floats) -> None:
    _dot_lines(X.values, first * X.stride, X.stride, count, len(coef), coef, scores)


@for_storage(add_weighted_rows, RowMajor)
def _row_major_sum(X: RowMajor, first: int, count: int, weights: Floats, total: Floats) -> None:
    _sum_lines(X.values, first * X.stride, X.stride, count, len(total), weights, total)


@for_storage(add_scores, ColumnMajor)
def _column_major_scores(X: ColumnMajor, first: int, count: int, coef: Floats, scores: Floats) -> None:
    _sum_lines(X.values, first, X.stride, len(coef), count, coef, scores)


@for_storage(add_weighted_rows, ColumnMajor)
def _column_major_sum(X: ColumnMajor, first: int, count: int, weights: Floats, total: Floats) -> None:
    _dot_lines(X.values, first, X.stride, len(total), count, weights, total)


@for_storage(add_scores, Csr)
def _sparse_scores(X: Csr, first: int, count: int, coef: Floats, scores: Floats) -> None:
    for i in range(count):
        dot = 0.0
        for at in range(X.starts[first + i], X.starts[first + i + 1]):
            if X.columns[at] >= unsigned(len(coef)):  # the NaN sends the caller to look for what is wrong
                dot = np.nan
                break
            dot += X.values[at] * coef[X.columns[at]]
        scores[i] += dot


@for_storage(add_weighted_rows, Csr)
def _sparse_sum(X: Csr, first: int, count: int, weights: Floats, total: Floats) -> None:
    for i in range(count):
        weight = weights[i]
        for at in range(X.starts[first + i], X.starts[first + i + 1]):
            total[X.columns[at]] += weight * X.values[at]
