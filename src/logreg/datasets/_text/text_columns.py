"""Which columns hold text, and seeing a table's header in spite of them."""

from collections import Counter
from collections.abc import Iterable

from .cells import MISSING, Row, is_numeral, is_word
from .header import is_unnamed

# Among numbers, words that are rarer than this share are slips to be corrected, unless so many of them differ.
_LEAST_SHARE, _MANY_WORDS = 0.05, 10


def find_text_columns(rows: Iterable[Row], width: int) -> frozenset[int]:
    numerals, words = [0] * width, [Counter[str]() for _ in range(width)]
    for row in rows:
        for column, cell in enumerate(row.cells[:width]):
            if is_numeral(cell):
                numerals[column] += 1
            elif cell not in MISSING:
                words[column][cell] += 1
    return frozenset(column for column in range(width) if _is_text(words[column], numerals[column]))


def _is_text(words: Counter[str], numerals: int) -> bool:
    count = words.total()
    if not numerals or count < 2:
        return count > 0 and not numerals
    return count >= _LEAST_SHARE * (count + numerals) or len(words) > _MANY_WORDS


def with_text_as_numbers(rows: list[Row]) -> list[Row]:
    """The rules for headers expect no word in a row but its label, so they get a line's number for its text."""
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    first, *others = (row for row in rows if len(row.cells) == width)
    text = find_text_columns(others, width)
    if len(text) < 2:
        return rows
    # Where no column holds numbers, only what recurs below tells a header from a row.
    only_text = not any(is_numeral(cell) for row in others for at, cell in enumerate(row.cells) if at not in text)
    header = first if is_unnamed(first.cells[0]) or (only_text and _heads(first, others, text)) else None

    def disguised(row: Row) -> Row:
        has_names = any(is_word(cell) for at, cell in enumerate(row.cells) if at not in text)
        if row is header or len(row.cells) != width or has_names:
            return row
        return row._replace(cells=[str(row.line) if at in text else cell for at, cell in enumerate(row.cells)])

    return list(map(disguised, rows))


def _heads(first: Row, others: list[Row], text: frozenset[int]) -> bool:
    recurring = [at for at in sorted(text) if any(row.cells[at] == first.cells[at] for row in others)]
    if recurring and 2 * len(recurring) < len(text):
        raise ValueError(
            f"line {first.line}, column {recurring[0] + 1}: this line may be a header or a row, as only some of its "
            "cells recur below. Add a header whose names are none of the values."
        )
    return not recurring
