"""Cut lines into cells, and tell whether a cell is a gap, a numeral or a word."""

import csv
import re
from collections.abc import Iterable
from typing import NamedTuple

BLANKS = "\t"  # the delimiter that stands for tabs, runs of spaces or a mixture

# Spelled out case by case, because "Na" is a column name and "None" a label.
MISSING = frozenset(["", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"])
NUMBER = re.compile(r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|inf|infinity|nan)", re.I | re.ASCII)
THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}(?:[.,'\s]\d{3})+(?:[.,]\d+)?")
_NUMERAL = re.compile(r"[-+−]?[.,]?\d++(?:[.,']\d++|[^\S\t]\d{3}\b)*+\.?(?:[eE][-+−]?\d+)?")
_COUNT_AND_NOUN = re.compile(r"\d+ (?!NA\b|nan\b)[^\W\d]")
_QUOTED = re.compile(r""""(?:[^"]|"")*+"|'[^']*+'""")
# No-break spaces group digits, so they separate nothing.
_BETWEEN_SPACES = re.compile(rf"(?:{_QUOTED.pattern})(?!\S)|[\S\xa0\u2009\u202f]+")
# Neither a spreadsheet's #DIV/0!, #N/A or #### nor the label "class #2" starts a comment.
_QUOTED_OR_COMMENT = re.compile(
    r'"[^"]*+"|(?P<comment>^#|(?<=\s)#(?!\d))(?!N/?[AVD]\b|[A-Z/0¡¿]++[!?]|##++[,;\t][-\d])'
)
_MARKDOWN_FENCE = re.compile(r"```[a-z]*\s*")
_SHOWN_LENGTH = 40

Line = tuple[int, str]  # its number from 1, and its text


class Row(NamedTuple):
    line: int
    text: str
    cells: list[str]


def is_numeral(cell: str) -> bool:
    """Whether the cell is meant as a number, even if it is not readable as one: digits with any marks between."""
    return bool(_NUMERAL.fullmatch(cell) or (NUMBER.fullmatch(cell) and cell not in MISSING))


def is_word(cell: str) -> bool:
    return cell not in MISSING and not is_numeral(cell)


def shown(cell: str) -> str:
    return repr(cell if len(cell) <= _SHOWN_LENGTH else cell[:_SHOWN_LENGTH] + "...")


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at the end, as after a trailing separator."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def without_comment(text: str) -> str:
    if "#" not in text:
        return "" if "```" in text and _MARKDOWN_FENCE.fullmatch(text) else text
    return text[: next((m.start() for m in _QUOTED_OR_COMMENT.finditer(text) if m["comment"]), None)]


def split_rows(lines: Iterable[Line], delimiter: str, row_names: int = 0) -> list[Row]:
    """Cut lines into cells, leaving out comments, row names and lines with nothing in any cell."""
    split = ((line, text, _split(without_comment(text), delimiter)) for line, text in lines)
    return [Row(line, text, cells[row_names:] if row_names else cells) for line, text, cells in split if any(cells)]


def _split(text: str, delimiter: str) -> list[str]:
    has_quotes = '"' in text or "'" in text
    if delimiter == BLANKS and "\t" not in text:
        cells = _BETWEEN_SPACES.findall(text)
    elif not has_quotes:
        cells = text.split(delimiter)
    elif standard := _standard_csv(text, delimiter):
        return standard
    else:  # Either quote, with padding around it. A stray one stays in its cell, to be reported.
        cells = re.findall(rf"( *+(?:{_QUOTED.pattern}) *+|[^{delimiter}]*+)[{delimiter}]", text + delimiter)
    cells = [cell.strip() for cell in cells]
    if delimiter == BLANKS and "\t" in text and " " in text:
        cells = [part for cell in cells for part in _split_at_spaces(cell)]
    return [_unquoted(cell) for cell in cells] if has_quotes else cells


def _standard_csv(text: str, delimiter: str) -> list[str] | None:
    """None if `csv` refuses the line, or would misread its single quotes, spaces among tabs or other padding."""
    if "'" in text or (delimiter == BLANKS and " " in text) or not text.replace(delimiter, "").isprintable():
        return None
    try:
        (cells,) = csv.reader([text], delimiter=delimiter, skipinitialspace=True, strict=True)
    except csv.Error:
        return None
    return [cell.strip() for cell in cells]


def _split_at_spaces(cell: str) -> list[str]:
    """Split a cell between tabs if it holds several values, unlike "1 234" or "2 stars"."""
    parts = _BETWEEN_SPACES.findall(cell)
    if len(parts) < 2 or THOUSANDS.fullmatch(cell) or _COUNT_AND_NOUN.match(cell) or _has_words(parts[:-1]):
        return [cell]
    return parts


def _has_words(parts: list[str]) -> bool:
    return any(is_word(_unquoted(part)) for part in parts)


def comment_column(text: str, delimiter: str, width: int) -> int | None:
    """The column in which a comment starts, if the line is a full row once its # is taken for text."""
    before = without_comment(text)
    if before == text or len(_split(text, delimiter)) != width:
        return None
    return len(_split(f"{before}#", delimiter)) - 1


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"').strip() if _QUOTED.fullmatch(cell) else cell
