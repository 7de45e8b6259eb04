"""Turn blocks of lines into numbers. NumPy reads them all; an untidy block is first checked cell by cell."""

from typing import Any

import numpy as np

from ..._types import Floats
from .cells import (
    BLANKS,
    MISSING,
    NUMBER,
    THOUSANDS,
    Line,
    Row,
    comment_column,
    is_numeral,
    is_word,
    shown,
    split_rows,
    trimmed,
)
from .layout import USE_A_FRAME, Layout

_MAX_LABEL_LENGTH = 100
# Stands for a # that is text. No file that gets this far holds one.
HASH = "\0"
# Swapped, not replaced, so that a point among decimal commas fails to parse.
_SWAP_MARKS = str.maketrans(",.", ".,")


class Parser:
    """Makes float64 tables, in which a word label is its position in `words`, and text its place in `levels`."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.words: list[str] = []
        self.codes: dict[str, int] = {}
        self.levels = {column: dict[str, str]() for column in layout.text}
        self.decimal_mark = ""  # unknown until a number has one

    def parse(self, first_line: int, text: str, lines: list[str]) -> Floats:
        table = None if self.levels else self._parse_clean(text, lines)
        return self.parse_untidy(list(enumerate(lines, first_line))) if table is None else table

    def _parse_clean(self, text: str, lines: list[str]) -> Floats | None:
        """Hand NumPy the lines as they are. None if it fails, or might read them wrongly."""
        layout = self.layout
        delimiter = None if layout.delimiter == BLANKS and "\t" not in text else layout.delimiter
        if "#" in text or not text.strip() or (self.decimal_mark != "." and "." in text):
            return None
        if delimiter is None and not text.isascii():  # NumPy would split at a no-break space
            return None
        if self.decimal_mark == "," and delimiter != "," and not layout.labels_are_words:
            lines = text.replace(",", ".").split("\n")
        if delimiter and lines[0].endswith(delimiter):
            lines = [line.removesuffix(delimiter) for line in lines]
            if not any(lines):
                return None
        converters: Any = dict.fromkeys(range(layout.row_names), len)  # any number will do
        if layout.labels_are_words and layout.target is not None:
            converters[layout.row_names + layout.target] = self.codes.__getitem__
        try:
            table = np.loadtxt(lines, delimiter=delimiter, comments=None, converters=converters or None, ndmin=2)
        except ValueError:
            return None
        table = table[:, layout.row_names :]
        if table.shape[1] != layout.width:
            return None
        return table if layout.target is None or np.isfinite(table[:, layout.target]).all() else None

    def parse_untidy(self, lines: list[Line]) -> Floats:
        """Check and tidy each cell before NumPy reads it, and raise at what can't be read."""
        layout = self.layout
        lines = [self._with_hashes_kept(*line) if "#" in line[1] else line for line in lines] if self.levels else lines
        rows = split_rows(lines, layout.delimiter, layout.row_names)
        if not rows:
            return np.empty((0, layout.width))
        _check_widths(layout, rows)
        self.decimal_mark = self.decimal_mark or _find_decimal_mark(layout, rows)
        cells = [cell for row in rows for cell in row.cells[: layout.width]]
        if layout.target is not None:
            cells[layout.target :: layout.width] = (self._label(row, layout.target) for row in rows)
        for column, levels in self.levels.items():
            cells[column :: layout.width] = (self._level(row, column, levels) for row in rows)
        text = "\n".join(["nan" if cell in MISSING else cell for cell in cells]).replace("−", "-")
        numbers = (text.translate(_SWAP_MARKS) if self.decimal_mark == "," else text).split("\n")
        try:
            table = np.loadtxt(numbers, delimiter=",", comments=None).reshape(len(rows), layout.width)
        except ValueError:
            position = next(i for i, number in enumerate(numbers) if not NUMBER.fullmatch(number))
            index, column = divmod(position, layout.width)
            raise layout.error(
                rows[index].line, column, _number_problem(cells[position], self.decimal_mark, layout.with_text)
            ) from None
        if layout.target is not None and not (finite := np.isfinite(table[:, layout.target])).all():
            problem = "the label is not a finite number. Correct it or remove the row"
            raise layout.error(rows[finite.argmin()].line, layout.target, problem)
        return table

    def _with_hashes_kept(self, line: int, text: str) -> Line:
        """A # within a cell of text starts no comment."""
        layout = self.layout
        column = comment_column(text, layout.delimiter, layout.row_names + layout.width)
        if column is None or column - layout.row_names not in layout.text:
            return line, text
        if text.lstrip().startswith("#"):
            raise layout.error(
                line, 0, "this line may be a comment or a row. Put its first cell in quotes, or remove it"
            )
        return line, text.replace("#", HASH)

    def _level(self, row: Row, column: int, levels: dict[str, str]) -> str:
        """The cell's position among its column's values, as the text of a number."""
        cell = row.cells[column]
        if cell not in levels and cell not in MISSING:
            if cell[0] == '"' and cell.count('"') == 1 and f'""{cell[1:]}' not in row.text:
                raise self.layout.error(row.line, column, f"{shown(cell)} has an open quote. A cell can't span lines")
            levels[cell] = str(len(levels))
        return levels.get(cell, cell)

    def _label(self, row: Row, column: int) -> str:
        """The row's label as the text of a number."""
        label = row.cells[column].replace(HASH, "#")
        if problem := _label_problem(label, self.layout.labels_are_words):
            raise self.layout.error(row.line, column, problem)
        if not self.layout.labels_are_words:
            return label
        if label not in self.codes:
            # The usual spellings, so that later blocks can be parsed as they are.
            self.codes.update(dict.fromkeys([label, f" {label}", f'"{label}"'], len(self.words)))
            self.words.append(label)
        return str(self.codes[label])


