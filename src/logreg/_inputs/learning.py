"""What a schema learns from training rows: fills and flags, a formula's knots, and levels with their pools."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._data.rows import Place
from .._types import Floats
from .columns import Coded, as_floats, coded, coded_as_typed
from .encoding import dense
from .features import Columns, Features, factors_of, single_factor_names
from .formula.evaluation import check_row_by_row
from .formula.learning import learned_in_memory
from .formula.tree import Levels
from .levels import (
    MARKERS,
    ROWS,
    WEIGHT,
    LevelCounts,
    check_levels,
    check_no_markers,
    check_types,
    level_counts,
    levels_of,
    rare_levels,
)
from .missing import column_medians, median_of_present
from .schema import MISSING, OTHER, Schema, flag_of


class Tidying(NamedTuple):
    """The arguments of a fit that deal with gaps and rare levels."""

    missing: str = "error"
    min_count: int | None = None

    @property
    def fills(self) -> bool:
        return self.missing in ("impute", "indicator")

    @property
    def marks_gaps(self) -> bool:
        return self.missing == "indicator"

    def check_names_are_free(self, features: Features) -> None:
        if isinstance(features, Columns) and (self.marks_gaps or self.min_count):
            for name, column in zip(features.names, features.columns, strict=True):
                if isinstance(column, Coded):
                    check_no_markers(name, column)


def _fill_of(name: str, column: Any, schema: Schema, as_level: bool) -> Any:
    """The median or the commonest level. Gaps are a level of their own, if asked, unless an expression reads them."""
    factors = schema.formula.factors.items() if schema.formula else ()
    readers = {key: factor for key, factor in factors if name in factor.variables}
    has_levels = name in schema.levels or (isinstance(column, Coded) and bool(column.values))
    levelled = [
        factor.variable == name and (has_levels or key in schema.levels or isinstance(factor.node, Levels))
        for key, factor in readers.items()
    ]
    if not (has_levels or any(levelled)):
        return median_of_present(as_floats(column, f"column {name!r}", Place()))
    found = level_counts(coded_as_typed(column), None)
    rows = found.of(ROWS)
    if as_level and all(levelled) and (rows or schema.levels):
        return MISSING
    return max(rows if found.declared else sorted(rows, key=str), key=rows.__getitem__, default=np.nan)


def with_fills(schema: Schema, features: Features, marks_gaps: bool, lenient: bool = False) -> Schema:
    """If `lenient`, as for a fold or a batch, a column with no values becomes a constant."""
    marked = features.gaps()[1] > 0 if marks_gaps else np.zeros(schema.n_inputs, bool)
    if isinstance(features, Columns):
        each = zip(schema.input_names, map(dense, features.columns), marked.tolist(), strict=True)
        fills = tuple(_fill_of(name, column, schema, as_level) for name, column, as_level in each)
    else:
        fills = column_medians(features.values)
    empty = [index for index, fill in enumerate(fills) if fill != fill]
    if empty and not lenient:
        column = f"column {schema.columns[empty[0]]!r}" if schema.columns else schema.describe(empty[0])
        raise ValueError(f"X has no values in {column}, so none can be imputed: drop it")
    whole = list(fills)
    for at in empty:
        whole[at] = schema.fills[at] if schema.fills and type(schema.fills[at]) is not float else 0.0
        whole[at] = schema.levels.get(schema.input_names[at], whole[at : at + 1])[0]
    flagged = tuple(schema.input_names[at] for at in np.flatnonzero(marked) if fills[at] != MISSING)
    if taken := sorted(set(map(flag_of, flagged)).intersection(schema.columns or ())):
        raise ValueError(f'missing="indicator" would add the column {taken[0]!r}, which X has already: rename it')
    return replace(schema, fills=tuple(whole), flagged=flagged)


def with_bases(schema: Schema, features: Features, place: Place) -> Schema:
    """With a formula's knots, means and scales learned from these rows."""
    if schema.formula is None or not schema.formula.transforms:
        return schema
    assert isinstance(features, Columns)
    return replace(schema, formula=learned_in_memory(schema.formula, features.variables(schema, place), place))


def factors_in(features: Columns, schema: Schema, place: Place) -> Columns:
    """What levels are learned from: a formula's factors, or else the columns themselves."""
    if schema.formula is None:
        return features
    variables, names = features.variables(schema, place), single_factor_names(schema)
    check_row_by_row(schema.formula.nodes(), variables, schema.formula.bases, place)
    return Columns(list(factors_of(variables, schema, names, place).values()), names, len(features))


