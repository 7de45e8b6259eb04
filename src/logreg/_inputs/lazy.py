"""Dask collections as input: one scan for labels, levels and indexes, and then a reader for each partition."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from .. import _limits
from .._data.dataset import Dataset, InMemory, Largest
from .._data.partitions import Partitioned, tree_total
from .._data.rows import Rows
from .._data.threads import Workers
from .._types import Array, Floats
from . import frames, labels
from .arrays import as_matrix, is_lazy, is_sparse
from .encoding import Stored, encodes_sparse
from .features import Columns, Features, as_table, single_factor_names
from .formula.learning import learned_in_passes
from .formula.tree import columns_behind
from .learning import count_levels, factors_in, with_levels, with_new_levels
from .levels import LevelCounts, check_levels
from .pairing import Indexes, check_indexes, check_surveyed_indexes, survey_indexes
from .partitions import are_lined_up, line_up
from .reading import CheckedData, Reading, check_has_rows, count_fills, fills_by_name
from .schema import Schema
from .table import Data

# Encoded rows of this many entries take about 250 MB.
_MOST_GATHERED = 20_000_000


class _Tally(Counter[Any]):
    """Unlike a plain Counter's, its sum keeps the keys whose count is 0."""

    def __add__(self, other: Any) -> Any:
        total = _Tally(self)
        total.update(other)
        return total


class _Survey(NamedTuple):
    """What the scan finds in rows that are kept. The partitions' fields are `combined`."""

    class_totals: _Tally
    class_orders: _Tally
    proportions: int
    negated_least_weight: Largest
    levels: Any
    """For each factor, None if it holds numbers; else the orders declared, and each of its `LevelCounts`."""
    dummy_sums: Floats | None
    stored: int
    """Sparse entries."""
    filled: Array | None


def _partition(parts: tuple[Any, ...]) -> Data:
    """A vector is a column here, however short the partition."""
    data = Data(*parts)
    return data if frames.library_of(data.X) else data._replace(X=as_matrix(data.X))


def _survey_levels(factors: Columns, known: Schema | None, weight: Floats | None) -> tuple[Any, ...]:
    surveys: dict[str, Any] = dict.fromkeys(factors.names)
    for name, found in count_levels(factors, known, weight).items():
        if known is None and len(found.values) > _limits.LEVELS // 10:  # refuse an identifier before it travels
            check_levels(name, found)
        values = [*found.values, None]
        tallies = (_Tally(dict(zip(values, each, strict=True))) for each in found.counts.T.tolist())
        surveys[name] = (_Tally([tuple(found.values) if found.declared else None]), *tallies)
    return tuple(surveys.values())


def _level_counts(names: tuple[str, ...], surveys: Any) -> dict[str, LevelCounts]:
    found = {}
    for name, survey in zip(names, surveys or (), strict=False):
        if survey is not None:
            orders, *tallies = survey
            values, declared = _in_order([value for value in tallies[0] if value is not None], orders)
            counts = np.array([[tally[value] for value in (*values, None)] for tally in tallies]).T
            found[name] = LevelCounts(values, counts, declared)
    return found


def _stored_entries(features: Features) -> int:
    """0 if the rows are dense."""
    if not isinstance(features, Columns):
        return int(features.values.nnz) if is_sparse(features.values) else 0
    counts = [len(column.rows) for column in features.columns if isinstance(column, Stored)]
    return sum(counts) + len(features) * (len(features.columns) - len(counts)) if counts else 0


def _survey(reading: Reading, number: int, *parts: Any) -> tuple[list[int], int, list[Indexes], _Survey | None]:
    """First the number of rows kept, or −1 if the parts do not line up, and the number dropped."""
    data = _partition(parts)
    if not are_lined_up(data) or not data.X.shape[0]:
        return [0 if are_lined_up(data) else -1], 0, [], None
    table, indexes = reading.table_of(data, number), [survey_indexes(data.separate())]
    features = table.features
    if not len(features):
        return [0], table.n_dropped, indexes, None
    found, weight = reading.labels_of(table), table.numbers("sample_weight")
    totals = labels.class_totals(found.codes, weight, len(found.values))
    learning, schema = (
        features if isinstance(features, Columns) and reading.learns else None,
        reading.schema or reading.outline,
    )
    if learning is not None:
        reading.tidying.check_names_are_free(learning)
    if learning is not None and schema:
        learning = None if _has_to_learn(schema) else factors_in(learning, schema, table.place)
    survey = _Survey(
        _Tally(dict(zip(found.values.tolist(), totals.tolist(), strict=True))),
        _Tally([None if found.declared is None else tuple(found.declared.tolist())]),
        int(found.codes.dtype.kind == "f"),
        Largest(-1.0 if weight is None else -weight.min(where=weight > 0, initial=np.inf)),
        _survey_levels(learning, reading.schema, weight) if learning else None,
        learning.dummy_sums() if learning and reading.may_lack_intercept else None,
        0 if schema and schema.formula else _stored_entries(features),
        count_fills(table, reading),
    )
    return [len(features)], table.n_dropped, indexes, survey


