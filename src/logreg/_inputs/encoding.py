"""A frame's columns, and the matrix that a schema's terms make of them, with or without a formula."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._data.rows import Place
from .._types import Array, Floats, Indices, Mask
from .columns import Coded, Column, as_floats, coded, coded_as_typed, gaps_in, is_number, read_column
from .levels import positions_among
from .missing import gaps_error
from .schema import Lane, Schema, Term

# One-hot columns are stored sparsely once they make the matrix this wide, and this many times wider than the frame.
_SPARSE_WIDTH, _SPARSE_GROWTH = 32, 4
_TILE_ROWS = 4096


class Stored:
    """A sparse column of numbers: 0 but in its `rows`."""

    def __init__(self, rows: Indices, values: Floats, length: int) -> None:
        self.rows, self.values, self.length = rows, values, length

    def __getitem__(self, kept: Indices) -> "Stored":
        """`kept` must not repeat a row."""
        place = np.full(self.length, -1)
        place[kept] = np.arange(len(kept))
        found = place[self.rows] >= 0
        return Stored(place[self.rows][found], self.values[found], len(kept))

    def dense(self) -> Floats:
        column = np.zeros(self.length)
        column[self.rows] = self.values
        return column


Feature: TypeAlias = Column | Stored


def dense(feature: Feature) -> Column:
    return feature.dense() if isinstance(feature, Stored) else feature


def read_feature(series: Any, name: str) -> Feature:
    """A column of X as numbers, or as levels that are text, booleans or declared."""
    kind: Any = getattr(series, "dtype", None)
    if hasattr(kind, "fill_value") and kind.kind in "biuf":  # one of pandas' sparse columns
        array = series.array
        if array.fill_value != 0:
            return np.asarray(array, np.float64)
        return Stored(array.sp_index.to_int_index().indices, array.sp_values.astype(np.float64), len(array))
    column = read_column(series, f"column {name!r}")
    if not isinstance(column, Coded):
        if column.dtype.kind in "mM":
            raise _dates_error(name)
        return coded(column) if column.dtype.kind == "b" else column
    others = [] if column.declared else [value for value in column.values if not isinstance(value, str | bool)]
    if not others:
        return column
    odd = next((value for value in others if not is_number(value)), None)
    if hasattr(odd, "isoformat") or hasattr(odd, "to_timestamp") or hasattr(odd, "total_seconds"):
        raise _dates_error(name)
    if odd is not None:
        raise TypeError(f"column {name!r} holds values such as {odd!r}: drop it, or make it text or real numbers")
    if len(others) < len(column.values):
        stray = next(value for value in column.values if isinstance(value, str | bool))
        raise TypeError(
            f"column {name!r} holds numbers as text or among text, such as {others[0]!r} and {stray!r}: "
            "make it all text, or all numbers with blanks as missing"
        )
    return as_floats(column, name, Place())


def flag_for(feature: Feature) -> Feature:
    """1 where it has a gap."""
    if isinstance(feature, Stored):
        return Stored(rows := feature.rows[np.isnan(feature.values)], np.ones(len(rows)), feature.length)
    return gaps_in(feature).astype(np.float64)


def with_gaps_filled(feature: Feature, fill: Any) -> Feature:
    if isinstance(feature, Stored) and not isinstance(fill, str):
        return Stored(feature.rows, np.where(np.isnan(feature.values), fill, feature.values), feature.length)
    feature = dense(feature)
    if not (gaps := gaps_in(feature)).any():
        return feature
    if not (isinstance(feature, Coded) or isinstance(fill, str | bool)):
        return np.where(gaps, fill, feature)
    column = coded_as_typed(feature)
    values = column.values if fill in column.values else [*column.values, fill]
    return Coded(values, np.where(gaps, values.index(fill), column.codes), column.declared)


def _dates_error(name: str) -> TypeError:
    return TypeError(
        f"column {name!r} holds dates or times: turn it into numbers (such as days since a start) "
        "or levels (such as the month), or drop it"
    )


def encodes_sparse(schema: Schema) -> bool:
    return schema.n_columns > max(_SPARSE_WIDTH, _SPARSE_GROWTH * schema.entries_a_row)


class _Part(NamedTuple):
    """One entry for each row, on its way into the matrix."""

    values: Floats | None
    """None for ones."""
    cells: Array | None
    """Each row's combination of levels; None if there are no levels."""
    lane: Lane
    start: int
    """The term's first column."""


