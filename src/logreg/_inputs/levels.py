"""A categorical column's levels: learning them, and finding each row's position among them."""

import re
import unicodedata
from collections.abc import Collection
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from .. import _limits
from .._data.rows import Place
from .._types import Array, Floats
from .._wording import listed
from .columns import Coded
from .schema import MISSING, OTHER, Schema

# Fewer distinct numerals than this are more likely codes than measurements.
_MANY_NUMERALS = 10
_STRAY_WORDS = 2
# Text that differs in more than this share of at least this many rows is an identifier.
_IDENTIFIER_SHARE, _IDENTIFIER_ROWS = 0.9, 50
_UNSEEN = -2
# Levels that no row holds as such. None keeps a place that no value leads to.
MARKERS = (MISSING, OTHER, None)

_GROUPED_DIGITS = r"\d{1,3}(?:,\d\d)*(?:[,.'’_\s]\d{3})+"
_NUMERAL = rf"(?:(?:{_GROUPED_DIGITS}|\d+)(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf|infinity)"
_MARKS = r"(?:[-+−()%\s]|[A-Z]{0,2}\$|USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|Rs\.?|kr\.?|zł|Kč)*"
_WRITTEN_NUMBER = re.compile(rf"{_MARKS}(?:{_NUMERAL}){_MARKS}(?<!\+)")  # "65+" is a band


def _is_word(value: Any) -> bool:
    """Whether it is more than a blank, or a number with its currency, percent or grouping."""
    text = "".join("$" if unicodedata.category(c) == "Sc" else c for c in str(value).strip())
    return bool(text) and not _WRITTEN_NUMBER.fullmatch(text)


def _check_text(name: str, used: list[Any], n_rows: int) -> None:
    if len(used) >= _MANY_NUMERALS:
        words = list(islice(filter(_is_word, used), _STRAY_WORDS + 1))
        if len(words) <= _STRAY_WORDS:
            detail = f"but for {listed(map(repr, words))}" if words else f"such as {max(used[:3], key=len)!r}"
            raise ValueError(
                f"column {name!r} holds numbers as text, {detail}: convert it to numbers, with blanks and stray words "
                "as missing, or make it categorical to keep its values as levels"
            )
    if n_rows >= _IDENTIFIER_ROWS and len(used) > _IDENTIFIER_SHARE * n_rows:
        raise ValueError(
            f"column {name!r} has a different value in nearly every row ({len(used):,} in {n_rows:,}), like a "
            "name or an identifier: drop it, or derive a coarser column from it"
        )


class LevelCounts(NamedTuple):
    values: list[Any]
    counts: Floats
    """For each value and then for the gaps: the rows, those of them that have weight, and that weight."""
    declared: bool

    def with_gaps_as(self, fill: Any) -> "LevelCounts":
        if fill is None or not self.counts[-1, 0]:
            return self
        values = self.values if fill in self.values else [*self.values, fill]
        counts = np.zeros((len(values) + 1, 3))
        counts[: len(self.values)] = self.counts[:-1]
        counts[values.index(fill)] += self.counts[-1]
        return LevelCounts(values, counts, self.declared)

    def of(self, which: int) -> dict[Any, float]:
        """One of the three counts, for each value that some row holds."""
        held = np.flatnonzero(self.counts[:-1, 0])
        return dict(zip(map(self.values.__getitem__, held.tolist()), self.counts[held, which].tolist(), strict=True))


ROWS, ROWS_WITH_WEIGHT, WEIGHT = range(3)


def level_counts(column: Coded, weight: Floats | None) -> LevelCounts:
    codes, size = column.codes + 1, len(column.values) + 1
    counts = np.empty((size + 1, 3))
    counts[:-1] = np.bincount(codes, minlength=size)[:, None]
    if weight is not None:
        counts[:-1, 1], counts[:-1, 2] = np.bincount(codes, weight > 0, size), np.bincount(codes, weight, size)
    counts[-1] = counts[0]
    return LevelCounts(column.values, counts[1:], column.declared)


def check_levels(name: str, found: LevelCounts) -> None:
    rows = found.of(ROWS)
    rows.pop(MISSING, None)
    if not found.counts[:-1, ROWS].any():
        raise ValueError(f"X has no values in column {name!r}: drop it")
    if not found.declared:
        _check_text(name, list(map(str, rows)), int(sum(rows.values())))


def check_no_markers(name: str, column: Coded) -> None:
    for marker in (MISSING, OTHER):
        if marker in column.values and column.first_row_of([column.values.index(marker)]) is not None:
            raise ValueError(
                f"column {name!r} has a level {marker!r} of its own, and that name is kept for min_count= and "
                'missing="indicator": rename the level'
            )