def _has_to_learn(outline: Schema) -> bool:
    return bool(outline.formula and outline.formula.transforms and not outline.formula.bases)


def _on_variables(reading: Reading, function: Callable[..., Any], number: int, *parts: Any) -> Any:
    table = reading.table_of(_partition(parts), number)
    assert isinstance(table.features, Columns)
    assert reading.outline is not None
    return function(table.features.variables(reading.outline, table.place), table.place)


def _with_bases(reading: Reading, partitions: list[Any], threads: int | None) -> Reading:
    assert reading.outline is not None
    assert reading.outline.formula is not None
    formula = learned_in_passes(
        reading.outline.formula,
        lambda function: tree_total(partial(_on_variables, reading, function), partitions, threads),
    )
    return reading._replace(outline=replace(reading.outline, formula=formula))


def _with_columns_in_use(data: Data, schema: Schema | None) -> Data:
    """A formula may use few of a file's columns, and then Dask reads no others."""
    if schema is None or schema.formula is None or not hasattr(data.X, "columns"):
        return data
    used = {*schema.input_names, *(column for name in data.named.values() for column in columns_behind(name))}
    keys = [key for key in frames.keys_of(data.X) if str(key) in used]
    return data._replace(X=data.X[keys]) if len(keys) == len(used) > 0 else data


def _scan(data: Data, reading: Reading, threads: int | None) -> tuple[list[Any], list[int], int, _Survey]:
    """The partitions, their numbers of rows kept, the number dropped, and the survey."""
    X = data.X
    has_gaps = reading.tidying.missing == "drop" or (reading.schema and reading.schema.fills)
    only_labels = isinstance(X, da.Array) and not is_sparse(X._meta) and not has_gaps
    for trusting in (True, False):
        partitions, known = line_up(data, trusting)
        scanned, scanning = partitions, reading
        if known and only_labels:  # X need not be read
            scanned = [(i, np.empty((n, 0)), *rest) for (i, _, *rest), n in zip(partitions, known, strict=True)]
            scanning = reading._replace(schema=None)
        lengths, n_dropped, indexes, survey = tree_total(partial(_survey, scanning), scanned, threads)
        if min(lengths) >= 0:
            break
    check_surveyed_indexes(indexes)
    check_has_rows(sum(lengths), n_dropped)
    assert survey is not None
    return partitions, lengths, n_dropped, _Survey(*survey)


def _in_order(values: Iterable[Any], orders: _Tally) -> tuple[list[Any], bool]:
    """The values, and whether they were declared. An order counts only if every partition declares the same one."""
    order = next(iter(orders)) if len(orders) == 1 else None
    return sorted(values) if order is None else list(order), None not in orders


def _learn_schema(data: Data, survey: _Survey, reading: Reading) -> Schema:
    X = data.X
    if (known := reading.schema) is not None:
        names = single_factor_names(known) if known.formula else known.input_names if known.levels else ()
        return with_new_levels(known, _level_counts(names, survey.levels))
    if isinstance(X, da.Array):
        if X.ndim == 2 and np.isnan(X.shape[1]):
            raise ValueError("X's number of columns is unknown: call X.compute_chunk_sizes() first")
        learned = Schema(X.shape[1] if X.ndim == 2 else 1)
    else:
        outline, others = reading.outline, data.named.values()
        names = single_factor_names(outline) if outline else frames.feature_names(as_table(X._meta, None), others)
        found = _level_counts(names, survey.levels)
        learned = with_levels(outline or Schema(len(names), names), found, reading.online, reading.tidying.min_count)
    return reading.coded(learned, survey.dummy_sums, np.empty((0, learned.n_columns)))


def _classes_and_totals(data: Data, survey: _Survey, reading: Reading) -> tuple[Array, Floats]:
    tally = survey.class_totals
    values, declared = _in_order(tally, survey.class_orders)
    if reading.ordinal and reading.classes is None is reading.listed_classes and len(survey.class_orders) > 1:
        raise ValueError("the partitions of y declare different orders for its classes: give the order in classes=")
    used = [value for value in values if value in tally]
    labels.check_class_count(len(used))
    kind = getattr(data.y, "dtype", None)
    numeric = isinstance(kind, np.dtype) and kind.kind in "biuf"
    present = np.array(used, np.intp if survey.proportions and set(used) == {0, 1} else kind if numeric else None)
    classes = reading.classes_of(present, np.array(values) if declared else None)
    positions = labels.positions_in(classes, labels.Labels(present, np.arange(len(used))), None)
    return classes, np.bincount(positions, [tally[value] for value in used], len(classes)).astype(np.float64)


