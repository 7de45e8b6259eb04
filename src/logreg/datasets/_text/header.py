"""Tell titles, the header and row names from data. A line that may be a damaged row is never skipped."""

import re
from collections import Counter

from .cells import MISSING, Row, is_numeral, is_word, trimmed

TOP_ROWS = 10  # titles and the header lie within these
MANY_ROWS = 10  # enough for a pattern down a column to be no accident
_FEW_ROWS = 3  # fewer show no pattern at all

_TOKEN = re.compile(r"""[^\s,;|"']+""")
_STARTS_AS_NUMBER = re.compile(r"[-+−]?\.?\d")
_STARTS_AS_NAME = re.compile(r"\W*[^\W\d]")
_DAMAGED_VALUE = re.compile(r"[-+−]?\d*[.,]\d|#\S+[!?]$")
_WHOLE = re.compile(r"-?\d+(?:\.0+)?")
# What pandas calls row names that it has read as a column.
_RESAVED_INDEX = re.compile(r"Unnamed: 0(?:\.\d+)?")


def find_width(rows: list[Row]) -> int:
    """The usual number of cells, less those at the end that are empty."""
    # Titles and headers, which are at the top and seldom hold numbers, get no say.
    table = [row.cells for i, row in enumerate(rows) if i >= TOP_ROWS or any(map(is_numeral, row.cells))]
    table = table or [rows[-1].cells]
    usual = Counter(map(len, table)).most_common(1)[0][0]
    filled = sorted(len(trimmed(cells)) for cells in table if len(cells) <= usual)
    return filled[-2] if len(filled) >= _FEW_ROWS else filled[-1]  # one row alone can't add a column


def _are_values(row: Row) -> list[bool]:
    return [bool(_STARTS_AS_NUMBER.match(token)) or token in MISSING for token in _TOKEN.findall(row.text)]


def _may_be_title(row: Row) -> bool:
    """The lenient test, for lines above a header, which marks where the table starts."""
    are_values = _are_values(row)
    return row.text.lstrip(" \"'")[:1].isalpha() or 2 * sum(are_values) <= len(are_values)


def is_surely_title(row: Row, delimiter: str) -> bool:
    """The strict test, for a table with no header."""
    is_one_phrase = len(trimmed(row.cells)) == 1 or not {delimiter, '"'} & set(row.text)
    return is_one_phrase and not any(_are_values(row)) and not re.search(r"\d", row.text)


def _is_surely_data(row: Row, width: int) -> bool:
    """Whether the row is full, with no word but a label."""
    return len(trimmed(row.cells)) >= width and sum(map(is_word, row.cells)) <= min(1, width - 1)


def find_header(rows: list[Row], delimiter: str, width: int, target: int | str | None) -> Row | None:
    start = next((i for i, row in enumerate(rows) if _is_surely_data(row, width)), len(rows))
    # A row that holds one of the labels is a damaged row, unless the caller knows it as a name.
    labels = {cell for row in rows[start:] if _is_surely_data(row, width) for cell in enumerate(row.cells)}
    header = None
    for row in rows[:start]:
        names, delimited = trimmed(row.cells), delimiter in row.text
        if (
            (len(names) >= width if delimited else len(names) == width)
            and all(names[1:])
            and any(map(_STARTS_AS_NAME.match, names))
            and not any(is_numeral(name) or _DAMAGED_VALUE.match(name) for name in names)
            and not any(name and name != target and (i, name) in labels for i, name in enumerate(names))
        ):
            if delimited or width == 1:
                return row
            header = row  # between spaces, a title can pass for names, so a later line may do better
        elif not _may_be_title(row):
            break
    return header


def find_row_names(rows: list[Row], delimiter: str) -> tuple[Row | None, int]:
    """The header without any cells above the row names, and how many columns those take."""
    with_numbers = [row for row in rows if any(map(is_numeral, row.cells))]
    for index, row in enumerate(rows[: min(TOP_ROWS, len(rows) - 1)]):
        data = [below for below in with_numbers if below.line > row.line]
        # Under an empty corner, a second header line, such as of units, may come first. It is refused as that.
        next_rows = rows[index + 1 : index + (2 if row.cells[0] else 3)]
        if data and data[0] in next_rows and (count := _count_row_names(row, data, delimiter)):
            return row._replace(cells=row.cells[count:]) if is_unnamed(row.cells[0]) else row, count
        if not _may_be_title(row):
            break
    return None, 0


def is_unnamed(cell: str) -> bool:
    return not cell or bool(_RESAVED_INDEX.fullmatch(cell))


def _count_row_names(header: Row, data: list[Row], delimiter: str) -> int:
    """How many columns of row names lie under this header: pandas and R leave them unnamed, or out of the header."""
    cells, width = trimmed(header.cells), find_width(data)
    unnamed = next((i for i, cell in enumerate(cells) if not is_unnamed(cell)), len(cells))
    names = cells[unnamed:]
    count = unnamed or int(width == len(names) + 1)
    full_rows = [row.cells for row in data if len(row.cells) >= count + len(names)]
    if not (count and names and all(names) and full_rows and width <= count + len(names)):
        return 0
    first_column = [row[0] for row in full_rows]
    # Fractions or gaps there are more likely a feature whose name or first value is missing.
    if not all(cell and (_WHOLE.fullmatch(cell) or not is_numeral(cell)) for cell in first_column):
        return 0
    words = {column: name for column, name in enumerate(names, count) if is_word(name)}
    if words and all(any(row[column] == name for row in full_rows) for column, name in words.items()):
        return 0  # no header, but a row with its label

    distinct = len(set(first_column)) == len(first_column)
    counts_up = counts_from(first_column, 0 if unnamed else 1)  # as pandas does, or as R does
    quoted = all(row.text.lstrip().startswith('"') for row in (header, *data))
    if len(words) < len(names) and not quoted:  # numbers head the columns only as pandas' 0, 1, 2
        numbered = unnamed and counts_from([name for name in names if not is_word(name)], 0)
        return count if numbered and (counts_up or (distinct and len(full_rows) >= MANY_ROWS)) else 0
    if unnamed or (distinct and quoted):
        return count
    if len(full_rows) < _FEW_ROWS:
        return 0
    if counts_up and delimiter not in header.text:
        raise ValueError(
            f"line {header.line}, column 1: this line may be a title, or name the columns after the row numbers. "
            "Put # before a title; save row names in quotes, or not at all."
        )
    return int(distinct and (counts_up or all(map(is_word, first_column))))


def counts_from(cells: list[str], start: int) -> bool:
    return all(cell == str(number) for number, cell in enumerate(cells, start))
