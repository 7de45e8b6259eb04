"""A categorical column's levels: learning them, and finding each row's position among them."""

import re
import unicodedata
from itertools import islice
from typing import Any

import numpy as np

from .. import _limits
from .._data.rows import Place
from .._types import Array, Floats
from .._wording import listed
from .columns import Coded

# Fewer distinct numerals than this are more likely codes than measurements.
_MANY_NUMERALS = 10
_STRAY_WORDS = 2
# Text that differs in more than this share of at least this many rows is an identifier.
_IDENTIFIER_SHARE, _IDENTIFIER_ROWS = 0.9, 50
_UNSEEN = -2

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


def level_counts(column: Coded, weight: Floats | None) -> Array:
    """For each value, its number of rows and the number of those that have weight."""
    counts = column.counts()
    return np.column_stack([counts, counts if weight is None else column[weight > 0].counts()])


def levels_of(name: str, values: list[Any], counts: Array, declared: bool, keep_unused: bool) -> tuple[Any, ...]:
    """`counts` are the values' `level_counts`."""
    used = [value for value, count in zip(values, counts[:, 0].tolist(), strict=True) if count]
    if not used:
        raise ValueError(f"X has no values in column {name!r}: drop it")
    if not declared:
        if all(isinstance(value, bool) for value in used):
            return (False, True)
        _check_text(name, list(map(str, used)), int(counts[:, 0].sum()))
    levels = (values if keep_unused else used) if declared else sorted(used, key=str)
    if len(levels) > _limits.LEVELS:
        raise ValueError(
            f"column {name!r} has {len(levels):,} levels, past the limit of {_limits.LEVELS:,}: group the rare ones"
        )
    # Nothing can be compared with a level whose rows have no weight, as outside a survey's subpopulation.
    weightless = set() if keep_unused else {values[index] for index in np.flatnonzero(counts[:, 1] == 0)}
    first = next((index for index, level in enumerate(levels) if level not in weightless), 0)
    return (levels[first], *levels[:first], *levels[first + 1 :])


def _type_name(kind: type) -> str:
    return "text" if issubclass(kind, str) else "booleans" if kind is bool else "numbers"


def _check_types(column: Coded, strangers: list[int], name: str, levels: tuple[Any, ...]) -> None:
    """A value of the wrong type is a fault in the data, not a new level."""
    types, spelled = set(map(_type_name, set(map(type, levels)))), set(map(str, levels))
    values = column.values
    row = column.first_row_of(
        [at for at in strangers if _type_name(type(values[at])) not in types or str(values[at]) in spelled]
    )
    if row is not None:
        value = values[column.codes[row]]
        raise TypeError(
            f"column {name!r} holds {value!r} ({type(value).__name__}), but its levels had another type "
            f"({type(levels[0]).__name__}): {listed(map(repr, levels))}. Convert the column to "
            f"{' or '.join(sorted(types))}, as in the fit."
        )


def positions_among(levels: tuple[Any, ...], column: Coded, name: str, unseen: str, place: Place) -> Array:
    """Each row's position among the model's levels, or −1 for a gap."""
    position = {level: index for index, level in enumerate(levels)}
    lookup = np.array([*(position.get(value, _UNSEEN) for value in column.values), -1], np.int32)
    if strangers := np.flatnonzero(lookup == _UNSEEN).tolist():
        _check_types(column, strangers, name, levels)
        if unseen == "reference":
            lookup[strangers] = 0
        elif (row := column.first_row_of(strangers)) is not None:
            raise ValueError(
                f"column {name!r} has the level {column.values[column.codes[row]]!r} at {place.row(row)}, which the "
                f'fit did not see (it saw {listed(map(repr, levels))}). At prediction, unseen="reference" treats it '
                f"as {levels[0]!r}."
            )
    positions: Array = lookup[column.codes]
    return positions
