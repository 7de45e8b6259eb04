"""Stream a text file through the parser, a block of lines at a time."""

import gzip
import io
import os
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..._extras import require
from ..._inputs.arrays import check_choice
from .cells import Line, shown, split_rows, without_comment
from .header import TOP_ROWS
from .layout import Layout, detect_layout
from .parser import HASH, Parser
from .text_columns import find_text_columns

_MAX_LINE_LENGTH = 5_000_000
_BLOCK_LENGTH = 1 << 15  # small enough to stay in cache, and to redo slowly for one untidy line
_LAYOUT_LINES = 200
_LONG_LINES = 3  # lines too long to be a title: this many reach past the header
_GZIP_MAGIC = b"\x1f\x8b"
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_LARGEST_EXACT_INTEGER = 2**53

R = TypeVar("R")
Block = tuple[int, str, list[str]]  # a run of whole lines: the first one's number, their text, and the lines


def load(
    path: str | os.PathLike[str], *, target: int | str | None = -1, encoding: str = "utf-8-sig", as_frame: bool = False
) -> tuple[Any, Any]:
    """Read a table of numbers with a label column from a text file, gzipped or not, as `(X, y)`.

    The separator, the decimal mark and any header or row names are recognised from the first lines.
    `target` is the label column's position from 0 or its name in the header; with `None` there is no
    label and `y` is `None`. `encoding` is as for `open`.

    `X` is float64 with NaN for empty and NA cells. `y` is int64 if the labels are whole numbers,
    float64 if they are other numbers, and strings if they are words. A broken or ambiguous file
    raises a `ValueError` that gives the line, the column and the remedy.

    With `as_frame=True`, `X` is a pandas frame with the header's names, and may have columns of text.
    """
    check_choice(as_frame, "as_frame", True, False)
    if as_frame:
        require("pandas", "pandas", "as_frame=True")
    return _from_file(path, target, encoding, _read_frame if as_frame else _read_numbers)


def column_names(
    path: str | os.PathLike[str], *, target: int | str | None = -1, encoding: str = "utf-8-sig"
) -> list[str]:
    """The names of the columns that `load` gives as `X`: the header's, or else x1, x2, …."""
    return _from_file(path, target, encoding, lambda blocks, target: _names(_start(blocks, target, True)[0]))