def _read_partition(reading: Reading, classes: Array, factors: Floats | None, number: int, *parts: Any) -> Rows:
    assert reading.schema is not None
    table = reading.table_of(_partition(parts), number)
    codes = labels.positions_in(classes, labels.read_labels(table.columns["y"], table.place), table.place)
    return reading.rows_of(table, reading.schema, classes, codes, factors)


def _listed(rows: Rows) -> list[Rows]:
    return [rows]


def read_lazily(data: Data, reading: Reading, workers: Workers) -> CheckedData:
    if data.conditional_on is not None:
        raise ValueError("conditional_on= needs each group's rows in one place: compute the Dask collection first")
    if reading.tidying.fills:
        raise ValueError(
            f'missing="{reading.tidying.missing}" needs exact medians, which a Dask collection cannot give in a few '
            'passes: fill the gaps first, with fillna, or use missing="drop"'
        )
    data = _with_columns_in_use(data, reading.schema or reading.outline)
    partitions, lengths, n_dropped, survey = _scan(data, reading, workers.threads)
    partitions = [partition for partition, length in zip(partitions, lengths, strict=True) if length]
    if reading.schema is None and reading.outline and _has_to_learn(reading.outline):
        reading = _with_bases(reading, partitions, workers.threads)
        with_levels_too: Any = tree_total(partial(_survey, reading), partitions, workers.threads)[3]
        survey = _Survey(*with_levels_too)
    schema = _learn_schema(data, survey, reading)
    classes, totals = _classes_and_totals(data, survey, reading)
    factors, least_weight = reading.factors_of(classes, totals), -survey.negated_least_weight
    if factors is not None:
        totals, least_weight = totals * factors, least_weight * factors.min(where=factors > 0, initial=1.0)
    sparse = bool(survey.stored) or encodes_sparse(schema)
    per_row = survey.stored / sum(lengths) if survey.stored else schema.entries_a_row if sparse else schema.n_columns
    single = isinstance(data.X, da.Array) and data.X.dtype == np.float32
    dataset: Dataset = Partitioned(
        partitions,
        partial(_read_partition, reading._replace(schema=schema), classes, factors),
        sum(lengths),
        (schema.n_columns, per_row, sparse, float(np.finfo(np.float32 if single else np.float64).eps)),
        workers,
    )
    # Looking up so many levels again in every pass would take far longer than the pass.
    if schema.levels and schema.n_columns > _limits.HESSIAN_COEFFICIENTS and dataset.entries <= _MOST_GATHERED:
        dataset = InMemory.stacked(dataset.total(_listed, size=dataset.entries), workers)
    return CheckedData(
        dataset,
        schema,
        classes,
        totals,
        factors,
        least_weight,
        bool(survey.proportions),
        data.offset is not None,
        data.named,
        n_dropped if reading.tidying.missing == "drop" else None,
        reading.ordinal,
        fills_by_name(survey.filled, schema),
    )


def _indexes(_: int, *parts: Any) -> list[Indexes]:
    data = Data(*parts)
    return [survey_indexes(data.separate())] if data.X.shape[0] else []


def _predict_partition(predict: Callable[..., Array], unchecked: bool, number: int, *parts: Any) -> Array:
    data = _partition(parts)
    if unchecked and are_lined_up(data):
        check_indexes(data.separate())
    return predict(data, number)


def predict_lazily(predict: Callable[..., Array], data: Data, like: Array) -> Any:
    """A Dask array with one chunk for each partition of X."""
    X, offset = data.X, data.offset
    empty = np.empty((0, *(X.shape[1:] or (1,)))) if isinstance(X, da.Array) else X._meta
    predict(Data(empty, offset=data.named.get("offset")), None)
    # Where the partitions should match, each is checked as it is computed. Otherwise that takes a pass now.
    trusting = is_lazy(offset) and getattr(X, "divisions", None) == getattr(offset, "divisions", None)
    partitions, lengths = line_up(data, trusting)
    if not trusting and all(hasattr(value, "loc") for value in (X, offset)):
        check_surveyed_indexes(tree_total(_indexes, partitions, None))
    task = dask.delayed(partial(_predict_partition, predict, trusting), pure=False)
    sizes: list[Any] = lengths or [np.nan] * len(partitions)
    chunks = [
        da.from_delayed(task(*partition), (length, *like.shape[1:]), meta=like[:0])
        for partition, length in zip(partitions, sizes, strict=True)
    ]
    return da.concatenate(chunks, allow_unknown_chunksizes=True)
