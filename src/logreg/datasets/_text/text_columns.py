"""Which columns hold text, and seeing a table's header in spite of them."""

from collections import Counter
from collections.abc import Iterable
from itertools import dropwhile

from .cells import MISSING, Row, is_numeral, is_word
from .header import MANY_ROWS, is_unnamed

# Among numbers, words that are rarer than this share are slips to be corrected, unless so many of them differ.
_LEAST_SHARE, _MANY_KINDS = 0.05, 10
# Or unless the numbers are a few codes, beside which a word such as "3+" comes this often.
_RECURRING = 3


def find_text_columns(rows: Iterable[Row], width: int) -> frozenset[int]:
    numerals, codes, words = [0] * width, [set[str]() for _ in range(width)], [Counter[str]() for _ in range(width)]
    for row in rows:
        for column, cell in enumerate(row.cells[:width]):
            if is_numeral(cell):
                numerals[column] += 1
                codes[column].update([cell] * (len(codes[column]) <= _MANY_KINDS))
            elif cell not in MISSING:
                words[column][cell] += 1
    return frozenset(at for at in range(width) if _is_text(words[at], numerals[at], len(codes[at]) <= _MANY_KINDS))


def _is_text(words: Counter[str], numerals: int, coded: bool) -> bool:
    count = words.total()
    if not numerals or count < 2:
        return count > 0 and not numerals
    recurs = coded and max(words.values()) >= _RECURRING
    return recurs or count >= _LEAST_SHARE * (count + numerals) or len(words) > _MANY_KINDS


def with_text_as_numbers(rows: list[Row], target: int | str | None, expected: bool) -> list[Row]:
    """The rules for headers expect no word in a row but its label, so they get a line's number for its text."""
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    # A title may be padded with empty cells.
    table = list(dropwhile(lambda row: sum(map(bool, row.cells)) < 2, (row for row in rows if len(row.cells) == width)))
    text = find_text_columns(table[1:], width)
    label = {target % width} if isinstance(target, int) else set()
    if len(text) < 2 and not (expected and text - label):
        return rows
    start = table[0].line + is_unnamed(table[0].cells[0])
    if not any(is_numeral(cell) for row in table[1:] for at, cell in enumerate(row.cells) if at not in text):
        start = _first_row_of_text(table, text)

    def disguised(row: Row) -> Row:
        has_names = any(is_word(cell) for at, cell in enumerate(row.cells) if at not in text)
        if row.line < start or len(row.cells) != width or has_names:
            return row
        return row._replace(cells=[str(row.line) if at in text else cell for at, cell in enumerate(row.cells)])

    return list(map(disguised, rows))


def _first_row_of_text(table: list[Row], text: frozenset[int]) -> int:
    """Its line. Where no column holds numbers, only what recurs below tells a header from a row."""

    def recurring(at: int) -> int:
        cells = table[at].cells
        return sum(any(row.cells[column] == cells[column] != "" for row in table[at + 1 :]) for column in text)

    if 2 * recurring(0) >= len(text):
        return table[0].line
    if recurring(0) or (len(table) > MANY_ROWS and not recurring(1) and recurring(2)):
        raise ValueError(
            f"line {table[not recurring(0)].line}, column 1: this line may be a header or a row, as few of its cells "
            "recur below. Give the table one line of names that are none of its values, and put # before any other."
        )
    return table[1].line