def _from_file(
    path: str | os.PathLike[str], target: Any, encoding: str, read: Callable[[Iterator[Block], Any], R]
) -> R:
    if isinstance(target, bool) or not isinstance(target, Integral | str | None):
        raise TypeError(f"target must be a column's position, its name or None, not {target!r}")
    with open(os.fspath(path), "rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
        # Undecodable bytes are let through as surrogates, so that the error can say where they are.
        with io.TextIOWrapper(stream, encoding=encoding, errors="surrogateescape") as text:
            try:
                return read(_blocks(text), target)
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                problem = f"the gzip data is damaged ({error}). Download or compress the file again."
            except UnicodeError as error:
                problem = f"the file is not {encoding} text ({error}). Pass its encoding as encoding=."
            except ValueError as error:
                problem = str(error)
    raise ValueError(f"{os.fspath(path)}: {problem}")


def _blocks(file: io.TextIOWrapper) -> Iterator[Block]:
    first_line = 1
    while text := file.read(_BLOCK_LENGTH):
        text = (text + file.readline(_MAX_LINE_LENGTH + 1)).removesuffix("\n")
        if ("\0" in text or not text.isascii()) and (bad := _NOT_TEXT.search(text)):
            before = text[: bad.start()].split("\n")
            raise ValueError(
                f"line {first_line + len(before) - 1}, character {len(before[-1]) + 1}: this is not "
                f'{file.encoding} text. Pass the file\'s encoding, such as encoding="utf-16" or '
                'encoding="latin-1". Export a workbook, or unpack an archive, to CSV first.'
            )
        lines = text.split("\n")
        if len(lines[-1]) > _MAX_LINE_LENGTH:
            raise ValueError(
                f"line {first_line + len(lines) - 1} is longer than the limit of {_MAX_LINE_LENGTH:,} "
                "characters. Check that each row ends with a line break."
            )
        yield first_line, text, lines
        first_line += len(lines)


def _start(blocks: Iterator[Block], target: int | str | None, with_text: bool) -> tuple[Layout, list[Line]]:
    """The layout, and the lines of data in the blocks that it took."""
    head: list[Line] = []
    every: list[Line] = []
    for first_line, _, lines in blocks:
        every += enumerate(lines, first_line)
        head += (line for line in enumerate(lines, first_line) if without_comment(line[1]).strip())
        if len(head) >= TOP_ROWS or sum(len(text) > _BLOCK_LENGTH for _, text in head) >= _LONG_LINES:
            break
    layout = detect_layout(head[:_LAYOUT_LINES], target, with_text)
    if layout is None:
        raise ValueError("the file has no rows of data. Check that it was saved or downloaded in full.")
    return layout, [line for line in every if line[0] >= layout.after_header]


def _names(layout: Layout) -> list[str]:
    if not layout.names:
        return [f"x{number}" for number in range(1, len(layout.features) + 1)]
    return [layout.names[column] for column in layout.features]


def _read_numbers(blocks: Iterator[Block], target: int | str | None) -> tuple[NDArray[np.float64], Any]:
    layout, head = _start(blocks, target, False)
    return _parsed(Parser(layout), head, blocks)


def _read_frame(blocks: Iterator[Block], target: int | str | None) -> tuple[Any, Any]:
    import pandas as pd

    layout, head = _start(blocks, target, True)
    names, rest = _names(layout), list(blocks)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"the header has the name {shown(repeated[0])} twice. Give each column a name of its own.")
    try:
        X, y = _parsed(parser := Parser(layout), head, rest)
    except ValueError:  # a column's text may start further down
        lines = chain([head], (enumerate(lines, first) for first, _, lines in rest))
        rows = (row for part in lines for row in split_rows(part, layout.delimiter, layout.row_names))
        text = layout.text | find_text_columns(rows, layout.width) - {layout.target}
        if text == layout.text:
            raise
        X, y = _parsed(parser := Parser(layout._replace(text=text)), head, rest)
    # Floats would merge long whole numbers, such as identifiers.
    sizes = np.fmax.reduce(np.abs(X), axis=0, initial=0.0)
    long = {at for at, size in zip(layout.features, sizes, strict=True) if _LARGEST_EXACT_INTEGER <= size < 2**63}
    exact = Parser(parser.layout._replace(text=parser.layout.text | long))
    codes = _parsed(exact, head, rest)[0] if long else X
    columns: dict[str, Any] = {}
    for name, column, values, positions in zip(names, layout.features, X.T, codes.T, strict=True):
        if column in parser.levels:
            cells = [*(cell.replace(HASH, "#") for cell in parser.levels[column]), None]
            columns[name] = np.array(cells, object)[np.nan_to_num(values, nan=-1).astype(int)]
        elif column in long and all(map(str.isdecimal, exact.levels[column])) and not np.isnan(values).any():
            columns[name] = np.array(list(map(int, exact.levels[column])))[positions.astype(int)]
        else:
            columns[name] = _whole_if_possible(values)
    return pd.DataFrame(columns), y


def _whole_if_possible(values: NDArray[np.float64]) -> Any:
    is_whole = (values == np.trunc(values)).all() and np.abs(values).max() <= _LARGEST_EXACT_INTEGER
    return values.astype(np.int64) if is_whole else values


def _parsed(parser: Parser, head: list[Line], blocks: Iterable[Block]) -> tuple[NDArray[np.float64], Any]:
    layout, tables = parser.layout, chain([parser.parse_untidy(head)], (parser.parse(*block) for block in blocks))
    # Buffers that grow in place keep one copy of the table in memory; joining blocks would need two.
    features, labels = bytearray(), bytearray()
    columns = np.array(layout.features)
    for table in tables:
        features += table.take(columns, axis=1).tobytes()
        if layout.target is not None:
            labels += table[:, layout.target].tobytes()
    X, y = np.frombuffer(features).reshape(-1, len(columns)), np.frombuffer(labels)
    if layout.target is None:
        return X, None
    if layout.labels_are_words:
        return X, np.array(parser.words)[y.astype(np.intp)]
    return X, _whole_if_possible(y)
