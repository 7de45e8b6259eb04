"""Dask collections as input: lining up their partitions, and one scan for labels and levels."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np

from .. import _limits
from .._data.dataset import Largest
from .._data.partitions import Partitioned, tree_total
from .._data.rows import Rows
from .._data.threads import Workers
from .._types import Array, Floats
from . import frames, labels
from .arrays import as_matrix, as_row_values, is_lazy, is_sparse, width_error
from .features import check_has_rows, read_features
from .reading import CheckedData, Data, Reading, as_rows
from .schema import Schema

Partitions = list[tuple[Any, ...]]


def _pieces(value: Any) -> tuple[list[Any], list[int] | None]:
    """The partitions, and their lengths if known. Graphs stay as they are, so that X and y share their reads."""
    if isinstance(value, da.Array):
        if value.ndim not in (1, 2):
            raise ValueError(f"a Dask array must have one or two dimensions, not {value.ndim}")
        whole_rows = value if value.numblocks[1:] in ((), (1,)) else value.rechunk({1: -1})
        lengths = None if np.isnan(value.shape[0]) else list(value.chunks[0])
        return list(whole_rows.to_delayed(optimize_graph=False).ravel()), lengths
    if not is_lazy(value):
        return [value if hasattr(value, "iloc") else np.asarray(value)], [len(value)]
    if not hasattr(value, "npartitions"):
        raise TypeError(f"expected a Dask array or data frame, not {type(value).__name__}")
    return value.to_delayed(optimize_graph=False), None


def _with_shared_reads(values: dict[str, Any]) -> dict[str, Any]:
    """Simplified together, frames from one file read just the columns in use, and read them once."""
    tables = {name: value for name, value in values.items() if is_lazy(value) and hasattr(value, "divisions")}
    if not tables:
        return values
    from dask.dataframe.dask_expr import new_collection

    simplified = dask.base.collections_to_expr(list(tables.values())).simplify().operands
    return values | dict(zip(tables, map(new_collection, simplified), strict=True))


def _length(piece: Any) -> list[int]:
    return [piece.shape[0]]


def _lengths(pieces: list[Any], known: list[int] | None) -> list[int]:
    return known or tree_total(_length, [(piece,) for piece in pieces], None)


def _cut(piece: Any, start: int, stop: int) -> Any:
    return (piece.iloc if hasattr(piece, "iloc") else piece)[start:stop]


def _join(*pieces: Any) -> Any:
    if not hasattr(pieces[0], "iloc"):
        return np.concatenate(pieces)
    import pandas as pd

    return pd.concat(pieces)


def _recut(pieces: list[Any], own: list[int], wanted: list[int], name: str) -> list[Any]:
    if sum(own) != sum(wanted):
        raise ValueError(f"X has {sum(wanted):,} rows but {name} has {sum(own):,}: their lengths must match")
    if own == wanted:
        return pieces
    starts, ends, result = np.cumsum([0, *own]).tolist(), np.cumsum([0, *wanted]).tolist(), []
    for first, last in pairwise(ends):
        low = min(int(np.searchsorted(starts, first, "right")), len(own)) - 1
        sources = range(low, max(low + 1, int(np.searchsorted(starts, last))))
        cuts = [
            (dask.delayed(_cut) if is_lazy(pieces[i]) else _cut)(pieces[i], max(first - starts[i], 0), last - starts[i])
            for i in sources
        ]
        result.append(cuts[0] if len(cuts) == 1 else dask.delayed(_join)(*cuts))
    return result


def line_up(X: Any, others: dict[str, Any], trusting: bool) -> tuple[Partitions, list[int] | None]:
    """For each partition of X: its place for messages, itself, and the same rows of the others.

    Finding unknown lengths costs a pass, which `trusting` spares where the partitions are equal in number.
    """
    values = _with_shared_reads({"X": X, **others})
    pieces, lengths = _pieces(values.pop("X"))
    columns = []
    for name, value in values.items():
        if value is None or np.isscalar(value):
            columns.append([value] * len(pieces))
            continue
        own_pieces, own = _pieces(value)
        if trusting and len(own_pieces) == len(pieces) and None in (own, lengths):
            columns.append(own_pieces)
        else:
            lengths = _lengths(pieces, lengths)
            columns.append(_recut(own_pieces, _lengths(own_pieces, own), lengths, name))
    places = [f"partition {index}, " for index in range(len(pieces))]
    return list(zip(places, pieces, *columns, strict=True)), lengths


class _Tally(Counter[Any]):
    """Unlike a plain Counter's, its sum keeps the keys whose count is 0."""

    def __add__(self, other: Any) -> Any:
        total = _Tally(self)
        total.update(other)
        return total