def _is_boolean(levels: Collection[Any]) -> bool:
    return all(isinstance(level, bool) for level in levels)


def rare_levels(levels: Collection[Any], found: LevelCounts, min_count: int | None) -> set[Any]:
    """Pooling one of two booleans would only rename it."""
    if not min_count or _is_boolean(levels):
        return set()
    rows = found.of(ROWS_WITH_WEIGHT)
    return {level for level in levels if rows.get(level, 0) < min_count}


def levels_of(name: str, found: LevelCounts, keep_unused: bool, min_count: int | None) -> dict[Any, float]:
    """The levels in order, each with the weight of its rows."""
    used = found.of(WEIGHT)
    real = [value for value in (found.values if keep_unused and found.declared else used) if value != MISSING]
    if not found.declared:
        real = [False, True] if real and _is_boolean(real) else sorted(real, key=str)
    weights = {level: used.get(level, 0.0) for level in (*real, *[MISSING] * (MISSING in used))}
    if rare := rare_levels(weights, found, min_count):
        pool = sum(weight for level, weight in weights.items() if level in rare)
        weights = {level: weight for level, weight in weights.items() if level not in rare} | {OTHER: pool}
        if keep_unused and len(weights) == 1:
            raise ValueError(
                f"min_count={min_count} pools every level of column {name!r} in this first batch, and so would in "
                "all later ones: start with a larger batch, or lower min_count"
            )
    if len(weights) > _limits.LEVELS:
        raise ValueError(
            f"column {name!r} has {len(weights):,} levels, past the limit of {_limits.LEVELS:,}: pool the rare ones "
            "with min_count="
        )
    if keep_unused or (not found.declared and _is_boolean(real)):
        return weights
    # Nothing can be compared with a level whose rows have no weight, as outside a survey's subpopulation.
    first = next((level for level, weight in weights.items() if weight), next(iter(weights)))
    return {first: weights[first]} | weights


def _type_name(kind: type) -> str:
    return "text" if issubclass(kind, str) else "booleans" if kind is bool else "numbers"


def _type_error(name: str, value: Any, schema: Schema) -> TypeError:
    levels = [level for level in schema.levels[name] if level not in MARKERS]
    return TypeError(
        f"column {name!r} holds {value!r} ({type(value).__name__}), but its levels had another type "
        f"({type(levels[0]).__name__}): {listed(map(repr, levels))}. Convert the column to "
        f"{' or '.join(sorted({_type_name(type(level)) for level in levels}))}, as in the fit."
    )


def is_of_another_type(value: Any, name: str, schema: Schema) -> bool:
    """Such a value is a fault in the data, not a new level."""
    types = set(map(_type_name, schema.level_types[name]))
    if not types or value == MISSING:
        return False
    if len(types) > 1 and any(str(level) == str(value) for level in schema.levels[name]):
        return True
    return _type_name(type(value)) not in types


def check_types(values: Collection[Any], name: str, schema: Schema) -> None:
    """Of values that are no levels."""
    if len(schema.level_types[name]) == 1:  # one value of each type tells
        values = {type(value): value for value in reversed(list(values)) if value != MISSING}.values()
    for value in values:
        if is_of_another_type(value, name, schema):
            raise _type_error(name, value, schema)


def position_of_unseen(name: str, schema: Schema, unseen: str) -> int | None:
    """Where a value that is no level goes, if anywhere."""
    return schema.pools.get(name, 0 if unseen == "reference" else None)


def positions_among(schema: Schema, column: Coded, name: str, unseen: str, place: Place) -> Array:
    """Each row's position among the model's levels, or −1 for a gap."""
    position = schema.positions[name]
    lookup = np.array([*(position.get(value, _UNSEEN) for value in column.values), -1], np.int32)
    positions: Array = lookup[column.codes]
    if _UNSEEN in lookup and (strange := positions == _UNSEEN).any():
        check_types([column.values[at] for at in np.unique(column.codes[strange]).tolist()], name, schema)
        if (stand_in := position_of_unseen(name, schema, unseen)) is None:
            row, levels = int(strange.argmax()), schema.levels[name]
            raise ValueError(
                f"column {name!r} has the level {column.values[column.codes[row]]!r} at {place.row(row)}, which the "
                f'fit did not see (it saw {listed(map(repr, levels))}). At prediction, unseen="average" gives it the '
                f'mean effect of the training rows, and unseen="reference" treats it as {levels[0]!r}.'
            )
        positions[strange] = stand_in
    return positions
