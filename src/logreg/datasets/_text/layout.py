"""How a table is laid out, judged from its first lines. A layout that is in doubt is refused."""

import re
from collections import Counter
from typing import NamedTuple

from .cells import BLANKS, Line, Row, is_numeral, is_word, shown, split_rows, trimmed
from .header import MANY_ROWS, TOP_ROWS, counts_from, find_header, find_row_names, find_width, is_surely_title
from .text_columns import find_text_columns, with_text_as_numbers

USE_A_FRAME = "pass as_frame=True, or read the file with pandas or Polars, and give the frame to logreg.fit"

# The delimiter is judged from the starts of the last lines, which are clear of any title.
_DELIMITER_LINES, _DELIMITER_CHARACTERS = 20, 500
_HEADER_CHARACTERS = 20_000
_NAMES_LISTED = 30
_LIBSVM_ROW = re.compile(r"[-+]?\d+( \d+:[-+.\deE]+){2}")
_ARFF_DECLARATION = re.compile(r"\s*@(relation|attribute)\s", re.I)


class Layout(NamedTuple):
    delimiter: str
    width: int
    names: list[str]  # empty without a header
    first_line: int  # of the data
    target: int | None
    labels_are_words: bool
    row_names: int  # how many cells at the start of each line name the row, and are no part of the table
    after_header: int = 0  # the first line that may be data, were its # text
    with_text: bool = False
    text: frozenset[int] = frozenset()  # the columns, other than the label's, that are read as text

    @property
    def features(self) -> list[int]:
        return [column for column in range(self.width) if column != self.target]

    def error(self, line: int, column: int, problem: str) -> ValueError:
        name = f" ({shown(self.names[column])})" if column < len(self.names) else ""
        hint = " If the line is a title or part of a header, put # before it." if line == self.first_line else ""
        return ValueError(f"line {line}, column {self.row_names + column + 1}{name}: {problem}.{hint}")


def detect_layout(lines: list[Line], target: int | str | None, with_text: bool) -> Layout | None:
    """The layout of the table that starts with these lines, or None if they hold no data."""
    delimiter = _delimiter_of_header(lines) or _find_delimiter(lines)
    rows = split_rows(lines, delimiter)
    if not rows:
        return None
    _refuse_other_formats(rows)
    numeric = with_text_as_numbers(rows, target, with_text)
    header, row_names = find_row_names(numeric, delimiter)
    header = header or find_header(numeric, delimiter, find_width(numeric), target)
    if header:
        names = trimmed(header.cells)
        data = [Row(line, text, cells[row_names:]) for line, text, cells in rows if line > header.line]
    else:
        start = next((i for i, row in enumerate(rows) if not is_surely_title(row, delimiter)), 0)
        names, data = [], rows[start:]
    if not data:
        return None
    width = len(names) or find_width(numeric)
    column = _find_target(target, names, width)
    labels = Counter(row.cells[column] for row in data if column is not None and column < len(row.cells))
    labels_are_words = sum(count * (is_word(label) - is_numeral(label)) for label, count in labels.items()) > 0
    layout = Layout(
        delimiter,
        width,
        names,
        data[0].line,
        column,
        labels_are_words,
        row_names,
        header.line + 1 if header else data[0].line,
    )
    if with_text:
        layout = layout._replace(with_text=True, text=find_text_columns(data, width) - {column})
    _refuse_doubtful_layout(layout, header, data)
    return layout


def _delimiter_of_header(lines: list[Line]) -> str | None:
    """The one mark that cuts a line of names, and every line below, into the same number of cells.

    Text can hold numbers, blanks and other marks, which would mislead a count of values.
    """
    top, last = lines[:TOP_ROWS], lines[-_DELIMITER_LINES:]
    if any(len(text) > _HEADER_CHARACTERS for _, text in top):
        return None
    found = []
    for mark in ";|\t,":
        header = next((row for row in split_rows(top, mark) if len(trimmed(row.cells)) > 1), None)
        if header and mark in header.text and _are_names(trimmed(header.cells)):
            widths = {len(row.cells) for row in split_rows(last, mark) if row.line > header.line}
            found += [mark] * (widths == {len(header.cells)} and mark in last[-1][1])
    return found[0] if len(found) == 1 else None