def _survey_levels(X: Any, place: str) -> tuple[Any, ...]:
    """For each column, None if it holds numbers; else its levels' counts, and the orders declared."""
    frame, surveys = frames.as_frame(X), []
    for key in frame.columns:
        series = frame.get_column(key)
        column = None if series.dtype.is_numeric() else frames.read_column(series, str(key))
        if isinstance(column, frames.Coded):
            counts = column.counts()
            if len(column.values) > _limits.LEVELS // 10:  # refuse an identifier before it travels
                frames.levels_of(str(key), column.values, counts, column.declared, False)
            order = tuple(column.values) if column.declared else None
            surveys.append((_Tally(dict(zip(column.values, counts.tolist(), strict=True))), _Tally([order])))
        else:
            surveys.append(None)  # type: ignore[arg-type]
    return tuple(surveys)


def _survey(learn_levels: bool, place: str, X: Any, y: Any, weight: Any, offset: Any) -> tuple[Any, ...]:
    """X is a partition, or only its length where nothing else is needed of it."""
    n_rows = X if isinstance(X, int) else X.shape[0]
    lined_up = all(np.ndim(value) == 0 or len(value) == n_rows for value in (y, weight, offset))
    if not lined_up or not n_rows:
        return [n_rows if lined_up else -1], None
    found = labels.read_labels(y, n_rows, place)
    weight = as_row_values(weight, "sample_weight", n_rows, place)
    totals = labels.class_totals(found.codes, weight, len(found.values))
    return [n_rows], (
        _Tally(dict(zip(found.values.tolist(), totals.tolist(), strict=True))),
        _Tally([None if found.declared is None else tuple(found.declared.tolist())]),
        int(found.codes.dtype.kind == "f"),
        Largest(-1.0 if weight is None else -weight.min(where=weight > 0, initial=np.inf)),
        _survey_levels(X, place) if learn_levels else None,
        X.nnz if is_sparse(X) else 0,
    )


def _in_order(tally: _Tally, orders: _Tally) -> tuple[list[Any], bool]:
    """A declared order counts only if every partition declares the same one."""
    declared = next(iter(orders)) if len(orders) == 1 else None
    return (sorted(tally), False) if declared is None else (list(declared), True)


def _learn_schema(X: Any, surveys: Any, reading: Reading) -> Schema:
    if isinstance(X, da.Array):
        if X.ndim == 2 and np.isnan(X.shape[1]):
            raise ValueError("X's number of columns is unknown: call X.compute_chunk_sizes() first")
        return Schema(X.shape[1] if X.ndim == 2 else 1)
    names, levels = tuple(map(str, frames.as_frame(X._meta).columns)), {}
    for name, survey in zip(names, surveys, strict=True):
        if survey is not None:
            values, declared = _in_order(*survey)
            counts = np.array([survey[0][value] for value in values])
            levels[name] = frames.levels_of(name, values, counts, declared, reading.online)
    return Schema(len(names), names, levels)


def _read_partition(
    reading: Reading, schema: Schema, classes: Array, factors: Floats | None, place: str, *parts: Any
) -> Rows:
    X, y, weight, offset = parts
    matrix = read_features(X if frames.is_frame_or_series(X) else as_matrix(X), schema, place=place)
    codes = labels.positions_in(classes, labels.read_labels(y, matrix.shape[0], place), place)
    weight = as_row_values(weight, "sample_weight", len(codes), place)
    return as_rows(matrix, codes, weight, offset, factors, reading, place)