def _check_widths(layout: Layout, rows: list[Row]) -> None:
    for row in rows:
        if len(row.cells) < layout.width or any(row.cells[layout.width :]):
            found = len(row.cells) if len(row.cells) < layout.width else len(trimmed(row.cells))
            problem = (
                f"the table has {layout.width} columns but this row has {found}: {shown(row.text)}. "
                "Give each row one cell a column, with NA for a gap and no thousands separators"
            )
            raise layout.error(row.line, min(found, layout.width), problem)


def _label_problem(label: str, labels_are_words: bool) -> str | None:
    """Why a cell can't be a label. Whether a number is well formed is left to the parser."""
    if label in MISSING:
        return "the label is missing. Fill it in or remove the row; target= picks another column, or None"
    if is_word(label) != labels_are_words:
        kind = "a number among labels that are words" if labels_are_words else "a word among numeric labels"
        return f"{shown(label)} is {kind}. Correct it, or write every label as a word"
    if labels_are_words and (len(label) > _MAX_LABEL_LENGTH or label[0] == '"' or "\t" in label):
        return (
            f"{shown(label)} is no label: it has an open quote, a tab or over {_MAX_LABEL_LENGTH} "
            f"characters. Correct it, or pick the label with target=; for text, {USE_A_FRAME}"
        )
    return None


def _number_problem(cell: str, decimal_mark: str, with_text: bool) -> str:
    if is_numeral(cell):
        return (
            f"{shown(cell)} is not a plain number. Write the digits 0 to 9 with no thousands separators, "
            f"and {decimal_mark or '.'!r} as the decimal mark throughout"
        )
    remedy = "Correct it, or write NA if the value is missing. For a column of text, "
    remedy += "with so few words in it, read the file with pandas or Polars" if with_text else USE_A_FRAME
    return f"{shown(cell)} is not a number. {remedy}"


def _find_decimal_mark(layout: Layout, rows: list[Row]) -> str:
    """The decimal mark that most numbers use, or "" if none has one."""
    marked: dict[str, list[tuple[int, int, str]]] = {".": [], ",": []}
    for row in rows:
        for column, cell in enumerate(row.cells):
            if (last := max(cell.rfind("."), cell.rfind(","))) >= 0 and column not in layout.text and is_numeral(cell):
                marked[cell[last]].append((row.line, column, cell))
    mark = max(marked, key=lambda mark: len(marked[mark]))
    if not marked[mark]:
        return ""
    # Semicolons go with decimal commas, so there 1.234 is the doubtful form; elsewhere 1,234 is.
    is_unusual = mark != ("," if layout.delimiter == ";" else ".")
    if is_unusual and all(THOUSANDS.fullmatch(cell) for _, _, cell in marked[mark]):
        line, column, cell = marked[mark][0]
        remedy = "Save the table with tabs or commas, decimal points and no thousands separators"
        raise layout.error(line, column, f"the {mark!r} in {shown(cell)} may mark thousands. {remedy}")
    return mark