def _are_names(cells: list[str]) -> bool:
    """A quote shows a cell that has been cut in the wrong place."""
    return all(map(is_word, cells[1:])) and not is_numeral(cells[0]) and not any('"' in cell for cell in cells)


def _find_delimiter(lines: list[Line]) -> str:
    """The delimiter that yields the most values. On a tie, a comma is more likely a decimal mark.

    `csv.Sniffer` goes by how regular a mark is, so it takes a decimal comma for the delimiter.
    """
    sample = [(line, text[:_DELIMITER_CHARACTERS]) for line, text in lines[-_DELIMITER_LINES:]]

    def count_values(delimiter: str) -> int:
        return sum(not is_word(cell) for row in split_rows(sample, delimiter) for cell in trimmed(row.cells))

    def is_regular(delimiter: str) -> bool:
        rows = split_rows(sample, delimiter)
        return len({len(row.cells) for row in rows}) == 1 and any(map(is_word, rows[-1].cells))

    common = [mark for mark in ";|\t," if 2 * sum(mark in text for _, text in sample) >= len(sample)]
    if ";" in common and count_values(";"):
        return ";"
    best = max([*common, BLANKS], key=count_values)
    # Words have blanks between them, and sometimes numbers, but seldom as many in every line.
    return (
        next(filter(is_regular, common), best)
        if best == BLANKS and "\t" not in common and not is_regular(best)
        else best
    )


def _find_target(target: int | str | None, names: list[str], width: int) -> int | None:
    if target is None:
        return None
    if not isinstance(target, str):
        if -width <= target < width:
            return target % width
        raise ValueError(f"target={target} is out of range: use a position from {-width} to {width - 1}.")
    if names.count(target) == 1:
        return names.index(target)
    listed = ", ".join(map(shown, names[:_NAMES_LISTED])) + (", ..." if len(names) > _NAMES_LISTED else "")
    found = f"the header has {listed}" if names else "the file has no header"
    problem = "names several columns" if target in names else "names no column"
    raise ValueError(f"target={target!r} {problem}: {found}. Give the label's position, counted from 0.")


def _refuse_other_formats(rows: list[Row]) -> None:
    if _LIBSVM_ROW.match(rows[0].text):
        raise ValueError(
            f"line {rows[0].line}, column 2: index:value pairs are the LIBSVM format, not a table. "
            "Read the file with sklearn.datasets.load_svmlight_file and pass the result to logreg.fit."
        )
    if arff := next((row for row in rows if _ARFF_DECLARATION.match(row.text)), None):
        raise ValueError(
            f"line {arff.line}, column 1: this is the ARFF format, not a plain table. Read the file with "
            "scipy.io.arff.loadarff, make a pandas frame of the result, and pass that to logreg.fit."
        )


def _refuse_doubtful_layout(layout: Layout, header: Row | None, data: list[Row]) -> None:
    first, *others = data
    if layout.width == 1 and layout.target is not None:
        remedy = "Separate columns by tabs, spaces, commas or semicolons; with no label, pass target=None"
        raise layout.error(first.line, 0, f"the table has only one column. {remedy}")
    if header and not header.cells[0]:
        problem = "the column has no name, like a row index, but holds fractions or gaps"
        remedy = "Save the table without its row index, or name the column to keep it as a feature"
        raise layout.error(header.line, 0, f"{problem}. {remedy}")
    full_rows = [row for row in data if len(row.cells) >= layout.width]
    for column in range(layout.width):
        if column not in {layout.target, *layout.text} and not any(is_numeral(row.cells[column]) for row in full_rows):
            worded = [row for row in full_rows if is_word(row.cells[column])]
            if len(worded) > 1:
                problem = f"the column holds text, such as {shown(worded[1].cells[column])}"
                remedy = f"If it is the label, pick it with target=; otherwise {USE_A_FRAME}"
                raise layout.error(worded[1].line, column, f"{problem}. {remedy}")
    # pandas heads unnamed columns 0, 1, 2, …, which would add a row and a class of its own.
    if not header and layout.width > 2 and counts_from(first.cells, 0) and len(others) >= MANY_ROWS:
        last_cells = {row.cells[-1].removesuffix(".0") for row in others}
        if first.cells[-1] not in last_cells:
            raise layout.error(first.line, 0, "0, 1, 2, ... may be column names. If not, add a header above")