def encode(
    factors: Mapping[str, Feature], n_rows: int, schema: Schema, terms: Sequence[Term], unseen: str, place: Place
) -> Any:
    """The columns of some terms: dense, or CSR when sparse or one-hot columns would make them mostly zeros."""
    read = {name: _read(factors[name], name, schema, unseen, place) for name in _factors_in(terms)}
    if any((read[name] < 0).any() for name in schema.levels.keys() & read.keys()):
        # A gap in numbers shows in the first pass, but one in levels would leave no trace in the matrix.
        gaps = {name: v < 0 if name in schema.levels else gaps_in(dense(v)) for name, v in read.items()}
        check_no_gaps(gaps, place)
    parts: list[_Part] = []
    stored: dict[int, Stored] = {}
    start = 0
    for term in terms:
        if len(term.factors) == 1 and isinstance(only := read[term.factors[0]], Stored):
            stored[start] = only
        else:
            parts += _parts(term, read, schema, start)
        start += term.span.stop - term.span.start
    if stored:
        return _one_entry_a_part(parts, (n_rows, start)) + _stored_entries(stored, (n_rows, start))
    return (_one_entry_a_part if encodes_sparse(schema) else _dense)(parts, (n_rows, start))


def _factors_in(terms: Sequence[Term]) -> list[str]:
    return list(dict.fromkeys(name for term in terms for name in term.factors))


def _read(feature: Feature, name: str, schema: Schema, unseen: str, place: Place) -> Any:
    """Numbers, or each row's position among the levels."""
    if name in schema.levels:
        return positions_among(schema, coded(dense(feature)), name, unseen, place)
    return feature if isinstance(feature, Stored) else as_floats(feature, f"column {name!r}", place)


def check_no_gaps(gaps: Mapping[str, Mask], place: Place) -> None:
    if found := {f"column {name!r}": gap for name, gap in gaps.items() if gap.any()}:
        row, name = min((int(gap.argmax()), name) for name, gap in found.items())
        raise gaps_error([(name, int(gap.sum())) for name, gap in found.items()], place, row, name)


def _parts(term: Term, read: Mapping[str, Any], schema: Schema, start: int) -> Iterator[_Part]:
    """One for each product of the numeric factors' columns."""
    cells: Any = None
    numeric: list[Any] = []
    for name, size in zip(term.factors, term.shape, strict=True):
        if name in schema.levels:
            cells = read[name] if cells is None else cells * size + read[name]
        else:
            numeric.append(dense(read[name]))
    for lane in term.lanes:
        numbers = [x[:, at] if x.ndim == 2 else x for x, at in zip(numeric, lane.choice, strict=True)]
        yield _Part(reduce(np.multiply, numbers) if numbers else None, cells, lane, start)


def _dense(parts: list[_Part], shape: tuple[int, int]) -> Floats:
    by_column = np.empty(shape[::-1])
    for values, cells, lane, start in parts:
        for cell, place in enumerate(lane.columns.tolist()):
            if place < 0:
                continue
            if cells is None or values is None:
                by_column[start + place] = values if cells is None else cells == cell
            else:
                np.multiply(values, cells == cell, out=by_column[start + place])
    return by_column.T


def _one_entry_a_part(parts: list[_Part], shape: tuple[int, int]) -> Any:
    """CSR with an entry for each row and part. A cell with no column stores a zero."""
    from scipy.sparse import csr_array

    index_type = np.int32 if shape[0] * len(parts) < 2**31 else np.int64
    data, indices = np.empty((shape[0], len(parts))), np.empty((shape[0], len(parts)), index_type)
    for top in range(0, shape[0], _TILE_ROWS):  # in tiles, as these writes are strided
        rows = slice(top, top + _TILE_ROWS)
        for slot, (values, cells, lane, start) in enumerate(parts):
            places = lane.first if cells is None else lane.columns.take(cells[rows])
            data[rows, slot] = places >= 0 if values is None else values[rows] * (places >= 0)
            indices[rows, slot] = np.maximum(places, lane.first) + start
    starts = np.arange(shape[0] + 1, dtype=index_type) * len(parts)
    return csr_array((data.ravel(), indices.ravel(), starts), shape=shape)


def _stored_entries(stored: dict[int, Stored], shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    values, rows = (np.concatenate(each) for each in zip(*((s.values, s.rows) for s in stored.values()), strict=True))
    columns = np.repeat(np.array(list(stored), np.int32), [len(column.rows) for column in stored.values()])
    return csr_array((values, (rows, columns)), shape=shape)