def read_lazily(data: Data, reading: Reading, workers: Workers) -> CheckedData:
    if reading.missing == "impute":
        raise ValueError(
            'missing="impute" needs exact medians, which a Dask collection cannot give in a few passes: '
            "fill the gaps first, with fillna"
        )
    if data.y is None:
        raise ValueError("y is None: give one label for each row")
    X, others = data.X, dict(zip(data._fields[1:], data[1:], strict=True))
    is_frame = not isinstance(X, da.Array)
    survey = partial(_survey, is_frame and reading.schema is None)
    for trusting in (True, False):
        partitions, known = line_up(X, others, trusting)
        light = partitions
        if known and not is_frame and not is_sparse(X._meta):
            light = [(place, length, *rest) for (place, _, *rest), length in zip(partitions, known, strict=True)]
        lengths, found = tree_total(survey, light, workers.threads)
        if min(lengths) >= 0:
            break
    check_has_rows(sum(lengths))
    tally, orders, proportions, least_weight, surveys, stored = found
    schema = reading.schema or _learn_schema(X, surveys, reading)
    if reading.width not in (None, schema.n_columns):
        raise width_error(np.empty((0, schema.n_columns)), reading.width or 0, reading.owner)
    values, declared = _in_order(tally, orders)
    used = [value for value in values if value in tally]
    labels.check_class_count(len(used))
    kind = getattr(data.y, "dtype", None)
    numeric = isinstance(kind, np.dtype) and kind.kind in "biuf"
    present = np.array(used, np.intp if proportions and set(used) == {0, 1} else kind if numeric else None)
    classes = reading.classes_of(present, np.array(values) if declared else None)
    positions = labels.positions_in(classes, labels.Labels(present, np.arange(len(used))), "some partition's ")
    totals = np.bincount(positions, [tally[value] for value in used], len(classes)).astype(np.float64)
    factors = reading.factors_of(classes, totals)
    if factors is not None:
        totals, least_weight = totals * factors, least_weight * factors.min(where=factors > 0, initial=1.0)
    sparse = bool(stored) or frames.encodes_sparse(schema)
    per_row = stored / sum(lengths) if stored else schema.n_inputs if sparse else schema.n_columns
    precision = float(np.finfo(np.float32 if not is_frame and X.dtype == np.float32 else np.float64).eps)
    dataset = Partitioned(
        [partition for partition, length in zip(partitions, lengths, strict=True) if length],
        partial(_read_partition, reading, schema, classes, factors),
        sum(lengths),
        (schema.n_columns, per_row, sparse, precision),
        workers,
    )
    return CheckedData(
        dataset, schema, classes, totals, factors, -least_weight, bool(proportions), data.offset is not None
    )


def _predict_partition(predict: Callable[..., Array], place: str, X: Any, offset: Any) -> Array:
    return predict(X if frames.is_frame_or_series(X) else as_matrix(X), offset, place=place)


def _same_divisions(X: Any, other: Any) -> bool:
    return getattr(X, "divisions", None) == getattr(other, "divisions", None)


def predict_lazily(predict: Callable[..., Array], X: Any, offset: Any, like: Array) -> Any:
    """A Dask array with one chunk for each partition of X."""
    predict(X._meta if not isinstance(X, da.Array) else np.empty((0, *(X.shape[1:] or (1,)))), None)
    partitions, lengths = line_up(X, {"offset": offset}, trusting=is_lazy(offset) and _same_divisions(X, offset))
    task = dask.delayed(partial(_predict_partition, predict), pure=False)
    sizes: list[Any] = lengths or [np.nan] * len(partitions)
    chunks = [
        da.from_delayed(task(*partition), (length, *like.shape[1:]), meta=like[:0])
        for partition, length in zip(partitions, sizes, strict=True)
    ]
    return da.concatenate(chunks, allow_unknown_chunksizes=True)