def count_levels(factors: Columns, known: Schema | None, weight: Floats | None) -> dict[str, LevelCounts]:
    """Of the factors that are categorical in a `known` schema, or else in the rows."""
    return {
        name: level_counts(coded(dense(column)), weight)
        for name, column in zip(factors.names, factors.columns, strict=True)
        if (name in known.levels if known else isinstance(column, Coded))
    }


def _after_filling(schema: Schema, found: Mapping[str, LevelCounts]) -> Mapping[str, LevelCounts]:
    """A formula's factors are filled already."""
    if schema.fills is None or schema.formula:
        return found
    fills = dict(zip(schema.input_names, schema.fills, strict=True))
    return {name: counts.with_gaps_as(fills[name]) for name, counts in found.items()}


def with_levels(outline: Schema, found: Mapping[str, LevelCounts], keep_unused: bool, min_count: int | None) -> Schema:
    if not found:
        return outline
    for name, counts in found.items():
        check_levels(name, counts)
    filled = _after_filling(outline, found)
    weights = {name: levels_of(name, counts, keep_unused, min_count) for name, counts in filled.items()}
    levels = {name: tuple(own) for name, own in weights.items()}
    if outline.formula:
        levels = {name: outline.formula.factors[name].arranged(own, MARKERS) for name, own in levels.items()}
    return replace(
        outline,
        levels=levels,
        pools={name: own.index(OTHER) for name, own in levels.items() if min_count and OTHER in own},
        level_weights={name: tuple(map(weights[name].__getitem__, own)) for name, own in levels.items()},
    )


def with_new_gaps(schema: Schema, features: Features, marks_gaps: bool) -> Schema:
    """For a later online batch. Earlier fills stand, but a column's first gaps may bring it a flag or a level."""
    if schema.fills is not None and not marks_gaps:
        return schema
    fresh = with_fills(schema, features, marks_gaps, lenient=True)
    if schema.fills is None or fresh.fills is None:
        return fresh
    fills = tuple(new if new == MISSING else old for old, new in zip(schema.fills, fresh.fills, strict=True))
    flagged = {*schema.flagged, *fresh.flagged}
    if fills == schema.fills and len(flagged) == len(schema.flagged):
        return schema
    return replace(schema, fills=fills, flagged=tuple(name for name in schema.input_names if name in flagged))


def with_new_levels(schema: Schema, found: Mapping[str, LevelCounts]) -> Schema:
    """For a later online batch. New levels go last, unless there is a pool to take them."""
    if not found:
        return schema
    levels, totals = dict(schema.levels), {}
    for name, counts in _after_filling(schema, found).items():
        used, position = counts.of(WEIGHT), schema.positions[name]
        check_types(new := [value for value in used if value not in position], name, schema)
        new = [] if name in schema.pools else new if counts.declared else sorted(new, key=str)
        levels[name] += tuple(int(v) if isinstance(v, float) and v.is_integer() else v for v in new)
        added = {value: at for at, value in enumerate(new, len(position))}
        places = [position.get(value, added.get(value, schema.pools.get(name, -1))) for value in used]
        if schema.level_weights:
            total = np.append(schema.level_weights[name], np.zeros(len(new)))
            np.add.at(total, places, list(used.values()))
            totals[name] = tuple(total.tolist())
    return replace(schema, levels=levels, level_weights=totals)


def learned_from_fold(schema: Schema, training: Features, weight: Floats | None, tidying: Tidying) -> Schema:
    """With the same columns, so that every fold's θ is laid out alike. Those that the fold lacks are all zeros."""
    if schema.fills is not None:
        schema = replace(with_fills(schema, training, tidying.marks_gaps, lenient=True), flagged=schema.flagged)
    schema = with_bases(schema, training, Place())
    if not (tidying.min_count and isinstance(training, Columns)):
        return schema
    levels, pools = dict(schema.levels), dict(schema.pools)
    found = count_levels(factors_in(training, schema, Place()), schema, weight)
    for name, counts in _after_filling(schema, found).items():
        rare = rare_levels(levels[name], counts, tidying.min_count) - {OTHER}
        if name in pools or not rare.isdisjoint(counts.of(ROWS)):
            levels[name] = tuple(None if level in rare else level for level in levels[name])
            if name not in pools:  # the place of a rare level serves
                pools[name] = levels[name].index(None)
    return replace(schema, levels=levels, pools=pools)
